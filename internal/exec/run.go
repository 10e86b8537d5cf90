// Package exec runs plans, a block of rows at a time, as loops over vectors.
//
// Each step has a sink that takes the rows which pass its filter. A step that reads a table has one
// sink on every core; each holds a partial, and they are merged when the blocks run out.
package exec

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/sql"
)

// Emit takes some rows of a result, which last only until it returns. It is never called twice at once.
type Emit func(*column.Batch) error

// A Source is the tables of one snapshot.
type Source interface {
	// Fragments lists those that the scan's bounds do not rule out, and says how many the table has.
	Fragments(ctx context.Context, scan *sql.Scan) (fragments []*catalog.Fragment, total int, err error)
	Open(ctx context.Context, scanner *fragment.Scanner, f *catalog.Fragment) (*fragment.Reader, error)
}

// Stats count the work of a query.
type Stats struct {
	RowsScanned, BytesRead, StoreRequests       atomic.Int64
	Fragments, FragmentsPruned, FragmentsCached atomic.Int64
	Blocks, BlocksPruned                        atomic.Int64
}

// An Engine holds what queries share.
type Engine struct {
	Cores int
	// Partials may be nil.
	Partials *PartialCache
	workers  budget.Spares[worker]
}

// A Run is one execution of a query.
type Run struct {
	*Engine
	Source  Source
	Account *budget.Account
	// MaxSize bounds the bytes of one vector.
	MaxSize  int
	UseCache bool
	// PageAllowance is how many bytes of pages each worker may put in the cache.
	PageAllowance int64

	Stats Stats
	// Rows, if not nil, gathers how many rows each step gave.
	Rows map[*sql.Step]int64

	counting sync.Mutex
	states   sync.Map // see stateOf
}

// A sink does a step's work. It belongs to one goroutine at a time.
type sink interface {
	add(w *worker, in input) error
	// merge takes over the rows that another sink of the same step was given.
	merge(w *worker, other sink) error
	// finish emits what it has held back.
	finish(w *worker) error
	size() int
}

// Execute runs a step and those before it.
func (r *Run) Execute(ctx context.Context, step *sql.Step, emit Emit) error {
	if step.Limit == 0 {
		return nil
	}
	joins, err := r.prepareJoins(ctx, r.resolve(ctx, step))
	defer joins.release(r)
	if step = joins.step; err != nil {
		return err
	}
	enough := errors.New("enough rows")
	if emit = r.limited(step, enough, emit); step.Scan != nil {
		err = r.scan(ctx, joins, emit)
	} else {
		err = r.follow(ctx, joins, emit)
	}
	if errors.Is(err, enough) {
		return nil
	}
	return err
}

// follow runs a step at the root, over a source that is not a table.
func (r *Run) follow(ctx context.Context, joins *joining, emit Emit) error {
	w, step := r.worker(ctx), joins.step
	defer w.release()
	s := joins.sinks(nil, emit)()
	add := func(batch *column.Batch) error {
		w.Arena.Reset()
		in, err := w.filter(batchInput{batch}, step.Where)
		if err == nil && in.len() > 0 {
			err = s.add(w, in)
		}
		if err != nil {
			return err
		}
		return w.account(s.size())
	}
	if err := r.produce(ctx, step.Source, add); err != nil {
		return err
	}
	return s.finish(w)
}

// sinks returns the function that makes the sinks of a step. scan is nil at the root.
func (j *joining) sinks(scan *scan, emit Emit) func() sink {
	if len(j.tables) == 0 {
		return kindSinks(j.step, scan, emit)
	}
	inner := kindSinks(j.step, nil, emit) // whose rows are then not those of the scan
	return func() sink { return joiner{j, inner()} }
}

func kindSinks(step *sql.Step, scan *scan, emit Emit) func() sink {
	switch step.Kind {
	case sql.Group:
		rows := 0
		if scan != nil {
			rows = scan.rows
		}
		return func() sink { return newGrouping(step, emit, rows) }
	case sql.Sort:
		shared := newSorting(step, scan)
		return func() sink { return &sorter{sorting: shared, emit: emit} }
	case sql.Window:
		return func() sink { return newWindowing(step, emit) }
	}
	return func() sink { return &projection{step, emit} }
}

// limited applies a step's offset and limit, and lets one goroutine emit at a time. It stops the work with the error enough.
func (r *Run) limited(step *sql.Step, enough error, emit Emit) Emit {
	var mu sync.Mutex
	var arena column.Arena
	var failed error
	skip, left := step.Offset, step.Limit
	return func(batch *column.Batch) error {
		mu.Lock()
		defer mu.Unlock()
		from := min(skip, int64(batch.N))
		n := int64(batch.N) - from
		if skip -= from; step.Limit != sql.NoLimit {
			n = min(n, left)
		}
		if n == 0 || failed != nil {
			return failed
		} else if n < int64(batch.N) {
			arena.Reset()
			batch = batch.Take(&arena, column.Sequence(arena.Rows(int(n)), int(from)))
		}
		if r.Rows != nil {
			r.counting.Lock()
			r.Rows[cmp.Or(step.Origin, step)] += n
			r.counting.Unlock()
		}
		if failed, left = emit(batch), left-n; failed == nil && left == 0 {
			failed = enough
		}
		return failed
	}
}

// projection is the sink of a Project step. It holds nothing back.
type projection struct {
	step *sql.Step
	emit Emit
}

func (p *projection) add(w *worker, in input) error {
	// The rows that no limit could let through need not be read.
	if most := p.step.Offset + p.step.Limit; p.step.Limit != sql.NoLimit && most < int64(in.len()) {
		in = in.take(w, column.Sequence(w.Arena.Rows(int(most)), 0))
	}
	batch, err := w.evalAll(p.step.Exprs, in)
	if err != nil {
		return err
	}
	return p.emit(batch)
}

func (*projection) merge(*worker, sink) error { return nil }
func (*projection) finish(*worker) error      { return nil }
func (*projection) size() int                 { return 0 }
