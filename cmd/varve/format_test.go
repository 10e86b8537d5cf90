package main

import (
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/schema"
)

// A folder that a release has written must stay as it is. A new format gets a new folder.
var writeFormat = flag.Bool("write-format", false, "write testdata/formatN for the current format, if there is none")

// storedBatches are the events of the stored folders. They bring out every layout, type and encoding.
func storedBatches() (batches []string) {
	var body strings.Builder
	words := strings.Fields("alpha bravo charlie delta echo foxtrot golf hotel india juliett kilo")
	for i := range uint64(9000) {
		noise := i * 0x9e3779b97f4a7c15
		noise ^= noise >> 29
		fmt.Fprintf(&body, `{"timestamp":%d,"n":%d,"service":"s%d","status":%d,"ms":%d.%d,"cents":%d,"hour":%d,"message":"%s"`,
			1_770_000_000_000+i*40+noise%7, i, i%2, []int{200, 404, 200, 50000}[noise%4], noise%500, noise%10, noise%64*100, i/500*7919%97,
			fmt.Sprintf([]string{"request %d was served by the worker 0x%x", "the job %d has failed with the code %d"}[i%2], noise%1000, noise%37))
		if i%20 == 0 {
			fmt.Fprintf(&body, `,"id":"%016x","ratio":%v,"ok":%v,"tags":[%d],"note":"%s\n%s %d"`, noise, math.Sqrt(float64(i)), i%3 == 0, i, words[noise%11], words[i%11], i)
		}
		if i < 2200 {
			fmt.Fprintf(&body, `,"rare%d":%d`, i%1100, i)
		}
		body.WriteString("}\n")
	}
	all := strings.SplitAfter(body.String(), "\n")
	return []string{
		strings.Join(all[:4000], ""), strings.Join(all[4000:8000], ""), strings.Join(all[8000:8990], ""),
		strings.Join(all[8990:], "") + `{"timestamp":0,"n":-1,"status":"none"}`,
	}
}

const storedKey = "varve-load:stored"

// storedDefinitions make a declared table with every type and a dropped column, a view, a pinned field, and a sketch on each kind of scale.
const storedDefinitions = `
	CREATE TABLE d (timestamp timestamptz, gone text, b boolean, s smallint NOT NULL DEFAULT 7, i integer, n bigint, r real, f double precision, m numeric(12,3),
		v varchar(9) DEFAULT 'it''s', j jsonb, day date, wall timestamp(3), made timestamptz DEFAULT now(), span interval, lat sketch) WITH (sort_by = 'v');
	INSERT INTO d SELECT timestamp, 'x', ok, n, -n, n << 40, ms, ratio, ms, service, tags, timestamp, timestamp, timestamp, n * interval '1 mon 1 day 1 ms',
		sketch(ms - 250) OVER (ORDER BY n) FROM t WHERE n BETWEEN 0 AND 40;
	ALTER TABLE d DROP gone, ADD gone text; ALTER TABLE d RENAME i TO negative;
	CREATE VIEW v (key) AS SELECT v, sum(m) FROM d GROUP BY 1;
	CREATE TABLE e (); ALTER TABLE e ALTER code TYPE bigint;
	INSERT INTO e (ts, code, lat) VALUES (1770000000, '7'::text, '{"$ddsketch":{"zeros":0.5,"scales":[{"gamma":1.1,"offset":2,"interpolation":"cubic","positive":{"9":2}}]}}'::jsonb)`

// storedAggregates make an aggregate table with each function and kind of key, versions within its history, an index, and views.
const storedAggregates = `
	CREATE TABLE a (day date, k text, x numeric, n bigint, m numeric(9,2), low float8, note text, users hll, PRIMARY KEY (day, k, x))
		WITH (aggregate = 'sum(n), sum(m), min(low), last(note), hll_merge(users)', history = '100 years');
	CREATE INDEX i ON a (x); CREATE MATERIALIZED VIEW by_key AS SELECT k, sum(n) FROM a GROUP BY 1;
	CREATE MATERIALIZED VIEW hourly AS SELECT status, time_bucket('1 hour', timestamp) AS hour, avg(cents), approx_count_distinct(n), approx_percentile(ms, 0.5) FROM t GROUP BY 1, 2`

