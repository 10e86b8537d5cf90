package storetest

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/varve-db/varve/internal/store"
)

// Far is a store that says that it is remote, and whose ReadAt takes some time. Under
// testing/synctest, the time that something takes then counts its round trips in a row.
type Far struct {
	store.Store
	Delay time.Duration
	// Reads and Bytes count what ReadAt was asked for.
	Reads, Bytes atomic.Int64
}

// ReadAt implements store.Store.
func (f *Far) ReadAt(ctx context.Context, name string, dst []byte, offset int64) error {
	f.Reads.Add(1)
	f.Bytes.Add(int64(len(dst)))
	select {
	case <-time.After(f.Delay):
		return f.Store.ReadAt(ctx, name, dst, offset)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Remote implements store.Store.
func (f *Far) Remote() bool { return true }
