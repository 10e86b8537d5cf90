//go:build integration

package integration

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/store/s3"
	"github.com/varve-db/varve/internal/store/storetest"
)

func openS3(t *testing.T, address string, stall time.Duration) *s3.Store {
	t.Helper()
	s, err := s3.Open(t.Context(), address, s3.Options{Stall: stall})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func TestS3(t *testing.T) {
	t.Parallel()
	server, ctx := startS3(t), t.Context()
	address := server.Bucket()
	s := openS3(t, address, time.Minute)

	t.Run("contract", func(t *testing.T) { storetest.Run(t, s) })

	t.Run("a large object", func(t *testing.T) {
		data, read := make([]byte, 17<<20+5), make([]byte, 17<<20+5)
		_, _ = rand.NewChaCha8([32]byte{}).Read(data)
		if err := s.Put(ctx, "large/1", data); err != nil {
			t.Fatal(err)
		}
		if err := s.ReadWhole(ctx, "large/1", read); err != nil || !bytes.Equal(read, data) {
			t.Errorf("it came back otherwise: %v", err)
		}
		if err := s.ReadAt(ctx, "large/1", read[:9<<20], 7<<20+1); err != nil || !bytes.Equal(read[:9<<20], data[7<<20+1:][:9<<20]) {
			t.Errorf("a range came back otherwise: %v", err)
		}
	})

	t.Run("a listing of several pages", func(t *testing.T) {
		var group errgroup.Group
		group.SetLimit(8)
		for i := range 1010 {
			group.Go(func() error { return s.Put(ctx, fmt.Sprint("many/", i), nil) })
		}
		if err := group.Wait(); err != nil {
			t.Fatal(err)
		}
		if n := len(storetest.Names(t, s, "many")); n != 1010 {
			t.Errorf("listed %d", n)
		}
	})

	t.Run("outages", func(t *testing.T) {
		between := startProxy(t, server.Endpoint)
		far, part := openS3(t, between.Via(address), time.Second), make([]byte, 6)
		for name, outage := range map[string][2]func(){"hung": {between.Hang, between.Heal}, "cut": {between.Cut, between.Heal}} {
			outage[0]()
			if err := far.ReadAt(ctx, "a/1", part, 0); !fault.Is(err, fault.Unavailable) {
				t.Errorf("%s: a read gave %v", name, err)
			}
			outage[1]()
			before := between.Requests()
			if err := far.ReadAt(ctx, "a/1", part, 0); err != nil || string(part) != "object" || between.Requests() == before {
				t.Errorf("%s: afterwards a read gave %q, %v", name, part, err)
			}
		}
	})

	// With -outage=1m this shows how long a node takes to be well again.
	t.Run("a node rides out an outage", func(t *testing.T) {
		ways, nodes := map[string]*proxy{}, map[string]*process{}
		for _, name := range []string{"hung", "cut"} {
			ways[name] = startProxy(t, server.Endpoint)
			nodes[name] = startProcess(t, "--store", ways[name].Via(server.Bucket()), "--inline-size=0", "--checkpoint-interval=1s")
			nodes[name].send(t, "t", `{"n":1}`)
		}
		ways["hung"].Hang()
		ways["cut"].Cut()
		var trying sync.WaitGroup
		for name, node := range nodes {
			trying.Go(func() {
				for ends := time.Now().Add(*outageTime); time.Now().Before(ends); time.Sleep(time.Second) {
					if status, reply, err := node.offer(patientClient, "t", "k", `{"n":2}`); status != http.StatusServiceUnavailable {
						t.Errorf("%s: a write gives %d %s %v", name, status, reply, err)
					}
				}
				if a, err := node.try("SELECT sum(n) FROM t", 0); err == nil || !strings.Contains(err.Error(), "503 store_unavailable") {
					t.Errorf("%s: a cold query gives %s, %v", name, a, err)
				}
			})
		}
		trying.Wait()
		ways["hung"].Heal()
		ways["cut"].Heal()
		healed := time.Now()
		for name, node := range nodes {
			if status, reply, err := node.offer(patientClient, "t", "k", `{"n":2}`); status != http.StatusOK {
				t.Errorf("%s: afterwards the first write gives %d %s %v", name, status, reply, err)
			} else if err := expect(node.server, "SELECT sum(n) FROM t", "[[3]]"); err != nil {
				t.Errorf("%s: afterwards: %v", name, err)
			}
			node.awaitAnswer(t, "SELECT count(*) FROM varve.jobs WHERE state = 'failing'", "[[0]]")
			if t.Logf("%s: well again after %v", name, time.Since(healed)); strings.Contains(node.Log(), s3SecretKey) {
				t.Errorf("%s: the log has the secret key", name)
			}
		}
	})

	t.Run("wrong keys", func(t *testing.T) {
		cmd := exec.Command(tool(t, "bin/varve"), "backup", "--list", address)
		cmd.Env = append(cleanEnv(), "AWS_SECRET_ACCESS_KEY=mistyped-secret", "AWS_SESSION_TOKEN=mistyped-token")
		if said, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(said), "check the credentials") || strings.Contains(string(said), "mistyped") {
			t.Errorf("%v: %s", err, said)
		}
	})

	t.Run("a missing bucket", func(t *testing.T) {
		if _, err := s3.Open(ctx, strings.Replace(address, "bucket-", "absent-", 1), s3.Options{}); !fault.Is(err, fault.NotFound) {
			t.Errorf("got %v", err)
		}
	})
}
