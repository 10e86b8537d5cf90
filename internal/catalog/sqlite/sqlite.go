// Package sqlite is the catalog of a single node, in one SQLite file.
package sqlite

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	codes "modernc.org/sqlite/lib"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

const (
	format        = 1
	applicationID = 0x56415256 // "VARV"
)

//go:embed schema.sql
var schemaSQL string

// Catalog implements catalog.Catalog. Only one process may have a file open: the caller sees to that.
type Catalog struct {
	now         func() time.Time
	headroom    *budget.Headroom
	reader      *database
	heads       atomic.Pointer[sync.Map]
	definitions decoded[schema.Definition]
	states      decoded[schema.State]
	// Each export has a connection of its own to this address, and a share of exports, all of which Shrink takes.
	readOnly string
	exports  *semaphore.Weighted

	mu     sync.Mutex // held for a transaction
	writer *database
	fields map[tableKey]knownFields
}

// Open opens the catalog at path, creating it if need be.
func Open(ctx context.Context, path string, now func() time.Time) (*Catalog, error) {
	return OpenWithin(ctx, path, now, nil)
}

// Files lists those that the catalog at path keeps its data in.
func Files(path string) []string { return []string{path, path + "-wal"} }

// OpenWithin is Open for a catalog that takes new data only as a headroom admits it, and may spend the reserve on the rest.
func OpenWithin(ctx context.Context, path string, now func() time.Time, headroom *budget.Headroom) (*Catalog, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	address := func(pragmas ...string) string {
		query := url.Values{"_pragma": append([]string{"busy_timeout(10000)", "temp_store(MEMORY)"}, pragmas...)}
		return (&url.URL{Scheme: "file", Path: path, RawQuery: query.Encode()}).String()
	}
	c := &Catalog{now: now, headroom: headroom, fields: map[tableKey]knownFields{}, readOnly: address("query_only(ON)"), exports: semaphore.NewWeighted(maxExports)}
	c.heads.Store(new(sync.Map))
	// FULL syncs the write-ahead log at each commit; fullfsync makes that reach the disk on macOS.
	// secure_delete overwrites inline fragments when they are collected, since they may hold deleted rows.
	if c.writer, err = openDatabase(address("synchronous(FULL)", "fullfsync(ON)", "secure_delete(ON)", "journal_size_limit(16777216)"), 1); err != nil {
		return nil, err
	}
	if err = c.withRoom(ctx, func() error { return c.prepare(ctx) }); err == nil {
		c.reader, err = openDatabase(c.readOnly, min(2*budget.Cores(), 16))
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the catalog %s: %w", path, err), c.writer.Close())
	}
	return c, nil
}

func (c *Catalog) prepare(ctx context.Context) error {
	var id, found, objects int
	err := c.writer.row(ctx, `SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_application_id, pragma_user_version`).Scan(&id, &found, &objects)
	switch {
	case err != nil:
		return err
	case objects == 0:
		_, err = c.writer.ExecContext(ctx, fmt.Sprintf(`PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;
			BEGIN; %s; PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT`, schemaSQL, applicationID, format))
		return err
	case id != applicationID:
		return fault.Corruption("it is not a Varve catalog")
	case found != format:
		return fault.Corruption("it has format %d, and this release reads format %d", found, format)
	}
	_, err = c.writer.exec(ctx, `DELETE FROM leases`) // their holders were in a process that has ended
	return err
}

// Close implements catalog.Catalog.
func (c *Catalog) Close() error { return errors.Join(c.reader.Close(), c.writer.Close()) }

// transact runs work in a transaction. It is not interrupted once it has begun, and on a full disk may be run again.
func (c *Catalog) transact(ctx context.Context, work func(t *transaction)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	defer c.heads.Store(new(sync.Map))
	return unavailable(c.withRoom(ctx, func() error { return c.attempt(ctx, work) }))
}

func (c *Catalog) attempt(ctx context.Context, work func(t *transaction)) error {
	t := &transaction{ctx: context.WithoutCancel(ctx), Catalog: c, now: c.now().UnixNano()}
	t.exec(`BEGIN IMMEDIATE`)
	work(t)
	if t.exec(`COMMIT`); t.err == nil {
		return nil
	}
	clear(c.fields)
	_, _ = c.writer.exec(t.ctx, `ROLLBACK`) // fails only if SQLite has rolled back already
	return t.err
}

func unavailable(err error) error {
	if err == nil || fault.From(err).Kind != fault.Internal {
		return err
	} else if code := codeOf(err); code == codes.SQLITE_CORRUPT || code == codes.SQLITE_NOTADB {
		return fault.Corruption("the catalog is damaged: %v", err)
	} else if code == codes.SQLITE_FULL {
		return fault.DiskFull("the catalog cannot be written")
	}
	return fault.Unavailable.New("catalog_unavailable", "the catalog failed: %v", err)
}
