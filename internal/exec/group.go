package exec

import (
	"cmp"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/sql"
)

// grouping is the sink of a Group step.
type grouping struct {
	step   *sql.Step
	emit   Emit
	groups *groupTable
	states []aggregateState
	// whole says that its rows cannot be split further, so it may take all the memory that there is.
	whole bool
}

type aggregateState struct {
	function.Accumulator
	// distinct gathers the values of an aggregate with DISTINCT, each after its group if there
	// are keys. The Accumulator gets them only at the end, when merging has removed all repeats.
	distinct *groupTable
	// small does the same, at less cost, for small integers when there are no keys and repeats do not count.
	small *smallSet
	// spilled, if not nil, takes the values in place of distinct.
	spilled *split
}

// newGrouping returns a sink that may give a state to this many small integers, whether or not they come.
func newGrouping(step *sql.Step, emit Emit, spare int) *grouping {
	g := &grouping{step: step, emit: emit, groups: newGroupTable(step.Types()[:len(step.Exprs)]...)}
	if len(step.Exprs) == 1 && step.Exprs[0].Type == column.Int && len(step.Where) == 0 {
		g.groups.mostOwn = spare
	}
	for _, a := range step.Aggregates {
		state := aggregateState{Accumulator: a.Func.New(a.Call)}
		if a.Distinct && len(step.Exprs) == 0 {
			state.distinct = newGroupTable(a.Call.Type)
		} else if a.Distinct {
			state.distinct = newGroupTable(column.Int, a.Call.Type)
		}
		if (a.Distinct || a.Func.IgnoresRepeats) && len(step.Exprs) == 0 && a.Call.Type == column.Int {
			state.small = new(smallSet)
		}
		g.states = append(g.states, state)
	}
	g.grow()
	return g
}

func (g *grouping) grow() {
	_, limit := g.groups.bounds()
	for _, state := range g.states {
		state.Grow(limit)
	}
}

