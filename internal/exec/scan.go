package exec

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/sql"
)

const (
	// rowsPerCore is the fewest rows that are worth another core. A scan of fewer also keeps their order.
	rowsPerCore = 2 * fragment.BlockRows
	// maxCells bounds the rows times the columns of a batch.
	maxCells = 2 << 20
)

// A scan runs a step over a table, on several cores. Workers take whole
// fragments while there are any, and then help with the blocks of the last.
type scan struct {
	step       *sql.Step
	columns    []column.Heading
	indexOf    map[string]int
	conditions []*sql.Expr // the cheapest first
	tasks      []*task
	aside      []*task // never run
	rows       int     // in their fragments
	next       atomic.Int64
	newSink    func() sink
	// read lists the columns that the step reads of the rows that pass its filter.
	read func() []int

	sorting  *sorting  // if the step wants only the first rows in some order
	partials *partials // if they are to be cached
	ahead    *ahead    // if the store is remote
}

func (r *Run) scan(ctx context.Context, x *execution) error {
	step := x.step
	fragments, total, err := r.Source.Fragments(ctx, step.Scan)
	if err != nil {
		return err
	}
	s := &scan{step: step, columns: step.Scan.Columns, conditions: slices.Clone(step.Where), indexOf: map[string]int{}}
	s.read = sync.OnceValue(func() []int {
		rest := *step
		rest.Where = nil
		return slices.DeleteFunc(slices.Collect(maps.Keys(rest.Columns())), func(index int) bool { return sql.SourceOf(index) > 0 })
	})
	for i, heading := range s.columns {
		s.indexOf[heading.Name] = i
	}
	slices.SortStableFunc(s.conditions, func(a, b *sql.Expr) int { return cmp.Compare(expense(a), expense(b)) })
	for _, f := range s.setAside(fragments) {
		s.tasks, s.rows = append(s.tasks, &task{scan: s, fragment: f}), s.rows+f.Rows
	}
	if step.Scan.IsLookUp() { // about a row in each, which is not worth waiting for another core
		s.rows = len(s.tasks)
	}
	if s.newSink = x.sinks(s); !x.spills {
		s.partials = r.partialsOf(step)
	}
	for i, t := range s.tasks {
		t.number = i
	}
	defer func() {
		touched := len(slices.DeleteFunc(s.tasks, func(t *task) bool { return !t.touched.Load() }))
		r.Stats.Fragments.Add(int64(touched))
		r.Stats.FragmentsPruned.Add(int64(max(total-touched, 0)))
	}()

	s.ahead = r.readAhead(ctx, s)
	defer s.ahead.close()

	if s.sorting == nil {
		if err := s.omit(ctx, r); err != nil {
			return err
		}
	}
	workers, sinks := make([]*worker, min(r.cores(), s.rows/rowsPerCore+1)), []sink(nil)
	for i := range workers {
		workers[i], sinks = r.worker(ctx), append(sinks, s.newSink())
		workers[i].peers = len(workers)
		defer workers[i].release()
	}
	spread, err := x.spread(ctx, s, workers, sinks)
	if !spread {
		err = inParallel(ctx, len(workers), func(ctx context.Context, i int) error {
			workers[i].ctx = ctx
			return s.work(workers[i], sinks[i])
		})
	}
	if err == nil {
		err = x.finishJoins(ctx, workers, sinks)
	}
	if err == nil {
		err = mergeSinks(ctx, workers, sinks)
	}
	if workers[0].ctx, workers[0].peers = ctx, 1; err != nil {
		return err
	}
	if err := s.omitFromSorted(workers[0], sinks[0]); err != nil {
		return err
	} else if x.share != nil {
		return x.share.finish(workers[0], sinks[0])
	}
	return sinks[0].finish(workers[0])
}

// mergeSinks merges all into the first, a pair on each core at a time.
func mergeSinks(ctx context.Context, workers []*worker, sinks []sink) (err error) {
	for n := len(sinks); n > 1 && err == nil; n = (n + 1) / 2 {
		err = inParallel(ctx, n/2, func(ctx context.Context, i int) error {
			w, other := workers[i], n-1-i
			w.ctx, workers[other].ctx = ctx, ctx
			if err := sinks[i].merge(w, sinks[other]); err != nil {
				return err
			}
			sinks[other] = nil
			return cmp.Or(workers[other].account(0), w.settleMerged(sinks[i]))
		})
	}
	return err
}

