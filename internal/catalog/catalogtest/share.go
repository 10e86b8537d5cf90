package catalogtest

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
)

// A remote is a catalog as one of several nodes has it. Its heads have the suite's time, and ticks, so that each is later than the last.
type remote struct {
	catalog.Catalog
	ticks   *atomic.Int64
	stopped atomic.Bool
}

func (r *remote) Head(ctx context.Context, tenant string) (catalog.Head, error) {
	if r.stopped.Load() {
		return catalog.Head{}, fault.Unavailable.New("stopped", "the node is stopped")
	}
	head, err := r.Catalog.Head(ctx, tenant)
	head.Now = head.Now.Add(time.Duration(r.ticks.Add(1)))
	return head, err
}

func sharedPins(s *suite) {
	ticks := new(atomic.Int64)
	join := func() (*remote, *catalog.Snapshots, func()) {
		r := &remote{Catalog: s.c, ticks: ticks}
		snapshots := catalog.NewSnapshots(r)
		return r, snapshots, must(snapshots.Share(s.Context(), catalog.Sharing{Period: 10 * time.Millisecond}))
	}
	link, reader, stopReader := join()
	_, worker, stopWorker := join()
	defer stopWorker()
	oldest := func() []int64 {
		for called := time.Now(); !worker.IsSettled(called); time.Sleep(10 * time.Millisecond) {
			if time.Since(called) > 30*time.Second {
				s.Fatalf("the claims stay at %+v", must(s.c.Registered(s.Context(), "pins", "")))
			}
		}
		head := must(worker.Oldest(s.Context(), tenant))
		return []int64{head.Version, head.Epoch}
	}
	advance := func() {
		s.change(adding("t"))
		s.equal(s.c.NextEpoch(s.Context(), tenant), nil)
	}
	advance()
	snap := must(reader.Pin(s.Context(), tenant))
	advance()
	s.equal(must(worker.Oldest(s.Context(), tenant)).Version <= 1, true) // whether or not the pin has been registered yet
	s.equal(oldest(), "[1 1]")
	snap.Release()
	s.equal(oldest(), "[2 2]")

	// A node that says nothing may have pinned anything since it last did.
	link.stopped.Store(true)
	advance()
	time.Sleep(100 * time.Millisecond)
	s.equal(must(worker.Oldest(s.Context(), tenant)).Version, 2)
	stopReader()
	s.equal(oldest(), "[3 3]")
}
