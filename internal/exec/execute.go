package exec

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/sql"
)

// An execution is one attempt at a step: what its sinks share.
type execution struct {
	run  *Run
	step *sql.Step
	emit Emit
	// spills says that a Group step did not fit in memory when it was last tried.
	spills bool

	types map[int]column.Type // of the columns that the step reads, if it has joins
	sides []rightSide
	// barren says that a join will let none of the source's rows through.
	barren bool

	// share is set if the step is the readers' part of another.
	share *share

	cleanups []func()
}

// Execute runs a step and those before it.
func (r *Run) Execute(ctx context.Context, step *sql.Step, emit Emit) error {
	if step.Limit == 0 {
		return nil
	} else if step.Sweep != nil && step.Scanning().Scan != nil { // a subquery may have come to look its rows up instead
		return r.sweep(ctx, step, emit)
	}
	x := &execution{run: r}
	if step.Kind != sql.Group {
		return x.attempt(ctx, step, emit)
	}
	// A step that a later one runs again does not fail the same way twice.
	if _, spills := r.states.Load(overflow{step}); !spills {
		r.counting.Lock()
		counts := maps.Clone(r.Rows)
		r.counting.Unlock()
		if err := x.attempt(ctx, step, emit); !errors.Is(err, overflow{x.step}) {
			return err
		}
		r.states.Store(overflow{step}, nil)
		r.uncount(step, counts)
	}
	return (&execution{run: r, spills: true}).attempt(ctx, step, emit)
}

// uncount puts back the counts of rows of the steps that are about to run again.
func (r *Run) uncount(step *sql.Step, counts map[*sql.Step]int64) {
	if step == nil || counts == nil {
		return
	}
	r.counting.Lock()
	r.Rows[cmp.Or(step.Origin, step)] = counts[cmp.Or(step.Origin, step)]
	r.counting.Unlock()
	inputs := append([]*sql.Step{step.Input}, step.Union...)
	if step.Recursion != nil {
		inputs = append(inputs, step.Recursion.Seed, step.Recursion.Next)
	}
	for _, join := range step.Joins {
		inputs = append(inputs, join.Input)
	}
	for _, input := range inputs {
		r.uncount(input, counts)
	}
}

func (x *execution) attempt(ctx context.Context, step *sql.Step, emit Emit) error {
	defer x.end()
	x.step = x.run.resolve(ctx, step)
	err := x.prepareJoins(ctx)
	if err != nil {
		return err
	}
	enough := errors.New("enough rows")
	if x.emit = x.run.limited(ctx, x.step, enough, emit); step.Scan != nil && !x.barren {
		err = x.run.scan(ctx, x)
	} else {
		err = x.follow(ctx)
	}
	if errors.Is(err, enough) {
		return nil
	}
	return err
}

// atEnd has something done when the attempt ends, however it does.
func (x *execution) atEnd(cleanup func()) { x.cleanups = append(x.cleanups, cleanup) }

func (x *execution) end() {
	for _, cleanup := range x.cleanups {
		cleanup()
	}
}

// follow runs a step at the root, over a source that is not a table.
func (x *execution) follow(ctx context.Context) (err error) {
	w := x.run.worker(ctx)
	defer w.release()
	s := x.sinks(nil)()
	if !x.barren {
		err = x.run.produce(ctx, x.step.Source, func(batch *column.Batch) error { return w.pour(batch, x.step.Where, s) })
	}
	if err == nil {
		err = x.finishJoins(ctx, []*worker{w}, []sink{s})
	}
	if err != nil {
		return err
	}
	return s.finish(w)
}

// pour gives a sink the rows of a batch that meet some conditions.
func (w *worker) pour(batch *column.Batch, conditions []*sql.Expr, s sink) error {
	w.Arena.Reset()
	in, err := w.filter(batchInput{batch}, conditions)
	if err == nil && in.len() > 0 {
		err = s.add(w, in)
	}
	if err != nil {
		return err
	}
	return w.settle(s, 0)
}

// sinks returns the function that makes the sinks of the step. scan is nil at the root.
func (x *execution) sinks(scan *scan) func() sink {
	if x.share != nil {
		x.share.tasks = slices.Clone(scan.tasks)
	}
	if len(x.sides) == 0 {
		return x.kindSinks(scan)
	}
	inner := x.kindSinks(nil) // whose rows are then not those of the scan
	return func() sink { return joiner{x, inner()} }
}

func (x *execution) kindSinks(scan *scan) func() sink {
	switch step, emit := x.step, x.emit; {
	case x.spills:
		return x.spillingSinks()
	case step.Kind == sql.Group:
		spare := 0
		if scan != nil { // states that go unused must cost less than the rows do, and little of the memory
			spare = min(scan.rows/2, min(1<<22, x.run.MaxSize/64)/max(len(step.Aggregates), 1))
		}
		return func() sink { return newGrouping(step, emit, spare) }
	case step.Kind == sql.Sort:
		shared := newSorting(step, scan)
		x.atEnd(shared.clear)
		return func() sink { return &sorter{sorting: shared, emit: emit} }
	case step.Kind == sql.Window:
		return func() sink { return newWindowing(step, emit) }
	case x.share != nil:
		return func() sink { return &streaming{x.share, x.run.newParcel(x.share.send)} }
	}
	return func() sink { return &projection{x.step, x.emit} }
}
