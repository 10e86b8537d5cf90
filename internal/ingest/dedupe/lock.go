package dedupe

import "context"

// A lock is a mutex whose holder may be waiting for the catalog or the store, so those behind it must be able to give up.
type lock chan struct{}

func newLock() lock { return make(lock, 1) }

func (l lock) Lock()   { l <- struct{}{} }
func (l lock) Unlock() { <-l }

// during runs use under the lock, unless ctx ends first.
func (l lock) during(ctx context.Context, use func() error) error {
	select {
	case l <- struct{}{}:
		defer l.Unlock()
		return use()
	case <-ctx.Done():
		return ctx.Err()
	}
}