const storedUpdate = "INSERT INTO a SELECT timestamp, service, n % 40 - 20.5, n, ms, ms, 'round ' || $1, n + $1::int FROM t WHERE n BETWEEN 0 AND 99"

// fill leaves a compacted fragment, a fresh one, inline ones, a receipt, a dropped table and definitions.
func fill(t *testing.T, dir string, compact bool) *nodetest.Server {
	config := nodetest.Config(t)
	config.InlineSize, config.FragmentRows = 4<<10, 10_000
	server := nodetest.Start(t, dir, config)
	for i, batch := range storedBatches() {
		if server.Do("POST", "/api/v1/tables/t/events", []byte(batch), "Idempotency-Key", fmt.Sprint(storedKey, i)); i == 1 && compact {
			server.Query("VACUUM")
		}
	}
	if server.Query(storedDefinitions); compact {
		server.Query("VACUUM d")
	}
	server.Query("INSERT INTO d (timestamp, made, m) VALUES ('2026-01-01', NULL, 1.5)")
	server.Query(storedAggregates)
	for round := range 4 {
		if server.Query(storedUpdate, "params", []int{round}); round == 2 && compact {
			server.Query("VACUUM a")
		}
	}
	server.Send("gone", "x")
	server.Query("DROP TABLE gone")
	return server
}

func TestStoredFoldersOpen(t *testing.T) {
	if current := fmt.Sprint("testdata/format", fragment.Format); *writeFormat {
		if _, err := os.Stat(current); err != nil {
			fill(t, current, true).Stop()
			_ = os.Remove(filepath.Join(current, "reserve")) // it holds nothing
		}
	}
	reference := fill(t, t.TempDir(), false)
	for format := 1; format <= fragment.Format; format++ {
		dir := t.TempDir()
		if err := os.CopyFS(dir, os.DirFS(filepath.Join("testdata", fmt.Sprint("format", format)))); err != nil {
			t.Fatal(err)
		}
		config := nodetest.Config(t)
		config.Now = func() time.Time { return time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC) } // before its receipts expire
		stored := nodetest.Start(t, dir, config)
		if receipt, err := stored.Storage.Catalog.Receipt(t.Context(), schema.DefaultTenant, "t", storedKey+"0"); receipt == nil || receipt.Version != 1 {
			t.Errorf("format %d: the receipt is %v, %v", format, receipt, err)
		}
		// VACUUM also holds the stored checksums to the rows.
		for _, prefix := range []string{"", "VACUUM; "} {
			for _, sql := range []string{
				"SELECT _event FROM t ORDER BY n", "SELECT * FROM t WHERE n = 20", "SELECT count(*) FROM t WHERE _version = 1",
				"SELECT count(*) FROM t WHERE search(message, 'FAILED')", "SELECT sum(rare1099), max(status) FROM t WHERE service = 's1'",
				"SELECT * FROM d ORDER BY 1", "SELECT * FROM v ORDER BY 1", "SELECT code + 1, lat, round(1000 * sketch_percentile(lat, 0.5)) FROM e",
				"SELECT * FROM a ORDER BY 1, 2, 3", "SELECT n, note FROM i WHERE x = -0.5", "SELECT * FROM by_key ORDER BY 1", "SELECT * FROM hourly ORDER BY 1, 2",
				"SELECT hll_count(hll_merge(users)) FROM (SELECT users FROM a UNION ALL SELECT 7::hll) more",
			} {
				if got, want := stored.Query(prefix+sql).Lines(), reference.Query(sql).Lines(); got != want || len(want) < 5 {
					t.Errorf("format %d: %s%s\ngot:  %.300s\nwant: %.300s", format, prefix, sql, got, want)
				}
			}
		}
		if got := stored.Query("INSERT INTO d (m) VALUES (-1); SELECT s, m, v, made = timestamp FROM d WHERE m < 0").Lines(); got != `[7,-1.000,"it's",true]` {
			t.Errorf("format %d: the defaults gave %s", format, got)
		}
		if reply := stored.Ask("SELECT * FROM gone"); reply.Error.Code != "unknown_table" {
			t.Errorf("format %d: the dropped table gave %s", format, reply.Body)
		}
	}
}