func (g *grouping) add(w *worker, in input) error {
	keys, err := w.evalAll(g.step.Exprs, in)
	if err != nil {
		return err
	}
	groups := g.groups.number(w, keys)
	g.grow()
	for i, a := range g.step.Aggregates {
		groups, values, err := w.argument(a, groups, in)
		if small := g.states[i].small; small != nil && err == nil && groups.Rows > 0 {
			values = small.add(w, values)
			groups.Rows = values.N
		}
		switch {
		case err != nil || groups.Rows == 0:
		case a.Distinct:
			err = g.states[i].addDistinct(w, groups, values)
		default:
			err = g.states[i].Add(w.context(), groups, values)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// argument returns the values that an aggregate takes from some rows, and their groups.
func (w *worker) argument(a *sql.Aggregate, groups function.Groups, in input) (_ function.Groups, values *column.Vector, err error) {
	narrow := func(rows []uint32) {
		if groups.Rows = len(rows); groups.IDs != nil && len(rows) < len(groups.IDs) {
			groups.IDs, groups.Ends = w.compose(groups.IDs, rows), nil
		}
	}
	for _, condition := range a.Where {
		truth, err := w.eval(condition, in)
		if err != nil {
			return groups, nil, err
		}
		rows := w.trueRows(truth)
		if narrow(rows); len(rows) == 0 {
			return groups, nil, nil
		}
		in = w.narrow(in, rows)
	}
	if len(a.Args) == 0 {
		return groups, nil, nil
	}
	arg, name := a.Args[0], a.Func.Name
	if b, ok := in.(*block); ok && groups.IDs == nil && arg.Op == sql.Column && (name == function.MinName || name == function.MaxName) {
		if values = b.bound(w, arg.Index, name == function.MaxName); values != nil {
			groups.Rows = 1
			return groups, values, nil
		}
	}
	if values, err = w.eval(arg, in); err == nil && values.MayHaveNulls() {
		present := w.Arena.Present(values.N, values)
		narrow(present)
		values = w.Arena.Take(values, present)
	}
	return groups, values, err
}

func (s aggregateState) addDistinct(w *worker, groups function.Groups, values *column.Vector) error {
	keys := &column.Batch{N: values.N, Vectors: []*column.Vector{values}}
	if len(s.distinct.keys) == 2 {
		numbers := w.Arena.New(column.Int)
		for i := range numbers.SetWords(values.N) {
			numbers.Words[i] = int64(groups.Of(i))
		}
		keys.Vectors = []*column.Vector{numbers, values}
	}
	if s.spilled != nil {
		return s.spilled.add(w, keys, len(keys.Vectors))
	}
	s.distinct.number(w, keys)
	return nil
}

// eachDistinct visits the gathered values. renumber, if not nil, gives the number to report for each group.
func (s aggregateState) eachDistinct(w *worker, renumber []uint32, visit func(function.Groups, *column.Vector) error) error {
	batch := func(keys *column.Batch) error {
		groups := function.Groups{Rows: keys.N}
		if len(keys.Vectors) == 2 {
			groups.IDs = w.Arena.Rows(keys.N)
			for i, number := range keys.Vectors[0].Words {
				groups.IDs[i] = uint32(number)
			}
			groups.IDs = w.compose(renumber, groups.IDs)
		}
		return visit(groups, keys.Vectors[len(keys.Vectors)-1])
	}
	if s.spilled != nil {
		return w.eachSpilledValue(s.distinct, s.spilled, batch)
	}
	return s.distinct.each(w, func(_ []uint32, keys *column.Batch) error { return batch(keys) })
}

// merge does not change other, which may be in the cache.
func (g *grouping) merge(w *worker, s sink) error {
	other := s.(*grouping)
	first, limit := other.groups.bounds()
	if first == limit && other.groups.own == 0 {
		return nil
	}
	// A number that stands for no group has an empty state, which may merge into any.
	renumber := make([]uint32, limit)
	err := other.groups.each(w, func(groups []uint32, keys *column.Batch) error {
		for i, id := range w.idsOf(g.groups.number(w, keys)) {
			renumber[groups[i]] = id
		}
		return nil
	})
	g.grow()
	for i := 0; i < len(g.states) && err == nil; i++ {
		state, from := g.states[i], other.states[i]
		if state.small != nil {
			state.small.merge(from.small)
		}
		if state.distinct == nil {
			err = state.Merge(from.Accumulator, renumber)
			continue
		}
		if state.spilled == nil { // which both would share
			err = from.eachDistinct(w, renumber, func(groups function.Groups, values *column.Vector) error {
				return state.addDistinct(w, groups, values)
			})
		}
	}
	return err
}

func (g *grouping) finish(w *worker) error {
	g.shed()
	results := new(column.Batch)
	for i, state := range g.states {
		var err error
		if state.distinct != nil {
			err = state.eachDistinct(w, nil, func(groups function.Groups, values *column.Vector) error {
				return cmp.Or(state.Add(w.context(), groups, values), g.account(w, results))
			})
		}
		if state.small != nil && err == nil {
			err = state.small.each(w, func(values *column.Vector) error {
				return state.Add(w.context(), function.Groups{Rows: values.N}, values)
			})
		}
		var result *column.Vector
		if err == nil {
			// It is for all groups, not one batch, so it may have a step's share of the memory.
			result, err = state.Result(function.Context{Arena: &w.Arena, MaxSize: max(w.run.MaxSize, w.run.Account.Room()/3)})
		}
		if err != nil {
			return err
		}
		results.Vectors = append(results.Vectors, result)
		if err := g.account(w, results); err != nil {
			return err
		}
		g.states[i] = aggregateState{}
	}
	if err := g.account(w, results); err != nil {
		return err
	}
	return g.groups.each(w, func(groups []uint32, keys *column.Batch) error {
		keys.Vectors = append(keys.Vectors, results.Take(&w.Arena, groups).Vectors...)
		return g.emit(keys)
	})
}

// account records what is held while the results are made, which is the last chance to start again on disk.
func (g *grouping) account(w *worker, results *column.Batch) error {
	size := g.size() + results.Size()
	if w.isPressed(size) {
		if err := g.spill(w); err != nil {
			return err
		}
	}
	return w.account(size)
}

// shed drops what is needed only for adding rows.
func (g *grouping) shed() {
	g.groups.shed()
	for _, state := range g.states {
		if state.distinct != nil {
			state.distinct.shed()
		}
	}
}

func (g *grouping) size() int {
	size := g.groups.size()
	for _, state := range g.states {
		if state.Accumulator != nil { // until it has given its result
			size += state.Size()
		}
		if state.distinct != nil {
			size += state.distinct.size()
		}
		if state.small != nil {
			size += 8 * cap(state.small.words)
		}
	}
	return size
}
