package node_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/store/storetest"
)

// startFaulty starts a node that keeps no fragment inline, and whose I/O goes through around.
func startFaulty(t *testing.T, around nodetest.Around) *nodetest.Server {
	config := nodetest.Config(t)
	config.InlineSize = 0
	return nodetest.StartApart(t, t.TempDir(), config, time.Now, around)
}

func post(server *nodetest.Server, body string, headers ...string) nodetest.Reply {
	return server.Do(http.MethodPost, "/api/v1/tables/t/events", []byte(body), headers...)
}

func expect(t *testing.T, server *nodetest.Server, sql, want string) {
	t.Helper()
	if got := server.Query(sql, "cache", false).Lines(); got != want {
		t.Errorf("%s: got %s, want %s", sql, got, want)
	}
}

func objects(t *testing.T, server *nodetest.Server) []string {
	return storetest.Names(t, server.Storage.Store, schema.DefaultTenant)
}

// Each call fails in turn, before it has had its effect and after. Whatever is acknowledged is there once.
func TestEachCallMayFail(t *testing.T) {
	for _, applied := range []bool{false, true} {
		for n, reached := int64(1), true; reached; n++ {
			var calls atomic.Int64
			server := startFaulty(t, func(_ string, call func() error) error {
				if calls.Add(1) != n {
					return call()
				} else if applied {
					_ = call()
				}
				return fault.Unavailable.New("busy", "injected")
			})
			for _, body := range []string{`{"n":1} {"n":2}`, `{"n":4}`} {
				if reply := post(server, body); reply.Status == http.StatusServiceUnavailable && reply.Header.Get("Retry-After") != "" {
					server.Send("t", body)
				}
			}
			server.Ask("VACUUM")
			if reply := server.Ask("SELECT sum(n) FROM t"); reply.Status == http.StatusOK && reply.Lines() != "[7]" {
				t.Errorf("with call %d failing, the sum is %s", n, reply.Lines())
			}
			reached = calls.Swap(1<<40) >= n
			server.Query("VACUUM")
			expect(t, server, "SELECT count(*), sum(n) FROM t", "[3,7]")
			if server.Stop(); len(objects(t, server)) != 1 || !reached && n < 10 {
				t.Fatalf("with call %d failing, the store holds %v", n, objects(t, server))
			}
		}
	}
}

// gate holds up the first call of one kind until it is opened.
type gate struct {
	operation     string
	armed         atomic.Bool
	reached, open chan struct{}
}

func newGate(operation string) *gate {
	return &gate{operation: operation, reached: make(chan struct{}), open: make(chan struct{})}
}

func (g *gate) around(operation string, call func() error) error {
	if operation == g.operation && g.armed.CompareAndSwap(true, false) {
		close(g.reached)
		<-g.open
	}
	return call()
}

// hold runs held up to the gate, then meanwhile, and then the rest of held.
func (g *gate) hold(held, meanwhile func()) {
	g.armed.Store(true)
	var running sync.WaitGroup
	running.Go(held)
	<-g.reached
	meanwhile()
	close(g.open)
	running.Wait()
}

func TestARunningQueryKeepsItsSnapshot(t *testing.T) {
	g := newGate("read")
	server := startFaulty(t, g.around)
	server.Send("t", `{"n":1}`)
	server.Send("t", `{"n":2}`)
	g.hold(func() { expect(t, server, "SELECT sum(n) FROM t", "[3]") }, func() {
		server.Send("t", `{"n":4}`)
		server.Query("VACUUM; DROP TABLE t; VACUUM")
	})
	if server.Query("VACUUM"); len(objects(t, server)) > 0 {
		t.Errorf("the store still holds %v", objects(t, server))
	}
}

func TestCollectionSparesAnUploadInProgress(t *testing.T) {
	g := newGate("commit")
	server := startFaulty(t, g.around)
	g.hold(func() { server.Send("t", `{"n":1}`) }, func() { server.Query("VACUUM; VACUUM") })
	expect(t, server, "SELECT sum(n) FROM t", "[1]")
}

