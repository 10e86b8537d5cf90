package nodetest

import (
	"context"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/sqlite"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/store/folder"
	"github.com/varve-db/varve/internal/store/storetest"
)

// A Clock starts at 2026-06-15 12:00 UTC, and moves only when it is told to.
type Clock struct{ elapsed atomic.Int64 }

// Now returns the clock's time.
func (c *Clock) Now() time.Time {
	return time.Date(2026, 6, 15, 12, 0, 0, 0, time.UTC).Add(time.Duration(c.elapsed.Load()))
}

// Advance moves the clock.
func (c *Clock) Advance(d time.Duration) { c.elapsed.Add(int64(d)) }

// Around stands around each commit and each call to the store, and may watch, delay or fail it.
type Around = func(operation string, call func() error) error

type faultyCatalog struct {
	catalog.Catalog
	around Around
}

func (f faultyCatalog) Commit(ctx context.Context, commits ...*catalog.Commit) (outcomes []catalog.Outcome, err error) {
	err = f.around("commit", func() (err error) {
		outcomes, err = f.Catalog.Commit(ctx, commits...)
		return err
	})
	return outcomes, err
}

// StartApart is Start for a node whose catalog has a clock of its own, and whose I/O goes through around, unless that is nil.
func StartApart(t testing.TB, dir string, config node.Config, catalogClock func() time.Time, around Around) *Server {
	t.Helper()
	if around == nil {
		around = func(_ string, call func() error) error { return call() }
	}
	log, err := sqlite.Open(t.Context(), filepath.Join(dir, node.CatalogFile), catalogClock)
	if err != nil {
		t.Fatal(err)
	}
	store, err := folder.Open(filepath.Join(dir, node.StoreFolder))
	if err != nil {
		t.Fatal(err)
	}
	archive, err := folder.Open(filepath.Join(dir, node.ArchiveFolder))
	if err != nil {
		t.Fatal(err)
	}
	config.ArchiveStore = storetest.Faulty{Store: archive, Around: around}
	return Serve(t, node.New(catalog.NewStorage(faultyCatalog{log, around}, storetest.Faulty{Store: store, Around: around}), config))
}

// Tend does what the background jobs would do now, until none has more to do.
func (s *Server) Tend() {
	s.t.Helper()
	for rounds, more := 0, true; more; rounds++ {
		var err error
		if more, err = s.Worker.Tend(s.t.Context()); err != nil || rounds == 10_000 {
			s.t.Fatalf("after %d rounds of jobs: %v", rounds, err)
		}
	}
}

// Expect checks a query's rows, with the result cache and without.
func (s *Server) Expect(sql, want string) {
	s.t.Helper()
	for _, cache := range []bool{false, true} {
		if got := s.Query(sql, "cache", cache).Lines(); got != want {
			s.t.Errorf("%s: got %s, want %s", sql, got, want)
			return
		}
	}
}
