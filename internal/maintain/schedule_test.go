package maintain

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/schema"
)

type crewFunc func(string) bool

func (f crewFunc) Owns(key string) bool { return f(key) }

func TestVisitsFavourTheBusyAndStarveNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := New(nil, Config{Crew: crewFunc(func(tenant string) bool { return !strings.HasPrefix(tenant, "other") })})
		rates := map[string]int64{"idle": 0, "busy": 50, "other busy": 50, "other idle": 0} // commits in a tick
		for i := range 500 {
			rates[fmt.Sprint("trickle ", i)] = 1
		}
		heads, visits, counts := map[string]catalog.Head{}, map[string]*visit{}, map[string]int{}
		for range 10 * time.Minute / tick {
			for tenant, rate := range rates {
				heads[tenant] = catalog.Head{Version: heads[tenant].Version + rate}
			}
			chosen := w.choose(visits, heads)
			for _, tenant := range chosen {
				counts[tenant]++
			}
			if time.Sleep(tick); len(chosen) > minVisits {
				t.Fatalf("%d visits in a tick", len(chosen))
			}
		}
		if counts["idle"] < 2 || counts["trickle 7"] < 15 || counts["busy"] < 5*counts["trickle 7"] || counts["other busy"] == 0 || counts["other idle"] > 0 {
			t.Error(counts["idle"], counts["trickle 7"], counts["busy"], counts["other busy"], counts["other idle"])
		}
	})
}

func TestAFocusFindsTheSameWindows(t *testing.T) {
	random, target := rand.New(rand.NewPCG(1, 2)), Target{Rows: 1000, RawSize: 1 << 40}
	var all []*catalog.Fragment
	for i, at := 0, start.UnixNano(); i < 2000; i++ {
		f, length := &catalog.Fragment{Name: fmt.Sprint(i)}, random.Int64N(int64(time.Second)<<(i/200))
		f.Rows, f.Times = 1+random.IntN(1000), schema.Range{Low: at, High: at + 2*length}
		all, at = append(all, f), at+length
	}
	whole := target.windows(window{schema.Everything(), all}, 0)
	for range 50 {
		var f focus
		at := all[random.IntN(len(all))].Times.High
		_ = f.widen(target, at, func(times schema.Range) ([]*catalog.Fragment, error) {
			return slices.DeleteFunc(slices.Clone(all), func(f *catalog.Fragment) bool { return !f.Times.Overlaps(times) }), nil
		})
		within := func(windows []window) string {
			return fmt.Sprint(slices.DeleteFunc(slices.Clone(windows), func(w window) bool { return !f.covers(w.Range) }))
		}
		got := within(target.windows(window{schema.Everything(), f.fragments}, 0))
		if got != within(whole) || got == "[]" || !f.covers(schema.Range{Low: at, High: at}) || len(f.fragments) > len(all)/5 {
			t.Fatalf("around %d a focus of %d fragments has the windows %s, and the table %s", at, len(f.fragments), got, within(whole))
		}
	}
}

// A leaseCounter counts the leases that are asked for.
type leaseCounter struct {
	catalog.Catalog
	asked int
}

func (c *leaseCounter) Acquire(ctx context.Context, lease catalog.Lease, term time.Duration) (bool, error) {
	c.asked++
	return c.Catalog.Acquire(ctx, lease, term)
}

func TestAJobWithNothingToBeginTakesNoLease(t *testing.T) {
	w := bareWorker(t, time.Now, crewFunc(func(string) bool { return true }))
	leases := &leaseCounter{Catalog: w.storage.Catalog}
	w.storage.Catalog, w.config.Target = leases, Target{Rows: 1000, RawSize: 1 << 20}
	layout := &schema.Aggregate{Keys: []string{"k"}}
	commit := func(change catalog.Change, stage catalog.Stage, version int64) {
		f := &catalog.Fragment{Name: catalog.NewName("one", 0), Stage: stage, Delta: &catalog.Delta{Key: layout.Keys, Through: version, Horizon: version}}
		f.Rows, f.Versions, change.Add = 1, schema.Range{Low: version, High: version}, []*catalog.Fragment{f}
		must(w.storage.Commit(t.Context(), &catalog.Commit{Tenant: "one", Changes: []catalog.Change{change}}))
	}
	commit(catalog.Change{TableName: "a", Define: &schema.Definition{Aggregate: layout}}, catalog.Compact, 2)
	for _, d := range []duty{foldingJob(), buildJob()} {
		if err := w.finish(t.Context(), d, "one", 2, nil); err != nil || leases.asked > 0 {
			t.Errorf("%s asked for %d leases: %v", d.name, leases.asked, err)
		}
	}
	for version := range int64(busyFanIn) {
		commit(catalog.Change{TableID: 2}, catalog.Merged, 3+version)
	}
	if _ = w.finish(t.Context(), foldingJob(), "one", 2, nil); leases.asked == 0 { // it fails, since the fragments have no files
		t.Error("a merge began without a lease")
	}
}
