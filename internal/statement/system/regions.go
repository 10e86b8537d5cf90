package system

import (
	"slices"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/store/regions"
)

// readRegions shows the regions as this node sees them, and what each lacks of the tenant's fragments.
func readRegions(c *Catalog, add func(row)) error {
	statuses := c.Regions.Statuses()
	var sets []regions.Set
	for _, status := range statuses {
		sets = append(sets, status.Set())
	}
	lacking, err := catalog.Lacking(c.Context, c.Log, c.Snapshot.Tenant, sets...)
	for i := 0; i < len(statuses) && err == nil; i++ {
		add(row{
			"name": statuses[i].Name, "state": statuses[i].State(), "own": statuses[i].Own,
			"lacking_fragments": lacking[i].Fragments, "lacking_bytes": lacking[i].Size, "lag_seconds": lacking[i].Age.Seconds(),
		})
	}
	return err
}

// holdersOf names the regions that have a fragment. It is NULL for an inline one, which is wherever the catalog is, and in a data folder.
func holdersOf(f *catalog.Fragment, statuses []regions.Status) any {
	if f.Inline || statuses == nil {
		return nil
	}
	names := []string{}
	for _, status := range statuses {
		if f.Regions.Has(status.Set()) {
			names = append(names, status.Name)
		}
	}
	slices.Sort(names)
	return names
}
