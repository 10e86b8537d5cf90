package postgres

import (
	"context"
	"sync"
	"time"
)

// probeWait is how long a call waits to hear that a server which was out of reach is back.
const probeWait = 250 * time.Millisecond

// A breaker keeps calls from each waiting out the timeout while the server is out of reach. One probe at a time does that for them.
type breaker struct {
	mu      sync.Mutex
	cause   error // nil while the server is in reach
	probing chan struct{}
	probed  time.Time // when the last one began
}

func (b *breaker) locked(use func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	use()
}

func (db *database) trip(cause error) {
	b := &db.breaker
	b.locked(func() {
		if b.cause == nil {
			b.cause = db.classify(context.Background(), cause)
			db.Log.Warn("the catalog is out of reach", "error", b.cause)
		}
	})
}

// admit returns why a call should not be tried.
func (db *database) admit(ctx context.Context) (cause error) {
	b := &db.breaker
	var probing chan struct{}
	var began time.Time
	b.locked(func() {
		if b.cause != nil && b.probing == nil && db.life.Err() == nil {
			b.probing, b.probed = make(chan struct{}), time.Now()
			db.background.Go(db.probe)
		}
		cause, probing, began = b.cause, b.probing, b.probed
	})
	if cause == nil || probing == nil {
		return cause
	}
	select {
	case <-probing:
	case <-time.After(probeWait - time.Since(began)):
	case <-ctx.Done():
	}
	b.locked(func() { cause = b.cause })
	return cause
}

func (db *database) probe() {
	b := &db.breaker
	_, err := db.attempt(db.life, db.Timeout, func(ctx context.Context, s *session) error { return s.conn.Ping(ctx) })
	if err != nil {
		b.locked(func() { b.cause = db.classify(context.Background(), err) })
		pause(db.life, probeWait) // so that a server that is starting is not flooded
	}
	b.locked(func() {
		if close(b.probing); err == nil {
			b.cause = nil
			db.Log.Info("the catalog is in reach again")
		}
		b.probing = nil
	})
}
