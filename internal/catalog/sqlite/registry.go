package sqlite

import (
	"context"
	"math"
	"math/rand/v2"
	"time"

	"github.com/varve-db/varve/internal/catalog"
)

// Register implements catalog.Registry.
func (c *Catalog) Register(ctx context.Context, r catalog.Registration, term time.Duration) (int64, error) {
	revision, stored := rand.Int64N(math.MaxInt64)+1, false
	err := c.transact(ctx, func(t *transaction) {
		expires := int64(math.MaxInt64)
		if term != 0 {
			expires = t.now + int64(term)
		}
		t.exec(`DELETE FROM registry WHERE kind = $1 AND expires <= $2`, r.Kind, t.now)
		query := `INSERT INTO registry VALUES ($1, $2, $3, $4, $5) ON CONFLICT (kind, name) DO UPDATE SET value = $3, revision = $4, expires = $5 WHERE $6 < 0`
		if r.Revision > 0 {
			query = `UPDATE registry SET value = $3, revision = $4, expires = $5 WHERE kind = $1 AND name = $2 AND revision = $6`
		}
		stored = t.exec(query, r.Kind, r.Name, string(r.Value), revision, expires, r.Revision) > 0
	})
	if err == nil && !stored {
		err = conflict("the %s %q has been changed meanwhile", r.Kind, r.Name)
	}
	return revision, err
}

// Unregister implements catalog.Registry.
func (c *Catalog) Unregister(ctx context.Context, kind, name string) error {
	return c.transact(ctx, func(t *transaction) { t.exec(`DELETE FROM registry WHERE kind = $1 AND name = $2`, kind, name) })
}

// Registered implements catalog.Registry.
func (c *Catalog) Registered(ctx context.Context, kind, prefix string) ([]catalog.Registration, error) {
	return list(ctx, c.reader, func(row scanner) (r catalog.Registration, err error) {
		err = row.Scan(&r.Kind, &r.Name, &r.Value, &r.Revision)
		return r, err
	}, `SELECT kind, name, value, revision FROM registry WHERE kind = $1 AND name >= $2 AND name < $3 AND expires > $4 ORDER BY name`,
		kind, prefix, prefix+"\U0010ffff", c.now().UnixNano())
}
