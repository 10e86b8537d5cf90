package sqlite

import (
	"context"
	"time"

	"github.com/varve-db/varve/internal/catalog"
)

// Acquire implements catalog.Catalog.
func (c *Catalog) Acquire(ctx context.Context, lease catalog.Lease, term time.Duration) (held bool, err error) {
	err = c.transact(ctx, func(t *transaction) {
		held = t.exec(`INSERT INTO leases VALUES ($1, $2, $3, $4) ON CONFLICT (tenant, job)
			DO UPDATE SET holder = $3, expires = $4 WHERE leases.holder = $3 OR leases.expires <= $5`,
			lease.Tenant, lease.Job, lease.Holder, t.now+int64(term), t.now) > 0
	})
	return held && err == nil, err
}

// Release implements catalog.Catalog.
func (c *Catalog) Release(ctx context.Context, lease catalog.Lease) error {
	return c.transact(ctx, func(t *transaction) {
		t.exec(`DELETE FROM leases WHERE tenant = $1 AND job = $2 AND holder = $3`, lease.Tenant, lease.Job, lease.Holder)
	})
}

// Leases implements catalog.Catalog.
func (c *Catalog) Leases(ctx context.Context, tenant string) ([]catalog.Held, error) {
	return list(ctx, c.reader, func(row scanner) (h catalog.Held, err error) {
		var expires int64
		err = row.Scan(&h.Tenant, &h.Job, &h.Holder, &expires)
		h.Expires = time.Unix(0, expires)
		return h, err
	}, `SELECT tenant, job, holder, expires FROM leases WHERE tenant = $1 AND expires > $2 ORDER BY job`, tenant, c.now().UnixNano())
}

// NextEpoch implements catalog.Catalog.
func (c *Catalog) NextEpoch(ctx context.Context, tenant string) error {
	return c.transact(ctx, func(t *transaction) {
		t.exec(`INSERT INTO tenants (name, epoch) VALUES ($1, 1) ON CONFLICT (name) DO UPDATE SET epoch = tenants.epoch + 1`, tenant)
	})
}

// Fence implements catalog.Catalog.
func (c *Catalog) Fence(ctx context.Context, tenant string, epoch int64) error {
	return c.transact(ctx, func(t *transaction) {
		t.exec(`UPDATE tenants SET fence = $1 WHERE name = $2 AND fence < $1`, epoch, tenant)
	})
}

// Collect implements catalog.Catalog.
func (c *Catalog) Collect(ctx context.Context, tenant string, oldest int64) (stored []string, err error) {
	const gone = `FROM fragments WHERE tenant = $1 AND removed <= $2`
	// The log takes as much room as the bytes that are overwritten, so on a full disk they go a few at a time.
	for more := c.headroom.Look().Full; more; {
		err = c.transact(ctx, func(t *transaction) {
			more = t.exec(`DELETE FROM inline_data WHERE name IN (SELECT name FROM (SELECT name, sum(size + 4096) OVER (ORDER BY name) - size AS before
				`+gone+` AND EXISTS (SELECT 1 FROM inline_data d WHERE d.name = fragments.name)) WHERE before < 524288)`, tenant, oldest) > 0
		})
		if err != nil {
			return nil, err
		}
	}
	err = c.transact(ctx, func(t *transaction) {
		if t.err == nil {
			stored, t.err = list(t.ctx, t.writer, readText, `SELECT name `+gone+` AND NOT inline`, tenant, oldest)
		}
		var inlineSize int64
		if t.find(into(&inlineSize), `SELECT coalesce(sum(size), 0) `+gone+` AND inline`, tenant, oldest); inlineSize > 0 {
			t.exec(`UPDATE totals SET inline_size = inline_size - $1`, inlineSize)
			t.exec(`DELETE FROM inline_data WHERE name IN (SELECT name `+gone+`)`, tenant, oldest)
		}
		t.exec(`DELETE `+gone, tenant, oldest)
		t.exec(`DELETE FROM fields WHERE tenant = $1 AND table_id IN (SELECT id FROM tables WHERE tenant = $1 AND dropped <= $2)`, tenant, oldest)
		t.exec(`DELETE FROM counts WHERE tenant = $1 AND table_id IN (SELECT id FROM tables WHERE tenant = $1 AND dropped <= $2)`, tenant, oldest)
		t.exec(`DELETE FROM definitions WHERE tenant = $1 AND replaced <= $2`, tenant, oldest)
		t.exec(`DELETE FROM states WHERE tenant = $1 AND replaced <= $2`, tenant, oldest)
		t.exec(`DELETE FROM tables WHERE tenant = $1 AND dropped <= $2`, tenant, oldest)
		t.exec(`DELETE FROM receipts WHERE tenant = $1 AND expires <= $2`, tenant, t.now)
		t.exec(`DELETE FROM commits WHERE tenant = $1 AND version <
			coalesce((SELECT version FROM commits WHERE tenant = $1 AND at > $3 ORDER BY version LIMIT 1), $2)`,
			tenant, oldest, t.now-int64(catalog.LogRetention))
	})
	if err != nil {
		return nil, err
	}
	if c.headroom.Look().Full {
		ctx, cancel := context.WithTimeout(ctx, time.Second) // for an export to end
		defer cancel()
		_ = c.Shrink(ctx) // the room that inline fragments took is wanted, but the names matter more
	}
	return stored, nil
}

// Garbage implements catalog.Catalog.
func (c *Catalog) Garbage(ctx context.Context, tenant string, oldest int64) (size int64, err error) {
	err = c.reader.row(ctx, `SELECT coalesce(sum(size), 0) FROM fragments WHERE tenant = $1 AND removed <= $2`, tenant, oldest).Scan(&size)
	return size, unavailable(err)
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
			freed, err := list(ctx, c.writer, func(scanner) (none struct{}, _ error) { return none, nil }, `PRAGMA incremental_vacuum(256)`)
			more = len(freed) > 0
			return err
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
