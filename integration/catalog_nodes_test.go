//go:build integration

package integration

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/catalog"
)

// A sharing is a catalog, and a folder as the store, for some nodes.
type sharing struct {
	t              *testing.T
	catalog, store string
}

func shareOn(t *testing.T, url string) sharing { return sharing{t, url, t.TempDir()} }

func (s sharing) start(roles string, flags ...string) *process {
	s.t.Helper()
	return startProcess(s.t, append([]string{"--catalog", s.catalog, "--store", s.store, "--roles", roles, "--memory", "256MiB"}, flags...)...)
}

// open gets a path, whose body the test's end closes.
func (s server) open(t *testing.T, path string) io.ReadCloser {
	t.Helper()
	response, err := patientClient.Get("http://" + s.HTTP + path)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatal(path, response, err)
	}
	t.Cleanup(func() { _ = response.Body.Close() })
	return response.Body
}

// catalogMetric returns the value of varve_catalog_NAME.
func (s server) catalogMetric(t *testing.T, name string) float64 {
	t.Helper()
	text, _ := io.ReadAll(s.open(t, "/metrics"))
	_, rest, _ := strings.Cut(string(text), "\nvarve_catalog_"+name+" ")
	line, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(line, 64)
	if err != nil {
		t.Fatal(name, err)
	}
	return value
}

func TestNodesShareACatalog(t *testing.T) {
	t.Parallel()
	pg := startPostgres(t)
	for name, test := range map[string]func(*testing.T, sharing){
		"pins": testPins, "tail": testTailAcrossNodes, "notifications": testNotifications, "quotas and ids": testLimitsAcrossNodes, "cost of writes": testCostOfWrites,
		"outage": func(t *testing.T, s sharing) { testOutage(t, s, startProxy(t, pg.Postgres)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, shareOn(t, newSchema(t, pg)))
		})
	}
}

func testPins(t *testing.T, s sharing) {
	reader, worker := s.start("reader"), s.start("writer,worker", "--inline-size", "0")
	files := func(want int) {
		t.Helper()
		worker.ask(t, "VACUUM")
		if found, _ := filepath.Glob(filepath.Join(s.store, "default", "*.frag")); len(found) != want {
			t.Fatalf("the store has %q, and should have %d fragments", found, want)
		}
	}
	worker.send(t, "queried", `{"n":1}`)
	worker.ask(t, "VACUUM")
	conn := reader.connect(t)
	if _, err := conn.Exec(t.Context(), "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM varve.tables"); err != nil {
		t.Fatal(err)
	}
	worker.ask(t, "DROP TABLE queried")
	files(1)
	var n int
	if err := conn.QueryRow(t.Context(), "SELECT n FROM queried").Scan(&n); err != nil || n != 1 {
		t.Errorf("the pinned version gives %d, %v", n, err)
	}
	if _, err := conn.Exec(t.Context(), "COMMIT"); err != nil {
		t.Fatal(err)
	}
	worker.send(t, "copied", `{"n":1}`)
	files(1)
	backup := reader.open(t, "/api/v1/backup")
	worker.ask(t, "DROP TABLE copied")
	files(1)
	_ = backup.Close()
	files(0)
}

func testTailAcrossNodes(t *testing.T, s sharing) {
	writer, reader := s.start("writer"), s.start("reader")
	writer.send(t, "t", `{"message":"line 0"}`)
	lines := bufio.NewScanner(reader.open(t, "/api/v1/tables/t/tail"))
	for i := range 5 {
		for lines.Scan() && !strings.Contains(lines.Text(), `"line `) {
		}
		if !strings.Contains(lines.Text(), fmt.Sprintf(`"line %d"`, i)) {
			t.Fatalf("in the place of line %d the tail gives %q, %v", i, lines.Text(), lines.Err())
		}
		if writer.send(t, "t", fmt.Sprintf(`{"message":"line %d"}`, i+1)); i == 2 {
			writer.Kill() // perhaps before it has told anyone
			writer.Restart()
		}
	}
}

// A deaf catalog has no notifications.
type deaf struct{ catalog.Catalog }

func testNotifications(t *testing.T, s sharing) {
	writer, reader := catalog.NewStorage(openCatalog(t, s.catalog, patient), nil), openCatalog(t, s.catalog, patient)
	for way, node := range map[string]struct {
		log    catalog.Catalog
		period time.Duration
	}{"notification": {reader, time.Hour}, "polling": {deaf{reader}, 50 * time.Millisecond}} {
		snapshots := catalog.NewSnapshots(node.log)
		stop, err := snapshots.Share(t.Context(), catalog.Sharing{Period: node.period})
		if err != nil {
			t.Fatal(err)
		}
		await(t, "news comes by "+way, func() error { // the first may be sent before the node listens
			waiting, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			snap, err := snapshots.Pin(waiting, way)
			if err != nil {
				return err
			} else if _, err := writer.Commit(waiting, &catalog.Commit{Tenant: way, Changes: []catalog.Change{{TableName: "t"}}}); err != nil {
				return err
			}
			snapshots.Await(waiting, way, snap.Version)
			return waiting.Err()
		})
		stop()
	}
}

