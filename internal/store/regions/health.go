package regions

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/store"
)

const (
	// probeTime is how long a region's marker may take to read.
	probeTime = 5 * time.Second
	// holdOff is how long a region that was too slow for a write stays away, however quickly it gives its marker.
	holdOff = 30 * time.Second
)

var errUnprobed = errors.New("it has not been reached yet")

// A link is the way to one region's store, and how that has gone lately.
type link struct {
	opened  atomic.Pointer[store.Store]
	failure atomic.Pointer[error] // nil while it is up
	until   atomic.Int64          // before which it is not probed
	latency atomic.Int64
	probing atomic.Bool
}

func newLink() *link {
	l := new(link)
	l.failure.Store(&errUnprobed)
	return l
}

func (l *link) store() store.Store {
	if opened := l.opened.Load(); opened != nil {
		return *opened
	}
	return nil
}

func (l *link) problem() error {
	if failure := l.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

func (s *Store) isAlone() bool { return len(*s.members.Load()) == 1 }

// fail takes a region for away until a probe finds it well.
func (s *Store) fail(m *member, err error) {
	if s.isAlone() && m.problem() == nil {
		return
	} else if before := m.failure.Swap(&err); before == nil || before == &errUnprobed {
		s.config.Log.Warn("a region is away", "region", m.Name, "error", err)
	}
}

// Probe reads the marker of each region, which a bucket that was emptied or replaced does not have. It returns when all
// have answered or failed. It may run many times at once: a region that is slow to fail holds up only the first.
func (s *Store) Probe(ctx context.Context) {
	var probes sync.WaitGroup
	defer probes.Wait()
	for _, m := range *s.members.Load() {
		if s.isAlone() && m.problem() == nil || time.Now().UnixNano() < m.until.Load() || !m.probing.CompareAndSwap(false, true) {
			continue
		}
		probes.Go(func() {
			defer m.probing.Store(false)
			if err := s.probe(ctx, m); err != nil && ctx.Err() == nil {
				s.fail(m, err)
			} else if err != nil {
				return
			} else if before := m.failure.Swap(nil); before != nil && before != &errUnprobed {
				s.returned.Store(new(time.Now()))
				s.config.Log.Info("a region is back", "region", m.Name)
			}
		})
	}
}

func (s *Store) probe(ctx context.Context, m *member) (err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTime)
	defer cancel()
	if m.store() == nil {
		opened, err := s.config.Open(ctx, m.Address)
		if err != nil {
			return err
		}
		m.opened.Store(&opened)
	}
	want, began := Marker{s.config.Cluster, m.ID}.encode(), time.Now()
	got := make([]byte, len(want))
	switch err := m.store().ReadWhole(ctx, MarkerName, got); {
	case fault.Is(err, fault.Corrupt) || err == nil && !bytes.Equal(got, want):
		return errors.New("its store has been emptied or replaced; remove the region, and add it again to fill it")
	case fault.Is(err, fault.Canceled):
		return errors.New("its store does not answer")
	case err != nil:
		return err
	}
	m.latency.Store((3*m.latency.Load() + int64(time.Since(began))) / 4)
	return nil
}

// LastReturn returns when a region last came back, or the zero time, as it does for a nil Store.
func (s *Store) LastReturn() time.Time {
	if s == nil || s.returned.Load() == nil {
		return time.Time{}
	}
	return *s.returned.Load()
}
