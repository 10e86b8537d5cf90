package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/sqlite"
	"github.com/varve-db/varve/internal/maintain/backup"
	"github.com/varve-db/varve/internal/store"
	"github.com/varve-db/varve/internal/store/folder"
	"github.com/varve-db/varve/internal/store/regions"
)

const (
	// restoringFile is in a data folder from before a restore copies anything into it until it is whole. It holds the address of a store elsewhere.
	restoringFile = "restoring"
	// newCatalogFile is where a restore builds the catalog.
	newCatalogFile = CatalogFile + ".new"
)

// catalogFiles returns the files of a catalog. The main one is first, so that it is never found without the others.
func catalogFiles(path string) []string { return []string{path, path + "-wal", path + "-shm"} }

// Restore makes a data folder from a backup in source. Its fragments go to the store that the location names, if it names one.
// Folder and store must be empty, or be those of a restore that was cut short, which then goes on.
func Restore(ctx context.Context, source store.Store, m *backup.Manifest, dir string, location Location, options backup.Options) (*backup.Result, error) {
	addresses, err := location.stores()
	if err != nil {
		return nil, err
	}
	address := addresses[location.region()]
	unfinished := filepath.Join(dir, restoringFile)
	check := func() error {
		if err := checkEmpty(dir, lockFile); err != nil && !exists(unfinished) {
			return fmt.Errorf("%w; a restore overwrites nothing, so give it a new folder", err)
		}
		return nil
	}
	if err := check(); err != nil { // before the lock leaves a file there
		return nil, err
	}
	lock, err := lockFolder(dir)
	if err != nil {
		return nil, err
	}
	defer lock.Close() //nolint:errcheck // nothing is written to it
	if err := check(); err != nil {
		return nil, err
	}
	to, err := beginRestore(ctx, dir, address)
	if err != nil {
		return nil, err
	}
	defer to.Close() //nolint:errcheck // each write has been made durable
	var result *backup.Result
	err = buildCatalog(ctx, dir, func(log catalog.Catalog) (err error) {
		// The store is claimed last, since an attempt that fails takes its catalog with it.
		if result, err = backup.Restore(ctx, m, source, backup.Target{Store: to, Catalog: log, Checkpoint: true}, options); err == nil && address != "" {
			err = claimStore(ctx, log, location.region(), address, to)
		}
		if err != nil {
			return err
		}
		return backup.KeepRecords(ctx, to, m.Records)
	})
	if err == nil {
		err = installCatalog(dir)
	}
	if err == nil {
		err = os.Remove(unfinished)
	}
	if err != nil {
		return nil, err
	}
	return result, folder.Sync(dir)
}

// beginRestore marks a data folder as unfinished, and returns the store for its fragments: its own, or one at an address.
func beginRestore(ctx context.Context, dir, address string) (store.Store, error) {
	unfinished := filepath.Join(dir, restoringFile)
	mark := func() error { return errors.Join(os.WriteFile(unfinished, []byte(address), 0o600), folder.Sync(dir)) }
	begun, err := os.ReadFile(unfinished)
	resumed := err == nil && string(begun) == address
	if address == "" {
		if err := mark(); err != nil {
			return nil, err
		}
		return OpenStore(ctx, filepath.Join(dir, StoreFolder))
	}
	to, err := OpenStore(ctx, address)
	if err != nil {
		return nil, err
	}
	claimed, err := backup.Has(ctx, to, regions.MarkerName)
	if err == nil && (claimed || !resumed) {
		if err = checkVacant(ctx, to, address, "a restore overwrites nothing, so give it an empty bucket or prefix"); err == nil {
			err = mark()
		}
	}
	if err != nil {
		return nil, errors.Join(err, to.Close())
	}
	return to, nil
}

// buildCatalog gives fill an empty catalog, which no node opens until installCatalog.
func buildCatalog(ctx context.Context, dir string, fill func(catalog.Catalog) error) (err error) {
	path := filepath.Join(dir, newCatalogFile)
	discard := func() (err error) {
		for _, file := range catalogFiles(path) {
			if problem := os.Remove(file); !errors.Is(problem, fs.ErrNotExist) {
				err = errors.Join(err, problem)
			}
		}
		return err
	}
	if err := discard(); err != nil {
		return err
	}
	log, err := sqlite.Open(ctx, path, time.Now)
	if err != nil {
		return err
	}
	if err = fill(log); err == nil {
		err = log.Shrink(ctx) // which leaves all of it in the one file that is renamed
	}
	if err = errors.Join(err, log.Close()); err != nil {
		return errors.Join(err, discard())
	}
	return nil
}

func installCatalog(dir string) error {
	if err := os.Rename(filepath.Join(dir, newCatalogFile), filepath.Join(dir, CatalogFile)); err != nil {
		return err
	}
	return folder.Sync(dir)
}
