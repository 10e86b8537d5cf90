package catalog

import (
	"context"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/store"
	"github.com/varve-db/varve/internal/store/cache"
	"github.com/varve-db/varve/internal/store/regions"
)

// Storage is all the state that a node works on: the catalog, the store, and its own view of them.
type Storage struct {
	Catalog   Catalog
	Store     store.Store
	Snapshots *Snapshots
	// Ranges is the store again, if that has a cache.
	Ranges *cache.Store
	// Regions are the stores behind Store. It is nil for a data folder's own.
	Regions *regions.Store
	Repairs Repairs
	// Headroom is that of the catalog's disk. It is nil if that is not this node's.
	Headroom *budget.Headroom
}

// NewStorage joins a catalog and a store.
func NewStorage(c Catalog, s store.Store) *Storage {
	ranges, _ := s.(*cache.Store)
	return &Storage{Catalog: c, Store: s, Ranges: ranges, Snapshots: NewSnapshots(c)}
}

// Describe returns the record of a new fragment. The snapshot must stay pinned until it is committed.
func (s *Snapshot) Describe(written *fragment.Written, stage Stage) *Fragment {
	f := &Fragment{Name: NewName(s.Tenant, s.Epoch), Summary: written.Summary, Stage: stage}
	if written.FirstKey != nil {
		f.Delta = &Delta{Key: written.Key, First: written.FirstKey, Last: written.LastKey}
	}
	return f
}

// Commit applies one commit.
func (s *Storage) Commit(ctx context.Context, commit *Commit) (version int64, err error) {
	outcomes, err := s.CommitAll(ctx, commit)
	if err != nil {
		return 0, err
	}
	return outcomes[0].Version, outcomes[0].Err
}

// CommitAll gives commits their ids and applies them. If the catalog's reply is lost it asks again.
func (s *Storage) CommitAll(ctx context.Context, commits ...*Commit) (outcomes []Outcome, err error) {
	const attempts = 3
	for _, c := range commits {
		c.ID = NewID()
	}
	// A repeat is known as one only while the log has the first, so none is made after half that time.
	repeating, cancel := context.WithTimeout(ctx, MinLogRetention/2)
	defer cancel()
	outcomes, err = s.Catalog.Commit(ctx, commits...)
	for i := 1; i < attempts && err != nil && repeating.Err() == nil; i++ {
		if again, problem := s.Catalog.Commit(repeating, commits...); !fault.Is(problem, fault.Canceled) {
			outcomes, err = again, problem
		}
	}
	if err == nil {
		s.Snapshots.committed(commits, outcomes)
	}
	return outcomes, err
}
