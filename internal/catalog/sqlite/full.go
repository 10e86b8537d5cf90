package sqlite

import (
	"context"
	"errors"
	"time"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
)

// codeOf returns SQLite's primary code for an error, or 0.
func codeOf(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() & 0xff
	}
	return 0
}

// isFull reports whether an error comes of a full disk. SQLite does not say so when it cannot make or extend its index of the log.
func (c *Catalog) isFull(err error) bool {
	code := codeOf(err)
	return code == codes.SQLITE_FULL || fault.IsDiskFull(err) || (code == codes.SQLITE_IOERR || code == codes.SQLITE_CANTOPEN) && c.headroom.Look().Full
}

// withRoom runs a write, and again with room from the reserve while it finds the disk full.
func (c *Catalog) withRoom(ctx context.Context, write func() error) error {
	err := write()
	if c.isFull(err) {
		c.headroom.Spend(func() bool {
			// Once the log is written back it is used again from its start, so the next writes need no more room.
			_, _ = c.writer.ExecContext(context.WithoutCancel(ctx), `PRAGMA wal_checkpoint(PASSIVE)`)
			err = write()
			return c.isFull(err)
		})
	}
	if c.isFull(err) {
		return fault.DiskFull("the catalog cannot be written")
	}
	return err
}

// Register implements catalog.Registry. A record that expires is written again and again, as
// usage is, and frees nothing. So on a full disk it waits, or it would eat the reserve bit by bit.
func (c *Catalog) Register(ctx context.Context, r catalog.Registration, term time.Duration) (int64, error) {
	if term > 0 && c.headroom.Look().Full {
		return 0, fault.DiskFull("the catalog takes only the writes that free space")
	}
	return c.Catalog.Register(ctx, r, term)
}

// growth returns about how much disk a commit takes, if it is of the kind that must wait while the disk is full. Those that
// drop, expire or alter are not. Neither is one whose fragments the store has admitted, which would otherwise be left as orphans.
func growth(commit *catalog.Commit) (size int64) {
	const perChange = 16 << 10
	for _, change := range commit.Changes {
		for _, f := range change.Add {
			if !f.Inline {
				return 0
			}
			size += 2 * f.Size // in the log, and in the file
		}
		if len(change.Add) > 0 || len(change.Receipts) > 0 && len(change.Remove) == 0 || change.TableID == 0 {
			size += perChange
		}
	}
	return size
}
