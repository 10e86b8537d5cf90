package node_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/node/nodetest"
)

const (
	spillRows   = 60_000
	spillMemory = 8 << 20
)

// A spillServer has a table t that is large for its memory, if it is given little.
type spillServer struct {
	*nodetest.Server
	folder string
}

func startSpilling(t *testing.T, memory budget.Size, adjust func(*node.Config)) spillServer {
	config, dir := nodetest.Config(t), t.TempDir()
	if config.MaxQueryMemory = memory; adjust != nil {
		adjust(&config)
	}
	server, random := nodetest.Start(t, dir, config), rand.New(rand.NewPCG(3, 4))
	server.Root.Engine.Cores = 2 // which bounds one function's results
	var events strings.Builder
	for i, id := range random.Perm(spillRows) {
		fmt.Fprintf(&events, `{"timestamp":%d,"id":%d,"s":"text %x","few":%d,"x":%d.5`, 1_800_000_000+i, id, random.Uint64(), random.IntN(7), random.IntN(1000))
		if k := random.IntN(spillRows); k%10 > 0 { // k and mixed have NULLs and repeats
			fmt.Fprintf(&events, `,"k":%d,"mixed":%s`, k*1_000_003, fmt.Sprintf([]string{`%d`, `"%d"`, `%d.25`}[k%3], k))
		}
		if events.WriteString("}\n"); (i+1)%3000 == 0 {
			server.Send("t", events.String())
			events.Reset()
		}
	}
	return spillServer{server, filepath.Join(dir, node.SpillFolder)}
}

// expectNothingHeld checks memory, disk and, where the system lists them, open files.
func (s spillServer) expectNothingHeld(t *testing.T) {
	t.Helper()
	awaitQueryMemory(t, s.Server, false)
	await(t, "the disk to be given back", func() bool { return s.Root.Disk.Used() == 0 })
	named, _ := os.ReadDir(s.folder)
	open, _ := filepath.Glob("/proc/self/fd/*")
	open = slices.DeleteFunc(open, func(link string) bool {
		target, _ := os.Readlink(link)
		return !strings.HasPrefix(target, s.folder)
	})
	if len(named)+len(open) > 0 {
		t.Errorf("%d files are left, and %d are open", len(named), len(open))
	}
}

// answer returns the rows of a reply, which are sorted here unless the query's name says that it sorts.
func answer(name string, reply nodetest.Reply) string {
	if !strings.Contains(name, "sort") {
		slices.SortFunc(reply.Rows, func(a, b json.RawMessage) int { return bytes.Compare(a, b) })
	}
	return reply.Lines()
}

