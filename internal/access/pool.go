package access

import (
	"context"
	"slices"
	"sync"

	"github.com/varve-db/varve/internal/fault"
)

// maxWaiting is how many of one tenant's requests may wait for a pool. Each holds a connection, and what it has sent.
const maxWaiting = 4096

// A Pool is an amount of something that tenants share, such as places for queries or bytes of memory. No tenant
// can take it all, and what comes free goes to the waiting tenant that holds least for its priority. It is safe for concurrent use.
type Pool struct {
	size  int64
	limit func(Limits) int64

	mu      sync.Mutex
	used    int64
	held    map[string]int64      // by tenant
	waiting map[string][]*request // by tenant; by priority and then in order, so that a large one is not passed for ever
	serial  int64
}

type request struct {
	caller         *Caller
	amount, serial int64
	granted        chan struct{}
}

// NewPool returns a Pool. limit picks a tenant's own limit for it, and may be nil.
func NewPool(size int64, limit func(Limits) int64) *Pool {
	if limit == nil {
		limit = func(Limits) int64 { return 0 }
	}
	return &Pool{size: size, limit: limit, held: map[string]int64{}, waiting: map[string][]*request{}}
}

// Size returns the most that a caller's tenant can ever hold.
func (p *Pool) Size(c *Caller) int64 { return c.Most(p.size, p.limit(c.Limits)) }

// Used returns how much is held.
func (p *Pool) Used() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.used
}

// Waiting returns how many wait for some.
func (p *Pool) Waiting() (n int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, queue := range p.waiting {
		n += int64(len(queue))
	}
	return n
}

// fits lets a tenant that holds nothing have whatever is free, or a large request would wait until all others had left.
func (p *Pool) fits(c *Caller, amount int64) bool {
	own := p.held[c.Tenant]
	if own == 0 {
		return amount <= min(p.size-p.used, p.Size(c))
	}
	return own+amount <= c.Most(p.size-(p.used-own), p.limit(c.Limits))
}

func (p *Pool) add(tenant string, amount int64) {
	p.used += amount
	if p.held[tenant] += amount; p.held[tenant] == 0 {
		delete(p.held, tenant)
	}
}

// TryAcquire takes an amount if it can be had at once.
func (p *Pool) TryAcquire(c *Caller, amount int64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.waiting[c.Tenant]) > 0 || !p.fits(c, amount) {
		return false
	}
	p.add(c.Tenant, amount)
	return true
}

// Acquire waits for an amount, until the context ends.
func (p *Pool) Acquire(ctx context.Context, c *Caller, amount int64) error {
	if err := ctx.Err(); err != nil || p.TryAcquire(c, amount) {
		return err
	}
	r := &request{caller: c, amount: amount, granted: make(chan struct{})}
	if !p.enqueue(r) {
		return fault.Unavailable.New("busy", "%d of the tenant's requests are waiting already; try again", maxWaiting)
	}
	select {
	case <-r.granted:
		return nil
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.dequeue(r) {
		p.add(c.Tenant, -amount)
	}
	p.grant()
	return ctx.Err()
}

func (p *Pool) enqueue(r *request) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	queue := p.waiting[r.caller.Tenant]
	at := len(queue)
	if at >= maxWaiting {
		return false
	}
	for at > 0 && queue[at-1].caller.Priority.Weight() < r.caller.Priority.Weight() {
		at--
	}
	p.serial++
	r.serial, p.waiting[r.caller.Tenant] = p.serial, slices.Insert(queue, at, r)
	p.grant()
	return true
}

func (p *Pool) dequeue(r *request) bool {
	queue := p.waiting[r.caller.Tenant]
	at := slices.Index(queue, r)
	if at >= 0 && len(queue) == 1 {
		delete(p.waiting, r.caller.Tenant)
	} else if at >= 0 {
		p.waiting[r.caller.Tenant] = slices.Delete(queue, at, at+1)
	}
	return at >= 0
}

// Release gives back an amount.
func (p *Pool) Release(c *Caller, amount int64) {
	if amount == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.add(c.Tenant, -amount)
	p.grant()
}

// grant serves those who can be, and among equals the one that came first.
func (p *Pool) grant() {
	for {
		var best *request
		var least float64
		for tenant, queue := range p.waiting {
			r := queue[0]
			load := float64(p.held[tenant]+1) / float64(r.caller.Priority.Weight())
			if p.fits(r.caller, r.amount) && (best == nil || load < least || load == least && r.serial < best.serial) {
				best, least = r, load
			}
		}
		if best == nil {
			return
		}
		p.add(best.caller.Tenant, best.amount)
		p.dequeue(best)
		close(best.granted)
	}
}
