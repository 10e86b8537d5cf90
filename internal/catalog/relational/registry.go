package relational

import (
	"context"
	"math"
	"math/rand/v2"
	"time"

	"github.com/varve-db/varve/internal/catalog"
)

// Register implements catalog.Registry.
func (c *Catalog) Register(ctx context.Context, r catalog.Registration, term time.Duration) (int64, error) {
	revision, stored := rand.Int64N(math.MaxInt64)+1, int64(0)
	const expires = `CASE WHEN CAST($5 AS BIGINT) = 0 THEN 9223372036854775807 ELSE clock($7) + $5 END`
	query := `INSERT INTO registry VALUES ($1, $2, $3, $4, ` + expires + `)
		ON CONFLICT (kind, name) DO UPDATE SET value = $3, revision = $4, expires = excluded.expires WHERE CAST($6 AS BIGINT) < 0`
	if r.Revision > 0 {
		query = `UPDATE registry SET value = $3, revision = $4, expires = ` + expires + ` WHERE kind = $1 AND name = $2 AND revision = $6`
	}
	now := c.db.Clock()
	err := c.write(ctx, do(`DELETE FROM registry WHERE kind = $1 AND expires <= clock($2)`, r.Kind, now),
		Statement{SQL: query, Args: []any{r.Kind, r.Name, string(r.Value), revision, int64(term), r.Revision, now}, Changed: &stored})
	if err == nil && stored == 0 {
		err = conflict("the %s %q has been changed meanwhile", r.Kind, r.Name)
	}
	return revision, err
}

// Unregister implements catalog.Registry.
func (c *Catalog) Unregister(ctx context.Context, kind, name string) error {
	return c.write(ctx, do(`DELETE FROM registry WHERE kind = $1 AND name = $2`, kind, name))
}

// Registered implements catalog.Registry.
func (c *Catalog) Registered(ctx context.Context, kind, prefix string) ([]catalog.Registration, error) {
	return list(ctx, c.db, func(row Row) (r catalog.Registration, err error) {
		err = row.Scan(&r.Kind, &r.Name, &r.Value, &r.Revision)
		return r, err
	}, do(`SELECT kind, name, value, revision FROM registry WHERE kind = $1 AND name >= $2 AND name < $3 AND expires + 0 > clock($4) ORDER BY name`,
		kind, prefix, prefix+lastRune, c.db.Clock()))
}
