package node_test

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/statement"
	"github.com/varve-db/varve/internal/store"
)

// A flipper gives each object with one bit changed, unless its offset is negative.
type flipper struct {
	store.Store
	remote bool
	offset atomic.Int64

	mu     sync.Mutex
	pieces map[[2]int64]bool // that have been read, by offset and size
}

func (f *flipper) Remote() bool { return f.remote }

func (f *flipper) ReadAt(ctx context.Context, name string, dst []byte, offset int64) error {
	err := f.Store.ReadAt(ctx, name, dst, offset)
	if at := f.offset.Load(); at >= offset && at < offset+int64(len(dst)) {
		dst[at-offset] ^= 1 << (at % 8)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.pieces[[2]int64{offset, int64(len(dst))}] = true
	return err
}

// Each piece that a query reads alone is changed at its ends and in its middle: the footer, dictionaries, filters, pages and variables.
func TestAFlippedBitGivesTheRightAnswerOrAnError(t *testing.T) {
	t.Parallel()
	queries := []string{
		"SELECT count(*), max(md5(_event::text)) FROM logs",
		"SELECT level, sum(bytes), max(duration_ms) FROM logs WHERE region = 'us-east-1' GROUP BY 1 ORDER BY 1",
		"SELECT timestamp FROM logs WHERE trace_id = '71a0173769e2021499306ca6425ba208'",
		"SELECT timestamp FROM logs WHERE search(message, 'quetzalcoatl')",
		"SELECT count(*) FROM logs WHERE message ~ 'port 5\\d+'",
		"SELECT host FROM logs ORDER BY timestamp DESC LIMIT 3",
	}
	var offsets []int64 // found on the near store, since a small fragment comes from a remote one whole
	for _, remote := range []bool{false, true} {
		config, f := nodetest.Config(t), &flipper{remote: remote, pieces: map[[2]int64]bool{}}
		config.InlineSize, config.CacheSize, config.CheckpointInterval = 0, 0, 0
		config.StoreStandIn = func(s store.Store) store.Store { f.Store = s; return f }
		f.offset.Store(-1)
		s := nodetest.Start(t, t.TempDir(), config)
		s.Query("CREATE TABLE logs () WITH (sort_by = 'level')")
		s.Send("logs", fleetLogs(0, 800))
		s.Query("VACUUM")
		name := objects(t, s)[0]
		ask := func(sql string) (string, error) {
			if s.Root.Cache.Forget(map[string]bool{name: true}); remote {
				s.Storage.Ranges.Forget(name)
			}
			var out lines
			_, err := s.Runner.Run(t.Context(), statement.Request{Tenant: schema.DefaultTenant, SQL: sql, BypassCache: true}, &out)
			return string(out.text), err
		}
		clear(f.pieces)
		answers := map[string]string{}
		for _, sql := range queries {
			if answers[sql], _ = ask(sql); answers[sql] == "" {
				t.Fatalf("%s gives no rows", sql)
			}
		}
		if !remote {
			for piece := range maps.Keys(f.pieces) {
				offsets = append(offsets, piece[0], piece[0]+piece[1]/2, piece[0]+piece[1]-1)
			}
			slices.Sort(offsets)
			if offsets = slices.Compact(offsets); len(offsets) < 45 {
				t.Fatalf("the queries read only %v", f.pieces)
			}
		}
		for _, offset := range offsets {
			f.offset.Store(offset)
			noticed := false
			for _, sql := range queries {
				answer, err := ask(sql)
				if damaged := fault.Is(err, fault.Corrupt) && strings.Contains(err.Error(), name); damaged {
					noticed = true
				} else if err != nil || answer != answers[sql] {
					t.Fatalf("remote %t, byte %d: %s gives %s, %v", remote, offset, sql, answer, err)
				}
			}
			if !noticed {
				t.Errorf("remote %t: no query noticed byte %d", remote, offset)
			}
		}
	}
}