func TestCompactionLosesToADrop(t *testing.T) {
	g := newGate("put")
	server := startFaulty(t, g.around)
	server.Send("t", `{"n":1}`)
	g.hold(func() { server.Query("VACUUM") }, func() {
		server.Query("DROP TABLE t")
		server.Send("t", `{"n":2}`)
	})
	expect(t, server, "SELECT sum(n) FROM t", "[2]")
}

func TestWritesThatWaitShareACommit(t *testing.T) {
	g := newGate("commit")
	server := startFaulty(t, g.around)
	const writers = 20
	var others sync.WaitGroup
	g.hold(func() { server.Send("t", `{"n":0}`) }, func() {
		for i := range writers {
			others.Go(func() { post(server, fmt.Sprintf(`{"n":%d}`, 1+i%10), "Idempotency-Key", fmt.Sprint(i%10)) })
		}
		await(t, "the writes to queue", func() bool { return server.Writer.Waiting() >= 10 })
	})
	others.Wait()
	expect(t, server, "SELECT count(*), sum(n), count(DISTINCT _version) FROM t", "[11,55,2]")
}

func TestABacklogPushesBack(t *testing.T) {
	config := nodetest.Config(t)
	config.MaxBacklog = 2
	server := nodetest.Start(t, t.TempDir(), config)
	server.Send("t", "one")
	server.Send("t", "two")
	if reply := post(server, "three"); reply.Status != http.StatusServiceUnavailable || reply.Header.Get("Retry-After") == "" {
		t.Errorf("got %d %s", reply.Status, reply.Body)
	}
	server.Query("VACUUM")
	server.Send("t", "three")
	expect(t, server, "SELECT count(*) FROM t", "[3]")
}

func TestBackgroundJobsCompactAndCollect(t *testing.T) {
	config := nodetest.Config(t)
	var ahead atomic.Int64
	config.InlineSize, config.Now = 0, func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }
	server := nodetest.Start(t, t.TempDir(), config)
	for i := range 5 {
		server.Send("t", fmt.Sprintf(`{"n":%d}`, i))
	}
	ahead.Store(int64(time.Minute))
	server.Maintain()
	await(t, "one fragment to be left", func() bool { return len(objects(t, server)) == 1 })
	expect(t, server, "SELECT count(*), sum(n) FROM t", "[5,10]")
}

func TestDamageIsAnErrorThatNamesTheFragment(t *testing.T) {
	for name, damage := range map[string]func(path string, data []byte) error{
		"flipped":   func(path string, data []byte) error { data[9] ^= 1; return os.WriteFile(path, data, 0o600) },
		"cut short": func(path string, data []byte) error { return os.WriteFile(path, data[:len(data)-1], 0o600) },
		"missing":   func(path string, _ []byte) error { return os.Remove(path) },
	} {
		dir, config := t.TempDir(), nodetest.Config(t)
		config.InlineSize = 0
		server := nodetest.Start(t, dir, config)
		server.Send("t", `{"n":1} {"n":2}`)
		damaged := objects(t, server)[0]
		server.Send("t", `{"n":4}`)
		path := filepath.Join(dir, node.StoreFolder, damaged)
		if data, err := os.ReadFile(path); err != nil || damage(path, data) != nil {
			t.Fatal(err)
		}
		if reply := server.Ask("SELECT sum(n) FROM t"); reply.Error.Code != "corrupt_data" || !strings.Contains(reply.Error.Message, damaged) {
			t.Errorf("%s: a query gave %s", name, reply.Body)
		}
		if reply := server.Query("VACUUM"); len(reply.Warnings) != 1 || !strings.Contains(reply.Warnings[0], damaged) {
			t.Errorf("%s: VACUUM gave %s", name, reply.Body)
		}
		expect(t, server, "SELECT sum(n) FROM t WHERE _version = 2", "[4]")
	}
}
