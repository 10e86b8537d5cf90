package regions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/store"
)

// Reach says how many regions a write waits for.
type Reach uint8

// The reaches.
const (
	// Enough is the nearest Min regions, for a write that a sender waits for.
	Enough Reach = iota
	// Everywhere is all the active regions that are up, and at least Min.
	Everywhere
)

const (
	// A write to Enough regions turns to a further one each time that so long has passed, and as long again for each hedgeBytes.
	hedgeTime, hedgeBytes = 500 * time.Millisecond, 8 << 20
	// A write to Everywhere that has enough copies waits for the rest this long, and stragglerFactor times as long as those took.
	stragglerTime, stragglerFactor = 5 * time.Second, 4
)

var errSlow = errors.New("it is far slower than the others")

// Writable gives an error if fewer than Min regions could take a write. A nil Store gives none.
func (s *Store) Writable() error {
	if up, _ := s.Active(); s == nil || up.Len() >= s.config.Min {
		return nil
	}
	return s.tooFew()
}

// tooFew gives the causes on further lines, as store.Unavailable does.
func (s *Store) tooFew() error {
	var states []string
	var causes strings.Builder
	for _, m := range *s.members.Load() {
		state := "is up"
		if problem := m.problem(); m.Draining {
			state = "is draining"
		} else if problem != nil {
			state = "is away"
			fmt.Fprintf(&causes, "\n%s: %v", m.Name, problem)
		}
		states = append(states, m.Name+" "+state)
	}
	return fault.Unavailable.New("too_few_regions", "a write needs %d of the regions (--min-regions), and %s; try again%s", s.config.Min, strings.Join(states, ", "), &causes)
}

// Place stores a new object, and returns the regions that have it. Others may have it too.
func (s *Store) Place(ctx context.Context, name string, data []byte, reach Reach) (Set, error) {
	return s.spread(ctx, len(data), reach, func(ctx context.Context, one store.Store) error { return one.Put(ctx, name, data) })
}

// Put implements store.Store.
func (s *Store) Put(ctx context.Context, name string, data []byte) error {
	_, err := s.Place(ctx, name, data, Everywhere)
	return err
}

// Publish implements store.Store.
func (s *Store) Publish(ctx context.Context, name string, data []byte) error {
	_, err := s.spread(ctx, len(data), Everywhere, func(ctx context.Context, one store.Store) error { return one.Publish(ctx, name, data) })
	return err
}

func (s *Store) spread(ctx context.Context, size int, reach Reach, write func(context.Context, store.Store) error) (held Set, err error) {
	left := slices.DeleteFunc(slices.Clone(s.nearest()), func(m *member) bool { return m.Draining || m.problem() != nil })
	if len(left) < s.config.Min {
		return 0, s.tooFew()
	} else if s.isAlone() {
		return left[0].Set(), write(ctx, left[0].store())
	}
	type outcome struct {
		*member
		err error
	}
	var writes sync.WaitGroup
	defer writes.Wait() // the caller may reuse the bytes
	writing, cancel := context.WithCancel(ctx)
	defer cancel()
	outcomes, waiting, began := make(chan outcome, len(left)), map[*member]bool{}, time.Now()
	another := func() {
		if len(left) > 0 {
			m := left[0]
			left, waiting[m] = left[1:], true
			writes.Go(func() { outcomes <- outcome{m, write(writing, m.store())} })
		}
	}
	for len(left) > 0 && (reach == Everywhere || len(waiting) < s.config.Min) {
		another()
	}
	hedge := time.NewTicker(hedgeTime + hedgeTime*time.Duration(size)/hedgeBytes)
	defer hedge.Stop()
	var patience <-chan time.Time
	for len(waiting) > 0 && (reach == Everywhere || held.Len() < s.config.Min) {
		select {
		case <-hedge.C:
			another()
		case <-patience:
			for m := range waiting {
				m.until.Store(time.Now().Add(holdOff).UnixNano())
				s.fail(m, errSlow)
			}
			return held, nil
		case o := <-outcomes:
			if delete(waiting, o.member); ctx.Err() != nil {
				return 0, ctx.Err()
			} else if o.err != nil {
				s.fail(o.member, o.err)
				another()
			} else if held |= o.Set(); held.Len() == s.config.Min {
				patience = time.After(stragglerTime + stragglerFactor*time.Since(began))
			}
		}
	}
	if held.Len() < s.config.Min {
		return 0, s.tooFew()
	}
	return held, nil
}

// Delete implements store.Store. It fails only if no region could do it.
func (s *Store) Delete(ctx context.Context, name string) error {
	members := s.nearest()
	errs := make([]error, len(members))
	var deletions sync.WaitGroup
	for i, m := range members {
		if problem := m.problem(); problem != nil {
			errs[i] = m.Away(problem)
			continue
		}
		deletions.Go(func() {
			if errs[i] = m.store().Delete(ctx, name); errs[i] != nil && ctx.Err() == nil {
				s.fail(m, errs[i])
			}
		})
	}
	if deletions.Wait(); slices.Contains(errs, nil) {
		return ctx.Err()
	}
	return errs[0]
}