// expense ranks a condition. Those that can fail keep their order, after all that cannot.
func expense(e *sql.Expr) int {
	plain := e.Op == sql.Call && e.Args[0].Op == sql.Column
	switch {
	case e.Op == sql.Constant || plain && (e.IsBound() || e.Calls(function.InName) || e.Calls(function.IsNullName)):
		return 0
	case plain && e.Func.Pattern != nil:
		return 1
	}
	return 2
}

// onlyCounts reports whether the step is nothing but count(*) within the scan's bounds.
func (s *scan) onlyCounts() bool {
	return s.step.Kind == sql.Group && len(s.step.Where)+len(s.step.Exprs)+len(s.step.Joins) == 0 &&
		!slices.ContainsFunc(s.step.Aggregates, func(a *sql.Aggregate) bool { return len(a.Args)+len(a.Where) > 0 })
}

// isCounted reports whether the catalog's count of a fragment's rows is all that the step needs of it.
func (s *scan) isCounted(f *catalog.Fragment) bool {
	return s.onlyCounts() && s.step.Scan.Times.Covers(f.Times) && s.step.Scan.Versions.Covers(f.Versions)
}

func (s *scan) work(w *worker, out sink) error {
	// The first rows of an order are mostly in the first fragment, so all start there, and the others may never be opened.
	if s.sorting != nil && len(s.tasks) > 0 {
		if err := s.take(w, s.tasks[0], out); err != nil {
			return err
		}
	}
	for i := s.next.Add(1); i <= int64(len(s.tasks)); i = s.next.Add(1) {
		if err := s.take(w, s.tasks[i-1], out); err != nil {
			return err
		}
	}
	for _, t := range slices.Backward(s.tasks) {
		if err := s.take(w, t, out); err != nil {
			return err
		}
	}
	return nil
}

// take works on a task until its blocks are all taken.
func (s *scan) take(w *worker, t *task, out sink) error {
	work := func() error {
		t.prepared.Do(func() {
			defer fault.Recover(&t.err)
			t.err = s.prepare(w, t, out)
		})
		if t.err != nil || t.next.Load() >= int64(len(t.blocks)) {
			return t.err
		}
		if s.partials.wanted() {
			return s.partials.compute(w, t, out)
		}
		_, err := s.feed(w, t, out, 0)
		return err
	}
	return t.metered(w, func() error { return s.ahead.visit(w, t, work) })
}

// prepare leaves a task without blocks if it can be answered, or ruled out, without reading it.
func (s *scan) prepare(w *worker, t *task, out sink) error {
	w.Arena.Reset()
	switch f := t.fragment; {
	case s.isCounted(f):
		t.touched.Store(true)
		return out.add(w, batchInput{&column.Batch{N: f.Rows}})
	case s.sorting.isPast(s.sorting.bestOfFragment(f)) || t.excluded(w):
		return nil
	}
	if cached := s.partials.find(t); cached != nil {
		t.touched.Store(true)
		w.run.Stats.FragmentsCached.Add(1)
		return cmp.Or(out.merge(w, cached), w.settle(out, 0))
	}
	err := s.ahead.open(w, t)
	if len(t.blocks) == 0 {
		t.finish(0)
	}
	return err
}

// feed gives a sink blocks of a task, and returns how many it took. The worker holds besides bytes in another sink.
func (s *scan) feed(w *worker, t *task, out sink, besides int) (taken int, err error) {
	stats := &w.run.Stats
	for i := t.next.Add(1); i <= int64(len(t.blocks)); i = t.next.Add(1) {
		number := t.blocks[i-1]
		if taken++; s.sorting != nil && s.sorting.isPast(s.sorting.best(t, number)) {
			stats.BlocksPruned.Add(1)
			continue
		}
		t.touched.Store(true)
		stats.Blocks.Add(1)
		stats.RowsScanned.Add(int64(t.reader.Blocks[number]))
		w.Arena.Reset()
		b, err := t.passing(w, number)
		if err == nil && b != nil {
			err = s.add(w, b, out)
		}
		if err == nil {
			err = w.settle(out, besides)
		}
		if err != nil {
			return taken, err
		}
	}
	if taken > 0 {
		t.finish(taken)
	}
	return taken, nil
}

// add gives a sink the rows of a block, in parts if they are very wide.
func (s *scan) add(w *worker, b *block, out sink) error {
	most := maxCells / max(len(s.step.Exprs), 1)
	if b.n <= most || s.sorting != nil && s.sorting.late {
		return out.add(w, b)
	}
	for rows := range slices.Chunk(column.Sequence(w.Arena.Rows(b.n), 0), most) {
		mark := w.Arena.Mark()
		if err := out.add(w, b.take(w, rows)); err != nil {
			return err
		}
		w.Arena.Rewind(mark)
	}
	return nil
}
