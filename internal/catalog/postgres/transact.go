package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/varve-db/varve/internal/catalog/relational"
)

const (
	applicationName = "varve"
	// A transaction that has waited lockTimeout for a lock ends the sessions that have kept theirs waiting on a node for stallTime.
	lockTimeout = time.Second
	stallTime   = 2 * time.Second
)

// Run implements relational.Database.
func (db *database) Run(ctx context.Context, statements ...relational.Statement) error {
	for first := true; ; first = false {
		var untouched bool
		err := db.lend(ctx, db.Timeout, func(ctx context.Context, s *session) error {
			defer func() { untouched = !s.gave }()
			return s.Run(ctx, statements...)
		})
		if !first || !untouched || !isLost(err) || errors.Is(err, errSilent) {
			return db.classify(ctx, err)
		}
	}
}

type work = func(context.Context, relational.Runner) ([]relational.Statement, error)

// Transact implements relational.Database.
func (db *database) Transact(ctx context.Context, mode relational.Mode, work work) error {
	timeout, begin := db.Timeout, []relational.Statement{{SQL: `BEGIN`}}
	if mode != relational.Write {
		if timeout = longTimeout; mode == relational.LongRead {
			begin[0].SQL = `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY`
		}
		begin = append(begin, relational.Statement{SQL: `SELECT set_config('application_name', '` + applicationName + ` bulk', true),
			set_config('idle_in_transaction_session_timeout', '10min', true), set_config('statement_timeout', '0', true), set_config('enable_seqscan', 'on', true)`})
	}
	for started, lost := time.Now(), false; ; {
		var undone bool // whether the transaction is known not to have committed
		err := db.lend(ctx, timeout, func(ctx context.Context, s *session) error {
			s.before, undone = begin, true
			last, err := work(ctx, s)
			if err == nil {
				undone = false
				err = s.Run(ctx, append(last, relational.Statement{SQL: `COMMIT`})...)
			} else if serverError(err) == nil && !s.conn.IsClosed() && ctx.Err() == nil {
				err = callersError{err}
			}
			if isContended(err) {
				db.stats.lockWaits.Add(1)
				db.evict(ctx, s)
			}
			return err
		})
		again := isContended(err) && time.Since(started) < db.Timeout
		if undone && !lost && isLost(err) && !errors.Is(err, errSilent) {
			again, lost = true, true
		}
		if !again || mode != relational.Write {
			return db.classify(ctx, err)
		}
	}
}

// evict ends the transactions of nodes that have stopped while they hold locks. The server's
// own timeout misses one that stopped halfway through sending statements, or reading a result.
func (db *database) evict(ctx context.Context, s *session) {
	s.watch.Reset(s.timeout)
	if _, err := s.conn.Exec(ctx, `ROLLBACK`); err != nil {
		return
	}
	var ended int64
	err := s.Run(ctx, relational.Statement{Changed: &ended, Args: []any{applicationName, stallTime}, SQL: `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE datname = current_database() AND usename = current_user AND application_name = $1 AND backend_xid IS NOT NULL
			AND wait_event_type = 'Client' AND state_change < clock_timestamp() - $2::interval`})
	if err == nil && ended > 0 {
		db.stats.evictions.Add(ended)
		db.Log.Warn("ended the catalog transactions of nodes that had stalled", "transactions", ended)
	}
}
