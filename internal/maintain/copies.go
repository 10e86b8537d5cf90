package maintain

import (
	"context"
	"slices"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

// Merging never lowers the number of regions that hold a row. It leaves alone the fragments
// that a region which is away has, and commits only if its output has reached all the others.
// What users ask for by name (DELETE, retention, a new definition) waits for no region.

// isStranded reports whether a fragment has a copy that a merge could not replace.
func (r *round) isStranded(f *catalog.Fragment) bool { return !f.Inline && f.Regions&r.away != 0 }

// current lists the fragments of the round's table. While a region is away it asks the catalog, since a snapshot may not know of the latest copies.
func (r *round) current(ctx context.Context, storage *catalog.Storage, times schema.Range) ([]*catalog.Fragment, error) {
	if r.away != 0 {
		return storage.Catalog.Fragments(ctx, r.Tenant, r.table.ID, r.Version, times)
	}
	return r.Fragments(ctx, r.table, times)
}

// checkCopies refuses the output of a merge that a region has not taken, which was up when the round began.
func (r *round) checkCopies(output []*catalog.Fragment) error {
	if slices.ContainsFunc(output, func(f *catalog.Fragment) bool { return !f.Inline && !f.Regions.Has(r.up) }) {
		return fault.Conflict.New("conflict", "a region has gone away or come back during a merge")
	}
	return nil
}
