//go:build integration

package integration

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/catalog"
)

// identified returns some events, whose ids are numbers from one on.
func identified(from, count int) string {
	var events strings.Builder
	for id := from; id < from+count; id++ {
		fmt.Fprintf(&events, `{"id":%d,"message":%q}`+"\n", id, strings.Repeat("x", 200))
	}
	return events.String()
}

// sendToAll sends the same events to some nodes at once, and returns their replies.
func sendToAll(t *testing.T, key, events string, nodes ...*process) []string {
	replies := make([]string, len(nodes))
	var sending sync.WaitGroup
	for i, node := range nodes {
		sending.Go(func() {
			status, reply, err := node.offer(patientClient, "t", key, events)
			for tries := 0; status == http.StatusServiceUnavailable && tries < 3; tries++ {
				status, reply, err = node.offer(patientClient, "t", key, events)
			}
			if replies[i] = reply; status != http.StatusOK {
				t.Errorf("a write gives %d %s %v", status, reply, err)
			}
		})
	}
	sending.Wait()
	return replies
}

const deduplicating = `CREATE TABLE t () WITH (dedupe_key = 'id');
	CREATE MATERIALIZED VIEW total AS SELECT message, count(*) AS events FROM t GROUP BY 1`

func expectOnce(t *testing.T, s server, n int) {
	t.Helper()
	if err := expect(s, "SELECT count(*), count(DISTINCT id), (SELECT sum(events) FROM total) FROM t", fmt.Sprint([][]int{{n, n, n}})); err != nil {
		t.Error(err)
	}
}

func testSameIDs(t *testing.T, r kafkaRig) {
	const rounds, size = 30, 200
	first, second := r.node(t), r.node(t)
	first.ask(t, deduplicating)
	accepted := 0
	for round := range rounds {
		if round == rounds/2 {
			second.Kill()
			second.Restart()
		}
		// Half of the ids are new, and half came in the round before.
		for _, reply := range sendToAll(t, "", identified(round*size/2, size), first, second) {
			var n int
			if _, err := fmt.Sscanf(reply, `{"accepted":%d`, &n); err != nil {
				t.Fatal(reply)
			}
			accepted += n
		}
	}
	if expectOnce(t, second.server, (rounds+1)*size/2); accepted != (rounds+1)*size/2 {
		t.Errorf("the replies count %d events as accepted", accepted)
	}
}

func testBufferedOutages(t *testing.T, r kafkaRig) {
	const size = 100
	r.store = r.services.Store
	flags := []string{"--kafka-buffer", "outages", "--kafka-buffer-partitions", "2", "--inline-size", "0"}
	first, second := r.writer(t, flags...), r.writer(t, flags...)
	sent := 0
	// Both nodes get each request, as after a reply that was lost, and only its key keeps it from being stored twice.
	send := func() {
		for _, reply := range sendToAll(t, catalog.NewID(), identified(sent, size), first, second) {
			if !strings.Contains(reply, `"buffered":true`) || !strings.Contains(reply, "a little later") {
				t.Errorf("the reply is %s", reply)
			}
		}
		sent += size
	}
	stored := func() {
		first.awaitAnswer(t, fmt.Sprintf("SELECT count(*) >= %d FROM t", sent), "[[true]]")
	}
	send()
	stored()
	for _, way := range []*proxy{r.services.ToCatalog, r.services.ToStore} {
		for _, begin := range []func(){way.Cut, way.Hang} {
			begin()
			for range 3 {
				send()
			}
			if status, reply, err := first.get("/readyz"); status != http.StatusOK {
				t.Errorf("in an outage /readyz gives %d %s %v", status, reply, err)
			}
			time.Sleep(*outageTime / 2)
			way.Heal()
			stored()
		}
	}

	// What a node has acknowledged in an outage outlives it.
	r.services.ToCatalog.Cut()
	send()
	second.Kill()
	r.services.ToCatalog.Heal()
	stored()
	r.awaitNoLag(t, "outages")
	first.awaitAnswer(t, "SELECT count(*), count(DISTINCT id) FROM t", fmt.Sprint([][]int{{sent, sent}}))
}

