package ingest

import (
	"bytes"
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/event"
)

// patience is how long a request waits for memory before it is told to come back.
const patience = 10 * time.Second

// admission bounds the memory of the requests in progress. Bodies and the work on them have
// separate pools, so that a request that has its body can always finish and free both.
type admission struct {
	bodies, working pool
	// large bounds the large requests being worked on. More would take memory and add no speed.
	large   pool
	buffers budget.Spares[[]byte]
}

type pool struct {
	*semaphore.Weighted
	size int64
}

func newPool(size int64) pool { return pool{semaphore.NewWeighted(size), size} }

// atOnce returns how many large requests keep the cores busy. With a remote store, about half of them are waiting for their uploads.
func atOnce(remote bool) int {
	if remote {
		return 2*budget.Cores() + 4
	}
	return budget.Cores() + 1
}

// AtOnce returns how many large requests the writer works on at once.
func (w *Writer) AtOnce() int { return int(w.admission.large.size) }

func newAdmission(memory budget.Size, remote bool) *admission {
	return &admission{bodies: newPool(int64(memory / 2)), working: newPool(int64(memory / 2)), large: newPool(int64(atOnce(remote)))}
}

// take raises what *held has of the pool to want, or to the whole pool if that is less.
func (p pool) take(ctx context.Context, held *int64, want int64) error {
	more := min(want, p.size) - *held
	if more <= 0 {
		return nil
	}
	if !p.TryAcquire(more) {
		waiting, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if p.Acquire(waiting, more) != nil {
			return cmp.Or(ctx.Err(), errBehind())
		}
	}
	*held += more
	return nil
}

// A permit is the memory to parse and encode one body.
type permit struct {
	owner        *admission
	memory, slot int64
}

// work waits for a permit.
func (a *admission) work(ctx context.Context, data []byte) (p *permit, err error) {
	const perByte, perLine = 3, 64
	if p = (&permit{owner: a}); len(data) >= ownFragmentSize {
		err = a.large.take(ctx, &p.slot, 1)
	}
	if err == nil {
		err = a.working.take(ctx, &p.memory, int64(perByte*len(data)+perLine*bytes.Count(data, []byte("\n"))))
	}
	if err != nil {
		p.release()
	}
	return p, err
}

func (p *permit) release() {
	p.owner.working.Release(p.memory)
	p.owner.large.Release(p.slot)
}

// meter returns what extends the permit for events that are far larger than their body, as when a protocol
// sends labels once for many events. It cannot wait, since the requests that it would wait for might be waiting for it.
func (p *permit) meter(limits budget.Limits) *event.Meter {
	const expansion = 8 // of the largest request
	return &event.Meter{Grown: func(size int64) error {
		more := min(size+size/2, p.owner.working.size) - p.memory
		switch {
		case size > max(expansion*int64(limits.MaxRequestSize), 16<<20) || size > 2*p.owner.working.size+int64(limits.MaxRequestSize):
			return fault.TooLarge.New("request_too_large", "the request's events take more than %v once unpacked (--max-request-size, --memory); send it in parts", budget.Size(size))
		case more <= 0:
		case !p.owner.working.TryAcquire(more):
			return errBehind()
		default:
			p.memory += more
		}
		return nil
	}}
}

func errBehind() error {
	return fault.Unavailable.New("busy", "the writer is behind (--memory); try again")
}
