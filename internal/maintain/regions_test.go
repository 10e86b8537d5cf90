package maintain_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/catalog/roster"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/store/regions"
)

// A regional is a node of the region a, with b and c beside it. Each is a folder under root, laid out as a data folder is.
type regional struct {
	*nodetest.Server
	t    *testing.T
	root string
}

func regionalConfig(t *testing.T, root string, least int, names ...string) node.Config {
	config := nodetest.Config(t)
	config.InlineSize, config.CheckpointInterval, config.Region, config.MinRegions = 0, 0, names[0], least
	for _, name := range names {
		config.RegionStore = append(config.RegionStore, name+"="+filepath.Join(root, name, node.StoreFolder))
	}
	return config
}

func startRegional(t *testing.T, least int) regional {
	root := t.TempDir()
	return regional{nodetest.Start(t, filepath.Join(root, "data"), regionalConfig(t, root, least, "a", "b", "c")), t, root}
}

func (r regional) send(batches int) {
	for range batches {
		var events strings.Builder
		for n := range 100 {
			fmt.Fprintf(&events, "{\"n\":%d}\n", n*n)
		}
		r.Send("t", events.String())
	}
}

func (r regional) path(region, name string) string {
	return filepath.Join(r.root, region, node.StoreFolder, name)
}

func (r regional) files(region string) int {
	found, _ := filepath.Glob(r.path(region, "default/*.frag"))
	return len(found)
}

// eventually waits for what the node's watch over its regions does by itself.
func (r regional) eventually(what string, done func() bool) {
	r.t.Helper()
	for began := time.Now(); !done(); time.Sleep(10 * time.Millisecond) {
		if r.Storage.Regions.Probe(r.t.Context()); time.Since(began) > time.Minute {
			r.t.Fatal("it never came about that ", what)
		}
	}
}

// cutOff makes a region seem away until the returned function is called.
func (r regional) cutOff(region string) (back func()) {
	marker := r.path(region, regions.MarkerName)
	move := func(from, to, state string) {
		check(r.t, os.Rename(from, to))
		r.eventually(region+" is "+state, func() bool {
			return r.Query("SELECT state FROM varve.regions WHERE name = '"+region+"'").Lines() == `["`+state+`"]`
		})
	}
	move(marker, marker+".away", "away")
	return func() { move(marker+".away", marker, "up") }
}

const copiesOfT = "SELECT cardinality(regions), count(*), sum(rows) FROM varve.fragments GROUP BY 1 ORDER BY 1"

func TestARegionThatIsAway(t *testing.T) {
	t.Parallel()
	r := startRegional(t, 2)
	r.send(2)
	equal(t, r.Query(copiesOfT).Lines(), "[2,2,200]")
	equal(t, r.Query("SELECT sum(lacking_fragments), bool_or(lag_seconds > 0) FROM varve.regions").Lines(), "[2,true]")
	check(t, r.Worker.Replicate(t.Context()))
	equal(t, r.Query(copiesOfT).Lines(), "[3,2,200]")

	back := r.cutOff("c")
	r.send(3)
	r.Query("VACUUM")
	equal(t, r.Query(copiesOfT).Lines(), "[2,1,300]\n[3,2,200]") // what c has is left as it is
	equal(t, verdicts(t, r.Server, ""), "catalog ok, table ok, region ok a, region ok b, region unreadable c")
	r.Query("DELETE FROM t WHERE n > 0")
	r.Query("VACUUM")
	equal(t, fmt.Sprint(r.files("a"), r.files("b"), r.files("c")), "1 1 2")

	bBack := r.cutOff("b")
	refused := r.Do("POST", "/api/v1/tables/t/events", []byte("{}"))
	equal(t, fmt.Sprint(refused.Status, " ", refused.Error.Code), "503 too_few_regions")
	equal(t, r.Query("SELECT count(*), sum(n) FROM t").Lines(), "[5,0]")

	r.Tend()
	bBack()
	back()
	r.Tend()
	equal(t, r.files("c"), 0)
	equal(t, strings.Contains(verdicts(t, r.Server, ""), "region behind c"), true)
	check(t, r.Worker.Replicate(t.Context()))
	equal(t, r.Query(copiesOfT).Lines(), "[3,1,5]")
	equal(t, r.files("c"), 1)
}

