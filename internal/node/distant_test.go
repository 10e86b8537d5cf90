package node_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/statement"
	"github.com/varve-db/varve/internal/store"
	"github.com/varve-db/varve/internal/store/storetest"
)

const roundTrip = 30 * time.Millisecond

func seemRemote(near store.Store) store.Store { return &storetest.Far{Store: near} }

// A distant is a node whose store seems remote. Its clock is that of testing/synctest, which stands still while anything computes.
type distant struct {
	*node.Node
	t   *testing.T
	far *storetest.Far
}

func openDistant(t *testing.T, dir string, config node.Config, remote bool) distant {
	t.Helper()
	d := distant{t: t, far: &storetest.Far{Delay: roundTrip}}
	if remote {
		config.StoreStandIn = func(near store.Store) store.Store { d.far.Store = near; return d.far }
	}
	var err error
	if d.Node, err = node.Open(t.Context(), dir, config); err != nil {
		t.Fatal(err)
	}
	d.Root.Engine.Cores = 2
	t.Cleanup(func() {
		if err := d.Close(); err != nil {
			t.Error(err)
		}
	})
	return d
}

type lines struct{ text []byte }

func (*lines) Start([]column.Heading) error { return nil }

func (l *lines) Rows(batch *column.Batch) error {
	for row := range batch.N {
		for _, v := range batch.Vectors {
			l.text = append(v.Value(row).AppendJSON(l.text), ' ')
		}
		l.text = append(l.text, '\n')
	}
	return nil
}

// A cost is what a statement asked of the store.
type cost struct{ trips, requests, bytes int64 }

func (d distant) run(sql string) (string, cost) {
	d.t.Helper()
	var out lines
	started, requests, bytes := time.Now(), d.far.Reads.Load(), d.far.Bytes.Load()
	if _, err := d.Runner.Run(d.t.Context(), statement.Request{Tenant: schema.DefaultTenant, SQL: sql, BypassCache: true}, &out); err != nil {
		d.t.Fatalf("%.200s: %v", sql, err)
	} else if held := d.Root.Memory.Used(); held != 0 {
		d.t.Errorf("%.200s: %d bytes are still held", sql, held)
	}
	return string(out.text), cost{int64(time.Since(started) / roundTrip), d.far.Reads.Load() - requests, d.far.Bytes.Load() - bytes}
}

// fleetLogs has the fields that the benchmark's queries read. They are the rows from first to end of a day's 100,000.
func fleetLogs(first, end int) string {
	var text strings.Builder
	random, day := rand.New(rand.NewPCG(uint64(first), 0)), time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC)
	pick := func(choices string) string { all := strings.Fields(choices); return all[random.IntN(len(all))] }
	for i := first; i < end; i++ {
		trace := fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64())
		message := fmt.Sprintf("%s password for u%d from 10.0.%d.%d port %d", pick("Failed Accepted Exception"), random.IntN(999), random.IntN(256), random.IntN(256), random.IntN(65536))
		if i%40_000 == 777 {
			trace, message = "71a0173769e2021499306ca6425ba208", "quetzalcoatl"
		}
		fmt.Fprintf(&text, `{"timestamp":%d,"service":%q,"level":%q,"region":%q,"host":"h%d","trace_id":%q,"user_id":%d,"bytes":%d,"duration_ms":%d.5,`+
			`"http":{"route":"/r%d","status":%s},"attrs":{%q:%q},"message":%q}`+"\n",
			day.Add(time.Duration(i)*864*time.Millisecond).UnixMilli(), pick("payments checkout cart"), pick("info info error"), pick("us-east-1 eu-west-1"), random.IntN(400), trace,
			random.IntN(1e6), random.IntN(1e5), random.IntN(900), random.IntN(200), pick("200 200 500"), pick("cache_result db_state job_mode"), pick("ok timeout"), message)
	}
	return text.String()
}

