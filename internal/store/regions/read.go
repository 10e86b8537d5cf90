package regions

import (
	"cmp"
	"context"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/store"
)

// anywhere calls read for one region after another, until it succeeds. Those that are away come last, since they may have the only copy.
func (s *Store) anywhere(ctx context.Context, name string, read func(store.Store) error) error {
	var missing, unreachable error
	for _, m := range s.nearest() {
		away := m.problem()
		if m.store() == nil {
			unreachable = cmp.Or(unreachable, m.Away(away))
			continue
		}
		switch err := read(m.store()); {
		case err == nil:
			if m.Name != s.config.Own && !s.isAlone() {
				s.Stats.Fallbacks.Add(1)
			}
			if missing != nil && s.config.Missed != nil {
				s.config.Missed(name)
			}
			return nil
		case ctx.Err() != nil || s.isAlone():
			return err
		case fault.Is(err, fault.Corrupt):
			missing = cmp.Or(missing, err)
		default:
			s.fail(m, err)
			unreachable = cmp.Or(unreachable, m.Away(err))
		}
	}
	return cmp.Or(unreachable, missing)
}

// Away is the error for what cannot be done without the region.
func (r Region) Away(cause error) error {
	return store.Unavailable("the region "+r.Name+" is away", cause)
}

// Size implements store.Store.
func (s *Store) Size(ctx context.Context, name string) (size int64, err error) {
	err = s.anywhere(ctx, name, func(one store.Store) (err error) {
		size, err = one.Size(ctx, name)
		return err
	})
	return size, err
}

// ReadAt implements store.Store.
func (s *Store) ReadAt(ctx context.Context, name string, dst []byte, offset int64) error {
	return s.anywhere(ctx, name, func(one store.Store) error { return one.ReadAt(ctx, name, dst, offset) })
}

// ReadWhole implements store.Store.
func (s *Store) ReadWhole(ctx context.Context, name string, dst []byte) error {
	return s.anywhere(ctx, name, func(one store.Store) error { return one.ReadWhole(ctx, name, dst) })
}

// List implements store.Store. It gives what any region that is up has.
func (s *Store) List(ctx context.Context, folder string, visit func(name string) error) error {
	members, seen := s.nearest(), map[string]bool{}
	if problem := members[0].problem(); problem != nil {
		return members[0].Away(problem)
	} else if len(members) == 1 {
		return members[0].store().List(ctx, folder, visit)
	}
	for _, m := range members {
		if m.problem() != nil {
			continue
		}
		err := m.store().List(ctx, folder, func(name string) error {
			if seen[name] {
				return nil
			}
			seen[name] = true
			return visit(name)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
