package maintain

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
)

const (
	leaseTerm  = 30 * time.Second
	retryPause = 50 * time.Millisecond
)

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
		for pause(working, leaseTerm/3) == nil {
			if held, err := w.storage.Catalog.Acquire(working, lease, leaseTerm); !held && err == nil {
				cancel(taken)
			}
		}
	})
	err := work(working, &lease)
	if err != nil && errors.Is(context.Cause(working), taken) {
		err = taken
	}
	cancel(nil)
	renewing.Wait()
	return cmp.Or(err, w.storage.Catalog.Release(context.WithoutCancel(ctx), lease))
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
