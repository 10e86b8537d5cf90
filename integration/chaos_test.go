//go:build integration

package integration

import (
	"context"
	"errors"
	"flag"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"
)

var (
	outageTime = flag.Duration("outage", time.Second, "how long PostgreSQL and S3 stay away, at least")
	freezeTime = flag.Duration("freeze", 2*time.Second, "how long a node stays frozen; over 10s, its leases lapse")
)

// busyFlags make a little data go the ways of much: through the store, many merges and the readers.
var busyFlags = []string{"--inline-size", "0", "--fragment-rows", "4000", "--spread-rows", "0"}

// A member is a node that is asked nothing while the test holds its lock.
type member struct {
	*process
	sync.Mutex
}

func TestClusterSurvivesItsNodes(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	var nodes []*member
	for _, role := range strings.Fields("writer reader worker writer reader worker") {
		nodes = append(nodes, &member{process: c.Start(role, busyFlags...)})
	}
	if status, reply, _ := nodes[1].offer(patientClient, "t", "k", "{}"); status != http.StatusServiceUnavailable || !strings.Contains(reply, "not_a_writer") {
		t.Errorf("a reader answers a write with %d %s", status, reply)
	}
	l := startLoad(t, nodes[0].server, nodes[3].server)

	asking, stop := context.WithCancel(t.Context())
	var askers sync.WaitGroup
	defer askers.Wait()
	defer stop()
	queries := 0
	askers.Go(func() {
		for i := 0; asking.Err() == nil; i++ {
			if node := nodes[i%len(nodes)]; node.TryLock() {
				if err := l.check(node.server); err != nil {
					t.Errorf("a query to a live node failed: %v", err)
				}
				queries++
				node.Unlock()
				time.Sleep(100 * time.Millisecond)
			}
		}
	})
	// Each node has one of the two fates, and each role has both.
	for i, node := range nodes {
		l.advance(4)
		if node.Lock(); i < len(nodes)/2 {
			node.Kill()
			l.advance(4)
			node.Restart()
		} else {
			node.Freeze()
			time.Sleep(*freezeTime)
			l.advance(2)
			node.Thaw()
		}
		node.Unlock()
	}
	l.finish()
	nodes[1].ask(t, "VACUUM")
	stop()
	askers.Wait()
	for _, node := range nodes {
		if err := l.check(node.server); err != nil {
			t.Error(err)
		}
	}
	nodes[0].awaitAnswer(t, `SELECT count(*) > 0 FROM varve.jobs WHERE job = 'compact' AND steps > 0`, "[[true]]")
	if found := nodes[4].ask(t, "CALL varve.verify()").String(); strings.Contains(found, "damaged") || strings.Contains(found, "missing") {
		t.Errorf("verify finds %s", found)
	}
	t.Logf("%d batches and %d queries", l.acknowledged.Load(), queries)
}

func TestClusterSurvivesItsServices(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	nodes := []*process{c.Start("writer", busyFlags...), c.Start("reader", busyFlags...), c.Start("reader,worker", busyFlags...)}
	l := startLoad(t, nodes[0].server)
	for _, outage := range []struct {
		name  string
		proxy *proxy
		begin func(*proxy)
	}{
		{"PostgreSQL refuses", c.ToCatalog, (*proxy).Cut}, {"PostgreSQL hangs", c.ToCatalog, (*proxy).Hang},
		{"S3 refuses", c.ToStore, (*proxy).Cut}, {"S3 hangs", c.ToStore, (*proxy).Hang},
	} {
		l.advance(4)
		nodes[1].ask(t, "SELECT count(*) FROM t")
		outage.begin(outage.proxy)
		ends := time.Now().Add(*outageTime)
		// It fails, and stores nothing unless the reply to a commit is what got lost; so it goes to a table of its own.
		if status, reply, err := nodes[0].offer(patientClient, "probe", outage.name, "{}"); status != http.StatusServiceUnavailable {
			t.Errorf("while %s a write gives %d %s %v", outage.name, status, reply, err)
		}
		if outage.proxy == c.ToCatalog {
			if a, err := nodes[1].try("SELECT count(*) FROM t", 0); err != nil || len(a.Warnings) != 1 {
				t.Errorf("while %s a query gives %s with the warnings %q, %v", outage.name, a, a.Warnings, err)
			}
		}
		time.Sleep(time.Until(ends))
		outage.proxy.Heal()

		healed, before := time.Now(), l.acknowledged.Load()
		await(t, "the cluster is well again after "+outage.name, func() (err error) {
			for _, node := range nodes {
				err = errors.Join(err, l.check(node.server), expect(node.server, `SELECT count(*) FROM varve.nodes`, "[[3]]"))
			}
			if l.acknowledged.Load() < before+2 {
				err = errors.Join(err, errors.New("writes are not acknowledged"))
			}
			return errors.Join(err, expect(nodes[2].server, `SELECT count(*) FROM varve.jobs WHERE state = 'failing'`, "[[0]]"))
		})
		t.Logf("%s: well again after %v", outage.name, time.Since(healed).Round(10*time.Millisecond))
	}
	if l.finish(); l.check(nodes[1].server) != nil {
		t.Error("the last query failed")
	}
}
