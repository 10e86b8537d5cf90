package sqlite

import (
	"context"
	"fmt"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
)

// Check implements catalog.Catalog. Each comparison is one statement, and so sees one state of the file.
func (c *Catalog) Check(ctx context.Context, tenant string) (flaws []catalog.Flaw, err error) {
	db, err := openDatabase(c.readOnly, 1) // a new connection has no page cached
	if err != nil {
		return nil, unavailable(err)
	}
	defer db.Close() //nolint:errcheck // it was only read
	ask := func(query string, args ...any) {
		if err != nil {
			return
		}
		var found []catalog.Flaw
		found, err = list(ctx, db, func(row scanner) (f catalog.Flaw, err error) {
			err = row.Scan(&f.Table, &f.Problem)
			return f, err
		}, query, args...)
		if fault.Is(err, fault.Corrupt) {
			found, err = []catalog.Flaw{{Problem: fmt.Sprint(err)}}, nil
		}
		flaws = append(flaws, found...)
	}
	ask(`SELECT 0, integrity_check FROM pragma_integrity_check WHERE integrity_check <> 'ok' LIMIT 20`)
	ask(`SELECT id, format('its totals are %d rows, %d bytes and %d fragments (%d fresh), but its fragments make %d, %d and %d (%d)',
			t.row_count, t.size, fragments, backlog, total(f.row_count), total(f.size), count(f.name), total(stage = 0))
		FROM tables t LEFT JOIN fragments f ON f.tenant = t.tenant AND table_id = id AND removed IS NULL
		WHERE t.tenant = $1 AND dropped IS NULL GROUP BY id
		HAVING (t.row_count, t.size, fragments, backlog) <> (total(f.row_count), total(f.size), count(f.name), total(stage = 0))`, tenant)
	ask(`SELECT 0, format('%d fragments belong to no table', count(*)) FROM fragments f WHERE tenant = $1 AND removed IS NULL
		AND NOT EXISTS (SELECT 1 FROM tables WHERE tenant = $1 AND id = table_id AND dropped IS NULL) HAVING count(*) > 0`, tenant)
	ask(`SELECT 0, format('the log has %d entries for the versions %d to %d', count(*), min(c.version), t.version)
		FROM commits c JOIN tenants t ON name = tenant WHERE tenant = $1 HAVING count(*) <> t.version - min(c.version) + 1`, tenant)
	ask(`SELECT 0, format('it holds the bytes of %d inline fragments that it does not list', count(*))
		FROM inline_data d WHERE NOT EXISTS (SELECT 1 FROM fragments f WHERE f.name = d.name AND inline) HAVING count(*) > 0`)
	ask(`SELECT 0, 'its total of inline bytes is not that of its inline fragments'
		FROM totals WHERE inline_size <> (SELECT total(size) FROM fragments WHERE inline)`)
	return flaws, err
}
