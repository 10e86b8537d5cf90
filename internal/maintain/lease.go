package maintain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
)

const (
	// leaseTerm is how long a worker that dies keeps others from its job.
	leaseTerm  = 9 * time.Second
	retryPause = 50 * time.Millisecond
	// maxIdleHold is how long a transaction that does nothing can keep jobs from a table.
	maxIdleHold = time.Minute
)

// tableLease names the lease that every job on a table needs.
func tableLease(id int64) string { return fmt.Sprintf("table %d", id) }

// leased runs work while it holds a lease, which it renews. It gives a Conflict if another
// holds it. Losing the lease cancels the work; the catalog would refuse its commit anyway.
func (w *Worker) leased(ctx context.Context, tenant, job string, work func(context.Context, *catalog.Lease) error) error {
	lease := catalog.Lease{Tenant: tenant, Job: job, Holder: catalog.NewID()}
	taken := fault.Conflict.New("conflict", "another worker holds the lease on %s", job)
	if held, err := w.storage.Catalog.Acquire(ctx, lease, leaseTerm); !held {
		return cmp.Or[error](err, taken)
	}
	working, cancel := context.WithCancelCause(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for pause(working, leaseTerm/6) == nil {
			if held, err := w.storage.Catalog.Acquire(working, lease, leaseTerm); !held && err == nil {
				cancel(taken)
			}
		}
	})
	err := func() (err error) {
		defer fault.Recover(&err)
		return work(working, &lease)
	}()
	if err != nil && errors.Is(context.Cause(working), taken) {
		err = taken
	}
	cancel(nil)
	renewing.Wait()
	return cmp.Or(err, w.storage.Catalog.Release(context.WithoutCancel(ctx), lease))
}

// A Hold keeps jobs from replacing a table's fragments, so that a statement which replaces some can commit.
// Only progress depends on it: the commit needs its inputs to stand in any case.
type Hold struct {
	idle  *time.Timer
	end   context.CancelFunc
	ended chan error
}

// Hold waits for a table's lease. It takes its turn among the jobs, so that a busy table's cannot keep it out.
func (w *Worker) Hold(ctx context.Context, tenant string, table int64) (*Hold, error) {
	for {
		holding, end := context.WithCancel(context.WithoutCancel(ctx))
		h, held := &Hold{end: end, ended: make(chan error, 1)}, make(chan struct{})
		err := w.inTurn(ctx, func() error {
			go func() {
				defer close(h.ended)
				h.ended <- w.leased(holding, tenant, tableLease(table), func(ctx context.Context, _ *catalog.Lease) error {
					if err := w.awaitWindows(ctx, tenant, table); err != nil {
						return err
					}
					close(held)
					<-ctx.Done()
					return nil
				})
			}()
			select {
			case <-held:
				return nil
			case err := <-h.ended:
				return err
			}
		})
		if err == nil {
			h.idle = time.AfterFunc(maxIdleHold, end)
			return h, nil
		} else if end(); !fault.Is(err, fault.Conflict) {
			return nil, err
		} else if err := pause(ctx, retryPause); err != nil {
			return nil, err
		}
	}
}

// Use keeps the hold from lapsing until the returned function is called.
func (h *Hold) Use() (done func()) {
	h.idle.Stop()
	return func() { h.idle.Reset(maxIdleHold) }
}

// Release ends the hold. If the catalog cannot be told, the lease runs out.
func (h *Hold) Release() {
	h.idle.Stop()
	h.end()
	<-h.ended
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
