package catalog

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/varve-db/varve/internal/budget/turns"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/fragment"
)

// opensAtOnce is how many footers a job asks of a remote store together.
const opensAtOnce = 64

// Open opens a fragment of a pinned snapshot. Without a cache, it also passes by that of byte ranges.
func (s *Storage) Open(ctx context.Context, scanner *fragment.Scanner, f *Fragment, cache *fragment.Cache) (*fragment.Reader, error) {
	var file fragment.File
	switch {
	case f.Data != nil:
		file, cache = fragment.Memory(f.Data), nil
	case f.Inline:
		file = cache.Whole(f.Name, func(ctx context.Context) ([]byte, error) { return s.Catalog.Inline(ctx, f.Name) })
	case s.Store.Remote():
		file = distantObject{object{s, f}, cache != nil && s.Ranges != nil}
	default:
		file = object{s, f}
	}
	return scanner.Open(ctx, f.Name, &f.Summary, file, cache)
}

// OpenAll opens fragments for a job, without a cache.
func (s *Storage) OpenAll(ctx context.Context, fragments []*Fragment) ([]*fragment.Reader, error) {
	readers, work := make([]*fragment.Reader, len(fragments)), turns.Of(ctx)
	defer turns.Aside(ctx)()
	fragments = s.withData(ctx, fragments)
	opening, ctx := errgroup.WithContext(ctx)
	if opening.SetLimit(1); s.Store.Remote() && slices.ContainsFunc(fragments, func(f *Fragment) bool { return f.Data == nil }) {
		opening.SetLimit(opensAtOnce)
	}
	for i, f := range fragments {
		opening.Go(func() (err error) {
			defer fault.Recover(&err)
			work.Resume()
			defer work.Leave()
			if err = ctx.Err(); err == nil {
				readers[i], err = s.Open(ctx, new(fragment.Scanner), f, nil)
			}
			return err
		})
	}
	return readers, opening.Wait()
}

// An object is the file of a fragment that is in the store.
type object struct {
	*Storage
	fragment *Fragment
}

func (o object) ReadAt(ctx context.Context, dst []byte, offset int64) error {
	return o.Store.ReadAt(ctx, o.fragment.Name, dst, offset)
}

// Doubt implements fragment.Doubtful.
func (o object) Doubt(ctx context.Context) error {
	o.Repair(ctx, o.fragment)
	if o.Ranges != nil {
		o.Ranges.Forget(o.fragment.Name)
	}
	return nil
}

// A distantObject implements fragment.Distant.
type distantObject struct {
	object
	cached bool
}

func (o distantObject) Fetch(ctx context.Context, dst []byte, offset int64) error {
	if !o.cached {
		return o.ReadAt(ctx, dst, offset)
	}
	return o.Ranges.Fetch(ctx, o.fragment.Name, dst, offset)
}

func (o distantObject) Holds(offset, end int64) bool {
	return o.cached && o.Ranges.Holds(o.fragment.Name, offset, end)
}

func (o distantObject) ReadHeld(dst []byte, offset int64) bool {
	return o.cached && o.Ranges.ReadHeld(o.fragment.Name, dst, offset)
}
