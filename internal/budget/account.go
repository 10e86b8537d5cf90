package budget

import (
	"sync/atomic"

	"github.com/varve-db/varve/internal/fault"
)

// A Pool is the memory that all running queries share.
type Pool struct {
	limit Size
	used  atomic.Int64
}

// NewPool returns a pool of the given size.
func NewPool(limit Size) *Pool { return &Pool{limit: limit} }

// Used returns the bytes that open accounts hold.
func (p *Pool) Used() int64 { return p.used.Load() }

// Open starts the account of one query, which may hold up to limit.
func (p *Pool) Open(limit Size) *Account { return &Account{pool: p, limit: min(limit, p.limit)} }

// An Account is the memory of one query. It is safe for concurrent use.
type Account struct {
	pool  *Pool
	limit Size
	used  atomic.Int64
}

// Resize records that something which held *held bytes now holds size.
func (a *Account) Resize(held *int, size int) error {
	change := int64(size - *held)
	if change == 0 {
		return nil
	}
	*held = size
	own, all := a.used.Add(change), a.pool.used.Add(change)
	switch {
	case change < 0:
		return nil
	case own > int64(a.limit):
		return fault.Exhausted.New("memory_limit",
			"the query needs more than its %v of memory (--max-query-memory); narrow it, or add a LIMIT", a.limit)
	case all > int64(a.pool.limit):
		return fault.Unavailable.New("busy", "running queries hold all %v of query memory (--memory); try again", a.pool.limit)
	}
	return nil
}

// Room returns how many more bytes the account could take now, within its own limit and the pool's.
func (a *Account) Room() int {
	return int(min(int64(a.limit)-a.used.Load(), int64(a.pool.limit)-a.pool.used.Load()))
}

// Close gives everything back to the pool.
func (a *Account) Close() { a.pool.used.Add(-a.used.Swap(0)) }

// Limit returns the most that the account may hold.
func (a *Account) Limit() Size { return a.limit }
