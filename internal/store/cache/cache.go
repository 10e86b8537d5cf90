// Package cache keeps byte ranges of a remote store's objects, in memory and on a local disk.
//
// Each object has a sparse file, in which a byte lies at its own offset. What the files hold, and its checksums,
// is known only in memory. So nothing on the disk is trusted, and none of it outlasts the process.
//
//   - An object's extents are sorted and never overlap. A byte is asked of the store by one caller at a time.
//   - An extent that has arrived does not change, but for losing its copy in memory.
//   - Whatever goes wrong with the disk is a miss, and never an error.
//   - Once Forget has returned, nothing that was read of the object before stays, even if it was still on its way.
package cache

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/store"
	"github.com/varve-db/varve/internal/store/folder"
)

// Config sets up a Store.
type Config struct {
	// Folder is the cache's alone: Open and Close empty it. It is not used if Disk is 0.
	Folder       string
	Disk, Memory budget.Size
	// Space, if it is set, stands in for what the system says of the folder's disk.
	Space budget.Space
	Log   *slog.Logger
}

// A Store is another store with a cache beside it. Only Fetch fills the cache, so that jobs and backups, which
// read everything once, push nothing out. An object that is replaced, deleted or found missing leaves the cache.
type Store struct {
	store.Store

	config   Config
	files    *folder.Store // nil without a disk
	counts   counts
	stop     context.CancelFunc
	watching sync.WaitGroup

	mu           sync.Mutex
	objects      map[string]*object
	used         list.List // of the objects, the last used first
	held         list.List // of the extents that are in memory, likewise
	memory, disk int64
	made         int64 // objects, which numbers their files
}

// Open puts a cache beside a store, which it closes when it is closed.
func Open(beneath store.Store, config Config) (_ *Store, err error) {
	s := &Store{Store: beneath, config: config, objects: map[string]*object{}, stop: func() {}}
	if config.Disk == 0 {
		return s, nil
	}
	if err = s.empty(); err == nil {
		s.files, err = folder.Open(config.Folder)
	}
	if err != nil {
		return nil, fmt.Errorf("make the cache's folder: %w", err)
	} else if config.Space == nil {
		s.config.Space = budget.SpaceOf(config.Folder)
	}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	s.watching.Go(func() { s.watch(ctx) })
	return s, nil
}

// watch gives way to others who fill the disk, also while nothing is read.
func (s *Store) watch(ctx context.Context) {
	for {
		select {
		case <-time.After(time.Second):
			s.reserve(nil, 0)
		case <-ctx.Done():
			return
		}
	}
}

// empty removes only files that are named as the cache names them, and leaves the folder, which may be a mount point.
func (s *Store) empty() error {
	entries, err := os.ReadDir(s.config.Folder)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if isOwn(entry.Name()) {
			err = errors.Join(err, os.Remove(s.path(entry.Name())))
		}
	}
	return err
}

// Names lists the objects of which the cache holds something.
func (s *Store) Names() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.objects))
}

// Forget drops all that the cache holds of some objects.
func (s *Store) Forget(names ...string) {
	var dropped []*object
	s.mu.Lock()
	for _, name := range names {
		if o := s.objects[name]; o != nil {
			dropped = append(dropped, s.drop(o))
		}
	}
	s.mu.Unlock()
	s.unlink(dropped...)
}

// Publish implements store.Store.
func (s *Store) Publish(ctx context.Context, name string, data []byte) error {
	defer s.Forget(name)
	return s.Store.Publish(ctx, name, data)
}

// ReadWhole implements store.Store. The scrub reads every object in turn, so one that is found whole stays in the cache.
// If other bytes of it were cached, they fail their checksums in the fragment, and its reader has them dropped.
func (s *Store) ReadWhole(ctx context.Context, name string, dst []byte) error {
	err := s.Store.ReadWhole(ctx, name, dst)
	if fault.Is(err, fault.Corrupt) {
		s.Forget(name)
	}
	return err
}

// Delete implements store.Store.
func (s *Store) Delete(ctx context.Context, name string) error {
	defer s.Forget(name)
	return s.Store.Delete(ctx, name)
}

// Close implements store.Store.
func (s *Store) Close() error {
	s.stop()
	s.watching.Wait()
	if s.Forget(s.Names()...); s.files == nil {
		return s.Store.Close()
	}
	return errors.Join(s.files.Close(), s.Store.Close())
}
