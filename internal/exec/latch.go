package exec

import (
	"context"
	"sync"

	"github.com/varve-db/varve/internal/budget/turns"
)

// A latch is a mutex whose holder may run a scan, and wait for the store. The others leave their turns to that scan, and can give up.
type latch struct {
	made sync.Once
	held chan struct{}
}

func (l *latch) lock(ctx context.Context) error {
	l.made.Do(func() { l.held = make(chan struct{}, 1) })
	select {
	case l.held <- struct{}{}:
		return nil
	default:
	}
	defer turns.Aside(ctx)()
	select {
	case l.held <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *latch) unlock() { <-l.held }