func TestBadCopiesAreReplaced(t *testing.T) {
	t.Parallel()
	r := startRegional(t, 3)
	r.send(4)
	names := fragmentsOf(r.Server)
	isSound := func(region, name string) bool {
		got, _ := os.ReadFile(r.path(region, name))
		want, _ := os.ReadFile(r.path("c", name))
		return string(got) == string(want)
	}
	spoil(t, filepath.Join(r.root, "a"), names[0])
	spoil(t, filepath.Join(r.root, "a"), names[1])
	spoil(t, filepath.Join(r.root, "b"), names[1])
	check(t, os.Remove(r.path("a", names[2])))
	spoil(t, filepath.Join(r.root, "b"), names[3])

	equal(t, r.Query("SELECT sum(n) FROM t WHERE n % 2 = 0").Lines(), "[646800]")
	equal(t, isSound("a", names[0]) && isSound("a", names[1]), true)
	r.eventually("the missing copy is back", func() bool { return isSound("a", names[2]) })
	if found := verdicts(t, r.Server, ""); !strings.Contains(found, "copy mended "+names[3]) || !strings.Contains(found, "table ok") {
		t.Errorf("verify finds: %s", found)
	}
	equal(t, isSound("b", names[1]) && isSound("b", names[3]), true)

	for _, region := range []string{"a", "b", "c"} {
		spoil(t, filepath.Join(r.root, region), names[0])
	}
	if found := verdicts(t, r.Server, ""); !strings.Contains(found, "fragment damaged "+names[0]) {
		t.Errorf("with no sound copy verify finds: %s", found)
	}
}

func TestAFragmentIsFetchedFromABackup(t *testing.T) {
	t.Parallel()
	dir, backup, config := t.TempDir(), t.TempDir(), nodetest.Config(t)
	config.InlineSize, config.RepairFrom = 0, backup
	r := regional{nodetest.Start(t, dir, config), t, ""}
	r.send(2)
	check(t, os.CopyFS(backup, os.DirFS(filepath.Join(dir, node.StoreFolder)))) // a backup has fragments under the same names
	names := fragmentsOf(r.Server)
	spoil(t, dir, names[0])
	check(t, os.Remove(filepath.Join(dir, node.StoreFolder, names[1])))
	equal(t, r.Query("SELECT sum(n) FROM t WHERE n % 2 = 0").Lines(), "[323400]")
	equal(t, verdicts(t, r.Server, ""), "catalog ok, table ok")
}

func TestADrainedRegionCanGo(t *testing.T) {
	t.Parallel()
	r := startRegional(t, 1)
	r.send(2)
	check(t, roster.Drain(t.Context(), r.Storage.Catalog, "a"))
	r.eventually("a is draining", func() bool { return r.Storage.Regions.Statuses()[0].Draining })
	r.send(1)
	check(t, r.Worker.Replicate(t.Context()))
	equal(t, fmt.Sprint(r.files("a"), r.files("b"), r.files("c")), "2 3 3")
	check(t, roster.Remove(t.Context(), r.Storage.Catalog, "a", func(*roster.Roster) error { return nil }))
	r.Stop()

	_, err := node.Open(t.Context(), filepath.Join(r.root, "data"), regionalConfig(t, r.root, 1, "a"))
	equal(t, strings.Contains(fmt.Sprint(err), "one that was removed"), true)
	again := nodetest.Start(t, filepath.Join(r.root, "data"), regionalConfig(t, r.root, 2, "b", "a", "d")) // old flags do not bring it back
	equal(t, again.Query("SELECT name, lacking_fragments FROM varve.regions ORDER BY 1").Lines(), "[\"b\",0]\n[\"c\",0]\n[\"d\",3]")
	equal(t, again.Query("SELECT count(n) FROM t WHERE n >= 1").Lines(), "[297]")
}

func TestAStoreAndACatalogThatDoNotBelongTogether(t *testing.T) {
	t.Parallel()
	r := startRegional(t, 1)
	r.send(1)
	r.Stop()
	plain := t.TempDir()
	config := nodetest.Config(t)
	config.InlineSize = 0
	single := nodetest.Start(t, plain, config)
	single.Send("t", "{}")
	single.Stop()
	data := filepath.Join(r.root, "data")
	for _, c := range []struct{ dir, region, store, want string }{
		{t.TempDir(), "a", r.path("a", ""), "belongs to another catalog"},
		{t.TempDir(), "", filepath.Join(plain, node.StoreFolder), "holds data that the catalog does not know"},
		{data, "a", t.TempDir(), "not the store that the catalog has"},
		{data, "a", r.path("b", ""), "is that of b"},
		{data, "d", filepath.Join(plain, node.StoreFolder), "holds data that the catalog does not know"},
		{data, "", "", "serve it with that as --store"},
		{plain, "", t.TempDir(), "the catalog has fragments elsewhere"},
	} {
		config.Region, config.Store = c.region, c.store
		if _, err := node.Open(t.Context(), c.dir, config); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}
