// Package dedupe keeps a table from taking an event whose id it has taken within its window.
//
// The ids are rows of a hidden table, committed with their events, so jobs, backups and regions treat them as any rows.
// Each node keeps an index of them, which is only a cache. These hold:
//
//   - A write claims its new ids before it encodes its events. Another on the same node that has one of them waits for its outcome.
//   - A commit of ids has a catalog.Check, so it is applied only if its node has read all that other nodes committed before it.
//   - Reading an id that is claimed spoils the claim, whose write must then begin again. Otherwise a failed Check costs only another commit.
package dedupe

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/varve-db/varve/internal/catalog"
)

// An index that is not used spills after idleTime, and is forgotten after unusedTime.
const idleTime, unusedTime = time.Minute, time.Hour

// Config sets up a Keeper.
type Config struct {
	// Memory is for all tables. With too little for their filters, more look-ups go to the disk.
	Memory int64
	Folder string // for temporary files
	MaxIDs int    // in one write
	Now    func() time.Time
}

// A Keeper has the indexes of a node. It is safe for concurrent use.
type Keeper struct {
	config          Config
	storage         *catalog.Storage
	recent, filters atomic.Int64 // bytes
	background      sync.WaitGroup

	mu      sync.Mutex
	indexes map[indexKey]*index
	swept   time.Time
}

// New returns a Keeper, which must be closed.
func New(storage *catalog.Storage, config Config) *Keeper {
	return &Keeper{config: config, storage: storage, indexes: map[indexKey]*index{}}
}

// Memory returns about how many bytes the indexes hold.
func (k *Keeper) Memory() int64 { return k.recent.Load() + k.filters.Load() }

// room returns the memory that a new run may take: a part of what is left, so that the next has some too.
func (k *Keeper) room() int64 { return max(k.config.Memory/4*3-k.filters.Load(), 0) / 4 }

// Close frees the indexes, once no write is open.
func (k *Keeper) Close() {
	k.mu.Lock()
	for _, x := range k.indexes {
		x.close()
	}
	k.mu.Unlock()
	k.background.Wait()
}

func (x *index) close() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.empty(0)
}

// use returns a table's index, until release.
func (k *Keeper) use(key indexKey) *index {
	k.mu.Lock()
	defer k.mu.Unlock()
	x, now := k.indexes[key], k.config.Now()
	if x == nil {
		x = k.newIndex(key)
		k.indexes[key] = x
	}
	if x.users++; now.Sub(k.swept) > idleTime {
		k.swept = now
		k.sweep(now)
	}
	return x
}

func (k *Keeper) release(x *index) {
	k.mu.Lock()
	defer k.mu.Unlock()
	x.users, x.used = x.users-1, k.config.Now()
}

// sweep takes memory from the indexes that are not in use.
func (k *Keeper) sweep(now time.Time) {
	var idle []*index
	for key, x := range k.indexes {
		if x.users == 0 && now.Sub(x.used) > unusedTime {
			delete(k.indexes, key)
			x.close()
		} else if x.users == 0 && now.Sub(x.used) > idleTime {
			idle = append(idle, x)
		}
	}
	k.background.Go(func() {
		for _, x := range idle {
			x.mu.Lock()
			_ = x.tidy(0, true) // which has no time from the catalog to expire by; a write reports what fails here
			x.mu.Unlock()
		}
	})
}
