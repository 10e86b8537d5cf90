package ingest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"runtime"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake"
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

func newAdmission(memory budget.Size) *admission {
	return &admission{bodies: newPool(int64(memory / 2)), working: newPool(int64(memory / 2)), large: newPool(int64(runtime.GOMAXPROCS(0) + 1))}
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
			return cmp.Or[error](ctx.Err(), fault.Unavailable.New("busy", "the writer is behind (--memory); try again"))
		}
	}
	*held += more
	return nil
}

// work waits for the memory to parse and encode a body.
func (a *admission) work(ctx context.Context, data []byte) (release func(), err error) {
	const perByte, perLine = 3, 64
	var memory, slot int64
	release = func() { a.working.Release(memory); a.large.Release(slot) }
	if len(data) >= ownFragmentSize {
		err = a.large.take(ctx, &slot, 1)
	}
	if err == nil {
		err = a.working.take(ctx, &memory, int64(perByte*len(data)+perLine*bytes.Count(data, []byte("\n"))))
	}
	if err != nil {
		release()
	}
	return release, err
}

// A body is a request's data, decompressed.
type body struct {
	data  []byte
	held  int64
	owner *admission
}

func (b *body) release() {
	b.owner.bodies.Release(b.held)
	if cap(b.data) >= ownFragmentSize {
		b.owner.buffers.Put(&b.data)
	}
}

func (a *admission) read(ctx context.Context, req Request, limit budget.Size) (*body, error) {
	tooLarge := fault.TooLarge.New("request_too_large", "the request is larger than %v (--max-request-size); send it in parts, as varve load does", limit)
	if req.Size > int64(limit) {
		return nil, tooLarge
	}
	content, compressed, err := intake.Decompress(req.Body)
	if err != nil {
		return nil, unreadable(err)
	}
	defer content.Close() //nolint:errcheck // it only frees a decoder
	size := max(int(req.Size), 0) + 1
	if compressed || req.Size <= 0 {
		size = max(4*size, 64<<10)
	}
	b := &body{owner: a}
	for err == nil {
		if len(b.data) > int(limit) {
			err = tooLarge
		} else if len(b.data) == cap(b.data) {
			err = b.grow(ctx, min(max(size, 2*len(b.data)), int(limit)+1))
		} else {
			var n int
			n, err = content.Read(b.data[len(b.data):cap(b.data)])
			b.data = b.data[:len(b.data)+n]
		}
	}
	if errors.Is(err, io.EOF) && len(b.data) <= int(limit) {
		return b, nil
	} else if errors.Is(err, io.EOF) {
		err = tooLarge
	}
	b.release()
	return nil, unreadable(err)
}

func (b *body) grow(ctx context.Context, size int) error {
	if err := b.owner.bodies.take(ctx, &b.held, int64(size)); err != nil {
		return err
	}
	if size >= ownFragmentSize {
		if spare := b.owner.buffers.Get(); cap(*spare) >= size {
			b.data = append((*spare)[:0], b.data...)
			return nil
		}
		size += size / 32 // so that it also serves the next request of about this size
	}
	b.data = append(make([]byte, 0, size), b.data...)
	return nil
}

func unreadable(err error) error {
	if fault.Is(err, fault.Internal) {
		return fault.Invalid.New("malformed", "the request's body could not be read: %v", err)
	}
	return err
}