// distantFolder has compact fragments and fresh ones, an aggregate table with an index, and a table of wide rows.
func distantFolder(t *testing.T) (string, node.Config) {
	dir, config := t.TempDir(), nodetest.Config(t)
	config.FragmentRows, config.InlineSize = 50_000, 0
	s := nodetest.Start(t, dir, config)
	defer s.Stop()
	s.Query(`CREATE TABLE logs () WITH (sort_by = 'service, level');
		CREATE TABLE sales (item bigint, shop bigint, note text, n bigint, PRIMARY KEY (item, shop, note)) WITH (aggregate = 'sum(n)');
		CREATE INDEX ON sales (shop, item);
		CREATE MATERIALIZED VIEW hourly AS SELECT time_bucket('1 hour', timestamp) AS hour, service, count(*) AS n FROM logs GROUP BY 1, 2;
		CREATE TABLE many (k bigint PRIMARY KEY, n bigint) WITH (aggregate = 'sum(n)')`)
	s.Send("logs", fleetLogs(0, 96_000))
	s.Query(`INSERT INTO sales SELECT i, i * 7919 % 30011, md5(i::text), 1 FROM generate_series(1, 40000) i`)
	s.Query("VACUUM")
	for i := range 20 {
		s.Send("logs", fleetLogs(96_000+200*i, 96_200+200*i))
		s.Query(fmt.Sprintf(`INSERT INTO sales VALUES (1, 1, '', 1), (777, %d, '', 1), (39999, 30000, '', 1)`, i))
	}
	s.Query("INSERT INTO many SELECT i, i::bigint * i * 7919 % 1000003 FROM generate_series(1, 1100000) i")
	var wide strings.Builder
	noise, random := make([]byte, 100), rand.NewChaCha8([32]byte{})
	for i := range 48_000 {
		_, _ = random.Read(noise)
		fmt.Fprintf(&wide, `{"timestamp":%d,"n":%d,"noise":"%x"}`+"\n", 1_796_000_000+i, i*7919%48_017, noise)
	}
	s.Send("wide", wide.String())
	return dir, config
}

