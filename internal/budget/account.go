package budget

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/varve-db/varve/internal/fault"
)

// A Pool is the memory that all running queries share.
type Pool struct {
	limit Size
	used  atomic.Int64
	parts sync.Map // by tenant, an *atomic.Int64 of what its accounts hold
}

// NewPool returns a pool of the given size.
func NewPool(limit Size) *Pool { return &Pool{limit: limit} }

// Used returns the bytes that open accounts hold.
func (p *Pool) Used() int64 { return p.used.Load() }

// Limit returns the size of the pool.
func (p *Pool) Limit() Size { return p.limit }

// Open starts the account of one query, which may hold up to limit.
func (p *Pool) Open(limit Size) *Account {
	return p.OpenFor("", func(free int64) int64 { return free }, limit)
}

// OpenFor is Open for a tenant, all of whose accounts together may hold what most returns, given how much other tenants do not hold.
func (p *Pool) OpenFor(tenant string, most func(available int64) int64, limit Size) *Account {
	part, ok := p.parts.Load(tenant)
	if !ok {
		part, _ = p.parts.LoadOrStore(tenant, new(atomic.Int64))
	}
	share := Size(most(int64(p.limit)))
	return &Account{pool: p, part: part.(*atomic.Int64), most: most, share: share, limit: min(limit, share, p.limit)}
}

// An Account is the memory of one query. It is safe for concurrent use.
type Account struct {
	pool         *Pool
	part         *atomic.Int64
	most         func(int64) int64
	share, limit Size // the first is the tenant's, while no other holds any
	used         atomic.Int64
}

// Resize records that something which held *held bytes now holds size.
func (a *Account) Resize(held *int, size int) error {
	change := int64(size - *held)
	if change == 0 {
		return nil
	}
	*held = size
	own, part, all := a.used.Add(change), a.part.Add(change), a.pool.used.Add(change)
	switch {
	case change < 0:
		return nil
	case own > int64(a.share) && a.share < a.pool.limit:
		return fault.Exhausted.New("memory_limit", "the query needs more than the %v of memory that its tenant may hold; narrow it, or add a LIMIT", a.share)
	case own > int64(a.limit):
		return fault.Exhausted.New("memory_limit",
			"the query needs more than its %v of memory (--max-query-memory, or its tenant's --memory); narrow it, or add a LIMIT", a.limit)
	case all > int64(a.pool.limit):
		return fault.Unavailable.New("busy", "running queries hold all %v of query memory (--memory); try again", a.pool.limit)
	case part > a.most(int64(a.pool.limit)-(all-part)):
		return fault.Unavailable.New("busy", "the tenant's queries hold all the memory that they may, which is at most %v; try again", a.share)
	}
	return nil
}

// Reserve makes an account that is used for nothing else hold a guess at what a request takes before it runs. It waits a while
// for that to be at most half of what is free, so that requests which pile up cannot starve the queries that would clear them.
// A guess is cut to what an idle node would grant, and so never refuses a request by itself.
func (a *Account) Reserve(ctx context.Context, size int) error {
	const patience, pause = 10 * time.Second, 10 * time.Millisecond
	size = min(size, int(a.limit)/5*2)
	for began, held := time.Now(), int(a.used.Load()); ; {
		if before := held; size <= held || size-held <= a.Room()/2 {
			if a.Resize(&held, size) == nil {
				return nil
			}
			_ = a.Resize(&held, before) // shrinking cannot fail
		}
		if time.Since(began) >= patience {
			return fault.Unavailable.New("busy", "other requests hold the memory that this one needs (--memory); try again")
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Room returns how many more bytes the account could take now, within its own limit, its tenant's and the pool's.
func (a *Account) Room() int {
	part, free := a.part.Load(), int64(a.pool.limit)-a.pool.used.Load()
	return int(min(int64(a.limit)-a.used.Load(), a.most(free+part)-part, free))
}

// Close gives everything back to the pool.
func (a *Account) Close() {
	held := a.used.Swap(0)
	a.part.Add(-held)
	a.pool.used.Add(-held)
}

// Limit returns the most that the account may hold.
func (a *Account) Limit() Size { return a.limit }
