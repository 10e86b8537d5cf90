package s3

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/minio/minio-go/v7"
)

// A read whose reply has not begun after several times the usual wait is sent again, and the first reply is used.
// Each read earns a part of a hedge, so a store that is slow for everyone gets little more work.
const (
	hedgeFactor   = 4
	leastWait     = 50 * time.Millisecond
	readsPerHedge = 20
	savedHedges   = 10
)

type hedging struct {
	mu    sync.Mutex
	usual time.Duration
	spent int // in reads
}

func (h *hedging) wait() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.spent = max(h.spent-1, 0)
	if h.usual == 0 {
		return hedgeFactor * leastWait
	}
	return max(hedgeFactor*h.usual, leastWait)
}

func (h *hedging) allow() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.spent+readsPerHedge > savedHedges*readsPerHedge {
		return false
	}
	h.spent += readsPerHedge
	return true
}

func (h *hedging) observe(took time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.usual == 0 {
		h.usual = took
	}
	h.usual += (took - h.usual) / 16
}

// A reply is the start of the answer to a read.
type reply struct {
	body   io.ReadCloser
	info   minio.ObjectInfo
	header http.Header
	err    error
	cancel func()
}

func (r reply) close() {
	if r.body != nil {
		_ = r.body.Close() // it was only read
	}
	r.cancel()
}

// hedged returns the first reply to begin, which the caller closes. Only its body is read, so no second buffer is needed.
func (s *Store) hedged(ctx context.Context, get func(context.Context) reply) reply {
	ctx, cancel := context.WithCancel(ctx)
	replies, began := make(chan reply), time.Now()
	send := func() {
		r := get(ctx)
		r.cancel = func() {}
		select {
		case replies <- r:
		case <-ctx.Done():
			r.close()
		}
	}
	go send()
	late := time.NewTimer(s.hedging.wait())
	defer late.Stop()
	for waiting := 1; ; {
		select {
		case <-late.C:
			if s.hedging.allow() {
				s.transport.hedges.Inc()
				waiting++
				go send()
			}
		case r := <-replies:
			if waiting--; r.err == nil {
				s.hedging.observe(time.Since(began))
			} else if waiting > 0 && isPassing(r.err) {
				continue
			}
			r.cancel = cancel
			return r
		case <-ctx.Done():
			return reply{err: ctx.Err(), cancel: cancel}
		}
	}
}
