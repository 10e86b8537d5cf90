package shard_test

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/catalog/sqlite"
	"github.com/varve-db/varve/internal/ingest/shard"
)

const partitions, rate, window = 32, 1000, 5 * time.Minute

// A pair is two nodes' routers, on one catalog and one clock.
type pair struct {
	*testing.T
	routers [2]*shard.Router
	now     time.Time
	sent    map[int64]int32 // where an event of the tenant "busy" went, by its time, which is also its hash
}

func newPair(t *testing.T) *pair {
	p := &pair{T: t, now: time.Date(2026, 6, 15, 12, 0, 7, 0, time.UTC), sent: map[int64]int32{}}
	clock := func() time.Time { return p.now }
	log, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "catalog.db"), clock)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = log.Close() })
	for i := range p.routers {
		p.routers[i] = shard.NewRouter(log, shard.Config{Topic: "buffer", Rate: rate, Window: window, Now: clock})
	}
	return p
}

// run has "busy" send at some rate for a time, half to each node, and returns the partitions that it then has.
// All along, both nodes must send each of its events where it went at first.
func (p *pair) run(bytesPerSecond int, length time.Duration) []int32 {
	p.Helper()
	period := p.routers[0].Period()
	for end := p.now.Add(length); p.now.Before(end); {
		for _, r := range p.routers { // they are half a step apart
			r.Count("busy", bytesPerSecond*int(period.Seconds())/2)
			r.Count("quiet", 10)
			p.now = p.now.Add(period/2 + 1)
			if err := r.Step(p.Context(), partitions); err != nil {
				p.Fatal(err)
			}
			p.sent[p.now.UnixNano()] = r.Placement("busy", partitions).PartitionOf(p.now.UnixNano(), uint64(p.now.UnixNano()))
			for at, first := range p.sent {
				for _, other := range p.routers {
					if again := other.Placement("busy", partitions).PartitionOf(at, uint64(at)); again != first {
						p.Fatalf("at %v an event of %v goes to partition %d, and went to %d", p.now, time.Unix(0, at).UTC(), again, first)
					}
				}
			}
		}
	}
	spans := p.routers[0].Placement("busy", partitions).Spans
	return spans[len(spans)-1].Partitions
}

func TestATenantGrowsAndShrinks(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	small := p.run(rate/5-1, 2*window)
	large := p.run(50*(rate/5-1), 2*window)
	if len(small) != 1 || len(large) != 10 || !slices.Contains(large, small[0]) {
		t.Errorf("it has the partitions %v, and at 50 times the rate %v", small, large)
	}
	if again := p.run(rate/5-1, 2*window); !slices.Equal(again, small) {
		t.Errorf("it had the partitions %v, and is left with %v", small, again)
	}
	if spans := p.routers[1].Placement("quiet", partitions).Spans; len(spans) != 1 || len(spans[0].Partitions) != 1 {
		t.Errorf("its neighbour has had %v", spans)
	}
}

func TestARateOnTheEdgeChangesNothing(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	for _, bytesPerSecond := range []int{rate * 11 / 10, rate * 9 / 10} {
		if has := p.run(bytesPerSecond, 2*window); len(has) != 2 {
			t.Errorf("at %d bytes a second it has the partitions %v", bytesPerSecond, has)
		}
	}
	if has := p.run(100*rate, window); len(has) != partitions {
		t.Errorf("a flood has the partitions %v", has)
	}
}
