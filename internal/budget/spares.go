package budget

import (
	"cmp"
	"sync"
	"time"
)

// spareTime is how long spare scratch memory is kept without being used.
const spareTime = 2 * time.Second

// Spares keeps large scratch objects for reuse, up to two for each core, until they go unused. A sync.Pool
// would lose them to the frequent collections, and cannot hand one core's spare to another. The zero value is empty.
type Spares[T any] struct {
	// Most, unless it is 0, is how many are kept instead.
	Most int

	mu    sync.Mutex
	items []*T
	idle  *time.Timer
}

// Get returns the spare that was put last, or a new zero T.
func (s *Spares[T]) Get() *T {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := len(s.items) - 1
	if last < 0 {
		return new(T)
	}
	item := s.items[last]
	s.items[last], s.items = nil, s.items[:last]
	return item
}

// Put offers an object for reuse.
func (s *Spares[T]) Put(item *T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.items) < cmp.Or(s.Most, 2*Cores()) {
		s.items = append(s.items, item)
	}
	if s.idle == nil {
		s.idle = time.AfterFunc(spareTime, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.items = nil
		})
	}
	s.idle.Reset(spareTime)
}
