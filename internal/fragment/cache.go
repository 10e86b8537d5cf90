package fragment

import (
	"context"
	"math"

	"github.com/maypok86/otter/v2"
)

// A Cache keeps parsed footers and dictionaries, and apart from them pages as they are stored, which
// then need no read and no checksum. Fragments are immutable and their names are never
// reused, so nothing in it goes stale. A nil Cache keeps nothing.
type Cache struct {
	entries *otter.Cache[cacheKey, cacheEntry]
	pages   pageCache
}

type cacheKey struct {
	fragment string
	offset   int64
}

type cacheEntry struct {
	value any
	size  int
}

// NewCache returns a cache of about this many bytes, a fifth of them for pages.
func NewCache(size int64) *Cache {
	return &Cache{pages: pageCache{limit: size / 5}, entries: otter.Must(&otter.Options[cacheKey, cacheEntry]{
		MaximumWeight: uint64(max(size-size/5, 1)),
		Weigher:       func(_ cacheKey, e cacheEntry) uint32 { return uint32(min(e.size+128, math.MaxUint32)) },
		Executor:      func(work func()) { work() },
		Logger:        new(otter.NoopLogger),
	})}
}

// Size returns the bytes that the cache holds.
func (c *Cache) Size() int64 { return int64(c.entries.WeightedSize()) + c.pages.size() }

// Fragments visits the name of each fragment that the cache holds a part of, perhaps several times.
func (c *Cache) Fragments(visit func(name string)) {
	for key := range c.entries.Keys() {
		visit(key.fragment)
	}
	c.pages.drop(func(name string) bool { visit(name); return false })
}

// Forget drops all that the cache holds of some fragments.
func (c *Cache) Forget(names map[string]bool) {
	for key := range c.entries.Keys() {
		if names[key.fragment] {
			c.entries.Invalidate(key)
		}
	}
	c.pages.drop(func(name string) bool { return names[name] })
}

// cached returns the value under key, loading it once however many ask at the same time.
func cached[T any](ctx context.Context, c *Cache, key cacheKey, load func(context.Context) (T, int, error)) (T, error) {
	if c == nil {
		value, _, err := load(ctx)
		return value, err
	}
	entry, err := c.entries.Get(ctx, key, otter.LoaderFunc[cacheKey, cacheEntry](func(ctx context.Context, _ cacheKey) (cacheEntry, error) {
		value, size, err := load(context.WithoutCancel(ctx)) // other queries may be waiting for it
		return cacheEntry{value, size}, err
	}))
	value, _ := entry.value.(T)
	return value, err
}

// peek returns the value under a key, or nil.
func (c *Cache) peek(key cacheKey) any {
	if c == nil {
		return nil
	}
	entry, _ := c.entries.GetIfPresent(key)
	return entry.value
}

// parsed returns what parse makes of the piece at an offset, from the cache if it can. A distant
// piece is read before others are made to wait for it, since they could neither give up nor step aside.
func parsed[T any](ctx context.Context, r *Reader, offset int64, read func(context.Context) ([]byte, error), parse func([]byte) (T, int, error)) (none T, err error) {
	key := cacheKey{r.Name, offset}
	var data []byte
	if r.far != nil {
		if value, ok := r.cache.peek(key).(T); ok {
			return value, nil
		} else if data, err = read(ctx); err != nil {
			return none, err
		}
	}
	return cached(ctx, r.cache, key, func(ctx context.Context) (T, int, error) {
		if r.far == nil {
			if data, err = read(ctx); err != nil {
				return none, 0, err
			}
		}
		return parse(data)
	})
}
