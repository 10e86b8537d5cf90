package system

import (
	"cmp"
	"maps"
	"slices"

	"github.com/varve-db/varve/internal/schema"
)

func readVersions(c *Catalog, add func(row)) error {
	tables, err := c.Snapshot.Tables(c.Context)
	keepers := map[schema.NamedVersion][]string{}
	for _, t := range tables {
		for i := 0; t.Aggregate != nil && i < len(t.Aggregate.Named); i++ {
			keepers[t.Aggregate.Named[i]] = append(keepers[t.Aggregate.Named[i]], t.Name)
		}
	}
	inOrder := func(a, b schema.NamedVersion) int {
		return cmp.Or(cmp.Compare(a.Version, b.Version), cmp.Compare(a.Name, b.Name))
	}
	for _, n := range slices.SortedFunc(maps.Keys(keepers), inOrder) {
		add(row{"name": n.Name, "version": n.Version, "tables": keepers[n]})
	}
	return err
}
