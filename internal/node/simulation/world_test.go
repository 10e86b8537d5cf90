package simulation

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/sqlite"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/statement"
)

var (
	firstSeed = flag.Uint64("first", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 6, "how many seeds to run")

	faults, operations atomic.Int64
)

const (
	processes = 3
	// The clients work for this long. It is enough for compaction and collection to come round by themselves.
	duration = 45 * time.Second
)

// A world is one seed's cluster.
type world struct {
	t       *testing.T
	seed    uint64
	rates   struct{ fail, slow, stall, flip float64 }
	healed  atomic.Bool
	cut     atomic.Bool // fails every call
	catalog catalog.Catalog
	objects objects
	auditor *auditor

	running [processes]atomic.Pointer[process]
	closing sync.WaitGroup
}

type process struct {
	*node.Node
	*link
	ctx     context.Context
	end     context.CancelFunc
	busy    sync.WaitGroup
	unshare func()
}

func TestMain(m *testing.M) {
	// zstd makes its channels when it is first used, and they must not belong to one seed's bubble.
	var decoder encoding.Decoder
	decoder.Reset((&encoding.Encoder{Effort: encoding.Best}).Blob(nil, make([]byte, 1000)))
	decoder.Blob(nil)
	debug.SetGCPercent(800) // a seed's heap is small
	m.Run()
}

func TestSimulation(t *testing.T) {
	t.Cleanup(func() { t.Logf("%d seeds, %d operations, %d faults", *seeds, operations.Load(), faults.Load()) })
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { inWorld(t, seed, simulate) })
	}
}

// Each process's worker takes the view for its own, and it needs many steps.
func TestSeveralNodesFillOneView(t *testing.T) {
	inWorld(t, 0, func(c *client) {
		for range 60 {
			c.send()
		}
		c.must(`CREATE MATERIALIZED VIEW by_kind AS SELECT kind, count(*) AS events FROM t GROUP BY 1`)
		if err := c.auditor.checkView(c, "by_kind"); err != nil {
			c.t.Error(err)
		}
	})
}

func TestOutageIsNotTakenForAMistake(t *testing.T) {
	inWorld(t, 0, func(c *client) {
		for range 20 { // so that each process has a snapshot to fall back on
			c.must(`SELECT count(*) FROM t`)
		}
		c.cut.Store(true)
		defer c.cut.Store(false)
		for _, text := range []string{`SELECT * FROM later`, `SELECT later FROM totals`} {
			if _, err := c.run("%s", text); !fault.Is(err, fault.Unavailable) || !strings.Contains(err.Error(), `"later"`) {
				c.t.Errorf("%s gives %v", text, err)
			}
		}
		request := statement.Request{Tenant: schema.DefaultTenant, SQL: `SELECT count(*) FROM t`, Version: "1000"}
		if _, err := c.running[0].Load().Runner.Run(c.t.Context(), request, new(answer)); !fault.Is(err, fault.Unavailable) {
			c.t.Errorf("a later version gives %v", err)
		}
	})
}

// inWorld gives a test a client of a new cluster, in which nothing fails yet.
func inWorld(t *testing.T, seed uint64, test func(*client)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		log, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), node.CatalogFile), time.Now)
		if err != nil {
			t.Fatal(err)
		}
		defer log.Close() //nolint:errcheck // nothing of it is kept
		w, random := &world{t: t, seed: seed, catalog: log}, rand.New(rand.NewPCG(seed, 0))
		w.auditor = newAuditor(w)
		// Each seed leaves some kinds of fault out, so that the others get further.
		sometimes := func(most float64) float64 { return most * random.Float64() * float64(min(random.IntN(4), 1)) }
		w.rates.fail, w.rates.slow, w.rates.stall, w.rates.flip = sometimes(0.04), sometimes(0.02), sometimes(0.002), sometimes(0.03)
		w.healed.Store(true)
		for slot := range processes {
			w.start(slot, 0)
		}
		defer w.stop()
		c := &client{world: w, random: random}
		c.must(`CREATE TABLE totals (batch bigint, n bigint, PRIMARY KEY (batch)) WITH (aggregate = 'sum(n)')`)
		c.must(`CREATE TABLE once () WITH (dedupe_key = 'id')`)
		c.send()
		c.sendIDs()
		test(c)
	})
}

func simulate(first *client) {
	w, t := first.world, first.t
	w.healed.Store(false)
	var actors sync.WaitGroup
	ends := time.Now().Add(duration)
	for i, a := range w.actors() {
		actors.Go(func() {
			c := &client{world: w, random: rand.New(rand.NewPCG(w.seed, uint64(i+1)))}
			for c.pause(a.period); time.Now().Before(ends) && !t.Failed(); c.pause(a.period) {
				a.act(c)
			}
		})
	}
	time.Sleep(duration)
	w.healed.Store(true)
	if actors.Wait(); !t.Failed() {
		w.auditor.conclude(first)
	}
}

// start puts a process in a slot, and crashes the one that was there.
func (w *world) start(slot, generation int) {
	l := &link{world: w, name: fmt.Sprint(slot, ".", generation), counts: map[string]int{}}
	settings := node.DefaultSettings()
	settings.ScrubRate, settings.FragmentRows, settings.InlineSize = 0, 60, budget.Size(w.seed%3*400)
	config := node.Config{
		Settings: settings, Location: node.Location{Catalog: "simulated"}, Now: time.Now,
		Log: slog.New(slog.DiscardHandler), SpillFolder: w.t.TempDir(), ArchiveStore: faultyStore{l},
	}
	if *seeds == 1 {
		config.Log = slog.New(slog.NewTextHandler(w.t.Output(), nil)).With("process", l.name)
	}
	p := &process{Node: node.New(catalog.NewStorage(faultyCatalog{w.catalog, l}, faultyStore{l}), config), link: l}
	for p.share(w.t.Context()) != nil {
		time.Sleep(time.Second)
	}
	p.ctx, p.end = context.WithCancel(w.t.Context())
	p.Maintain()
	if old := w.running[slot].Swap(p); old != nil {
		w.crash(old)
	}
}

// crash lets no further call of a process through.
func (w *world) crash(p *process) {
	p.dead.Store(true)
	p.end()
	w.closing.Go(func() {
		time.Sleep(time.Nanosecond) // a client that has just picked it has then said so
		p.busy.Wait()
		_ = p.Close() // whose last calls fail
		p.unshare()
	})
}

func (w *world) stop() {
	for slot := range w.running {
		w.crash(w.running[slot].Load())
	}
	w.closing.Wait()
}

func (p *process) share(ctx context.Context) (err error) {
	p.unshare, err = p.Storage.Snapshots.Share(ctx, catalog.Sharing{Node: p.name})
	return err
}
