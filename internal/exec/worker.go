package exec

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/sql"
)

// maxKeptArena is the most memory that an idle worker keeps for the next query.
const maxKeptArena = 16 << 20

// A worker is the scratch memory of one goroutine of a query.
type worker struct {
	fragment.Scanner
	ctx     context.Context
	run     *Run
	held    int // bytes, in the query's account
	holding int // those of them that are not scratch

	// overDictionary remembers what an expression gave for the entries of a dictionary, or nil if it failed.
	overDictionary map[dictionaryUse]*column.Vector
	remembered     int // bytes
}

type dictionaryUse struct {
	expr       *sql.Expr
	dictionary *column.Vector
}

func (r *Run) worker(ctx context.Context) *worker {
	w := r.workers.Get()
	if w.overDictionary == nil || w.Arena.Size() > r.MaxSize/2 { // what an earlier query left would count against this one
		w = &worker{overDictionary: map[dictionaryUse]*column.Vector{}}
	}
	w.ctx, w.run, w.holding = ctx, r, 0
	w.Arena.Reset()
	return w
}

func (w *worker) release() {
	r := w.run
	_ = r.Account.Resize(&w.held, 0) // giving back cannot fail
	w.forget()
	w.ctx, w.run = nil, nil
	if w.Arena.Release() <= maxKeptArena {
		r.workers.Put(w)
	}
}

// forget lets go of what was remembered about one fragment.
func (w *worker) forget() {
	w.Release()
	clear(w.overDictionary)
	w.remembered = 0
}

// account records that the worker holds its scratch memory and size bytes more.
// It is called for each batch, so it is also where a query notices that it was canceled.
func (w *worker) account(size int) error {
	if err := w.ctx.Err(); err != nil {
		return err
	}
	w.holding = size
	return w.run.Account.Resize(&w.held, w.Arena.Size()+w.remembered+size)
}

func (w *worker) context() function.Context {
	return function.Context{Arena: &w.Arena, MaxSize: w.run.MaxSize}
}

// inParallel runs work(0) to work(n-1) at once. It returns the first error, which also cancels the rest.
func inParallel(ctx context.Context, n int, work func(ctx context.Context, i int) error) error {
	guarded := func(ctx context.Context, i int) (err error) {
		defer fault.Recover(&err)
		return work(ctx, i)
	}
	if n == 1 {
		return guarded(ctx, 0)
	}
	group, ctx := errgroup.WithContext(ctx)
	for i := range n {
		group.Go(func() error { return guarded(ctx, i) })
	}
	return group.Wait()
}
