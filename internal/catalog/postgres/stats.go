package postgres

import (
	"sync/atomic"
	"time"
)

type stats struct {
	calls, statements, roundTrips, failures, nanos, batches, commits, conflicts, lockWaits, evictions, unreplicated atomic.Int64
}

// Stats say what a Catalog has done since it was opened, and how it stands.
type Stats struct {
	// Each call is one transaction.
	Calls, Statements, RoundTrips int64
	Failures                      int64 // calls that did not reach the primary, or lost it
	Elapsed                       time.Duration
	// Batches is the transactions that had commits.
	Batches, Commits, Conflicts int64
	// LockWaits is the transactions that gave up on a lock, and Evictions those of other nodes that they ended.
	LockWaits, Evictions int64
	Unreplicated         int64 // transactions whose wait for a standby was canceled
	Connections          int64
	Reachable            bool
}

// Stats returns them.
func (c *Catalog) Stats() Stats {
	s := &c.db.stats
	now := Stats{
		Calls: s.calls.Load(), RoundTrips: s.roundTrips.Load(), Failures: s.failures.Load(), Elapsed: time.Duration(s.nanos.Load()),
		Batches: s.batches.Load(), Commits: s.commits.Load(), Conflicts: s.conflicts.Load(), LockWaits: s.lockWaits.Load(), Evictions: s.evictions.Load(),
		Statements: s.statements.Load(), Unreplicated: s.unreplicated.Load(), Connections: int64(c.db.pool.Stat().TotalConns()),
	}
	c.db.breaker.locked(func() { now.Reachable = c.db.breaker.cause == nil })
	return now
}