func testLimitsAcrossNodes(t *testing.T, s sharing) {
	writers := []*process{s.start("writer"), s.start("writer")}
	for _, w := range writers { // so that each has tables which are about to be outdated
		w.send(t, "once", `{"id":"first"}`)
		w.send(t, "capped", `{}`)
	}
	writers[0].ask(t, `ALTER TABLE once SET (dedupe_key = 'id')`)
	for i := range 6 {
		writers[i%2].send(t, "once", fmt.Sprintf(`{"id":%d}`+"\n"+`{"id":%d}`, i, i+1))
	}
	if err := expect(writers[1].server, `SELECT count(*) FROM once`, "[[9]]"); err != nil {
		t.Error(err)
	}

	writers[0].ask(t, `ALTER TABLE capped SET (daily_quota = '50 events')`)
	day := catalog.DayOf(time.Now())
	var sending sync.WaitGroup
	for i := range 4 {
		sending.Go(func() {
			for sent := 0; sent < 8; {
				status, reply, err := writers[i%2].offer(patientClient, "capped", fmt.Sprint(i, "-", sent), "{}\n{}\n{}")
				if status != http.StatusServiceUnavailable {
					if sent++; status != http.StatusOK {
						t.Error(status, reply, err)
					}
				}
			}
		})
	}
	sending.Wait()
	if err := expect(writers[1].server, `SELECT count(*) FROM capped`, "[[52]]"); err != nil && day == catalog.DayOf(time.Now()) {
		t.Error(err)
	}
}

func testCostOfWrites(t *testing.T, s sharing) {
	// Appends to any number of tenants share their statements.
	log := openCatalog(t, s.catalog, patient)
	batch := func() (commits []*catalog.Commit) {
		for i := range 200 {
			tenant := fmt.Sprint("t", i)
			f := &catalog.Fragment{Name: catalog.NewName(tenant, 0), Inline: true, Data: []byte("x")}
			f.Size = 1
			commits = append(commits, &catalog.Commit{ID: catalog.NewID(), Tenant: tenant, Changes: []catalog.Change{{TableName: "t", Add: []*catalog.Fragment{f}}}})
		}
		return commits
	}
	before := log.Stats()
	if _, err := log.Commit(t.Context(), batch()...); err != nil {
		t.Fatal(err)
	}
	const notifying = 1
	if after := log.Stats(); after.RoundTrips-before.RoundTrips > 2+notifying || after.Statements-before.Statements > 13+notifying {
		t.Errorf("200 appends took the catalog from %+v to %+v", before, after)
	}

	// A write reads nothing before its commit, and those of one node share transactions. What it does by the clock is allowed for.
	writer := s.start("writer")
	writer.send(t, "t", `{}`)
	writer.send(t, "t", `{}`)
	reads := func() float64 {
		return writer.catalogMetric(t, "calls_total") - writer.catalogMetric(t, "batches_total")
	}
	const writes, eachSecond = 400, 30
	began, first := time.Now(), reads()
	var sending sync.WaitGroup
	var left atomic.Int64
	left.Store(writes)
	for range 20 {
		sending.Go(func() {
			for left.Add(-1) >= 0 {
				if status, reply, err := writer.offer(patientClient, "t", "", `{}`); status != http.StatusOK {
					t.Error(status, reply, err)
				}
			}
		})
	}
	sending.Wait()
	if got := reads() - first; got > writes/10+eachSecond*(1+time.Since(began).Seconds()) {
		t.Errorf("%d writes in %v took %v calls besides their commits", writes, time.Since(began), got)
	}
}

func testOutage(t *testing.T, s sharing, way *proxy) {
	writer := s.start("writer")
	s.catalog = way.Via(s.catalog)
	node := s.start("writer,reader")
	writer.send(t, "unread", `{"n":1}`)
	writer.send(t, "t", `{"n":1}`)
	node.ask(t, "SELECT sum(n) FROM t")
	writer.send(t, "t", `{"n":2,"new":true}`)

	// The node follows the table by itself, so an outage soon finds it with the second write, which no query has read.
	var stale result
	await(t, "the last snapshot has the last write", func() (err error) {
		way.Heal()
		time.Sleep(2500 * time.Millisecond)
		way.Cut()
		if stale, err = node.try("SELECT sum(n), count(new) FROM t WHERE timestamp > now() - interval '1 hour'", 0); err == nil && stale.String() != "[[3 1]]" {
			err = fmt.Errorf("it has %s", stale)
		}
		return err
	})
	if len(stale.Warnings) != 1 || !strings.Contains(stale.Warnings[0], "the answer at version 3, as of ") {
		t.Errorf("the warnings are %q", stale.Warnings)
	}
	if a, _ := node.try("SELECT sum(n) FROM unread", 0); a.Error == nil || a.Error.Code != "catalog_unavailable" {
		t.Errorf("a table that the node has never read gives %s, %v", a, a.Error)
	}
	response, err := patientClient.Post("http://"+node.HTTP+"/api/v1/tables/t/events", "application/json", strings.NewReader(`{"n":100}`))
	if err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusServiceUnavailable || response.Header.Get("Retry-After") == "" {
		t.Errorf("a write gives %v, %v", response, err)
	}
	if up := node.catalogMetric(t, "up"); up != 0 {
		t.Errorf("varve_catalog_up is %v", up)
	}

	way.Heal()
	await(t, "writes are taken again", func() error { return offered(node.server, "t", "after", `{"n":4}`, http.StatusOK) })
	if a := node.ask(t, "SELECT sum(n) FROM t"); a.String() != "[[7]]" || len(a.Warnings) > 0 {
		t.Errorf("afterwards a query gives %s with the warnings %q", a, a.Warnings)
	}
}

// offered gives an error unless a write has some status.
func offered(s server, table, key, events string, want int) error {
	status, reply, err := s.offer(patientClient, table, key, events)
	if err == nil && status != want {
		err = fmt.Errorf("a write to %s gives %d %s, and not %d", table, status, reply, want)
	}
	return err
}
