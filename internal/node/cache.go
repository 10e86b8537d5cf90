package node

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/store"
	"github.com/varve-db/varve/internal/store/cache"
)

// CacheFolder is where a data folder keeps ranges of a remote store.
const CacheFolder = "cache"

// purgePeriod is how long a node may keep in its caches what another has deleted.
const purgePeriod = 15 * time.Second

// rangeMemory is the part of the caches' share that goes to byte ranges.
func rangeMemory(memory budget.Size) budget.Size { return budget.Divide(memory).Cache / 4 }

// WithCache puts a cache in a data folder beside a store, if that is remote. After an error the store is closed.
func WithCache(s store.Store, dir string, config Config) (store.Store, error) {
	if !s.Remote() {
		return s, nil
	}
	cached, err := cache.Open(s, cache.Config{
		Folder: filepath.Join(dir, CacheFolder), Disk: config.CacheSize, Memory: rangeMemory(config.Memory), Space: config.DiskSpace, Log: config.Log,
	})
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return cached, nil
}

// keepPurging drops from the caches what has been collected, by this node or another, until the context ends.
func (n *Node) keepPurging(ctx context.Context) {
	for {
		select {
		case <-time.After(purgePeriod):
			_ = n.Root.Purge(ctx, "") // a catalog that fails is reported by all else, and the next round makes up for this one
		case <-ctx.Done():
			return
		}
	}
}
