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
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/store"
	"github.com/varve-db/varve/internal/store/folder"
)

const (
	// restoringFile is in a data folder from before a restore copies anything into it until it is whole.
	restoringFile = "restoring"
	// newCatalogFile is where a restore builds the catalog.
	newCatalogFile = CatalogFile + ".new"
)

// catalogFiles returns the files of a catalog. The main one is first, so that it is never found without the others.
func catalogFiles(path string) []string { return []string{path, path + "-wal", path + "-shm"} }

// Restore makes a data folder from a backup in source: the one with a number, or the latest for 0.
// The folder must be empty, or be one whose restore was cut short, which then goes on.
func Restore(ctx context.Context, source store.Store, number int64, dir string, options backup.Options) (*backup.Result, error) {
	c, err := backup.Choose(ctx, source, schema.DefaultTenant, number)
	if err != nil {
		return nil, err
	}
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
	} else if err := errors.Join(os.WriteFile(unfinished, nil, 0o600), folder.Sync(dir)); err != nil {
		return nil, err
	}
	var result *backup.Result
	err = buildCatalog(ctx, dir, func(to store.Store, log catalog.Catalog) (err error) {
		result, err = backup.Restore(ctx, c, source, to, log, options)
		return err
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

// buildCatalog gives fill a data folder's store and an empty catalog, which no node opens until installCatalog.
func buildCatalog(ctx context.Context, dir string, fill func(store.Store, catalog.Catalog) error) (err error) {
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
	to, err := folder.Open(filepath.Join(dir, StoreFolder))
	if err != nil {
		return err
	}
	log, err := sqlite.Open(ctx, path, time.Now)
	if err != nil {
		return err
	}
	if err = fill(to, log); err == nil {
		err = log.Shrink(ctx) // which leaves all of it in the one file that is renamed
	}
	if err = errors.Join(err, log.Close(), to.Close()); err != nil {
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
