// Package postgres is the catalog of a cluster, in a PostgreSQL database that all its nodes share.
package postgres

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/varve-db/varve/internal/catalog/relational"
	"github.com/varve-db/varve/internal/fault"
)

const (
	defaultConnections = 16
	defaultTimeout     = 5 * time.Second
	// connectTimeout is for each host, unless the URL has connect_timeout.
	connectTimeout = 2 * time.Second
	// longTimeout is for a statement of a migration, an export, an import or a check.
	longTimeout = 10 * time.Minute
)

// Options are optional.
type Options struct {
	// Timeout is how long a call waits for the server to say anything. The default is 5 s.
	Timeout time.Duration
	Log     *slog.Logger
	// Now replaces the server's clock, in tests.
	Now func() time.Time
}

// Catalog implements catalog.Catalog.
type Catalog struct {
	*relational.Catalog
	db        *database
	announcer announcer
}

// A database implements relational.Database.
type database struct {
	Options
	pool       *pgxpool.Pool
	translated sync.Map
	breaker    breaker
	stats      stats
	channel    string // for notifications; each schema has its own
	// life ends with Close, which waits for background.
	life       context.Context
	end        context.CancelFunc
	background sync.WaitGroup

	server     atomic.Pointer[string] // says which run of which server the latest connection is to
	generation atomic.Int64
}

// Open connects to the primary among a URL's hosts, and creates or migrates the catalog in the first schema of
// its search_path. An error of the kind Unavailable says that a later try may work. No error holds the password.
func Open(ctx context.Context, address string, options Options) (*Catalog, error) {
	config, err := parse(address)
	if err != nil {
		return nil, err
	}
	options.Timeout, options.Log = cmp.Or(options.Timeout, defaultTimeout), cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	db := &database{Options: options}
	db.life, db.end = context.WithCancel(context.WithoutCancel(ctx))
	config.AfterConnect = db.configure
	if db.pool, err = pgxpool.NewWithConfig(db.life, config); err != nil {
		db.end()
		return nil, fmt.Errorf("open the catalog: %w", err)
	}
	c := &Catalog{Catalog: relational.New(db), db: db, announcer: announcer{wake: make(chan struct{}, 1)}}
	if err := db.migrate(ctx); err != nil {
		return nil, cmp.Or(c.Close(), fmt.Errorf("open the catalog: %w", err))
	}
	db.background.Go(c.announce)
	return c, nil
}

// parse does not pass pgx's error on, since that quotes the URL and cannot find the password in one that is malformed.
func parse(address string) (*pgxpool.Config, error) {
	scheme, rest, _ := strings.Cut(address, "://")
	authority, path := rest, ""
	if i := strings.IndexAny(rest, "/?#"); i >= 0 {
		authority, path = rest[:i], rest[i:]
	}
	path, query, _ := strings.Cut(path, "?")
	parameters, _ := url.ParseQuery(query)
	// A password with a bare /, ? or @ would be taken for a host or a database, which errors name.
	misplaced := strings.Count(authority, "@") > 1 || strings.Contains(path, "@") || !strings.Contains(authority, "@") && strings.Contains(query, "@") && path == ""
	config, err := pgxpool.ParseConfig(address)
	if err != nil || misplaced || scheme != "postgres" && scheme != "postgresql" {
		return nil, fault.Invalid.New("invalid_setting", "the catalog's URL is not valid: write postgres://USER:PASSWORD@HOST:PORT,HOST:PORT/DATABASE?OPTION=VALUE, "+
			"with special characters percent-encoded, and check its options and the files that they name")
	}
	if !parameters.Has("pool_max_conns") {
		config.MaxConns = defaultConnections
	}
	config.MaxConnLifetimeJitter = config.MaxConnLifetime / 2
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false } // a call on a dead connection is tried again
	connection := config.ConnConfig
	connection.ConnectTimeout = cmp.Or(connection.ConnectTimeout, connectTimeout)
	// A standby would hide acknowledged commits, whatever target_session_attrs allows.
	connection.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	connection.OnNotice = noteUnreplicated
	connection.RuntimeParams["application_name"] = applicationName
	return config, nil
}

// Every statement is written to follow an index. These settings keep it so, whatever the statistics were when it was prepared.
const settings = `SET jit = off; SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_bitmapscan = off;
	SET enable_hashjoin = off; SET enable_mergejoin = off; SET max_parallel_workers_per_gather = 0;
	SET default_transaction_isolation = 'read committed'; SET client_encoding = 'UTF8'; SET client_min_messages = warning;
	SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
	SET lock_timeout = %d; SET statement_timeout = %d; SET idle_in_transaction_session_timeout = %d`

func (db *database) configure(ctx context.Context, conn *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, db.Timeout)
	defer cancel()
	if _, err := conn.Exec(ctx, fmt.Sprintf(settings, lockTimeout.Milliseconds(), longTimeout.Milliseconds(), db.Timeout.Milliseconds())); err != nil {
		return err
	}
	// The name of a log file begins with the timeline, which a promotion changes.
	var server string
	err := conn.QueryRow(ctx, `SELECT extract(epoch FROM pg_postmaster_start_time()) || ' ' || left(pg_walfile_name(pg_current_wal_lsn()), 8) || ' ' || oid
		FROM pg_database WHERE datname = current_database()`, pgx.QueryExecModeSimpleProtocol).Scan(&server)
	if err != nil {
		return err
	}
	if before := db.server.Swap(&server); before != nil && *before != server {
		db.generation.Add(1)
		db.pool.Reset() // so that no call goes to a former primary
		db.Log.Warn("the catalog's server has been restarted or replaced", "address", conn.PgConn().Conn().RemoteAddr().String())
	}
	return nil
}

func (db *database) Generation() int64 { return db.generation.Load() }

func (db *database) Clock() any {
	if db.Now == nil {
		return nil
	}
	return db.Now().UnixNano()
}

// Shrink implements catalog.Catalog. The space is used again, and PostgreSQL overwrites what it held only then.
func (c *Catalog) Shrink(ctx context.Context) error {
	return c.db.withConnection(ctx, longTimeout, func(ctx context.Context, s *session) error {
		_, err := s.conn.Exec(ctx, `VACUUM (SKIP_LOCKED) inline_data, fragments, receipts`)
		return err
	})
}

// Close implements catalog.Catalog.
func (c *Catalog) Close() error {
	closed := make(chan struct{})
	go func() {
		c.db.breaker.locked(c.db.end)
		c.db.background.Wait()
		c.db.pool.Close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(connectTimeout): // pgx waits much longer for a server that does not answer
	}
	return nil
}
