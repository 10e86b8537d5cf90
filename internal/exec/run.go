// Package exec runs plans, a block of rows at a time, as loops over vectors.
//
// Each step has a sink that takes the rows which pass its filter. A step that reads a table has one
// sink on every core; each holds a partial, and they are merged when the blocks run out.
// What a step has no memory for goes to disk; memory.go says when.
package exec

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/budget/turns"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/spill"
	"github.com/varve-db/varve/internal/sql"
)

// Emit takes some rows of a result, which last only until it returns. It is never called twice at once.
type Emit func(*column.Batch) error

// A Source is the tables of one snapshot.
type Source interface {
	// Fragments lists those that the scan's bounds do not rule out, and says how many the table has.
	Fragments(ctx context.Context, scan *sql.Scan) (fragments []*catalog.Fragment, total int, err error)
	Open(ctx context.Context, scanner *fragment.Scanner, f *catalog.Fragment) (*fragment.Reader, error)
	// Omit is told that the answer is without a fragment that is set aside. It may refuse that, and may be called by several goroutines.
	Omit(scan *sql.Scan, f *catalog.Fragment) error
}

// Stats count the work of a query.
type Stats struct {
	RowsScanned, BytesRead, StoreRequests       atomic.Int64
	Fragments, FragmentsPruned, FragmentsCached atomic.Int64
	Blocks, BlocksPruned                        atomic.Int64
	// The rest are of scans that were spread.
	BytesReceived, SpilledByReaders, Retries atomic.Int64
}

// An Engine holds what queries share.
type Engine struct {
	Cores int
	// Remote says that the store is, so that scans read ahead.
	Remote bool
	// Partials may be nil.
	Partials *PartialCache
	workers  budget.Spares[worker]
}

// A Run is one execution of a query.
type Run struct {
	*Engine
	Source Source
	// Readers is nil on a node that has no others.
	Readers Readers
	Account *budget.Account
	Spill   *spill.File
	// MaxSize bounds the bytes of one vector.
	MaxSize  int
	UseCache bool
	// PageAllowance is how many bytes of pages each worker may put in the cache.
	PageAllowance int64

	Stats Stats
	// Rows, if not nil, gathers how many rows each step gave.
	Rows map[*sql.Step]int64

	// waited, if it is set, is told of each scan that has had to wait for the store.
	waited   func(*sql.Scan)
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

// limited applies a step's offset and limit, and lets one goroutine emit at a time. It stops the work with the error enough.
func (r *Run) limited(ctx context.Context, step *sql.Step, enough error, emit Emit) Emit {
	var mu sync.Mutex
	var arena column.Arena
	var failed error
	skip, left := step.Offset, step.Limit
	return func(batch *column.Batch) error {
		if !mu.TryLock() {
			resume := turns.Aside(ctx)
			mu.Lock()
			resume()
		}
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
