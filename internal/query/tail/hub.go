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

// pollPeriod is how often a tenant's head is looked at. It also lets the commits of a busy table share a query.
const pollPeriod = 100 * time.Millisecond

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

	mu      sync.Mutex
	version int64
	changed chan struct{} // closed when the version rises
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
		if w = (&watch{stop: stop, stopped: make(chan struct{}), changed: make(chan struct{})}); h.watches == nil {
			h.watches = map[string]*watch{}
		}
		h.watches[tenant] = w
		go w.poll(ctx, h.Storage.Catalog, tenant)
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
func (w *watch) poll(ctx context.Context, log catalog.Catalog, tenant string) {
	defer close(w.stopped)
	for pause(ctx, pollPeriod) == nil {
		head, err := log.Head(ctx, tenant)
		w.mu.Lock()
		if err == nil && head.Version > w.version {
			close(w.changed)
			w.version, w.changed = head.Version, make(chan struct{})
		}
		w.mu.Unlock()
	}
}

// await returns once there is a version after some one.
func (w *watch) await(ctx context.Context, after int64) error {
	for {
		w.mu.Lock()
		version, changed := w.version, w.changed
		if w.mu.Unlock(); version > after {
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
