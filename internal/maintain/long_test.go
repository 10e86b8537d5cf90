package maintain

import (
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/sqlite"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/store/folder"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// bareWorker has a catalog with a clock, an empty store, and the tenant "one".
func bareWorker(t *testing.T, now func() time.Time, crew Crew) *Worker {
	storage := catalog.NewStorage(must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "catalog.db"), now)), must(folder.Open(t.TempDir())))
	t.Cleanup(func() { _, _ = storage.Catalog.Close(), storage.Store.Close() })
	must(storage.Commit(t.Context(), &catalog.Commit{Tenant: "one", Changes: []catalog.Change{{TableName: "t"}}}))
	return New(storage, Config{Crew: crew, Log: slog.New(slog.DiscardHandler)})
}

func namesOf(fragments []*catalog.Fragment) (names []string) {
	for _, f := range fragments {
		names = append(names, f.Name)
	}
	return slices.Sorted(slices.Values(names))
}

func TestJobsListALongTableInParts(t *testing.T) {
	ctx, random, w := t.Context(), rand.New(rand.NewPCG(1, 2)), bareWorker(t, time.Now, nil)
	var all []*catalog.Fragment
	for version := int64(2); len(all) <= listWhole; version++ {
		change := catalog.Change{TableID: 1}
		for range 500 {
			f, low := &catalog.Fragment{Name: catalog.NewName("one", 0), Stage: catalog.Compact}, random.Int64N(1000)
			f.Times, f.Versions = schema.Range{Low: low, High: low + random.Int64N(20)}, schema.Range{Low: version, High: version}
			change.Add = append(change.Add, f)
		}
		must(w.storage.Commit(ctx, &catalog.Commit{Tenant: "one", Changes: []catalog.Change{change}}))
		all = append(all, change.Add...)
	}
	r := must(w.begin(ctx, "one", 1))
	defer r.Release()

	last, times := schema.Aged{Before: 600, Version: r.Version - 1}, schema.Range{Low: 100, High: 700}
	want := slices.DeleteFunc(slices.Clone(all), func(f *catalog.Fragment) bool {
		return !f.Times.Overlaps(times) || f.Times.High < last.Before && f.Versions.High <= last.Version
	})
	if got := must(r.reachedSince(ctx, last, times)); !slices.Equal(namesOf(got), namesOf(want)) {
		t.Errorf("aging lists %d fragments, and has %d to go through", len(got), len(want))
	}

	var s scrubber
	var scrubbed []*catalog.Fragment
	for s.after = must(s.list(ctx, w.storage, r, r.table)); s.after != ""; s.after = must(s.list(ctx, w.storage, r, r.table)) {
		scrubbed = append(scrubbed, s.ahead...)
	}
	if !slices.Equal(namesOf(scrubbed), namesOf(all)) {
		t.Errorf("the scrub lists %d fragments of %d", len(scrubbed), len(all))
	}
}
