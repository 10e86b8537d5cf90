package exec

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/varve-db/varve/internal/budget/turns"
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
	work    *turns.Work
	held    int // bytes, in the query's account
	holding int // those of them that are not scratch
	peers   int // how many workers, with this one, are filling sinks of one step
	steps   int // of work that kernels have told of since the last look at the account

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
	w.ctx, w.run, w.holding, w.peers, w.Allowance = ctx, r, 0, 1, r.PageAllowance
	w.work = turns.Of(ctx)
	w.Arena.Reset()
	return w
}

func (w *worker) release() {
	r := w.run
	r.giveBack(&w.held)
	w.forget()
	w.ctx, w.run, w.work, w.Missed = nil, nil, nil, nil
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
// It is called for each batch, so it is also where a query lets other tenants have their turn, and notices that it was canceled.
func (w *worker) account(size int) error {
	w.work.Pass(w.ctx)
	if err := w.ctx.Err(); err != nil {
		return err
	}
	w.holding = size
	return w.run.Account.Resize(&w.held, w.Arena.Size()+w.remembered+size)
}

func (w *worker) context() function.Context {
	return function.Context{Arena: &w.Arena, MaxSize: w.run.MaxSize, Pacer: w}
}

// stepsPerLook is how much work within one batch may pass between two calls of account.
const stepsPerLook = 1 << 20

// Pace implements function.Pacer.
func (w *worker) Pace(steps int) error {
	if w.steps += steps; w.steps < stepsPerLook {
		return nil
	}
	w.steps = 0
	return w.account(w.holding)
}

// inParallel runs work(0) to work(n-1) at once. It returns the first error, which also cancels the rest.
// Waking another core can take longer than a small query, so the caller takes whatever no other has begun.
func inParallel(ctx context.Context, n int, work func(ctx context.Context, i int) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var next atomic.Int64
	var running sync.WaitGroup
	var failed atomic.Pointer[error]
	run := func(i int) (err error) {
		defer fault.Recover(&err)
		return work(ctx, i)
	}
	help := func() {
		for i := int(next.Add(1)); i <= n; i = int(next.Add(1)) {
			if err := run(i - 1); err != nil && failed.CompareAndSwap(nil, &err) {
				cancel()
			}
			running.Done()
		}
	}
	running.Add(n)
	turn := turns.Of(ctx)
	for range n - 1 {
		go func() {
			turn.Join(ctx)
			defer turn.Leave()
			help()
		}()
	}
	if help(); n > 1 {
		defer turns.Aside(ctx)()
	}
	if running.Wait(); failed.Load() != nil {
		return *failed.Load()
	}
	return nil
}
