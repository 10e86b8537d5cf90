package catalog

import (
	"context"
	"slices"

	"github.com/varve-db/varve/internal/fragment"
)

// One call fetches at most this many inline fragments, and bytes of them.
const maxFetched, maxFetchedSize = 4096, 8 << 20

// fetch returns the bytes of the newest inline fragments that are wanted.
func (s *Storage) fetch(ctx context.Context, fragments []*Fragment, wanted func(*Fragment) bool) map[string][]byte {
	var names []string
	var size int64
	for _, f := range slices.Backward(fragments) {
		if !f.Inline || f.Data != nil || !wanted(f) {
			continue
		} else if size += f.Size; size > maxFetchedSize || len(names) == maxFetched {
			break
		}
		names = append(names, f.Name)
	}
	if len(names) == 0 {
		return nil
	}
	found, err := s.Catalog.Inlines(ctx, names)
	if err != nil { // which opening them will meet again, if they are needed
		return nil
	}
	return found
}

// Prefetch puts inline fragments in a cache by one call to the catalog, where opening each would cost a round trip.
func (s *Storage) Prefetch(ctx context.Context, fragments []*Fragment, cache *fragment.Cache) {
	if !s.Snapshots.IsShared() {
		return
	}
	for name, data := range s.fetch(ctx, fragments, func(f *Fragment) bool { return !cache.HasWhole(f.Name) }) {
		cache.KeepWhole(name, data)
	}
}

// withData is Prefetch for a job, which has no cache. It returns the fragments with copies, that have their Data, in the place of inline ones.
func (s *Storage) withData(ctx context.Context, fragments []*Fragment) []*Fragment {
	if !s.Snapshots.IsShared() {
		return fragments
	}
	found := s.fetch(ctx, fragments, func(*Fragment) bool { return true })
	fragments = slices.Clone(fragments)
	for i, f := range fragments {
		if data := found[f.Name]; int64(len(data)) == f.Size && data != nil {
			fragments[i] = new(*f)
			fragments[i].Data = data
		}
	}
	return fragments
}
