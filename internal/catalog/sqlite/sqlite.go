// Package sqlite is the catalog of a single node, in one SQLite file.
package sqlite

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	codes "modernc.org/sqlite/lib"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/catalog/relational"
	"github.com/varve-db/varve/internal/fault"
)

const applicationID = 0x56415256 // "VARV"

// maxExports is how many exports and checks run at once; more wait.
const maxExports = 16

// Catalog implements catalog.Catalog. Only one process may have a file open, but for OpenBeside: the caller sees to that.
type Catalog struct {
	*relational.Catalog
	now      func() time.Time
	headroom *budget.Headroom
	reader   *database
	heads    atomic.Pointer[sync.Map]
	// Each export has a connection of its own to this address, and a share of exports, all of which Shrink takes.
	readOnly string
	exports  *semaphore.Weighted

	mu     sync.Mutex // held for a transaction
	writer *database
}

// Open opens the catalog at path, creating it if need be.
func Open(ctx context.Context, path string, now func() time.Time) (*Catalog, error) {
	return OpenWithin(ctx, path, now, nil)
}

// Files lists those that the catalog at path keeps its data in.
func Files(path string) []string { return []string{path, path + "-wal"} }

// OpenWithin is Open for a catalog that takes new data only as a headroom admits it, and may spend the reserve on the rest.
func OpenWithin(ctx context.Context, path string, now func() time.Time, headroom *budget.Headroom) (*Catalog, error) {
	return open(ctx, path, now, headroom, (*Catalog).prepare)
}

// OpenBeside opens a catalog that another process has open. Only its registry may be changed, of which neither keeps anything in memory.
func OpenBeside(ctx context.Context, path string, now func() time.Time) (*Catalog, error) {
	return open(ctx, path, now, nil, func(c *Catalog, ctx context.Context) error {
		var found int
		err := c.writer.row(ctx, `SELECT user_version FROM pragma_user_version`).Scan(&found)
		if err == nil && found != len(relational.Migrations()) {
			return fault.Conflict.New("folder_in_use", "another release of varve has it open; use that one, or --url")
		}
		return err
	})
}

func open(ctx context.Context, path string, now func() time.Time, headroom *budget.Headroom, prepare func(*Catalog, context.Context) error) (*Catalog, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	address := func(pragmas ...string) string {
		query := url.Values{"_pragma": append([]string{"busy_timeout(10000)", "temp_store(MEMORY)"}, pragmas...)}
		return (&url.URL{Scheme: "file", Path: path, RawQuery: query.Encode()}).String()
	}
	c := &Catalog{now: now, headroom: headroom, readOnly: address("query_only(ON)"), exports: semaphore.NewWeighted(maxExports)}
	c.Catalog = relational.New(backEnd{c})
	c.heads.Store(new(sync.Map))
	// FULL syncs the write-ahead log at each commit; fullfsync makes that reach the disk on macOS.
	// secure_delete overwrites inline fragments when they are collected, since they may hold deleted rows.
	if c.writer, err = openDatabase(address("synchronous(FULL)", "fullfsync(ON)", "secure_delete(ON)", "journal_size_limit(16777216)"), 1); err != nil {
		return nil, err
	}
	if err = c.withRoom(ctx, func() error { return prepare(c, ctx) }); err == nil {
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
	migrations := relational.Migrations()
	switch {
	case err != nil:
		return err
	case objects > 0 && id != applicationID || found < 0:
		return fault.Corruption("it is not a Varve catalog")
	case found > len(migrations):
		return fault.Newer("it", found, len(migrations))
	case found < len(migrations):
		_, err = c.writer.ExecContext(ctx, fmt.Sprintf(`PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;
			BEGIN; %s; PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT`, translate(strings.Join(migrations[found:], ";\n")), applicationID, len(migrations)))
		return err
	}
	_, err = c.writer.exec(ctx, `DELETE FROM leases`) // their holders were in a process that has ended
	return err
}

// Close implements catalog.Catalog.
func (c *Catalog) Close() error { return errors.Join(c.reader.Close(), c.writer.Close()) }

func isDamage(err error) bool {
	code := codeOf(err)
	return code == codes.SQLITE_CORRUPT || code == codes.SQLITE_NOTADB
}

func unavailable(err error) error {
	if err == nil || fault.From(err).Kind != fault.Internal {
		return err
	} else if isDamage(err) {
		return fault.Corruption("the catalog is damaged: %v", err)
	} else if codeOf(err) == codes.SQLITE_FULL {
		return fault.DiskFull("the catalog cannot be written")
	}
	return fault.Unavailable.New("catalog_unavailable", "the catalog failed: %v", err)
}
