package sqlite

import (
	"context"
	"time"

	"github.com/varve-db/varve/internal/catalog/relational"
)

// Collect implements catalog.Catalog.
func (c *Catalog) Collect(ctx context.Context, tenant string, oldest int64) ([]string, error) {
	if !c.headroom.Look().Full {
		return c.Catalog.Collect(ctx, tenant, oldest)
	}
	// The log takes as much room as the bytes that are overwritten, so on a full disk they go a few at a time.
	stored, err := c.CollectBy(ctx, tenant, oldest, 512<<10)
	if err == nil && c.headroom.Look().Full {
		ctx, cancel := context.WithTimeout(ctx, time.Second) // for an export to end
		defer cancel()
		_ = c.Shrink(ctx) // the room that inline fragments took is wanted, but the names matter more
	}
	return stored, err
}

// Shrink implements catalog.Catalog.
func (c *Catalog) Shrink(ctx context.Context) error {
	// The write-ahead log cannot be emptied under an export, and commits must not wait for one.
	if err := c.exports.Acquire(ctx, maxExports); err != nil {
		return err
	}
	defer c.exports.Release(maxExports)
	ctx = context.WithoutCancel(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.headroom.Look() // takes back what was spent of the reserve
	// The pragma frees one page for each row that is read from it. It logs those that it moves, so it takes a few at a time.
	for more := true; more; {
		err := c.withRoom(ctx, func() error {
			more = false
			return c.writer.Run(ctx, relational.Statement{SQL: `PRAGMA incremental_vacuum(256)`, Each: func(relational.Row) error {
				more = true
				return nil
			}})
		})
		if err != nil {
			return err
		}
	}
	return unavailable(c.withRoom(ctx, func() error {
		_, err := c.writer.exec(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`)
		return err
	}))
}