func spillingQueries() map[string]string {
	const (
		pad    = "s || s || s"
		spelt  = "CASE WHEN id % 2 = 0 THEN (id / 2)::numeric ELSE (id / 2)::numeric + 0.00 END"
		zeros  = "CASE few WHEN 0 THEN '-0'::float8 WHEN 1 THEN 0::float8 WHEN 2 THEN 'NaN'::float8 ELSE id::float8 END"
		spans  = "CASE WHEN id % 2 = 0 THEN (id / 2) * interval '1 day' ELSE (id / 2) * interval '24 hours' END"
		series = "(SELECT n FROM generate_series(1, 400000) n) g"
	)
	queries := map[string]string{
		"group by text":      "SELECT s, count(*) n, sum(id) total FROM t GROUP BY s",
		"group by several":   "SELECT k, few, mixed m, min(s) a, avg(x) b FROM t GROUP BY 1, 2, 3",
		"group by numeric":   "SELECT count(*) n, max(" + pad + ") a FROM t GROUP BY " + spelt,
		"group by float":     "SELECT " + zeros + " v, count(*) n, max(" + pad + ") a FROM t GROUP BY 1",
		"group by interval":  "SELECT count(*) n, max(" + pad + ") a FROM t GROUP BY " + spans,
		"filter":             "SELECT k, sum(100 / few) FILTER (WHERE few > 0 AND id > 9) a, count(mixed) b, max(s) FILTER (WHERE id < 0) c FROM t GROUP BY k",
		"distinct rows":      "SELECT DISTINCT s, k FROM t",
		"union":              "SELECT s FROM t UNION SELECT s || few FROM t WHERE few < 3 UNION SELECT s FROM t",
		"except all":         "SELECT " + pad + " s FROM t EXCEPT ALL SELECT " + pad + " FROM t WHERE few = 1",
		"rollup":             "SELECT few, s, count(*) n FROM t GROUP BY ROLLUP (few, s)",
		"distinct, no key":   "SELECT count(DISTINCT " + pad + "), count(*), sum(DISTINCT k) FILTER (WHERE few > 2), count(DISTINCT id), max(x) FROM t",
		"distinct, few keys": "SELECT few > 0, count(DISTINCT " + pad + "), count(*) FROM t GROUP BY 1 ORDER BY 1",
		"distinct, all keys": "SELECT k, count(DISTINCT s) n FROM t GROUP BY k",
		"growing states":     "SELECT n % 20, percentile_cont(0.3) WITHIN GROUP (ORDER BY n), percentile_disc(0.6) WITHIN GROUP (ORDER BY n) FROM " + series + " GROUP BY 1 ORDER BY 1",
		"parts of parts":     "SELECT count(*), sum(c) FROM (SELECT count(*) c FROM " + series + " GROUP BY repeat(n::text, 10)) q",
		"order in groups":    "SELECT k % 5000, array_agg(id), string_agg(s, ',') FROM (SELECT * FROM t ORDER BY s) q GROUP BY 1",
		"packed arguments":   "SELECT id % 50, array_agg(k ORDER BY s) FILTER (WHERE few > 0), string_agg(DISTINCT s, ','), count(k) FROM t GROUP BY 1",
		"group by array":     "SELECT count(*), max(" + pad + ") FROM t GROUP BY ARRAY[" + spelt + ", NULL]",
		"distinct on":        "SELECT DISTINCT ON (k) k, s FROM t ORDER BY k, s",
		"group of a group":   "SELECT upper(s) a, sum(n) n FROM (SELECT s, count(*) n FROM t GROUP BY s) q GROUP BY 1",
		"group and limit":    "SELECT count(*) FROM (SELECT s FROM t GROUP BY s, id LIMIT 10) q",

		"sort":                 "SELECT id, k FROM t ORDER BY k DESC NULLS LAST, s",
		"sort is stable":       "SELECT id FROM (SELECT * FROM t ORDER BY s) q ORDER BY few, mixed IS NULL",
		"sort by mixed":        "SELECT id, 1 FROM t ORDER BY mixed, x::numeric DESC, id",
		"sort and offset":      "SELECT s FROM t ORDER BY s LIMIT 100000 OFFSET 59000",
		"sort, fetch later":    "SELECT id, " + pad + " FROM t ORDER BY few, s LIMIT 100 OFFSET 50000",
		"sort, fetch in turns": "SELECT id, repeat(s, 4) FROM t ORDER BY id LIMIT 100 OFFSET 59000",
		"sort in passes":       "SELECT n FROM generate_series(1, 100) n, repeat('wide', 25000) w ORDER BY n % 9, w",
		"window":               "SELECT id, rank() OVER (PARTITION BY id % 100 ORDER BY s) r FROM t",

		"several joins":      "SELECT a.id a, b.s b, c.s c FROM t a FULL JOIN t b ON a.k = b.k LEFT JOIN (VALUES (1), (2)) v(n) ON n = a.few FULL JOIN t c ON c.id = b.id + n",
		"join and sort":      "SELECT a.id, b.s FROM t a JOIN t b ON a.s = b.s AND a.id = b.id ORDER BY 2",
		"join and stop":      "SELECT count(*) FROM (SELECT b.s FROM t a JOIN t b ON a.s = b.s LIMIT 10) q",
		"join by spelling":   "SELECT a.id a, b.s b FROM (SELECT id, " + spelt + " v FROM t) a JOIN (SELECT " + pad + " s, id::numeric v FROM t) b USING (v)",
		"join of wide rows":  "SELECT a.id, length(w || a.s) FROM t a JOIN (SELECT id, repeat(s, 10) w FROM t) b ON a.id = b.id AND w < a.s || 'z'",
		"join and call":      "SELECT a.id, n, b.s FROM t a LEFT JOIN t b ON a.k = b.k, generate_series(5, b.few) n",
		"join on keys alone": "SELECT id FROM t a WHERE NOT EXISTS (SELECT FROM t b WHERE b.s || b.few = a.s || 3)",
		"join by mixed":      "SELECT a.id a, b.s b FROM t a JOIN t b ON a.mixed = b.mixed",

		"shared":                    "WITH c AS MATERIALIZED (SELECT id, " + pad + " s FROM t) SELECT count(*), max(s), (SELECT min(s) FROM c) FROM c",
		"recursion":                 "WITH RECURSIVE r AS (SELECT id, s, 0 n FROM t UNION ALL SELECT id, s, n + 1 FROM r WHERE n < id % 3) SELECT * FROM r",
		"recursion without repeats": "WITH RECURSIVE r AS (SELECT id % 50000 id, 'a row of r' s FROM t UNION SELECT id * 2 % 120000, s FROM r) SELECT id FROM r",
	}
	// The right side has a key for each row; one key for most; and no key.
	for name, on := range map[string]string{
		"join":         "a.k = b.k AND a.few <> b.few",
		"skewed join":  "a.id = greatest(b.id, 55000) AND a.few <> b.few",
		"keyless join": "a.id > b.id + 59000 AND a.s > b.s",
	} {
		left := "t a"
		if name == "keyless join" {
			left = "(SELECT * FROM t WHERE id % 2000 = 1999) a"
		}
		for _, kind := range []string{"INNER", "LEFT", "RIGHT", "FULL"} {
			queries[kind+" "+name] = fmt.Sprintf("SELECT a.id a, b.s b FROM %s %s JOIN (SELECT * FROM t WHERE id > 0) b ON %s", left, kind, on)
		}
		for _, kind := range []string{"EXISTS", "NOT EXISTS"} {
			queries[kind+" "+name] = fmt.Sprintf("SELECT id FROM %s WHERE %s (SELECT FROM t b WHERE %s AND a.s <> b.s AND a.few / 7 = b.few / 7)", left, kind, on)
		}
	}
	return queries
}