// Two tenants share the buffer's one partition, which is read again from before their offsets after a kill.
func testBufferedTenants(t *testing.T, r kafkaRig) {
	const rounds, size = 12, 50
	varve := func(args ...string) string {
		cmd := exec.Command(tool(t, "bin/varve"), append(args, "--catalog", r.catalog)...)
		cmd.Env = cleanEnv()
		output, err := cmd.Output()
		if err != nil {
			t.Fatalf("varve %s: %v", args, err)
		}
		return strings.TrimSpace(string(output))
	}
	w := r.writer(t, "--kafka-buffer", "shared", "--kafka-buffer-partitions", "1")
	var clients []*http.Client
	for _, tenant := range []string{"one", "two"} {
		varve("tenant", "create", tenant)
		clients = append(clients, &http.Client{Transport: bearer(varve("token", "create", "--tenant", tenant, "--scopes", "read,write"))})
	}
	stored := func(tenant, from, count int) {
		want := fmt.Sprintf(`"rows":[[%d,%[1]d,%d]]`, count, from)
		await(t, "the tenant has "+want, func() error {
			response, err := clients[tenant].Post("http://"+w.HTTP+"/api/v1/query", "application/json", strings.NewReader(`{"sql": "SELECT count(*), count(DISTINCT id), min(id) FROM t"}`))
			if err != nil {
				return err
			}
			defer response.Body.Close() //nolint:errcheck // it is only read
			body, err := io.ReadAll(response.Body)
			if err == nil && !strings.Contains(string(body), want) {
				err = fmt.Errorf("it has %s", body)
			}
			return err
		})
	}
	for round := range rounds {
		for tenant, client := range clients {
			if status, reply, err := w.offer(client, "t", "", identified(1000*tenant+round*size, size)); status != http.StatusOK {
				t.Fatalf("a write gives %d %s %v", status, reply, err)
			}
		}
		switch round {
		case 3:
			r.produce(t, "shared", "a stray record")
			stored(0, 0, (round+1)*size)
		case 4:
			w.Kill()
			w.Restart()
		}
	}
	r.awaitNoLag(t, "shared")
	for tenant := range clients {
		stored(tenant, 1000*tenant, rounds*size)
	}
}

// A bearer sends a token with each request.
type bearer string

func (token bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}

func testRouter(t *testing.T, r kafkaRig) {
	flags := []string{"--kafka-buffer", "routed", "--kafka-buffer-partitions", "8", "--kafka-partition-rate", "32KiB", "--kafka-placement-window", "2s"}
	first, second := r.writer(t, flags...), r.writer(t, flags...)
	first.ask(t, deduplicating)

	// Every event goes to both nodes. One in each request makes at most 10 KB a second.
	var size atomic.Int64
	var sending sync.WaitGroup
	sent := 0
	size.Store(1)
	sending.Go(func() {
		for ticks := time.Tick(50 * time.Millisecond); !t.Failed(); <-ticks {
			n := int(size.Load())
			if n == 0 {
				return
			}
			sendToAll(t, "", identified(sent, n), first, second)
			sent += n
		}
	})
	stop := func() { size.Store(0); sending.Wait() }
	defer stop()

	const placed = "SELECT partitions FROM varve.kafka_placements WHERE since IS NULL OR since < now() ORDER BY since DESC NULLS LAST LIMIT 1"
	first.awaitAnswer(t, placed, "[[1]]")
	first.awaitAnswer(t, "SELECT count(*) FROM varve.kafka_partitions", "[[1]]")
	size.Store(50)
	first.awaitAnswer(t, "SELECT count(*) >= 3 FROM varve.kafka_partitions", "[[true]]") // which have had its events
	size.Store(1)
	first.awaitAnswer(t, placed, "[[1]]")
	stop()
	r.awaitNoLag(t, "routed")
	expectOnce(t, second.server, sent)
	t.Logf("%d events, in spans of %s partitions", sent, first.ask(t, "SELECT partitions FROM varve.kafka_placements ORDER BY since NULLS FIRST"))
}
