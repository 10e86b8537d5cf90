package cluster

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/sqlite"
	"github.com/varve-db/varve/internal/fault"
)

func openRegistry(t *testing.T) catalog.Registry {
	registry, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "catalog"), time.Now)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = registry.Close() })
	return registry
}

// start has a node join and answer. stop drains it.
func start(t *testing.T, registry catalog.Registry, self Member, procedures map[string]Procedure) (c *Cluster, stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	self.Address = listener.Addr().String()
	c, err = Join(t.Context(), Config{Registry: registry, Self: self, Procedures: procedures, Term: time.Hour, Patience: time.Minute, Cores: 1, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- c.Serve(ctx, listener, time.Minute) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-served; err != nil {
			t.Error(err)
		}
		c.Close()
	})
	t.Cleanup(stop)
	return c, stop
}

func reader(pool, region string) Member {
	return Member{Roles: []string{ReaderRole}, Pool: pool, Region: region}
}

func TestOnlyMembersMayCall(t *testing.T) {
	calls := 0
	registry := openRegistry(t)
	callee, _ := start(t, registry, reader("p", ""), map[string]Procedure{"count": func(context.Context, []byte, func([]byte) error) error { calls++; return nil }})
	stranger, _ := start(t, openRegistry(t), Member{}, nil)
	for name, certificates := range map[string][]tls.Certificate{"no certificate": nil, "another cluster's": {stranger.identity.certificate}} {
		config := callee.identity.client(callee.Self().ID)
		config.Certificates = certificates
		client := http.Client{Transport: &http.Transport{TLSClientConfig: config, Protocols: onlyHTTP2()}}
		if response, err := client.Post("https://"+callee.Self().Address+pathOf("count"), "", nil); err == nil {
			_ = response.Body.Close()
			t.Errorf("a call with %s gets %s", name, response.Status)
		}
	}
	member, _ := start(t, registry, Member{}, nil)
	if err := member.Call(t.Context(), callee.Self().ID, "count", nil, ignore); err != nil || calls != 1 {
		t.Errorf("a member's call gives %v, and %d were answered", err, calls)
	}
}

func TestCancelingACallEndsItsProcedure(t *testing.T) {
	registry, ended := openRegistry(t), make(chan struct{})
	callee, _ := start(t, registry, reader("p", ""), map[string]Procedure{"wait": func(ctx context.Context, _ []byte, send func([]byte) error) error {
		defer close(ended)
		err := send([]byte("begun"))
		<-ctx.Done()
		return err
	}})
	root, _ := start(t, registry, Member{}, nil)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if err := root.Call(ctx, callee.Self().ID, "wait", nil, func([]byte) error { cancel(); return nil }); !fault.Is(err, fault.Canceled) {
		t.Errorf("the call gives %v", err)
	}
	if <-ended; root.State(callee.Self()) != "up" {
		t.Error("the reader is blamed")
	}
}

func TestADrainingNodeFinishesItsCalls(t *testing.T) {
	registry, release := openRegistry(t), make(chan struct{})
	callee, stop := start(t, registry, reader("p", ""), map[string]Procedure{"wait": func(_ context.Context, _ []byte, send func([]byte) error) error {
		err := send(nil)
		<-release
		return err
	}})
	root, _ := start(t, registry, Member{}, nil)
	err := root.Call(t.Context(), callee.Self().ID, "wait", nil, func([]byte) error {
		go stop()
		for root.Place("t", "p", 0, nil) != nil {
			time.Sleep(time.Millisecond)
		}
		close(release)
		return nil
	})
	if stop(); err != nil || root.Refresh(t.Context()) != nil || len(root.Members()) != 1 {
		t.Errorf("the call gives %v, and the members are %v", err, root.Members())
	}
}

func TestPlacement(t *testing.T) {
	c := &Cluster{config: Config{Self: Member{Region: "here"}, Cores: 1}}
	var peers []*peer
	for i, m := range []Member{reader("other", "here"), reader("p", "far"), {Pool: "p", Region: "here"}, 10: {}} {
		if i > 2 {
			m = reader("p", "here")
		}
		m.ID, m.Protocol = fmt.Sprint(i), Protocol
		peers = append(peers, &peer{m, new(link)})
	}
	c.peers.Store(&peers)
	place := func(tenant, pool string, size int64, failed ...string) (of []string, shares map[string]int) {
		p, shares := c.Place(tenant, pool, size, failed), map[string]int{}
		for i := range 4000 {
			of = append(of, p.Choose(fmt.Sprint("f", i)))
			shares[of[i]]++
		}
		return of, shares
	}
	before, shares := place("a", "p", 1<<50)
	for _, p := range peers {
		if n, serves := shares[p.ID], p.Reads("p") && p.Region == "here"; serves && (n < 400 || n > 600) || !serves && n > 0 {
			t.Errorf("%+v has %d fragments", p.Member, n)
		}
	}
	after, _ := place("a", "p", 1<<50, "5")
	for i := range before {
		if (before[i] != after[i]) != (before[i] == "5") {
			t.Fatalf("without reader 5, a fragment goes from %s to %s", before[i], after[i])
		}
	}
	peers[5].calls.Store(2)
	if loaded, _ := place("a", "p", 1<<50); fmt.Sprint(loaded) != fmt.Sprint(after) {
		t.Error("a loaded reader's fragments do not go to their second choice")
	}
	peers[5].calls.Store(0)

	used := map[string]bool{}
	for tenant := range 20 {
		_, shares := place(fmt.Sprint(tenant), "p", 0)
		for id := range shares {
			used[id] = true
		}
		if len(shares) != fewestReaders {
			t.Errorf("a small tenant has the readers %v", shares)
		}
	}
	if _, shares := place("a", "other", 0); len(used) != 8 || shares["0"] != 4000 {
		t.Errorf("small tenants use %v, and another pool %v", used, shares)
	}
}
