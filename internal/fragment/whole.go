package fragment

import (
	"context"
	"sync/atomic"
)

// wholeOffset stands for all of a fragment in the key of a cache.
const wholeOffset = -1

// Whole returns a File that fetches all its bytes when first read, and keeps them in the cache.
func (c *Cache) Whole(name string, fetch func(context.Context) ([]byte, error)) File {
	return &wholeFile{cache: c, name: name, fetch: fetch}
}

type wholeFile struct {
	cache *Cache
	name  string
	fetch func(context.Context) ([]byte, error)
	data  atomic.Pointer[Memory]
}

func (f *wholeFile) ReadAt(ctx context.Context, dst []byte, offset int64) error {
	if f.data.Load() == nil {
		data, err := cached(ctx, f.cache, cacheKey{f.name, wholeOffset}, func(ctx context.Context) (Memory, int, error) {
			data, err := f.fetch(ctx)
			return data, len(data), err
		})
		if err != nil {
			return err
		}
		f.data.Store(&data)
	}
	return f.data.Load().ReadAt(ctx, dst, offset)
}

// HasWhole reports whether the cache has the bytes that Whole would fetch.
func (c *Cache) HasWhole(name string) bool {
	_, has := c.entries.GetIfPresent(cacheKey{name, wholeOffset})
	return has
}

// KeepWhole gives the cache those bytes ahead of time.
func (c *Cache) KeepWhole(name string, data []byte) {
	c.entries.SetIfAbsent(cacheKey{name, wholeOffset}, cacheEntry{Memory(data), len(data)})
}
