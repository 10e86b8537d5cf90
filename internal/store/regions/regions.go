// Package regions makes one store of the stores of several regions.
//
// An object has the same name and bytes wherever it is, so any copy will do, and nothing needs to agree on which regions are up:
//
//   - A write returns once enough regions have it, and says which. The catalog records that, and workers make the other copies.
//   - A read tries the node's own region and then the others. An object is missing only if every region says so.
//   - A deletion leaves out a region that is away. What that keeps is unknown to the catalog, and is swept when it is back.
//
// With one region there is nothing to fall back on, so it is never taken for away, and each call goes straight to its store.
package regions

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/varve-db/varve/internal/store"
)

// A Set has a bit for each region's id. It is a stored format.
type Set int64

// First is the set of the region that a catalog begins with. A data folder's store counts as that.
const First Set = 1

// MaxID is the highest id. None is used twice, since fragments keep the bits of regions that are gone.
const MaxID = 62

// Len returns how many regions are in the set.
func (s Set) Len() int { return bits.OnesCount64(uint64(s)) }

// Has reports whether all of another set is in this one.
func (s Set) Has(other Set) bool { return s&other == other }

// A Region is a store with its own nodes. The tags are a stored format.
type Region struct {
	ID      int    `json:"id"`
	Name    string `json:"name"`
	Address string `json:"address"`
	// Draining says that it gets nothing new, and its copies do not count.
	Draining bool `json:"draining,omitempty"`
}

// Set returns the set of this region alone.
func (r Region) Set() Set { return 1 << r.ID }

// Config sets up a Store.
type Config struct {
	// Cluster is what every region's marker must name.
	Cluster string
	// Own is the name of the node's region.
	Own string
	// Min is how many regions must have an object before a write returns.
	Min  int
	Open func(ctx context.Context, address string) (store.Store, error)
	// Missed is told of an object that a nearer region lacks and a further one has. It must not wait, and may be nil.
	Missed func(name string)
	Log    *slog.Logger
}

// Stats count what a Store has done.
type Stats struct {
	// Fallbacks are reads that the node's own region did not answer.
	Fallbacks atomic.Int64
}

// A Store implements store.Store. The methods that say so also work on a nil one, which stands for a single store.
type Store struct {
	Stats Stats

	config   Config
	members  atomic.Pointer[[]*member] // by id
	returned atomic.Pointer[time.Time]

	mu      sync.Mutex
	retired []*link // of regions that are gone, and that calls may still be using
}

type member struct {
	Region
	*link
}

// New returns a store with no regions. Update and Probe must follow.
func New(config Config) *Store {
	s := &Store{config: config}
	s.members.Store(new([]*member))
	return s
}

// Update says which regions there are. A new one is away until it has been probed.
func (s *Store) Update(regions []Region) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before, members := slices.Clone(*s.members.Load()), []*member(nil)
	for _, r := range regions {
		m := &member{r, newLink()}
		if i := slices.IndexFunc(before, func(old *member) bool { return old.ID == r.ID && old.Address == r.Address }); i >= 0 {
			m.link = before[i].link
			before = slices.Delete(before, i, i+1)
		}
		members = append(members, m)
	}
	for _, gone := range before {
		s.retired = append(s.retired, gone.link)
	}
	s.members.Store(&members)
}

// nearest lists the regions in the order to try them in: those that are up, the node's own first and then the quickest.
func (s *Store) nearest() []*member {
	members := *s.members.Load()
	if len(members) == 1 {
		return members
	}
	rank := map[*member]int64{}
	for _, m := range members {
		if m.problem() != nil {
			rank[m] = 1 << 62
		} else if m.Name != s.config.Own {
			rank[m] = 1 + m.latency.Load()
		}
	}
	return slices.SortedStableFunc(slices.Values(members), func(a, b *member) int { return cmp.Compare(rank[a], rank[b]) })
}

// A Status is what a node knows of a region.
type Status struct {
	Region
	Own bool
	// Problem is why it is away, and nil while it is up.
	Problem error
	// Store is that region's alone. It is nil until the region has been reached.
	Store store.Store
}

// State returns away, draining or up.
func (s Status) State() string {
	if s.Problem != nil {
		return "away"
	} else if s.Draining {
		return "draining"
	}
	return "up"
}

// Statuses lists the regions, nearest first. A nil Store has none.
func (s *Store) Statuses() (statuses []Status) {
	if s == nil {
		return nil
	}
	for _, m := range s.nearest() {
		statuses = append(statuses, Status{m.Region, m.Name == s.config.Own, m.problem(), m.store()})
	}
	return statuses
}

// Active returns the regions that are not draining, as those that are up and those that are away. A nil Store has none.
func (s *Store) Active() (up, away Set) {
	if s == nil {
		return 0, 0
	}
	for _, m := range *s.members.Load() {
		if !m.Draining && m.problem() == nil {
			up |= m.Set()
		} else if !m.Draining {
			away |= m.Set()
		}
	}
	return up, away
}

// Remote implements store.Store.
func (s *Store) Remote() bool {
	first := s.nearest()[0].store()
	return first == nil || first.Remote()
}

// Close implements store.Store.
func (s *Store) Close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range *s.members.Load() {
		s.retired = append(s.retired, m.link)
	}
	for _, l := range s.retired {
		if opened := l.store(); opened != nil {
			err = errors.Join(err, opened.Close())
		}
	}
	s.retired = nil
	return err
}
