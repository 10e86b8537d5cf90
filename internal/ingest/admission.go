package ingest

import (
	"bytes"
	"cmp"
	"context"
	"time"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/budget/turns"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/event"
)

// patience is how long a request waits for memory before it is told to come back.
const patience = 10 * time.Second

// admission bounds the memory of the requests in progress. Bodies and the work on them have
// separate pools, so that a request that has its body can always finish and free both.
type admission struct {
	bodies, working pool
	// windows is for decompression, while a body is read. It is taken before any of bodies.
	windows pool
	// large bounds the large requests being worked on. More would take memory and add no speed.
	large   pool
	buffers budget.Spares[[]byte]
}

// A pool has some left for others when one tenant floods it, so that only that one's requests wait and are refused.
type pool struct{ *access.Pool }

func newPool(size int64) pool { return pool{access.NewPool(size, nil)} }

// atOnce returns how many large requests keep the cores busy. With a remote store, about half of them are waiting for their uploads.
func atOnce(remote bool) int {
	if remote {
		return 2*budget.Cores() + 4
	}
	return budget.Cores() + 1
}

// AtOnce returns how many large requests the writer works on at once.
func (w *Writer) AtOnce() int { return atOnce(w.storage.Store.Remote()) }

func newAdmission(memory budget.Size, remote bool) *admission {
	return &admission{windows: newPool(int64(memory / 2)), bodies: newPool(int64(memory / 2)), working: newPool(int64(memory / 2)), large: newPool(int64(atOnce(remote)))}
}

// take raises what *held has of the pool to want, or to all that its tenant can have if that is less.
func (p pool) take(ctx context.Context, c *access.Caller, held *int64, want int64) error {
	more := min(want, p.Size(c)) - *held
	if more <= 0 {
		return nil
	}
	if !p.TryAcquire(c, more) {
		defer turns.Aside(ctx)()
		waiting, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if p.Acquire(waiting, c, more) != nil {
			return cmp.Or(ctx.Err(), errBehind())
		}
	}
	*held += more
	return nil
}

// A permit is the memory to parse and encode one body.
type permit struct {
	owner        *admission
	caller       *access.Caller
	memory, slot int64
}

// work waits for a permit.
func (a *admission) work(ctx context.Context, c *access.Caller, data []byte) (*permit, error) {
	return a.workOn(ctx, c, len(data), bytes.Count(data, []byte("\n")))
}

func (a *admission) workOn(ctx context.Context, c *access.Caller, size, lines int) (p *permit, err error) {
	const perByte, perLine = 3, 64
	if p = (&permit{owner: a, caller: c}); size >= ownFragmentSize {
		err = a.large.take(ctx, c, &p.slot, 1)
	}
	if err == nil {
		err = a.working.take(ctx, c, &p.memory, int64(perByte*size+perLine*lines))
	}
	if err != nil {
		p.release()
	}
	return p, err
}

func (p *permit) release() {
	p.owner.working.Release(p.caller, p.memory)
	p.owner.large.Release(p.caller, p.slot)
}

// meter returns what extends the permit for events that are far larger than their body, as when a protocol
// sends labels once for many events. It cannot wait, since the requests that it would wait for might be waiting for it.
// It is also where parsing lets other tenants have their turn.
func (p *permit) meter(ctx context.Context, limits budget.Limits) *event.Meter {
	const expansion = 8 // of the largest request
	work, most := turns.Of(ctx), p.owner.working.Size(p.caller)
	return &event.Meter{Grown: func(size int64) error {
		work.Pass(ctx)
		more := min(size+size/2, most) - p.memory
		switch {
		case size > max(expansion*int64(limits.MaxRequestSize), 16<<20) || size > 2*most+int64(limits.MaxRequestSize):
			return fault.TooLarge.New("request_too_large", "the request's events take more than %v once unpacked (--max-request-size, --memory); send it in parts", budget.Size(size))
		case more <= 0:
		case !p.owner.working.TryAcquire(p.caller, more):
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
