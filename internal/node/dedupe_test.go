package node_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/store"
)

const createDeduplicated = "CREATE TABLE t () WITH (dedupe_key = id, dedupe_window = '10 minutes')"

func withIDs(from, to int) string {
	var text strings.Builder
	for id := from; id < to; id++ {
		fmt.Fprintf(&text, `{"id":%d}`+"\n", id)
	}
	return text.String()
}

// borrowed is another node's catalog, with something to do before each commit.
type borrowed struct {
	catalog.Catalog
	before func()
}

func (b borrowed) Commit(ctx context.Context, commits ...*catalog.Commit) ([]catalog.Outcome, error) {
	b.before()
	return b.Catalog.Commit(ctx, commits...)
}

func (borrowed) Close() error { return nil }

type borrowedStore struct{ store.Store }

func (borrowedStore) Close() error { return nil }

// beside starts a second writer over a server's catalog and store.
func beside(t *testing.T, first *nodetest.Server, beforeCommit func()) *nodetest.Server {
	config, shared := nodetest.Config(t), borrowedStore{first.Storage.Store}
	config.ArchiveStore = shared
	return nodetest.Serve(t, node.New(catalog.NewStorage(borrowed{first.Storage.Catalog, beforeCommit}, shared), config))
}

func TestTwoWritersStoreEachIDOnce(t *testing.T) {
	t.Parallel()
	first := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	servers := []*nodetest.Server{first, beside(t, first, func() {})}
	first.Query(createDeduplicated + "; CREATE MATERIALIZED VIEW v AS SELECT id % 1 AS k, count(*) AS n FROM t GROUP BY 1")
	var accepted atomic.Int64
	var senders sync.WaitGroup
	for i := range 6 {
		senders.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(i)))
			for from, to := 0, 0; from < 2000; from = to {
				to = min(from+1+random.IntN(200), 2000)
				reply := servers[i%2].Send("t", withIDs(from, to))
				if accepted.Add(int64(reply.Accepted)); reply.Accepted+reply.Dropped != to-from {
					t.Errorf("%d events gave %s", to-from, reply.Body)
				}
			}
		})
	}
	senders.Wait()
	first.Expect(fmt.Sprintf("SELECT count(*), count(DISTINCT id), (SELECT n FROM v), %d FROM t", accepted.Load()), "[2000,2000,2000,2000]")
}

// One writer commits whenever it can just before the other does, with ids that the other has too.
func TestAWriterThatIsAlwaysBehindGetsItsTurn(t *testing.T) {
	t.Parallel()
	quick := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	quick.Query(createDeduplicated)
	var commits atomic.Int64
	var sending sync.WaitGroup
	slow := beside(t, quick, func() {
		id, sent := int(commits.Add(1)), make(chan struct{})
		sending.Go(func() {
			defer close(sent)
			quick.Send("t", withIDs(id, id+1))
		})
		if leases, _ := quick.Storage.Catalog.Leases(t.Context(), schema.DefaultTenant); len(leases) == 0 {
			<-sent
		}
	})
	reply := slow.Send("t", withIDs(0, 100))
	if sending.Wait(); commits.Load() != 2 || reply.Accepted != 99 {
		t.Errorf("after %d commits: %s", commits.Load(), reply.Body)
	}
	quick.Expect("SELECT count(*), count(DISTINCT id) FROM t", "[100,100]")
}

func TestIDsLastForTheirWindow(t *testing.T) {
	t.Parallel()
	dir, config, clock := t.TempDir(), nodetest.Config(t), new(nodetest.Clock)
	config.Now = clock.Now
	server := nodetest.Start(t, dir, config)
	server.Query(createDeduplicated)
	for _, step := range []struct {
		wait           time.Duration
		restart        bool
		to, newInRange int
	}{{0, false, 10, 10}, {6 * time.Minute, false, 15, 5}, {3 * time.Minute, true, 15, 0}, {2 * time.Minute, false, 15, 10}, {6 * time.Minute, true, 15, 5}} {
		if clock.Advance(step.wait); step.restart {
			server.Query("VACUUM")
			server.Stop()
			server = nodetest.Start(t, dir, config)
		}
		if reply := server.Send("t", withIDs(0, step.to)); reply.Accepted != step.newInRange {
			t.Errorf("at %v: %s", clock.Now(), reply.Body)
		}
	}
	clock.Advance(11 * time.Minute)
	server.Tend()
	server.Expect(`SELECT table_name, sum(rows) FROM varve.fragments GROUP BY 1`, `["t",30]`)
}

