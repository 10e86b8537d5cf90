package relational

import (
	"context"
	"time"

	"github.com/varve-db/varve/internal/catalog"
)

// hasty spares a transaction the wait for the disk and the standbys. A lease that a crash loses only has its holder's commit refused.
const hasty = `SELECT /*postgres set_config('synchronous_commit', 'off', true)*/ /*sqlite 1*/`

// Acquire implements catalog.Catalog.
func (c *Catalog) Acquire(ctx context.Context, lease catalog.Lease, term time.Duration) (bool, error) {
	var taken int64
	err := c.write(ctx, do(hasty), Statement{SQL: `INSERT INTO leases VALUES ($1, $2, $3, clock($5) + $4) ON CONFLICT (tenant, job)
		DO UPDATE SET holder = $3, expires = excluded.expires WHERE leases.holder = $3 OR leases.expires <= clock($5)`,
		Args: []any{lease.Tenant, lease.Job, lease.Holder, int64(term), c.db.Clock()}, Changed: &taken})
	return taken > 0 && err == nil, err
}

// Release implements catalog.Catalog.
func (c *Catalog) Release(ctx context.Context, lease catalog.Lease) error {
	return c.write(ctx, do(hasty), do(`DELETE FROM leases WHERE tenant = $1 AND job = $2 AND holder = $3`, lease.Tenant, lease.Job, lease.Holder))
}

// Leases implements catalog.Catalog.
func (c *Catalog) Leases(ctx context.Context, tenant string) ([]catalog.Held, error) {
	return list(ctx, c.db, func(row Row) (h catalog.Held, err error) {
		var expires int64
		err = row.Scan(&h.Tenant, &h.Job, &h.Holder, &expires)
		h.Expires = time.Unix(0, expires)
		return h, err
	}, do(`SELECT tenant, job, holder, expires FROM leases WHERE tenant = $1 AND expires > clock($2) ORDER BY job`, tenant, c.db.Clock()))
}

// NextEpoch implements catalog.Catalog.
func (c *Catalog) NextEpoch(ctx context.Context, tenant string) error {
	return c.write(ctx, do(`INSERT INTO tenants (name, epoch) VALUES ($1, 1) ON CONFLICT (name) DO UPDATE SET epoch = tenants.epoch + 1`, tenant))
}

// Fence implements catalog.Catalog.
func (c *Catalog) Fence(ctx context.Context, tenant string, epoch int64) error {
	return c.write(ctx, do(`UPDATE tenants SET fence = $1 WHERE name = $2 AND fence < $1`, epoch, tenant))
}
