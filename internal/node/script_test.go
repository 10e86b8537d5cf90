package node_test

import (
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/node/nodetest/script"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type layout struct {
	name   string
	adjust func(*node.Config)
	// vacuum and restart happen between a change and the next query.
	vacuum, restart bool
	// readers is how many other nodes do the scans.
	readers int
}

var layouts = []layout{
	{name: "inline", adjust: func(*node.Config) {}},
	{name: "remote", adjust: func(c *node.Config) { c.InlineSize, c.StoreStandIn = 0, seemRemote }},
	{name: "compacted", adjust: func(*node.Config) {}, vacuum: true, restart: true},
	{name: "scattered", adjust: func(c *node.Config) { c.FragmentRows = 2 }, vacuum: true},
	{name: "spread", adjust: func(c *node.Config) { c.FragmentRows = 2 }, vacuum: true, readers: 3},
}

// TestScripts plays testdata/scripts on every layout; with -short the cases take the layouts in turn. The clock stands at 2026-06-15 12:00 UTC.
func TestScripts(t *testing.T) {
	for i, c := range script.Read(t, "testdata/scripts") {
		for j, l := range layouts {
			if testing.Short() && j != i%len(layouts) {
				continue
			}
			t.Run(c.Name+"/"+l.name, func(t *testing.T) {
				t.Parallel()
				dir := t.TempDir()
				p := &script.Player{Server: l.start(t, dir), Spread: l.readers > 0, Fail: t.Errorf}
				p.Settle = func() {
					if l.vacuum {
						p.Server.Query("VACUUM")
					}
					if l.restart {
						p.Server.Stop()
						p.Server = l.start(t, dir)
					}
				}
				p.Play(c)
			})
		}
	}
}

func (l layout) start(t *testing.T, dir string) *nodetest.Server {
	config := nodetest.Config(t)
	config.Now = func() time.Time { return time.Date(2026, 6, 15, 12, 0, 0, 0, time.UTC) }
	if l.adjust(&config); l.readers == 0 {
		return nodetest.Start(t, dir, config)
	}
	root := nodetest.StartRoot(t, dir, config, nodetest.Peers())
	for range l.readers {
		root.AddReader(config, nodetest.Peers(), nodetest.Listen(t))
	}
	return root
}