func TestIDsBeyondMemory(t *testing.T) {
	t.Parallel()
	config := nodetest.Config(t)
	config.Memory = 64 << 20
	server := nodetest.Start(t, t.TempDir(), config)
	server.Query(createDeduplicated)
	const step, all = 20_000, 120_000
	for from := 0; from < all; from += step {
		server.Send("t", withIDs(from/2, from/2+10)+withIDs(from, from+step))
	}
	server.Query("VACUUM")
	for _, s := range []*nodetest.Server{server, beside(t, server, func() {})} {
		if reply := s.Send("t", withIDs(all/3, all/3+step)); reply.Accepted != 0 {
			t.Errorf("sending again gave %s", reply.Body)
		}
	}
	if held := server.Writer.DedupeMemory(); held > 16*all {
		t.Errorf("%d ids take %d bytes", all, held)
	}
	server.Expect("SELECT count(*) FROM t", fmt.Sprintf("[%d]", all))
}

// The writer cannot tell whether these commits were applied, and must neither refuse the retry nor store it twice.
func TestIDsOfACommitInDoubt(t *testing.T) {
	t.Parallel()
	for _, applied := range []bool{false, true} {
		var failing atomic.Bool
		server := startFaulty(t, func(operation string, call func() error) error {
			if operation != "commit" || !failing.Load() {
				return call()
			} else if applied {
				_ = call()
			}
			return fault.Unavailable.New("busy", "injected")
		})
		server.Query(createDeduplicated)
		server.Send("t", withIDs(0, 1))
		server.Send("t", withIDs(1, 2))
		failing.Store(true)
		if reply := post(server, withIDs(2, 4)); reply.Status != http.StatusServiceUnavailable {
			t.Fatalf("got %s", reply.Body)
		}
		failing.Store(false)
		server.Send("t", withIDs(0, 5))
		server.Expect("SELECT count(*), sum(id) FROM t", "[5,10]")
	}
}

func TestBulkHonoursIDs(t *testing.T) {
	t.Parallel()
	server := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	item := func(action, index, id, document string) string {
		return fmt.Sprintf(`{%q:{"_index":%q,"_id":%q}}`+"\n%s\n", action, index, id, document)
	}
	body := item("index", "t-2026.01.01", "1", `{"n":1}`) + item("create", "t-2026.01.02", "1", `{"n":2}`) + item("index", "u", "1", `{"n":1}`) +
		item("create", "t-2026.01.01", "1", `{"n":100}`) + item("update", "t-2026.01.01", "1", `{"doc":{"n":4}}`) + "{\"index\":{\"_index\":\"t\"}}\n{\"n\":8}\n"
	for _, want := range []string{"created created created noop created created 1", "noop noop noop noop noop created 5"} {
		text := string(server.Do(http.MethodPost, "/_bulk", []byte(body)).Body)
		var got []string
		for _, rest := range strings.Split(text, `"result":"`)[1:] {
			got = append(got, rest[:strings.IndexByte(rest, '"')])
		}
		_, count, _ := strings.Cut(strings.TrimSuffix(text, "}"), `"duplicates":`)
		if strings.Join(append(got, count), " ") != want || !strings.Contains(text, `"errors":false`) {
			t.Errorf("got %s, want %s", text, want)
		}
	}
	if reply := server.Do(http.MethodPut, "/u/_doc/1", []byte(`{"n":100}`)); reply.Status != http.StatusOK || !strings.Contains(string(reply.Body), "noop") {
		t.Errorf("a document gave %d %s", reply.Status, reply.Body)
	}
	server.Expect("SELECT sum(n), (SELECT _event - 'timestamp' FROM u) FROM t", `[23,{"_id":"1","n":1}]`)
}
