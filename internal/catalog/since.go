package catalog

import (
	"context"
	"slices"

	"github.com/varve-db/varve/internal/schema"
)

// FragmentsWithin is Fragments for those that also overlap a range of versions.
// If that leaves out the table's first versions, their fragments cost nothing.
func (s *Snapshot) FragmentsWithin(ctx context.Context, table Table, times, versions schema.Range) (fragments []*Fragment, err error) {
	switch {
	case s.base != nil || versions.Low <= table.Created || s.Age > 0:
		fragments, err = s.Fragments(ctx, table, times)
	case versions.Low <= table.Changed:
		fragments, err = s.owner.catalog.FragmentsSince(ctx, s.Tenant, table.ID, s.Version, versions.Low)
		err = s.vouch(ctx, err)
	}
	return slices.DeleteFunc(fragments, func(f *Fragment) bool { return !f.Times.Overlaps(times) || !f.Versions.Overlaps(versions) }), err
}
