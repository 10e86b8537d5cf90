package ingest

import (
	"context"
	"errors"
	"io"

	"github.com/klauspost/compress/snappy"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/budget/turns"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake"
)

// A body is a request's data, decompressed.
type body struct {
	data   []byte
	held   int64
	owner  *admission
	caller *access.Caller
}

func (b *body) release() {
	b.owner.bodies.Release(b.caller, b.held)
	if cap(b.data) >= ownFragmentSize {
		b.owner.buffers.Put(&b.data)
	}
}

func (a *admission) read(ctx context.Context, c *access.Caller, req Request, limit budget.Size) (*body, error) {
	tooLarge := fault.TooLarge.New("request_too_large", "the request is larger than %v (--max-request-size); send it in parts, as varve load does", limit)
	if req.Size > int64(limit) {
		return nil, tooLarge
	}
	codings, err := intake.CodingsOf(req.Coding)
	if err != nil {
		return nil, err
	}
	from := &sender{Reader: req.Body}
	content, err := codings.Open(from)
	if err != nil {
		return nil, unreadable(err)
	}
	defer content.Close() //nolint:errcheck // it only frees a decoder
	var window int64
	if err := a.windows.take(ctx, c, &window, content.Window); err != nil {
		return nil, err
	}
	defer a.windows.Release(c, window)
	if content.Compressed {
		var done func()
		ctx, done = turns.Compute(ctx)
		defer done()
		from.work = turns.Of(ctx)
	}
	size := max(int(req.Size), 0) + 1
	if content.Compressed || req.Size <= 0 {
		size = max(4*size, 64<<10)
	}
	b := &body{owner: a, caller: c}
	for err == nil {
		if len(b.data) > int(limit) {
			err = tooLarge
		} else if len(b.data) == cap(b.data) {
			err = b.grow(ctx, min(max(size, 2*len(b.data)), int(limit)+1))
		} else {
			var n int
			from.work.Pass(ctx)
			n, err = content.Read(b.data[len(b.data):cap(b.data)])
			b.data = b.data[:len(b.data)+n]
		}
	}
	switch {
	case !errors.Is(err, io.EOF):
	case len(b.data) > int(limit):
		err = tooLarge
	case !codings.Snappy || len(b.data) == 0:
		return b, nil
	default:
		if size, err = snappy.DecodedLen(b.data); err == nil && size > int(limit) {
			err = tooLarge
		} else if err = b.unsnap(ctx, size); err == nil {
			return b, nil
		}
	}
	b.release()
	return nil, unreadable(err)
}

// unsnap replaces a snappy block with its content, which has a given size.
func (b *body) unsnap(ctx context.Context, size int) error {
	const maxRatio = 22 // three bytes copy up to 64
	if size > maxRatio*len(b.data) {
		return snappy.ErrCorrupt
	}
	packed := b.data
	if err := b.owner.bodies.take(ctx, b.caller, &b.held, int64(len(packed)+size)); err != nil {
		return err
	}
	b.data = nil
	if err := b.grow(ctx, size); err != nil {
		return err
	}
	content, err := snappy.Decode(b.data[:size], packed)
	b.data = content
	return err
}

func (b *body) grow(ctx context.Context, size int) error {
	if err := b.owner.bodies.take(ctx, b.caller, &b.held, int64(size)); err != nil {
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
