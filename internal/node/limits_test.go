package node_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/node/nodetest"
)

// endless would take many minutes over the rows of startLimited, in little memory.
var endless = "SELECT count(*) FROM t WHERE false" + strings.Repeat(" OR md5(repeat(s, 5)) = s", 25_000)

// startLimited serves a table of enough rows for a scan to use several cores.
func startLimited(t *testing.T, adjust func(*node.Config)) *nodetest.Server {
	config := nodetest.Config(t)
	adjust(&config)
	server := nodetest.Start(t, t.TempDir(), config)
	var events strings.Builder
	for i := range 40_000 {
		fmt.Fprintf(&events, `{"id":%d,"s":"row %d"}`+"\n", i, i)
	}
	server.Send("t", events.String())
	return server
}

// awaitQueryMemory waits until queries hold some memory, or until they hold none.
func awaitQueryMemory(t *testing.T, server *nodetest.Server, held bool) {
	t.Helper()
	await(t, fmt.Sprintf("queries to hold memory: %v", held), func() bool { return (server.Root.Memory.Used() != 0) == held })
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Errorf("gave up waiting for %s", what)
			return
		}
	}
}

func TestQueryTimeLimit(t *testing.T) {
	server := startLimited(t, func(c *node.Config) { c.MaxQueryTime = 200 * time.Millisecond })
	if reply := server.Ask(endless); reply.Error.Code != "time_limit" || !strings.Contains(reply.Error.Message, "--max-query-time") {
		t.Errorf("status %d: %s", reply.Status, reply.Body)
	}
	awaitQueryMemory(t, server, false)
}

func TestQueryMemoryLimit(t *testing.T) {
	server := startLimited(t, func(c *node.Config) { c.MaxQueryMemory = 16 << 20 })
	// Each result is small enough for one batch, so it is what the step keeps, and cannot spill, that passes the limit.
	wide := numbered("md5(s || %d)", 16)
	for name, sql := range map[string]string{
		"percentiles": "SELECT " + numbered("percentile_cont(0.%d) WITHIN GROUP (ORDER BY id)", 100) + " FROM t",
		"window":      "SELECT rank() OVER (ORDER BY " + wide + ") FROM t",
		"repeat":      "SELECT repeat('ab', 2000000000)",
		"repeat rows": "SELECT max(repeat(s, 1000)) FROM t",
		"replace":     "SELECT replace(repeat('a', 100000), 'a', repeat('b', 100000))",
		"concat":      "SELECT concat(x" + strings.Repeat(", x", 50_000) + ") FROM (SELECT repeat('a', 100000) x LIMIT 1) t",
		"many rows":   "SELECT max(coalesce(nullif(s, s), repeat('a', 100000)) || id) FROM t",
	} {
		if reply := server.Ask(sql); reply.Error.Code != "memory_limit" || !strings.Contains(reply.Error.Message, "--max-query-memory") {
			t.Errorf("%s: status %d: %.300s", name, reply.Status, reply.Body)
		}
		awaitQueryMemory(t, server, false)
	}
	for sql, want := range map[string]string{
		"SELECT count(DISTINCT s) FROM t":                                         "[40000]",
		"SELECT length(repeat(s, 1000)) FROM t ORDER BY id DESC LIMIT 1":          "[9000]",
		"SELECT count(*) FROM t WHERE id * 2 IN (" + numbered("%d", 50_000) + ")": "[25000]",
	} {
		if got := server.Query(sql).Lines(); got != want {
			t.Errorf("%.100s: got %s, want %s", sql, got, want)
		}
		awaitQueryMemory(t, server, false)
	}
}

func numbered(format string, n int) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ", ")
}

func TestQueryEndsWhenItsClientGoesAway(t *testing.T) {
	server := startLimited(t, func(c *node.Config) { c.MaxQueries = 1 })
	body, err := json.Marshal(map[string]string{"sql": endless})
	if err != nil {
		t.Fatal(err)
	}
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, server.URL+"/api/v1/query", strings.NewReader(string(body)))
	if err != nil {
		t.Fatal(err)
	}
	ended := make(chan error, 1)
	go func() {
		response, err := new(http.Transport).RoundTrip(req)
		if err == nil {
			err = response.Body.Close()
		}
		ended <- err
	}()
	awaitQueryMemory(t, server, true)
	leave()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("the request ended with %v", err)
	}
	awaitQueryMemory(t, server, false)
	if got := server.Query("SELECT count(*) FROM t").Lines(); got != "[40000]" { // in the one slot
		t.Errorf("the next query gave %s", got)
	}
}
