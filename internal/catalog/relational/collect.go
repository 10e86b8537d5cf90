package relational

import (
	"context"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
)

const (
	// Collection takes this many rows of a kind, and this many inline bytes, in one transaction.
	collectRows  = 5000
	collectBytes = 64 << 20

	droppedTables = `SELECT id FROM tables WHERE tenant = $1 AND dropped <= $2`
	// garbage is the fragments that only versions before $2 have.
	garbage = `(SELECT name, inline, size FROM fragments WHERE tenant = $1 AND removed <= $2 UNION ALL
		SELECT name, inline, size FROM (` + droppedTables + `) t CROSS JOIN /*postgres LATERAL (SELECT * FROM*/ fragments
		WHERE tenant = $1 AND table_id = t.id AND removed IS NULL /*postgres OFFSET 0) f*/) garbage`
)

// stillKept fails if collection has passed a version. It follows a read: the horizon moves before anything goes, so what was read was whole.
func stillKept(tenant string, version int64) Statement {
	return do(`SELECT 1 FROM horizons WHERE tenant = $1 AND version > $2`, tenant, version).each(func(Row) error { return errCollected() })
}

func errCollected() error {
	return fault.Unavailable.New("snapshot_expired", "the version that was being read is no longer kept; try again")
}

// Collect implements catalog.Catalog.
func (c *Catalog) Collect(ctx context.Context, tenant string, oldest int64) ([]string, error) {
	return c.CollectBy(ctx, tenant, oldest, collectBytes)
}

// CollectBy is Collect in transactions that each delete about so many inline bytes at most. It takes no lock that a commit waits for.
func (c *Catalog) CollectBy(ctx context.Context, tenant string, oldest, bytes int64) (stored []string, err error) {
	for more := true; more; {
		var step collection
		err := c.transact(ctx, Write, func(t *transaction) {
			step = collection{transaction: t, tenant: tenant, oldest: oldest}
			step.fragments(bytes)
			step.rest()
		})
		if err != nil {
			return nil, err // the names so far are left to the sweep
		}
		stored, more = append(stored, step.stored...), step.more || step.receipts == collectRows || step.entries == collectRows
	}
	return stored, nil
}

// A collection is one transaction of Collect.
type collection struct {
	*transaction
	tenant string
	oldest int64

	stored                        []string
	inlineSize, receipts, entries int64
	more                          bool // fragments are left
}

func (c *collection) fragments(bytes int64) {
	var names, inline []string
	// The horizon's row also makes two collections of one tenant take turns.
	c.run(do(`INSERT INTO horizons VALUES ($1, $2) ON CONFLICT (tenant) DO UPDATE SET version = $2 WHERE horizons.version < $2`, c.tenant, c.oldest),
		do(`SELECT name, inline, size FROM `+garbage+` LIMIT $3`, c.tenant, c.oldest, int64(collectRows)).each(func(row Row) error {
			const pageSize = 4096
			var f catalog.Fragment
			if err := row.Scan(&f.Name, &f.Inline, &f.Size); err != nil {
				return err
			} else if c.more = bytes <= 0; c.more {
				return nil
			}
			if names = append(names, f.Name); f.Inline {
				inline, c.inlineSize, bytes = append(inline, f.Name), c.inlineSize+f.Size, bytes-f.Size-pageSize
			} else {
				c.stored = append(c.stored, f.Name)
			}
			return nil
		}))
	if c.more = c.more || len(names) == collectRows; len(names) > 0 {
		c.queue(do(`DELETE FROM fragments WHERE name = ANY($1)`, names))
	}
	if len(inline) > 0 {
		c.queue(do(`DELETE FROM inline_data WHERE name = ANY($1)`, inline))
	}
}

func (c *collection) rest() {
	if !c.more {
		for _, query := range []string{
			`DELETE FROM fields WHERE tenant = $1 AND table_id IN (` + droppedTables + `)`,
			`DELETE FROM counts WHERE tenant = $1 AND table_id IN (` + droppedTables + `)`,
			`DELETE FROM definitions WHERE tenant = $1 AND replaced <= $2`,
			`DELETE FROM states WHERE tenant = $1 AND replaced <= $2`,
			`DELETE FROM tables WHERE tenant = $1 AND dropped <= $2`,
		} {
			c.queue(do(query, c.tenant, c.oldest))
		}
		now := c.db.Clock()
		c.queue(Statement{Changed: &c.receipts, Args: []any{c.tenant, now, int64(collectRows)},
			SQL: `DELETE FROM receipts WHERE tenant = $1 AND expires + 0 <= clock($2) AND (table_name, key) IN
				(SELECT table_name, key FROM receipts WHERE tenant = $1 AND expires <= clock($2) ORDER BY expires LIMIT $3)`,
		}, Statement{Changed: &c.entries, Args: []any{c.tenant, c.oldest, now, int64(catalog.LogRetention), int64(catalog.MinLogRetention), int64(catalog.LogLength), int64(collectRows)},
			SQL: `DELETE FROM commits WHERE tenant = $1 AND version < (SELECT min(version) FROM commits WHERE tenant = $1) + $7
				AND version < coalesce((SELECT version FROM commits WHERE tenant = $1
					AND (at > clock($3) - $5 OR at > clock($3) - $4 AND version > (SELECT version FROM tenants WHERE name = $1) - $6) ORDER BY version LIMIT 1), $2)`,
		})
	}
	if c.inlineSize > 0 {
		c.queue(addInline(-c.inlineSize))
	}
}

// Garbage implements catalog.Catalog.
func (c *Catalog) Garbage(ctx context.Context, tenant string, oldest int64) (size int64, err error) {
	err = c.db.Run(ctx, do(`SELECT coalesce(sum(size), 0) FROM `+garbage, tenant, oldest).into(&size))
	return size, err
}
