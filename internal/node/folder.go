package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/roster"
	"github.com/varve-db/varve/internal/catalog/sqlite"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/spill"
	"github.com/varve-db/varve/internal/store"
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
	// archiveNote has the address that --archive last gave.
	archiveNote = "archive-address"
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
	opened := closers{lock}
	defer func() {
		if err != nil {
			err = errors.Join(err, opened.close())
		}
	}()
	config.SpillFolder = filepath.Join(dir, SpillFolder)
	spill.Sweep(config.SpillFolder)
	open := openEmbedded
	if config.Catalog != "" {
		open, config.CheckpointInterval = openShared, 0 // PostgreSQL has its own ways, which cost nothing for each tenant
	}
	storage, err := open(ctx, dir, config, &opened)
	if err != nil {
		return nil, err
	}
	if config.ArchiveStore, err = openArchive(ctx, dir, config, storage); err != nil {
		return nil, fmt.Errorf("open the archive: %w", err)
	}
	n := New(storage, config)
	if shareDisk(dir, config.SpillFolder) {
		n.Root.Disk.Headroom = storage.Headroom
	}
	n.unlock = func() error { return errors.Join(storage.Headroom.Close(), lock.Close()) }
	if opened = (closers{n}); config.Catalog != "" {
		if err := n.share(ctx); err != nil {
			return nil, fmt.Errorf("register the node's pins: %w", err)
		}
	}
	return n, nil
}

// closers are what has been opened so far, for when a later step fails.
type closers []io.Closer

func (c closers) close() (err error) {
	for _, opened := range slices.Backward(c) {
		err = errors.Join(err, opened.Close())
	}
	return err
}

// openEmbedded opens the catalog in a data folder, and its store, which is there too unless the flags name another.
func openEmbedded(ctx context.Context, dir string, config Config, opened *closers) (*catalog.Storage, error) {
	if err := checkFinished(dir); err != nil {
		return nil, err
	}
	// A new catalog would take every fragment for an orphan, and collect it.
	path := filepath.Join(dir, CatalogFile)
	if HasData(dir) && isAbsent(path) {
		return nil, fault.Corruption("%s has stored data but no %s; put that file back, or %s", dir, CatalogFile, Location{}.restoreAdvice(dir))
	}
	if config.DiskSpace == nil {
		config.DiskSpace = budget.SpaceOf(dir)
	}
	headroom, err := budget.OpenHeadroom(filepath.Join(dir, ReserveFile), sqlite.Files(path), config.DiskSpace, config.Log)
	if err != nil {
		return nil, fmt.Errorf("open the data folder: %w", err)
	}
	*opened = append(*opened, headroom)
	log, err := sqlite.OpenWithin(ctx, path, config.Now, headroom)
	if err != nil && fault.Is(sqlite.Check(ctx, path), fault.Corrupt) {
		return nil, fmt.Errorf("%w; %s", err, config.restoreAdvice(dir))
	} else if err != nil {
		return nil, err
	}
	*opened = append(*opened, log)
	headroom.Look()
	var storage *catalog.Storage
	if config.hasStore() {
		storage, err = withRegions(ctx, dir, log, config, opened)
	} else {
		storage, err = withOwnStore(ctx, dir, log, config, headroom, opened)
	}
	if err != nil {
		return nil, err
	}
	storage.Headroom = headroom
	return storage, cmp.Or(checkCurrent(ctx, dir, config.Location, storage.Store, log), folder.Sync(dir))
}

func withOwnStore(ctx context.Context, dir string, log catalog.Catalog, config Config, headroom *budget.Headroom, opened *closers) (*catalog.Storage, error) {
	if listed, err := roster.Read(ctx, log); err != nil {
		return nil, err
	} else if len(listed.Members) > 0 {
		return nil, fault.Invalid.New("wrong_store", "the fragments of %s are in %s; serve it with that as --store, and reach it with --url", dir, listed.Members[0].Address)
	}
	own, err := folder.Open(filepath.Join(dir, StoreFolder))
	if err != nil {
		return nil, err
	}
	if shareDisk(dir, filepath.Join(dir, StoreFolder)) {
		own.Headroom = headroom
	}
	s := store.Store(own)
	if config.StoreStandIn != nil {
		if s, err = WithCache(config.StoreStandIn(own), dir, config); err != nil {
			return nil, err
		}
	}
	*opened = append(*opened, s)
	return catalog.NewStorage(log, s), nil
}

// shareDisk reports whether a folder within another is, or will be, on the same disk.
func shareDisk(outer, inner string) bool {
	var a, b unix.Stat_t
	return unix.Stat(outer, &a) != nil || unix.Stat(inner, &b) != nil || a.Dev == b.Dev
}
