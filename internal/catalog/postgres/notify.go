package postgres

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/relational"
)

const (
	// A node sends one transaction of notifications in announcePeriod at most. Each has tenants' names with spaces between, in less than PostgreSQL's 8000 bytes.
	announcePeriod = 50 * time.Millisecond
	maxPayload     = 7900
	relistenPause  = time.Second
)

// An announcer gathers the tenants that have new versions. They are not announced in the commits' own
// transactions, since NOTIFY holds one lock for the whole server until its transaction is durable.
type announcer struct {
	mu      sync.Mutex
	tenants map[string]bool
	wake    chan struct{}
}

// Commit implements catalog.Catalog.
func (c *Catalog) Commit(ctx context.Context, commits ...*catalog.Commit) ([]catalog.Outcome, error) {
	outcomes, err := c.Catalog.Commit(ctx, commits...)
	if err != nil {
		return nil, err
	}
	c.db.stats.batches.Add(1)
	a := &c.announcer
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.tenants == nil {
		a.tenants = map[string]bool{}
	}
	for i, commit := range commits {
		if outcomes[i].Err == nil {
			a.tenants[commit.Tenant] = true
			c.db.stats.commits.Add(1)
		} else {
			c.db.stats.conflicts.Add(1)
		}
	}
	select {
	case a.wake <- struct{}{}:
	default:
	}
	return outcomes, nil
}

func (c *Catalog) announce() {
	for db, a := c.db, &c.announcer; db.life.Err() == nil; pause(db.life, announcePeriod) {
		select {
		case <-a.wake:
		case <-db.life.Done():
			return
		}
		a.mu.Lock()
		tenants := a.tenants
		a.tenants = nil
		a.mu.Unlock()
		var payloads []string
		var payload []byte
		for tenant := range tenants {
			if len(payload)+len(tenant) >= maxPayload {
				payloads, payload = append(payloads, string(payload)), nil
			}
			payload = append(append(payload, tenant...), ' ')
		}
		if len(payload) > 0 {
			_ = db.Run(db.life, relational.Statement{Args: []any{db.channel, append(payloads, string(payload))}, // listeners also poll
				SQL: `SELECT pg_notify($1, payload), set_config('synchronous_commit', 'off', true) FROM unnest($2::text[]) payload`})
		}
	}
}

// Listen implements catalog.Notifier, on a connection of its own.
func (c *Catalog) Listen(ctx context.Context, changed func(tenant string)) {
	for ; ctx.Err() == nil; pause(ctx, relistenPause) {
		c.db.listen(ctx, changed)
	}
}

// listen returns when the connection fails, or the other connections have gone to another server.
func (db *database) listen(ctx context.Context, changed func(tenant string)) {
	within := func(work func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(ctx, db.Timeout)
		defer cancel()
		return work(ctx)
	}
	generation := db.Generation()
	conn, err := pgx.ConnectConfig(ctx, db.pool.Config().ConnConfig)
	if err != nil {
		return
	}
	defer within(conn.Close) //nolint:errcheck // it is being given up
	err = within(func(ctx context.Context) error {
		_, err := conn.Exec(ctx, "LISTEN "+db.channel)
		return err
	})
	for err == nil && db.Generation() == generation {
		err = within(func(ctx context.Context) error {
			notice, err := conn.WaitForNotification(ctx)
			if err == nil {
				for tenant := range strings.FieldsSeq(notice.Payload) {
					changed(tenant)
				}
			}
			return err
		})
		if err != nil { // silence, perhaps
			err = within(conn.Ping)
		}
	}
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
}
