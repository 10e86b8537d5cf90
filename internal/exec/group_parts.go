package exec

import (
	"errors"
	"slices"
	"sync"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/sql"
)

// groupParts groups each part of a split, on all cores. Several call emit at once.
func (w *worker) groupParts(step *sql.Step, rows *split, emit Emit) error {
	if err := rows.flush(w); err != nil {
		return err
	}
	g := &partGrouping{step: step, emit: emit}
	defer func() {
		for _, p := range g.large {
			p.Clear()
		}
	}()
	workers := make([]*worker, min(w.run.cores(), len(rows.parts)))
	for i := range workers {
		workers[i] = w.run.worker(w.ctx)
		workers[i].peers = len(workers)
		defer workers[i].release()
	}
	err := rows.each(w.ctx, workers, func(worker, part int) error { return g.group(workers[worker], &rows.parts[part]) })
	for i := 0; i < len(g.large) && err == nil; i++ {
		err = g.groupAlone(workers[0], g.large[i])
	}
	return err
}

// A partGrouping is the grouping of the parts of one split, and of their parts.
type partGrouping struct {
	step *sql.Step
	emit Emit

	mu sync.Mutex
	// large has the parts of a single group that need more than one core's share of the memory. They go last, one at a time.
	large []part
}

func (g *partGrouping) group(w *worker, p *part) error {
	if p.Rows() == 0 {
		return nil
	}
	fit, columns, err := w.groupPart(newGrouping(g.step, g.emit, 0), p)
	if !errors.Is(err, overflow{g.step}) {
		p.Clear()
		return err
	}
	if !p.isDivisible() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.large, p.Stream = append(g.large, *p), w.run.Spill.NewStream()
		return nil
	}
	smaller := w.run.newSplit(w.run.within(p, fit, columns, w.peers))
	defer smaller.clear()
	err = smaller.addPart(w, p, len(g.step.Exprs))
	for i := 0; i < len(smaller.parts) && err == nil; i++ {
		err = g.group(w, &smaller.parts[i])
	}
	return err
}

func (g *partGrouping) groupAlone(w *worker, p part) error {
	defer p.Clear()
	values := w.run.newValueSplits(g.step, 1)
	defer values.clear()
	_, _, err := w.groupPart(values.newGrouping(g.step, g.emit), &p)
	return err
}

// groupPart gives a grouping the rows of a part, and finishes it. It says how many rows it came to, and of how many columns.
func (w *worker) groupPart(g *grouping, p *part) (rows, columns int, err error) {
	defer w.account(0) //nolint:errcheck // the next use of the worker reports it
	err = w.run.read(w.ctx, p.Stream, func(batch *column.Batch) error {
		rows, columns = rows+batch.N, len(batch.Vectors)
		return w.pour(batch, nil, g)
	})
	if err == nil {
		err = g.finish(w)
	}
	return rows, columns, err
}

// valueSplits has a split for each DISTINCT aggregate of a step, and nil for the others.
type valueSplits []*split

func (r *Run) newValueSplits(step *sql.Step, writers int) valueSplits {
	splits := make(valueSplits, len(step.Aggregates))
	writers *= len(slices.DeleteFunc(slices.Clone(step.Aggregates), func(a *sql.Aggregate) bool { return !a.Distinct }))
	for i, a := range step.Aggregates {
		if a.Distinct {
			splits[i] = r.newSplit(r.splitting(maxParts, 2, writers))
		}
	}
	return splits
}

// newGrouping returns a sink for rows that are all of one group, or as good as.
func (v valueSplits) newGrouping(step *sql.Step, emit Emit) *grouping {
	g := newGrouping(step, emit, 0)
	g.whole = true
	for i := range g.states {
		g.states[i].spilled, g.states[i].small = v[i], nil
	}
	return g
}

func (v valueSplits) clear() {
	for _, s := range v {
		if s != nil {
			s.clear()
		}
	}
}

// eachSpilledValue visits each distinct row of a split once. Its columns are the keys of like.
func (w *worker) eachSpilledValue(like *groupTable, rows *split, visit Emit) error {
	step := &sql.Step{Kind: sql.Group}
	for i, key := range like.keys {
		step.Exprs = append(step.Exprs, columnOf(i, key.t))
	}
	var mu sync.Mutex
	return w.groupParts(step, rows, func(batch *column.Batch) error {
		mu.Lock()
		defer mu.Unlock()
		defer w.Arena.Rewind(w.Arena.Mark())
		return visit(batch)
	})
}
