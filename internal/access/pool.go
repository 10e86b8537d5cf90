package access

import (
	"context"
	"slices"
	"sync"
)

// A Pool is an amount of something that tenants share, such as places for queries or bytes of memory. No tenant
// can take it all, and what comes free goes to the waiting tenant that holds least for its priority. It is safe for concurrent use.
type Pool struct {
	size  int64
	limit func(Limits) int64

	mu      sync.Mutex
	used    int64
	held    map[string]int64 // by tenant
	waiting []*request       // oldest first
}

type request struct {
	caller  *Caller
	amount  int64
	granted chan struct{}
}

// NewPool returns a Pool. limit picks a tenant's own limit for it, and may be nil.
func NewPool(size int64, limit func(Limits) int64) *Pool {
	if limit == nil {
		limit = func(Limits) int64 { return 0 }
	}
	return &Pool{size: size, limit: limit, held: map[string]int64{}}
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
func (p *Pool) Waiting() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return int64(len(p.waiting))
}

func (p *Pool) fits(c *Caller, amount int64) bool {
	own := p.held[c.Tenant]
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
	behind := slices.ContainsFunc(p.waiting, func(r *request) bool { return r.caller.Tenant == c.Tenant })
	if behind || !p.fits(c, amount) {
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
	r := &request{c, amount, make(chan struct{})}
	p.mu.Lock()
	p.waiting = append(p.waiting, r)
	p.grant()
	p.mu.Unlock()
	select {
	case <-r.granted:
		return nil
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if at := slices.Index(p.waiting, r); at >= 0 {
		p.waiting = slices.Delete(p.waiting, at, at+1)
	} else {
		p.add(c.Tenant, -amount)
	}
	p.grant()
	return ctx.Err()
}

// Release gives back an amount.
func (p *Pool) Release(c *Caller, amount int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.add(c.Tenant, -amount)
	p.grant()
}

// grant serves those who can be. Each tenant's are served by priority and then in order, so that a large one is not passed for ever.
func (p *Pool) grant() {
	for len(p.waiting) > 0 && p.used < p.size {
		next := map[string]*request{}
		for _, r := range p.waiting {
			if first := next[r.caller.Tenant]; first == nil || r.caller.Priority.Weight() > first.caller.Priority.Weight() {
				next[r.caller.Tenant] = r
			}
		}
		best, least := -1, 0.0
		for i, r := range p.waiting {
			load := float64(p.held[r.caller.Tenant]+1) / float64(r.caller.Priority.Weight())
			if next[r.caller.Tenant] == r && p.fits(r.caller, r.amount) && (best < 0 || load < least) {
				best, least = i, load
			}
		}
		if best < 0 {
			return
		}
		r := p.waiting[best]
		p.add(r.caller.Tenant, r.amount)
		p.waiting = slices.Delete(p.waiting, best, best+1)
		close(r.granted)
	}
}