func TestSpillingChangesNoAnswer(t *testing.T) {
	if testing.Short() {
		t.Skip("TestSpillingOnManyCores is the one for the race detector")
	}
	roomy, tight := startSpilling(t, 0, nil), startSpilling(t, spillMemory, nil)
	for name, sql := range spillingQueries() {
		t.Run(name, func(t *testing.T) {
			want, got := roomy.Ask(sql), tight.Ask(sql)
			if want.Error.Code != "" || got.Error.Code != "" || len(want.Rows) == 0 {
				t.Fatalf("%s\nwith plenty: %s\nwith little: %s", sql, want.Error.Message, got.Error.Message)
			}
			if got, want := answer(name, got), answer(name, want); got != want {
				t.Errorf("%s\ngot  %.300s\nwant %.300s", sql, got, want)
			}
			if want.Stats.BytesSpilled != 0 || got.Stats.BytesSpilled == 0 {
				t.Errorf("%s\nspilled %d bytes with plenty, and %d with little", sql, want.Stats.BytesSpilled, got.Stats.BytesSpilled)
			}
			tight.expectNothingHeld(t)
		})
	}
}

func TestSpillingOnManyCores(t *testing.T) {
	server := startSpilling(t, 48<<20, nil)
	server.Root.Engine.Cores = 6
	const wide = "(SELECT a.s || b.s || n w, n FROM t a JOIN t b USING (s), generate_series(1, 6) n) q"
	for sql, want := range map[string]string{
		"SELECT count(*), sum(n) FROM (SELECT max(n) n FROM " + wide + " GROUP BY w) g":                                                 "[360000,1260000]",
		"SELECT count(DISTINCT w), count(DISTINCT n) FROM " + wide:                                                                      "[360000,6]",
		"SELECT count(*) FROM " + wide + " JOIN " + wide + "2 USING (w, n)":                                                             "[360000]",
		"SELECT sum(n * (place % 6)) FROM (SELECT n, row_number() OVER (PARTITION BY left(w, 9) ORDER BY w) place FROM " + wide + ") r": "[3300000]",
	} {
		if reply := server.Query(sql); reply.Lines() != want || reply.Stats.BytesSpilled == 0 {
			t.Errorf("%s: got %s, want %s and spilling", sql, reply.Body, want)
		}
		server.expectNothingHeld(t)
	}
}

func TestRowsOfAnAbandonedAttemptAreNotCounted(t *testing.T) {
	plan := startSpilling(t, spillMemory, nil).Query("EXPLAIN ANALYZE SELECT s FROM (SELECT s FROM t ORDER BY id LIMIT 59999) q GROUP BY s").Lines()
	if strings.Count(plan, "(59999 rows)") != 3 || !strings.Contains(plan, "120000 rows") { // which were read twice
		t.Errorf("got %s", plan)
	}
}

func TestSpillingAfterCachedPartials(t *testing.T) {
	server := startSpilling(t, spillMemory, nil)
	const sql = "SELECT count(*), sum(n) FROM (SELECT count(*) n FROM t WHERE timestamp < to_timestamp(%d) GROUP BY s, id) q"
	server.Query(fmt.Sprintf(sql, 1_800_006_000))
	reply := server.Query(fmt.Sprintf(sql, 1_900_000_000))
	if reply.Lines() != "[60000,60000]" || reply.Stats.FragmentsCached == 0 || reply.Stats.BytesSpilled == 0 {
		t.Errorf("got %s", reply.Body)
	}
}

