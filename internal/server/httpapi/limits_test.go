package httpapi_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/cluster"
	"github.com/varve-db/varve/internal/node/nodetest"
)

// startTiers returns the tenant cheap, which has some limits, and another that has none.
func startTiers(t *testing.T, limits string) (cheap, other *nodetest.Server) {
	s := start(t)
	cheap, other = s.As("cheap", access.Admin), s.As("other", access.Admin)
	answered(t, s.As("default", access.Operator).Do("PATCH", "/api/v1/tenants/cheap", []byte(`{"limits":`+limits+`}`)), 200)
	return cheap, other
}

// hold sends a request, and leaves its reply unread until the function that it returns is called.
func hold(t *testing.T, s *nodetest.Server, method, path, body string) (hangUp func()) {
	req, _ := http.NewRequestWithContext(t.Context(), method, s.URL+path, strings.NewReader(body))
	req.Header.Set("Authorization", "Bearer "+s.Token)
	response, err := new(http.Transport{DisableKeepAlives: true}).RoundTrip(req) //nolint:bodyclose // hangUp does
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatal(response, err)
	}
	return func() { _ = response.Body.Close() }
}

func TestALimitOnIngest(t *testing.T) {
	cheap, other := startTiers(t, `{"ingest_rate":"100B"}`)
	body := pack(t, "gzip", strings.Repeat("{}\n", 100_000))
	answered(t, cheap.Do("POST", events, body), 200)
	reply := cheap.Do("POST", events, []byte("{}"))
	if refused(t, reply, 503, "busy", "--ingest-rate"); reply.Header.Get("Retry-After") != "60" {
		t.Errorf("Retry-After is %q", reply.Header.Get("Retry-After"))
	}
	other.Send("t", "{}")
	wantRows(t, cheap, 100_000)
}

func TestALimitOnQueriesAtOnce(t *testing.T) {
	cheap, other := startTiers(t, `{"queries":1}`)
	hangUp := hold(t, cheap, "POST", query, `{"sql":"SELECT repeat('x', 1000), n FROM generate_series(1, 100000000) n"}`)
	answer := make(chan string)
	go func() { answer <- cheap.Query("SELECT 1").Lines() }()
	for cheap.Root.Slots.Waiting() == 0 {
		time.Sleep(time.Millisecond)
	}
	selects(t, other, "SELECT 2", "[2]")
	if hangUp(); <-answer != "[1]" {
		t.Error("the query that waited did not run")
	}
}

func TestALimitOnMemory(t *testing.T) {
	cheap, other := startTiers(t, `{"memory":"2MiB"}`)
	const sql = "SELECT length(string_agg(repeat('x', 100), '')) FROM generate_series(1, 100000)"
	refused(t, cheap.Ask(sql), 400, "memory_limit", "its tenant")
	selects(t, cheap, "SELECT count(*) FROM generate_series(1, 1000)", "[1000]")
	selects(t, other, sql, "[10000000]")
}

func TestALimitOnCores(t *testing.T) {
	cheap, _ := startTiers(t, `{"cores":0.05}`)
	began := time.Now()
	refused(t, cheap.Ask("SET statement_timeout = 1000; SELECT count(*) FROM generate_series(1, 1000000) a, generate_series(1, 1000000) b WHERE a + b = 0"), 400, "time_limit", "")
	days, err := cheap.Root.Ledger.Days(t.Context(), "cheap")
	if err != nil || len(days) != 1 || days[0].QueryTime == 0 || days[0].QueryTime > time.Since(began)*3/4 { // with no limit it would be all of the time
		t.Errorf("in %v it used %+v (%v)", time.Since(began), days, err)
	}
}

func TestALimitOnTails(t *testing.T) {
	cheap, other := startTiers(t, `{"tails":1}`)
	const tail = "/api/v1/tables/t/tail"
	cheap.Send("t", "{}")
	other.Send("t", "{}")
	defer hold(t, cheap, "GET", tail, "")()
	refused(t, cheap.Do("GET", tail, nil), 503, "busy", "may have 1 tails")
	hold(t, other, "GET", tail, "")()
}

func TestATokensPoolRunsItsQueriesAndUsageCoversAllNodes(t *testing.T) {
	config, peers := nodetest.Config(t), nodetest.Peers()
	config.InlineSize = 0
	root := nodetest.StartRoot(t, t.TempDir(), config, peers, "writer")
	defer root.Stop()
	readers := map[string]*nodetest.Server{}
	for _, peers.Pool = range []string{"default", "monitors"} {
		readers[peers.Pool] = root.AddReader(config, peers, nodetest.Listen(t))
	}
	people, monitors, operator := root.As("shop", access.Admin), root.As("shop", access.Read), root.As("default", access.Operator)
	if _, err := root.Access.SetToken(root.Operator(), monitors.Token, access.TokenSettings{Pool: new("monitors")}); err != nil {
		t.Fatal(err)
	}
	selects(t, operator, "SELECT count(*) FROM varve.nodes WHERE '"+cluster.ReaderRole+"' = ANY (roles)", "[2]")
	people.Send("t", "{\"n\":1}\n{\"n\":2}")
	opened := func(pool string) bool { return readers[pool].Root.Cache.Size() > 0 }
	const sql = "SELECT sum(n * n) FROM t"
	if reply := monitors.Query(sql); reply.Lines() != "[5]" || reply.Stats.Readers != 1 || !opened("monitors") || opened("default") {
		t.Errorf("the monitors' query: %s", reply.Body)
	}
	if reply := people.Query(sql); reply.Stats.Readers != 1 || !opened("default") {
		t.Errorf("the people's query: %s", reply.Body)
	}

	// The reader has been no root, so all that it has counted is its share.
	for used := false; !used; time.Sleep(time.Millisecond) {
		days, _ := readers["monitors"].Root.Ledger.Days(t.Context(), "shop")
		used = len(days) > 0 && days[0].QueryTime > 0
	}
	if err := root.Root.Ledger.Save(t.Context()); err != nil {
		t.Fatal(err)
	}
	elsewhere := *readers["default"]
	elsewhere.Token = people.Token
	selects(t, &elsewhere, "SELECT tenant, events_written, bytes_written, queries, rows_scanned, stored_rows FROM varve.usage", `["shop",2,15,2,4,2]`)
	selects(t, operator, "SELECT tenant, sum(events_written) FROM varve.daily_usage GROUP BY 1 ORDER BY 1", `["default",0]`, `["shop",2]`)
}
