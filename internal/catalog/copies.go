package catalog

import (
	"context"
	"errors"
	"time"

	"github.com/varve-db/varve/internal/store/regions"
)

// Copies is what a catalog knows of the regions that hold each stored fragment of the latest versions.
// That is the one thing about a fragment that changes. It only grows, and it makes no version.
type Copies interface {
	// Holders lists the sets of regions that hold some fragment. It costs no more for many fragments than for few.
	Holders(ctx context.Context) ([]regions.Set, error)
	// HeldBy lists by name, from after one, the fragments that exactly these regions hold.
	HeldBy(ctx context.Context, held regions.Set, after string, limit int) ([]*Fragment, error)
	// Holding totals those of a tenant, or of all if that is "".
	Holding(ctx context.Context, tenant string, held regions.Set) (Holding, error)
	// Stored returns the fragment with a name, or nil.
	Stored(ctx context.Context, name string) (*Fragment, error)
	// AddCopies records that further regions hold some fragments. It may pass over those that a commit is removing.
	AddCopies(ctx context.Context, names []string, reached regions.Set) error
}

// A Holding is the total of some fragments.
type Holding struct {
	Fragments, Size int64
	// Age is the time since the first of them was committed.
	Age time.Duration
}

func (h *Holding) add(other Holding) {
	h.Fragments, h.Size, h.Age = h.Fragments+other.Fragments, h.Size+other.Size, max(h.Age, other.Age)
}

// Lacking totals, for each of some sets of regions, the fragments that none of that set holds. The tenant may be "", for all.
func Lacking(ctx context.Context, copies Copies, tenant string, sets ...regions.Set) ([]Holding, error) {
	holders, err := copies.Holders(ctx)
	if err != nil {
		return nil, err
	}
	lacking := make([]Holding, len(sets))
	for _, held := range holders {
		var holding *Holding
		for i, set := range sets {
			if held&set != 0 {
				continue
			} else if holding == nil {
				holding = new(Holding)
				if *holding, err = copies.Holding(ctx, tenant, held); err != nil {
					return nil, err
				}
			}
			lacking[i].add(*holding)
		}
	}
	return lacking, nil
}

// Put stores a new fragment, and notes in it the regions that have it.
func (s *Storage) Put(ctx context.Context, f *Fragment, data []byte, reach regions.Reach) (err error) {
	if s.Regions == nil {
		f.Regions = regions.First
		return s.Store.Put(ctx, f.Name, data)
	}
	f.Regions, err = s.Regions.Place(ctx, f.Name, data, reach)
	return err
}

// Copy puts a fragment, checked whole, in the active regions that are up and lack it. It returns those that took it.
func (s *Storage) Copy(ctx context.Context, f *Fragment) (reached regions.Set, err error) {
	data, _, err := s.examine(ctx, f, untilSound)
	if err != nil {
		return 0, err
	}
	up, _ := s.Regions.Active()
	for _, region := range s.Regions.Statuses() {
		if up&^f.Regions&region.Set() == 0 {
			continue
		} else if problem := region.Store.Publish(ctx, f.Name, data); problem != nil {
			err = errors.Join(err, problem)
		} else {
			reached |= region.Set()
		}
	}
	return reached, err
}
