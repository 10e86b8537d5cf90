package query

import (
	"context"
	"maps"
	"path"
	"slices"
)

// Purge drops what the caches hold of fragments that have been collected: a tenant's, or with "" everyone's.
func (r *Root) Purge(ctx context.Context, tenant string) error {
	held, gone := map[string]bool{}, map[string]bool{}
	note := func(name string) {
		if tenant == "" || path.Dir(name) == tenant {
			held[name] = true
		}
	}
	r.Cache.Fragments(note)
	r.Engine.Partials.Fragments(note)
	ranges := r.storage.Ranges
	if ranges != nil {
		for _, name := range ranges.Names() {
			note(name)
		}
	}
	for names := range slices.Chunk(slices.Collect(maps.Keys(held)), 1000) {
		unknown, err := r.storage.Catalog.Unknown(ctx, names)
		if err != nil {
			return err
		}
		for _, name := range unknown {
			gone[name] = true
		}
	}
	if len(gone) == 0 {
		return nil
	}
	r.Cache.Forget(gone)
	if r.Engine.Partials.Forget(gone); ranges != nil {
		ranges.Forget(slices.Collect(maps.Keys(gone))...)
	}
	return nil
}
