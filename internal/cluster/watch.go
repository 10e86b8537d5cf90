package cluster

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"time"
)

// A watch cancels a call that hears nothing for too long. It counts its own ticks and not the time, so a
// caller that was itself frozen or starved does not blame the other node, and nor does one that is slow to read.
type watch struct {
	source io.Reader
	missed atomic.Int64 // ticks since something was read
	paused atomic.Bool
	stop   func()
}

func watchFor(ctx context.Context, patience time.Duration) (context.Context, *watch) {
	ctx, cancel := context.WithCancelCause(ctx)
	w := &watch{stop: func() { cancel(nil) }}
	go func() {
		ticker := time.NewTicker(Heartbeat)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			if !w.paused.Load() && time.Duration(w.missed.Add(1))*Heartbeat >= patience {
				cancel(fmt.Errorf("it sent no heartbeat for %v", patience))
			}
		}
	}()
	return ctx, w
}

func (w *watch) Read(dst []byte) (int, error) {
	n, err := w.source.Read(dst)
	w.missed.Store(0)
	return n, err
}

// during does not watch while the caller deals with a payload.
func (w *watch) during(receive func([]byte) error, payload []byte) error {
	w.paused.Store(true)
	defer w.paused.Store(false)
	return receive(payload)
}
