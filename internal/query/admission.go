package query

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/budget/turns"
	"github.com/varve-db/varve/internal/fault"
)

// An Admission is the right to run one query, or one query's partials, on this node: a place, memory, and turns on the cores.
type Admission struct {
	Caller  *access.Caller
	Account *budget.Account
	// Work has one turn, which is that of the goroutine that was admitted.
	Work *turns.Work

	root   *Root
	cancel context.CancelFunc
}

// Admit waits for a place on the terms of the context's caller. The work is to be done under the context that it returns, and then released.
func (r *Root) Admit(ctx context.Context, tenant string) (context.Context, *Admission, error) {
	caller := access.For(ctx, tenant)
	late := fault.Exhausted.New("time_limit", "the query ran for more than %v (--max-query-time); narrow it", r.limits.MaxQueryTime)
	ctx, cancel := context.WithTimeoutCause(ctx, r.limits.MaxQueryTime, late)
	if err := r.Slots.Acquire(ctx, caller, 1); err != nil {
		defer cancel()
		if err = cmp.Or(context.Cause(ctx), err); errors.Is(err, late) {
			err = fault.Unavailable.New("busy", "the tenant may run %d queries at once, if the node has room (--max-queries, or its own limit); try again", r.Slots.Size(caller))
		}
		return nil, nil, err
	}
	a := &Admission{Caller: caller, Account: r.Account(caller, r.limits.MaxQueryMemory), root: r, cancel: cancel}
	claim := caller.Claim()
	claim.Cores, claim.Interactive = caller.Limits.Cores, true
	var err error
	if ctx, a.Work, err = r.Turns.Begin(ctx, claim); err != nil {
		defer a.Release()
		return nil, nil, context.Cause(ctx)
	}
	return ctx, a, nil
}

// Release gives everything back, and returns how long the work had a core.
func (a *Admission) Release() time.Duration {
	used := a.Work.End()
	a.root.Ledger.Add(a.Caller.Tenant, access.Usage{QueryTime: used})
	a.Account.Close()
	a.root.Slots.Release(a.Caller, 1)
	a.cancel()
	return used
}

// Account opens an account within the part of the memory for queries that a caller's tenant may hold.
func (r *Root) Account(c *access.Caller, limit budget.Size) *budget.Account {
	return r.Memory.OpenFor(c.Tenant, func(available int64) int64 { return c.Most(available, int64(c.Limits.Memory)) }, limit)
}
