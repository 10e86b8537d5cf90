package node_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/varve-db/varve/internal/node/nodetest"
)

// A frail listener's connections break once they have sent so many bytes in all.
type frail struct {
	net.Listener
	left atomic.Int64
}

type frailConn struct {
	net.Conn
	of *frail
}

func (f *frail) Accept() (net.Conn, error) {
	conn, err := f.Listener.Accept()
	return frailConn{conn, f}, err
}

func (c frailConn) Write(data []byte) (int, error) {
	if c.of.left.Add(-int64(len(data))) < 0 {
		return 0, errors.Join(net.ErrClosed, c.Close())
	}
	return c.Conn.Write(data)
}

func TestAReaderMayFailAtAnyByte(t *testing.T) {
	t.Parallel()
	config, random, dir := nodetest.Config(t), rand.New(rand.NewPCG(1, 2)), t.TempDir()
	config.FragmentRows = 10_000
	queries := []string{
		`SELECT count(*), sum(n), count(DISTINCT pad) FROM (SELECT n, pad FROM t OFFSET 0) AS streamed`,
		`SELECT count(*), sum(c) FROM (SELECT pad, count(*) AS c FROM t GROUP BY 1) AS grouped`,
		`SELECT sum(n), count(pad) FROM (SELECT n, pad FROM t ORDER BY pad LIMIT 9000) AS first`,
		`SELECT count(DISTINCT pad), percentile_disc(0.5) WITHIN GROUP (ORDER BY n) FROM t`,
	}
	alone := nodetest.Start(t, dir, config)
	for batch := range 12 {
		var events strings.Builder
		for n := range 10_000 {
			fmt.Fprintf(&events, `{"n":%d,"pad":"%x"}`+"\n", batch*10_000+n, random.Uint64())
		}
		alone.Send("t", events.String())
	}
	var want []string
	for _, sql := range queries {
		want = append(want, alone.Query(sql).Lines())
	}
	alone.Stop()

	for i, sql := range queries {
		var retries int64
		for _, limit := range []int64{0, 3_000 + random.Int64N(50_000), 100_000 + random.Int64N(100_000), 300_000 + random.Int64N(300_000)} {
			root, listener := nodetest.StartRoot(t, dir, config, nodetest.Peers()), &frail{Listener: nodetest.Listen(t)}
			listener.left.Store(limit)
			if root.AddReader(config, nodetest.Peers(), listener); limit%2 == 0 { // or else the root is the last resort
				root.AddReader(config, nodetest.Peers(), nodetest.Listen(t))
			}
			reply := root.Query(sql, "cache", false)
			if retries += reply.Stats.Retries; reply.Lines() != want[i] {
				t.Errorf("%s gives %s after a reader failed at byte %d; want %s", sql, reply.Lines(), limit, want[i])
			}
			root.Stop()
		}
		if retries < 2 {
			t.Errorf("%s was retried %d times", sql, retries)
		}
	}
}