func TestARemoteStore(t *testing.T) {
	t.Parallel()
	dir, config := distantFolder(t)
	text, err := os.ReadFile("../../bench/queries.sql")
	if err != nil {
		t.Fatal(err)
	}
	queries := map[string]string{
		"a key":             "SELECT * FROM sales WHERE item = 777 ORDER BY shop",
		"an index":          "SELECT item, n FROM sales WHERE shop = 7 ORDER BY item",
		"first keys":        "SELECT * FROM sales ORDER BY item, shop, note LIMIT 5",
		"a join":            "SELECT l.host, count(*) FROM logs l JOIN sales s ON s.shop = l.bytes WHERE s.item < 500 AND l.level = 'error' GROUP BY 1 ORDER BY 1",
		"a subquery":        "SELECT count(*) FROM logs WHERE bytes IN (SELECT n FROM wide WHERE n < 100)",
		"a view with edges": "SELECT service, count(*) FROM logs WHERE timestamp >= '2026-12-01 01:00:30' AND timestamp < '2026-12-01 22:10:30' GROUP BY 1 ORDER BY 1",
		"all keys":          "SELECT count(*), sum(n) FROM (SELECT * FROM many ORDER BY k OFFSET 1) swept",
		"a system table":    "SELECT count(*) FROM logs WHERE host = 'h7' AND service NOT IN (SELECT name FROM varve.tables)",
		"any field":         "SELECT timestamp FROM logs WHERE search('quetzalcoatl') ORDER BY 1",
		"either":            "SELECT count(*) FROM logs WHERE search(message, 'quetzalcoatl') OR host = 'h7' OR user_id < 100",
		"slowest":           "SELECT _event FROM logs ORDER BY duration_ms DESC, timestamp LIMIT 5",
		"few of many bytes": "SELECT * FROM wide WHERE n = 20011",
		"any few":           "SELECT count(noise) FROM (SELECT noise FROM wide LIMIT 5) few",
	}
	for _, found := range regexp.MustCompile(`(?s)-- name: (\w+)[^\n]*\n(.*?);`).FindAllStringSubmatch(string(text), -1) {
		queries[found[1]] = found[2]
	}
	answers := map[string]string{}
	synctest.Test(t, func(t *testing.T) {
		near := openDistant(t, dir, config, false)
		for name, sql := range queries {
			if answers[name], _ = near.run(sql); answers[name] == "" || len(queries) < 29 {
				t.Errorf("%s, one of %d, has no rows", name, len(queries))
			}
		}
	})
	within := func(name string, config node.Config, test func(*testing.T, distant)) {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, openDistant(t, dir, config, true)) })
		})
	}

	for name, sql := range queries {
		within(name, config, func(t *testing.T, d distant) {
			answer, cold := d.run(sql)
			if t.Log(name, cold); answer != answers[name] || cold.trips > 4 || cold.trips == 0 && name != "count" {
				t.Errorf("cold, it took %+v to give\n%.500s\nin place of\n%.500s", cold, answer, answers[name])
			} else if strings.Contains(name, "few") && cold.bytes > 4<<20 {
				t.Errorf("it read %d bytes", cold.bytes)
			} else if name == "all keys" && (cold.trips > 3 || cold.bytes < 2<<20) {
				t.Errorf("its ranges of keys were not fetched together, or are too small to show it: %+v", cold)
			}
			// With a limit, the cores may race to a block that they did not read the first time.
			if answer, warm := d.run(sql); answer != answers[name] || warm.requests > 0 && !strings.Contains(sql, "LIMIT") {
				t.Errorf("warm, it took %+v to give\n%.500s", warm, answer)
			}
		})
	}

	within("one after another", config, func(t *testing.T, d distant) {
		for name, sql := range queries {
			if answer, partly := d.run(sql); answer != answers[name] || partly.trips > 4 {
				t.Errorf("%s took %+v to give\n%.500s", name, partly, answer)
			}
		}
	})

	cramped := config
	cramped.Memory, cramped.MaxQueryMemory, cramped.CacheSize = 64<<20, 6<<20, 0
	within("with little memory", cramped, func(t *testing.T, d distant) {
		for _, name := range []string{"group_low_cardinality", "latest", "latest_filtered", "trace_needle", "regex", "a key", "any field"} {
			if answer, _ := d.run(queries[name]); answer != answers[name] {
				t.Errorf("%s gave\n%.500s", name, answer)
			}
		}
	})

	within("bytes that were spoilt on the way are not kept", config, func(t *testing.T, d distant) {
		sound := d.far.Store
		d.far.Store = &spoiler{Store: sound}
		for _, name := range []string{"regex", "latest", "regex"} {
			if answer, _ := d.run(queries[name]); answer != answers[name] {
				t.Errorf("%s gave\n%.500s", name, answer)
			}
		}
	})

	within("compaction and VACUUM", config, func(t *testing.T, d distant) {
		d.run(queries["regex"])
		before := d.Storage.Ranges.Names()
		if _, merging := d.run("VACUUM logs"); merging.trips > 8 || merging.requests < 20 {
			t.Errorf("merging took %+v", merging)
		}
		d.run("DROP TABLE logs CASCADE; DROP TABLE many; DROP TABLE wide; VACUUM")
		if files, _ := os.ReadDir(filepath.Join(dir, node.CacheFolder)); len(before) < 20 || len(files) > 0 || d.Storage.Ranges.Stats().Memory > 0 {
			t.Errorf("of %d objects, the cache still has %v", len(before), d.Storage.Ranges.Names())
		}
	})
}

// A spoiler flips a bit of the first read of each object.
type spoiler struct {
	store.Store
	spoilt sync.Map
}

func (s *spoiler) ReadAt(ctx context.Context, name string, dst []byte, offset int64) error {
	err := s.Store.ReadAt(ctx, name, dst, offset)
	if _, again := s.spoilt.LoadOrStore(name, nil); !again {
		dst[len(dst)/2] ^= 1
	}
	return err
}
