package backup

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/store"
)

// A bucket has no locks, so a writer leaves an object that says until when it will write, and then looks for those of
// others. Of two that start together at least one sees the other. Others allow for its clock, and for requests on their way.
const (
	lockFolder                     = "_locks"
	lockTerm, lockRenewal, lockLag = 2 * time.Minute, 15 * time.Second, time.Minute
)

// ErrInUse is the refusal of a second writer.
func ErrInUse(place string) error {
	return fault.Conflict.New("folder_in_use", "another backup is being written to %s", place)
}

// A locked is a store that refuses changes once its lock has run out.
type locked struct {
	store.Store
	holder   string
	until    atomic.Int64 // in seconds
	stop     context.CancelFunc
	renewing sync.WaitGroup
}

// Lock keeps other writers out of a store until the result is closed, which also closes the store.
func Lock(ctx context.Context, s store.Store, place string) (store.Store, error) {
	l := &locked{Store: s, holder: catalog.NewID(), stop: func() {}}
	err := l.renew(ctx)
	if err == nil {
		err = s.List(ctx, lockFolder, func(name string) error {
			seconds, holder, _ := strings.Cut(path.Base(name), "-")
			until, _ := strconv.ParseInt(seconds, 10, 64) // what is not a lock has run out
			if left := time.Until(time.Unix(until, 0).Add(lockLag)); left <= 0 {
				return s.Delete(ctx, name)
			} else if holder != l.holder {
				return fmt.Errorf("%w; if that one has died, try again in %v", ErrInUse(place), left.Round(time.Second))
			}
			return nil
		})
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	l.renewing.Go(func() {
		for {
			select {
			case <-time.After(lockRenewal):
				// One that was cut short would leave an object behind. The writes say so if it fails for too long.
				_ = l.renew(context.WithoutCancel(ctx))
			case <-ctx.Done():
				return
			}
		}
	})
	return l, nil
}

func (l *locked) name(until int64) string {
	return fmt.Sprintf("%s/%d-%s", lockFolder, until, l.holder)
}

func (l *locked) renew(ctx context.Context) error {
	before, until := l.until.Load(), time.Now().Add(lockTerm).Unix()
	if err := l.Store.Publish(ctx, l.name(until), nil); err != nil {
		return err
	} else if before == 0 {
		l.until.Store(until)
		return nil
	} else if err := l.check(); err != nil { // another may have come and gone meanwhile
		return errors.Join(err, l.Store.Delete(ctx, l.name(until)))
	}
	l.until.Store(until)
	return l.Store.Delete(ctx, l.name(before))
}

func (l *locked) check() error {
	if time.Now().Unix() >= l.until.Load() {
		return fault.Unavailable.New("store_unavailable", "the lock on the backups could not be renewed for %v; run the backup again", lockTerm)
	}
	return nil
}

func (l *locked) Put(ctx context.Context, name string, data []byte) error {
	if err := l.check(); err != nil {
		return err
	}
	return l.Store.Put(ctx, name, data)
}

func (l *locked) Publish(ctx context.Context, name string, data []byte) error {
	if err := l.check(); err != nil {
		return err
	}
	return l.Store.Publish(ctx, name, data)
}

func (l *locked) Delete(ctx context.Context, name string) error {
	if err := l.check(); err != nil {
		return err
	}
	return l.Store.Delete(ctx, name)
}

func (l *locked) Close() error {
	l.stop()
	l.renewing.Wait()
	if until := l.until.Load(); until != 0 {
		_ = l.Store.Delete(context.Background(), l.name(until)) // or it runs out
	}
	return l.Store.Close()
}
