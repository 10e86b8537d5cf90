package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/maintain/backup"
	"github.com/varve-db/varve/internal/store"
	"github.com/varve-db/varve/internal/store/folder"
)

// Access is what a place for backups is opened for.
type Access uint8

// The kinds of access.
const (
	// ToRead also opens the store of a data folder.
	ToRead Access = iota
	// ToWrite makes the place if need be, and keeps other writers out until the store is closed.
	ToWrite
)

// OpenBackups returns the store at an address that a user gave.
func OpenBackups(ctx context.Context, address string, access Access) (store.Store, error) {
	if address == "" {
		return nil, fault.Invalid.New("invalid_store", "give the path of a folder, or an s3:// address")
	} else if !strings.Contains(address, "://") {
		return openBackupFolder(address, access)
	}
	s, err := OpenStore(ctx, address)
	if err != nil || access == ToRead {
		return s, err
	}
	known, err := backup.Has(ctx, s, backup.Marker)
	if err == nil && !known {
		if err = checkVacant(ctx, s, address, "give backups a bucket or prefix of their own"); err == nil {
			err = s.Publish(ctx, backup.Marker, nil)
		}
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return backup.Lock(ctx, s, Describe(address))
}

// checkVacant is checkEmpty for any store.
func checkVacant(ctx context.Context, s store.Store, address, advice string) error {
	return s.List(ctx, store.Top, func(name string) error {
		if name == "lost+found" {
			return nil
		}
		return fault.Invalid.New("wrong_store", "%s is not empty: it holds %s; %s", Describe(address), fault.Quote(name), advice)
	})
}

// openBackupFolder locks the marker, which the system frees however the writer ends.
func openBackupFolder(dir string, access Access) (store.Store, error) {
	known := exists(filepath.Join(dir, backup.Marker))
	if access == ToRead {
		if info, err := os.Stat(dir); err != nil {
			return nil, err
		} else if !info.IsDir() {
			return nil, fmt.Errorf("%s is not a folder", dir)
		} else if !known && exists(filepath.Join(dir, StoreFolder)) {
			dir = filepath.Join(dir, StoreFolder)
		}
		return folder.Open(dir)
	}

	// Keeping the last few backups deletes fragments, which must never be those of a node.
	if parent := filepath.Join(dir, ".."); sameFile(dir, filepath.Join(parent, StoreFolder)) && exists(filepath.Join(parent, CatalogFile)) {
		return nil, fmt.Errorf("%s is the store of a data folder; give backups a folder of their own", dir)
	} else if err := checkEmpty(dir); err != nil && !known {
		return nil, fmt.Errorf("%w; give backups a folder of their own", err)
	}
	s, err := folder.Open(dir)
	if err != nil {
		return nil, err
	}
	lock, err := lockPath(filepath.Join(dir, backup.Marker))
	if errors.Is(err, errLocked) {
		return nil, backup.ErrInUse(dir)
	} else if err != nil {
		return nil, err
	}
	return lockedStore{s, lock}, nil
}

type lockedStore struct {
	store.Store
	lock *os.File
}

func (s lockedStore) Close() error { return errors.Join(s.Store.Close(), s.lock.Close()) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	second, otherErr := os.Stat(b)
	return err == nil && otherErr == nil && os.SameFile(first, second)
}

// checkEmpty accepts a folder that is not there, or holds nothing but some names and what a new file system does.
func checkEmpty(dir string, allowed ...string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if name := entry.Name(); name != "lost+found" && !slices.Contains(allowed, name) {
			return fmt.Errorf("%s is not empty: it holds %s", dir, name)
		}
	}
	return err
}
