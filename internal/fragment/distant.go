package fragment

import (
	"context"
	"slices"
	"sync"

	"github.com/varve-db/varve/internal/budget/turns"
	"github.com/varve-db/varve/internal/fault"
)

// SmallSize is the size up to which a distant fragment is read whole with its footer. A round trip takes longer than that many bytes do.
const SmallSize = 512 << 10

// A Distant is a File for which ReadAt costs a round trip. It may have a cache, which ReadAt passes by.
type Distant interface {
	File
	// Fetch is ReadAt through the cache.
	Fetch(ctx context.Context, dst []byte, offset int64) error
	// Holds reports whether the cache has a range, and ReadHeld reads one if it has.
	Holds(offset, end int64) bool
	ReadHeld(dst []byte, offset int64) bool
}

// A Doubtful is a File that may have sounder bytes than those it has given.
type Doubtful interface {
	// Doubt is told that some were missing or failed their checksum. They are then read once more, by ReadAt.
	Doubt(ctx context.Context) error
}

// distant is one Reader's use of a Distant: the spans that have been read ahead for it, or are on their way.
type distant struct {
	Distant
	mu    sync.Mutex
	spans []*span
}

type span struct {
	extent
	arrived chan struct{}
	data    []byte
	err     error
}

type extent struct{ offset, end int64 }

func (e extent) size() int64 { return e.end - e.offset }

func (d *distant) add(e extent) *span {
	s := &span{extent: e, arrived: make(chan struct{})}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.spans = append(d.spans, s)
	return s
}

func (d *distant) find(e extent) *span {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, s := range d.spans {
		if s.offset <= e.offset && e.end <= s.end {
			return s
		}
	}
	return nil
}

func (d *distant) drop(unwanted func(*span) bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.spans = slices.DeleteFunc(d.spans, unwanted)
}

func (d *distant) fill(ctx context.Context, s *span) {
	defer close(s.arrived)
	defer fault.Recover(&s.err)
	s.data = make([]byte, s.size())
	s.err = d.Fetch(ctx, s.data, s.offset)
}

// take fills dst from a span, or from the cache, and reports whether that settles the read.
func (d *distant) take(ctx context.Context, dst []byte, offset int64) (settled bool, err error) {
	s := d.find(extent{offset, offset + int64(len(dst))})
	if s == nil {
		return d.ReadHeld(dst, offset), nil
	}
	select {
	case <-s.arrived:
	default:
		defer turns.Aside(ctx)()
		select {
		case <-s.arrived:
		case <-ctx.Done():
			return true, ctx.Err()
		}
	}
	if s.err == nil {
		copy(dst, s.data[offset-s.offset:])
	}
	// A span that was given up, or that runs past the end of a file which is cut short, says nothing of this piece.
	return !fault.Is(s.err, fault.Canceled) && !fault.Is(s.err, fault.Corrupt), s.err
}

// Drop lets go of all that has been read ahead.
func (r *Reader) Drop() {
	if r.far != nil {
		r.far.drop(func(*span) bool { return true })
	}
}

// readFar is read for a distant fragment.
func (s *Scanner) readFar(ctx context.Context, r *Reader, dst []byte, offset int64) error {
	if settled, err := r.far.take(ctx, dst, offset); settled {
		return err
	} else if s.Missed != nil {
		s.Missed(r, offset)
	}
	// A reader without a cache is a job's. Unless that has said what it wants, it wants most of the fragment.
	all := extent{0, r.Summary.Size}
	if (r.Footer == nil && all.end <= SmallSize || r.Footer != nil && r.cache == nil) && r.far.find(all) == nil {
		s.Reads, s.BytesRead = s.Reads+1, s.BytesRead+all.end
		resume := turns.Aside(ctx)
		r.far.fill(ctx, r.far.add(all))
		resume()
	}
	if settled, err := r.far.take(ctx, dst, offset); settled {
		return err
	}
	s.Reads, s.BytesRead = s.Reads+1, s.BytesRead+int64(len(dst))
	defer turns.Aside(ctx)()
	return r.far.Fetch(ctx, dst, offset)
}

// read fills dst from an offset of a fragment, and has check look at it. What seems damaged gets a second chance.
func (s *Scanner) read(ctx context.Context, r *Reader, dst []byte, offset int64, check func() error) (err error) {
	if r.far != nil {
		err = s.readFar(ctx, r, dst, offset)
	} else {
		s.Reads, s.BytesRead = s.Reads+1, s.BytesRead+int64(len(dst))
		err = r.file.ReadAt(ctx, dst, offset)
	}
	if err == nil {
		if err = check(); err == nil {
			return nil
		}
	}
	file, doubtful := r.file.(Doubtful)
	if !doubtful || !fault.Is(err, fault.Corrupt) {
		return err
	}
	defer turns.Aside(ctx)()
	if r.far != nil {
		r.far.drop(func(s *span) bool { return s.offset < offset+int64(len(dst)) && offset < s.end })
	}
	s.Reads, s.BytesRead = s.Reads+1, s.BytesRead+int64(len(dst))
	if err := file.Doubt(ctx); err != nil {
		return err
	} else if err := r.file.ReadAt(ctx, dst, offset); err != nil {
		return err
	}
	return check()
}
