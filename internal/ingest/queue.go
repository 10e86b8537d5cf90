package ingest

import (
	"sync"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

// linger is the longest that a flush waits for small requests that are still being parsed.
const linger = 5 * time.Millisecond

// After a flush for minPaced tenants or more, the next begins no sooner than pacePerTenant for each, up to maxPace,
// after it did. A transaction costs the catalog as much as some twenty commits in it.
const (
	minPaced      = 3
	pacePerTenant = 4 * time.Millisecond
	maxPace       = 40 * time.Millisecond
)

// A write is a request that waits for its commit.
type write struct {
	snap    *catalog.Snapshot
	changes []catalog.Change
	// events are for each change, if they are to share fragments with those of other requests.
	events  [][]*column.Events
	tables  []schema.Table // of each change, if it has events
	offsets []catalog.Advance

	outcome catalog.Outcome
	done    chan struct{}
}

// A queue gathers the writes that arrive during one flush for the next. A lone write is flushed at once.
type queue struct {
	mu      sync.Mutex
	waiting []*write
	small   int // small requests, from before parsing until they have their outcome
	queued  int // those of them that have been submitted
	stopped bool

	paused sync.Map // see Pause

	wake chan struct{}
	done chan struct{}
}

func (q *queue) start(flush func([]*write)) {
	q.wake, q.done = make(chan struct{}, 1), make(chan struct{})
	go func() {
		defer close(q.done)
		for stopped := false; !stopped; {
			<-q.wake
			q.linger()
			var writes []*write
			q.locked(func() { writes, q.waiting, stopped = q.waiting, nil, q.stopped })
			began, tenants := time.Now(), map[string]bool{}
			flush(writes)
			for _, w := range writes {
				if w.events != nil {
					tenants[w.snap.Tenant] = true
				}
				close(w.done)
			}
			if len(tenants) >= minPaced {
				time.Sleep(min(time.Duration(len(tenants))*pacePerTenant, maxPace) - time.Since(began))
			}
		}
	}()
}

func (q *queue) locked(use func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	use()
}

func (q *queue) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

func (q *queue) linger() {
	var deadline <-chan time.Time
	for {
		var more bool
		if q.locked(func() { more = len(q.waiting) > 0 && q.small > q.queued && !q.stopped }); !more {
			return
		}
		if deadline == nil {
			deadline = time.After(linger)
		}
		select {
		case <-q.wake:
		case <-deadline:
			return
		}
	}
}

// announce tells the queue that a small write is on its way, until the returned function is called.
func (q *queue) announce() (withdraw func()) {
	q.locked(func() { q.small++ })
	return func() { q.locked(func() { q.small-- }) }
}

// submit waits for a write's commit. It cannot be canceled: the flush is using the write's events.
func (q *queue) submit(w *write) (version int64, err error) {
	q.awaitResume(w)
	small := int(column.Bit(w.events != nil))
	w.done = make(chan struct{})
	q.locked(func() {
		if q.stopped {
			err = fault.Unavailable.New("shutting_down", "the server is shutting down")
			return
		}
		q.waiting, q.queued = append(q.waiting, w), q.queued+small
	})
	if err != nil {
		return 0, err
	}
	q.signal()
	<-w.done
	q.locked(func() { q.queued -= small })
	return w.outcome.Version, w.outcome.Err
}

func (q *queue) stop() {
	q.locked(func() { q.stopped = true })
	q.signal()
	<-q.done
}
