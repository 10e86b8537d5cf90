package dedupe

import (
	"context"
	"time"

	"github.com/varve-db/varve/internal/catalog"
)

const (
	// turnTerm is the longest that a stalled writer keeps the others from a table.
	turnTerm    = 5 * time.Second
	maxTurnWait = 30 * time.Millisecond // between two tries
)

// A turn is a node's hold on the lease that keeps other nodes from adding ids to a table. All of its writes that
// have met a conflict share it. Since none meets another meanwhile, it ends soon. Only progress depends on it.
type turn struct {
	mu      lock
	users   int
	lease   catalog.Lease
	renewed time.Time
}

// takeTurn waits for the turn, or renews it. With join, the caller becomes one of its users, unless that fails.
func (x *index) takeTurn(ctx context.Context, join bool) error {
	return x.turn.mu.during(ctx, func() error {
		err := x.holdLease(ctx)
		if err == nil && join {
			x.turn.users++
		}
		return err
	})
}

func (x *index) holdLease(ctx context.Context) error {
	t, k := &x.turn, x.keeper
	x.mu.Lock()
	lease := catalog.Lease{Tenant: x.key.tenant, Job: catalog.TurnJob(x.idsTable()), Holder: x.author}
	x.mu.Unlock()
	if t.users > 0 && t.lease != lease {
		x.releaseLease()
	}
	for wait := time.Millisecond; t.lease != lease || k.config.Now().Sub(t.renewed) > turnTerm/4; wait = min(2*wait, maxTurnWait) {
		if held, err := k.storage.Catalog.Acquire(ctx, lease, turnTerm); err != nil {
			return err
		} else if held {
			t.lease, t.renewed = lease, k.config.Now()
			break
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (x *index) leaveTurn() {
	x.turn.mu.Lock()
	defer x.turn.mu.Unlock()
	if x.turn.users--; x.turn.users == 0 {
		x.releaseLease()
	}
}

func (x *index) releaseLease() {
	ctx, cancel := context.WithTimeout(context.Background(), turnTerm)
	defer cancel()
	_ = x.keeper.storage.Catalog.Release(ctx, x.turn.lease) // it expires
	x.turn.lease = catalog.Lease{}
}
