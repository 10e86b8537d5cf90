// Package tail follows a table's new rows. docs/tail.md describes it.
//
// A tail is only a position in the order of rows by version, time and content, which no rewrite changes. It waits for a
// version after that position, and queries the rows in between. So it never meets the writer, and can go on at any node.
//
// The rows of a query are set aside, on disk if they are many, before any is given out. So no snapshot or query waits for a client.
package tail

import (
	"context"
	"sync"
	"time"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/query"
)

const (
	// A tenant's head is looked at when the node hears of a commit, but not twice in gatherTime, so that the commits of a busy table share a query.
	gatherTime = 100 * time.Millisecond
	// It is also looked at after pollPeriod without news.
	pollPeriod = time.Second
)

// A Hub holds what the tails of a node share. It is safe for concurrent use.
type Hub struct {
	Storage *catalog.Storage
	Root    *query.Root
	Limits  budget.Limits

	mu      sync.Mutex
	open    int
	watches map[string]*watch
}

// A watch looks at one tenant's head for all its tails.
type watch struct {
	tails   int // under the Hub's lock
	stop    context.CancelFunc
	stopped chan struct{}
	// querying has a place for each of those tails that may run a query at once. A commit wakes them all, and more would only hold more memory.
	querying chan struct{}

	mu      sync.Mutex
	version int64
	losses  int64
	changed chan struct{} // closed when either of those changes
}

// Count returns how many tails are open.
func (h *Hub) Count() int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return int64(h.open)
}

func (h *Hub) join(tenant string) (*watch, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.open >= h.Limits.MaxTails {
		return nil, fault.Unavailable.New("busy", "%d other tails are open (--max-tails); try again", h.open)
	}
	w := h.watches[tenant]
	if w == nil {
		ctx, stop := context.WithCancel(context.Background())
		w = &watch{stop: stop, stopped: make(chan struct{}), querying: make(chan struct{}, 2*h.Root.Engine.Cores), changed: make(chan struct{})}
		if h.watches == nil {
			h.watches = map[string]*watch{}
		}
		h.watches[tenant] = w
		go w.poll(ctx, h.Storage.Snapshots, tenant)
	}
	h.open, w.tails = h.open+1, w.tails+1
	return w, nil
}

func (h *Hub) leave(tenant string, w *watch) {
	h.mu.Lock()
	h.open, w.tails = h.open-1, w.tails-1
	last := w.tails == 0
	if last {
		delete(h.watches, tenant)
	}
	if h.mu.Unlock(); last {
		w.stop()
		<-w.stopped
	}
}

// poll outlasts a catalog that fails: nothing is committed meanwhile.
func (w *watch) poll(ctx context.Context, snapshots *catalog.Snapshots, tenant string) {
	defer close(w.stopped)
	for pause(ctx, gatherTime) == nil {
		waiting, cancel := context.WithTimeout(ctx, pollPeriod)
		snapshots.Await(waiting, tenant, w.version) // only this goroutine changes it
		cancel()
		snap, err := snapshots.Pin(ctx, tenant)
		if err != nil {
			continue
		}
		snap.Release()
		w.mu.Lock()
		if snap.Version != w.version || snap.Losses != w.losses {
			close(w.changed)
			w.version, w.losses, w.changed = snap.Version, snap.Losses, make(chan struct{})
		}
		w.mu.Unlock()
	}
}

// await returns once there is a version after some one, or there have been more than some losses.
func (w *watch) await(ctx context.Context, after, losses int64) error {
	for {
		w.mu.Lock()
		news, changed := w.version > after || w.losses > losses, w.changed
		if w.mu.Unlock(); news {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
