package relational

import (
	"context"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
)

// once limits a check of the whole catalog to the first tenant, where there may be thousands.
const once = `/*sqlite $1 = $1*/ /*postgres $1 = (SELECT min(name) FROM tenants)*/`

// checks give a table's id, or 0, and a problem.
var checks = []string{
	`SELECT id, 'its totals are ' || row_count || ' rows, ' || size || ' bytes and ' || fragments || ' fragments (' || backlog || ' fresh), but its fragments make '
			|| all_rows || ', ' || all_size || ' and ' || found || ' (' || fresh || ')'
		FROM (SELECT id, t.row_count, t.size, fragments, backlog, coalesce(sum(f.row_count), 0) AS all_rows, coalesce(sum(f.size), 0) AS all_size,
				count(f.name) AS found, count(CASE WHEN stage = 0 THEN 1 END) AS fresh
			FROM tables t LEFT JOIN fragments f ON f.tenant = t.tenant AND table_id = id AND removed IS NULL
			WHERE t.tenant = $1 AND dropped IS NULL GROUP BY t.tenant, id) sums
		WHERE (row_count, size, fragments, backlog) <> (all_rows, all_size, found, fresh)`,
	`SELECT 0, count(*) || ' fragments belong to no table' FROM fragments WHERE tenant = $1 AND removed IS NULL
		AND table_id NOT IN (SELECT id FROM tables WHERE tenant = $1) HAVING count(*) > 0`,
	`SELECT 0, 'the log has ' || count(*) || ' entries for the versions ' || min(c.version) || ' to ' || max(t.version)
		FROM commits c JOIN tenants t ON name = tenant WHERE tenant = $1 HAVING count(*) <> max(t.version) - min(c.version) + 1`,
	`SELECT 0, 'it holds the bytes of ' || count(*) || ' inline fragments that it does not list' FROM inline_data d
		WHERE ` + once + ` AND NOT EXISTS (SELECT 1 FROM fragments f WHERE f.name = d.name AND inline) HAVING count(*) > 0`,
	`SELECT 0, 'its total of inline bytes is not that of its inline fragments' WHERE CASE WHEN ` + once + `
		THEN (SELECT coalesce(sum(inline_size), 0) FROM totals) <> (SELECT coalesce(sum(size), 0) FROM fragments WHERE inline) END`,
}

// Check implements catalog.Catalog.
func (c *Catalog) Check(ctx context.Context, tenant string) (flaws []catalog.Flaw, err error) {
	for _, check := range checks {
		found, err := c.Flaws(ctx, check, tenant)
		if err != nil {
			return nil, err
		}
		flaws = append(flaws, found...)
	}
	return flaws, nil
}

// Flaws runs one check. Damage that keeps it from running is a flaw too.
func (c *Catalog) Flaws(ctx context.Context, check string, args ...any) (flaws []catalog.Flaw, err error) {
	err = c.transact(ctx, LongRead, func(t *transaction) {
		flaws, t.err = list(t.ctx, t.runner, func(row Row) (f catalog.Flaw, err error) {
			err = row.Scan(&f.Table, &f.Problem)
			return f, err
		}, do(check, args...))
	})
	if fault.Is(err, fault.Corrupt) {
		return []catalog.Flaw{{Problem: err.Error()}}, nil
	}
	return flaws, err
}
