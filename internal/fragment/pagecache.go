package fragment

import "sync"

// pageOverhead is what a piece takes in a map.
const pageOverhead = 96

// A pageCache holds pieces in two generations. When the young one is full the old one is dropped, and a piece that
// is used again moves to the young one. A scan reads thousands of pages, so upkeep for each must be this slight.
type pageCache struct {
	limit int64

	mu                 sync.RWMutex
	young, old         map[cacheKey][]byte
	youngSize, oldSize int64
}

func (c *pageCache) get(key cacheKey) []byte {
	c.mu.RLock()
	piece, stale := c.young[key], []byte(nil)
	if piece == nil {
		stale = c.old[key]
	}
	c.mu.RUnlock()
	if stale != nil {
		c.put(key, stale)
		return stale
	}
	return piece
}

func (c *pageCache) put(key cacheKey, piece []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.young == nil || c.youngSize > c.limit/2 {
		c.old, c.oldSize, c.young, c.youngSize = c.young, c.youngSize, map[cacheKey][]byte{}, 0
	}
	c.young[key], c.youngSize = piece, c.youngSize+int64(cap(piece))+pageOverhead
}

func (c *pageCache) drop(unwanted func(fragment string) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for size, pieces := range map[*int64]map[cacheKey][]byte{&c.youngSize: c.young, &c.oldSize: c.old} {
		for key, piece := range pieces {
			if unwanted(key.fragment) {
				*size -= int64(cap(piece)) + pageOverhead
				delete(pieces, key)
			}
		}
	}
}

func (c *pageCache) size() int64 {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.youngSize + c.oldSize
}

// PageAllowance returns how many bytes of pages one query may add. A larger scan would only push out its own.
func (c *Cache) PageAllowance() int64 { return c.pages.limit / 3 }
