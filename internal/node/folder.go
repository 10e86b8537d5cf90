package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/sqlite"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/spill"
	"github.com/varve-db/varve/internal/store/folder"
)

// What a data folder holds.
const (
	CatalogFile   = "catalog.db"
	StoreFolder   = "store"
	SpillFolder   = "spill"
	ArchiveFolder = "archive"
	ReserveFile   = "reserve"
	lockFile      = "lock"
)

var errLocked = errors.New("locked")

// lockPath takes a lock that lasts until the file is closed. The system frees it when the process ends, however it ends.
func lockPath(path string) (*os.File, error) {
	lock, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	} else if err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
		return lock, nil
	} else if errors.Is(err, unix.EWOULDBLOCK) {
		err = errLocked
	}
	return nil, errors.Join(err, lock.Close())
}

// lockFolder makes a data folder if need be, and keeps other processes out of it.
func lockFolder(dir string) (*os.File, error) {
	if err := folder.Make(dir); err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	lock, err := lockPath(filepath.Join(dir, lockFile))
	if errors.Is(err, errLocked) {
		return nil, fault.Conflict.New("folder_in_use", "another varve process is using %s; stop it, or reach it with --url in place of --data", dir)
	} else if err != nil {
		return nil, fmt.Errorf("open the data folder: %w", err)
	}
	return lock, nil
}

// HasData reports whether a folder's store holds anything, whatever has become of its catalog.
func HasData(dir string) bool {
	stored, _ := os.ReadDir(filepath.Join(dir, StoreFolder))
	return len(stored) > 0
}

// Open returns a node on a data folder, which it makes if need be. No other process can open the folder meanwhile.
func Open(ctx context.Context, dir string, config Config) (_ *Node, err error) {
	lock, err := lockFolder(dir)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, lock.Close())
		}
	}()
	if err := checkFinished(dir); err != nil {
		return nil, err
	}
	// A new catalog would take every fragment for an orphan, and collect it.
	path := filepath.Join(dir, CatalogFile)
	if HasData(dir) && isAbsent(path) {
		return nil, fault.Corruption("%s has stored data but no %s; put that file back, or %s", dir, CatalogFile, restoreAdvice(dir))
	}
	config.SpillFolder = filepath.Join(dir, SpillFolder)
	spill.Sweep(config.SpillFolder)
	store, err := folder.Open(filepath.Join(dir, StoreFolder))
	if err != nil {
		return nil, err
	}
	config.Archive = cmp.Or(config.Archive, filepath.Join(dir, ArchiveFolder))
	if config.ArchiveStore, err = OpenStore(ctx, config.Archive); err != nil {
		return nil, fmt.Errorf("open the archive: %w", err)
	}
	if config.DiskSpace == nil {
		config.DiskSpace = budget.SpaceOf(dir)
	}
	headroom, err := budget.OpenHeadroom(filepath.Join(dir, ReserveFile), sqlite.Files(path), config.DiskSpace, config.Log)
	if err != nil {
		return nil, fmt.Errorf("open the data folder: %w", err)
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, headroom.Close())
		}
	}()
	log, err := sqlite.OpenWithin(ctx, path, config.Now, headroom)
	if err != nil && fault.Is(sqlite.Check(ctx, path), fault.Corrupt) {
		return nil, fmt.Errorf("%w; %s", err, restoreAdvice(dir))
	} else if err != nil {
		return nil, err
	}
	headroom.Look()
	if err := cmp.Or(checkCurrent(ctx, dir, store, log), folder.Sync(dir)); err != nil {
		return nil, errors.Join(err, log.Close())
	}
	storage := catalog.NewStorage(log, store)
	if config.StoreStandIn != nil {
		standIn, err := WithCache(config.StoreStandIn(store), dir, config)
		if err != nil {
			return nil, errors.Join(err, log.Close())
		}
		storage = catalog.NewStorage(log, standIn)
	}
	if storage.Headroom = headroom; shareDisk(dir, filepath.Join(dir, StoreFolder)) {
		store.Headroom = headroom
	}
	if archive, local := config.ArchiveStore.(*folder.Store); local && shareDisk(dir, config.Archive) {
		archive.Headroom = headroom
	}
	n := New(storage, config)
	if shareDisk(dir, config.SpillFolder) {
		n.Root.Disk.Headroom = headroom
	}
	n.unlock = func() error { return errors.Join(headroom.Close(), lock.Close()) }
	return n, nil
}

// shareDisk reports whether a folder within another is, or will be, on the same disk.
func shareDisk(outer, inner string) bool {
	var a, b unix.Stat_t
	return unix.Stat(outer, &a) != nil || unix.Stat(inner, &b) != nil || a.Dev == b.Dev
}
