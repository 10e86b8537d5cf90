package fragment

// HasWhole reports whether the cache has the bytes that Whole would fetch.
func (c *Cache) HasWhole(name string) bool {
	_, has := c.entries.GetIfPresent(cacheKey{name, -1})
	return has
}

// KeepWhole gives the cache those bytes ahead of time.
func (c *Cache) KeepWhole(name string, data []byte) {
	c.entries.SetIfAbsent(cacheKey{name, -1}, cacheEntry{Memory(data), len(data)})
}
