package sqlite

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/catalog/catalogtest"
)

// Every column that is not excused here must have a value in the sample, and keep it. So one that is added to the schema
// fails this until the sample, the export and the import all have it.
func TestEveryColumnIsExported(t *testing.T) {
	excused := []string{
		"commits", "horizons", "spans", "leases", "registry", // a checkpoint has none of these
		"tables.dropped", "definitions.replaced", "states.replaced", "fragments.removed", // nor what only earlier versions have
		"totals", "fragments.place", "fragments.span", "fragments.regions", // an import works these out
		"tenants.last_commit", "tenants.epoch", "tenants.fence", "tenants.incarnation", // a restore renews them
	}
	now := time.Date(2026, 6, 15, 12, 0, 0, 0, time.UTC)
	clock := func() time.Time { return now }
	source, copied := openFor(t, filepath.Join(t.TempDir(), "a.db"), clock), openFor(t, filepath.Join(t.TempDir(), "b.db"), clock)
	tenant := catalogtest.Sample(t, source, now)
	now = now.Add(time.Minute)
	if _, err := source.Collect(t.Context(), tenant, 6); err != nil {
		t.Fatal(err)
	} else if err := copied.Import(t.Context(), source.Export(t.Context(), tenant), 0); err != nil {
		t.Fatal(err)
	}
	texts := func(c *Catalog, query string) []string { return textsOf(t, c, query) }
	for _, table := range texts(source, `SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'`) {
		for _, name := range texts(source, fmt.Sprintf(`SELECT name FROM pragma_table_info('%s')`, table)) {
			if slices.Contains(excused, table) || slices.Contains(excused, table+"."+name) {
				continue
			}
			fallback := texts(source, fmt.Sprintf(`SELECT coalesce(dflt_value, 'NULL') FROM pragma_table_info('%s') WHERE name = '%s'`, table, name))[0]
			query := fmt.Sprintf(`SELECT quote("%s") FROM %s ORDER BY 1`, name, table)
			got, want := texts(copied, query), texts(source, query)
			if !slices.ContainsFunc(want, func(value string) bool { return value != fallback }) {
				t.Errorf("the sample has no value for %s.%s", table, name)
			} else if !slices.Equal(got, want) {
				t.Errorf("%s.%s was %v, and its copy is %v", table, name, want, got)
			}
		}
	}
}