func TestQueriesSpillWhenThePoolIsShort(t *testing.T) {
	server := startSpilling(t, 0, func(c *node.Config) { c.Memory = 64 << 20 })
	const sql = "SELECT count(*) FROM (SELECT DISTINCT s FROM t) q"
	if reply := server.Query(sql, "cache", false); reply.Stats.BytesSpilled != 0 {
		t.Fatalf("it spills on its own: %s", reply.Body)
	}
	other, held := server.Root.Memory.Open(64<<20), 0
	if err := other.Resize(&held, other.Room()-spillMemory); err != nil {
		t.Fatal(err)
	}
	if reply := server.Query(sql, "cache", false); reply.Lines() != "[60000]" || reply.Stats.BytesSpilled == 0 {
		t.Errorf("got %s", reply.Body)
	}
	other.Close()
	var running sync.WaitGroup
	for range 4 {
		running.Go(func() {
			if got := server.Query("SELECT count(*) FROM (SELECT DISTINCT a.s || b.s FROM t a JOIN t b USING (s) ORDER BY 1) q").Lines(); got != "[60000]" {
				t.Errorf("got %s", got)
			}
		})
	}
	running.Wait()
	server.expectNothingHeld(t)
}

func TestSpillingEndsCleanly(t *testing.T) {
	server := startSpilling(t, spillMemory, func(c *node.Config) { c.MaxSpillSize = 64 << 20 })
	for sql, want := range map[string]string{
		"SELECT 1 / (id - 59999) FROM (SELECT a.id FROM t a JOIN t b USING (s) ORDER BY 1) q":                     "division by zero",
		"SELECT n FROM generate_series(1, 1e9::bigint) n ORDER BY repeat(n::text, 15)":                            "--max-spill-size",
		"SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY n) FROM generate_series(1, 1500000) n GROUP BY n > 5": "--max-query-memory",
	} {
		before := server.Root.Disk.Written()
		if reply := server.Ask(sql); !strings.Contains(reply.Error.Message, want) || server.Root.Disk.Written() == before {
			t.Errorf("%s: got %.300s, want %s after spilling", sql, reply.Error.Message, want)
		}
		server.expectNothingHeld(t)
	}
	// The rows are many more than the connection holds, so the query is still merging when its client leaves.
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	readResult(ctx, t, server, "SELECT repeat(s, 10), n FROM t, generate_series(1, 2) n ORDER BY s", func(int) {
		if ctx.Err() == nil && server.Root.Disk.Used() == 0 {
			t.Error("the query has not spilled")
		}
		leave()
	})
	server.expectNothingHeld(t)
}

// readResult asks for CSV, and calls see as each line comes. It returns how many did.
func readResult(ctx context.Context, t *testing.T, server spillServer, sql string, see func(line int)) (lines int) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, server.URL+"/api/v1/query", strings.NewReader(fmt.Sprintf(`{"sql":%q}`, sql)))
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("Accept", "text/csv")
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close() //nolint:errcheck // it was only read
	scanner := bufio.NewScanner(response.Body)
	for ; scanner.Scan(); lines++ {
		see(lines)
	}
	if err := scanner.Err(); response.StatusCode != http.StatusOK || err != nil && !errors.Is(err, context.Canceled) {
		t.Errorf("status %d: %v", response.StatusCode, err)
	}
	return lines
}

func TestResultsStream(t *testing.T) {
	server := startSpilling(t, spillMemory, nil)
	heap := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	before := heap()
	// The reader stalls for each collection, which gives the query time to run ahead if it could. The result is 100 MB.
	lines := readResult(t.Context(), t, server, "SELECT s, s, s, s, id, n FROM t, generate_series(1, 16) n", func(line int) {
		if line%100_000 == 0 {
			if now := heap(); now > before+3*spillMemory {
				t.Errorf("at line %d the heap has grown from %d to %d bytes", line, before, now)
			}
		}
	})
	if lines != 1+16*spillRows || server.Root.Disk.Written() != 0 {
		t.Errorf("got %d lines, and spilled %d bytes", lines, server.Root.Disk.Written())
	}
}

func TestJoinWithAnEmptySideReadsNoSource(t *testing.T) {
	server := startSpilling(t, 0, nil)
	const none = "(SELECT n FROM (VALUES (1), (2)) v(n) WHERE n > 5) e"
	for sql, want := range map[string]string{
		"SELECT count(*) FROM t JOIN " + none + " ON id < n":                                                        "[0]",
		"SELECT count(*) FROM t WHERE EXISTS (SELECT FROM " + none + " WHERE n = id + 1 AND n > few)":               "[0]",
		"SELECT count(*), count(id) FROM t JOIN " + none + " ON id < n RIGHT JOIN (VALUES (1), (2)) v(m) ON m = id": "[2,0]",
	} {
		if reply := server.Query(sql); reply.Lines() != want || reply.Stats.RowsScanned != 0 {
			t.Errorf("%s: got %s", sql, reply.Body)
		}
	}
}
