package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/checkpoint"
	"github.com/varve-db/varve/internal/catalog/sqlite"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/maintain/backup"
	"github.com/varve-db/varve/internal/store"
	"github.com/varve-db/varve/internal/store/folder"
)

// IsOwnStore reports whether a source is a data folder itself, or its store.
func IsOwnStore(source, dir string) bool {
	return (sameFile(source, dir) || sameFile(source, filepath.Join(dir, StoreFolder))) && !exists(filepath.Join(source, backup.Marker))
}

// Recovered is what RestoreInPlace has done.
type Recovered struct {
	*backup.Result
	// OldCatalog is where the catalog that was replaced has been put, if there was one.
	OldCatalog string
	// Unrestored counts the fragments that no checkpoint names, by the folder that they have been moved to.
	Unrestored map[string]int
}

// RestoreInPlace gives a data folder whose catalog is lost, damaged or behind its store the one of the store's checkpoints. It deletes nothing.
func RestoreInPlace(ctx context.Context, dir string, options backup.Options) (*Recovered, error) {
	root := filepath.Join(dir, StoreFolder)
	if !exists(root) || exists(filepath.Join(root, backup.Marker)) {
		return nil, fmt.Errorf("%s is not a data folder: it has no %s of its own", dir, StoreFolder)
	}
	lock, err := lockFolder(dir)
	if err != nil {
		return nil, err
	}
	defer lock.Close() //nolint:errcheck // nothing is written to it
	if err := checkFinished(dir); err != nil {
		return nil, err
	}
	own, err := folder.Open(root)
	if err != nil {
		return nil, err
	}
	defer own.Close() //nolint:errcheck // it is only read
	stamp, done := time.Now().UTC().Format("20060102T150405.000Z"), &Recovered{Unrestored: map[string]int{}}
	var later map[string][]string
	err = buildCatalog(ctx, dir, func(log catalog.Catalog) error {
		m, err := backup.Choose(ctx, own, 0)
		if err == nil {
			err = checkLost(ctx, dir, own)
		}
		if err == nil {
			done.Result, err = backup.Restore(ctx, m, own, backup.Target{Catalog: log}, options)
		}
		if err == nil {
			later, err = unknownFragments(ctx, own, log)
		}
		return err
	})
	if err != nil {
		return nil, err
	}

	// The old catalog goes first and the new one comes last, so no node opens the folder in between.
	current := filepath.Join(dir, CatalogFile)
	old := catalogFiles(current + ".replaced-" + stamp)
	for i, file := range catalogFiles(current) {
		if err := os.Rename(file, old[i]); err == nil {
			done.OldCatalog = cmp.Or(done.OldCatalog, old[i])
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if err := folder.Sync(dir); err != nil {
		return nil, err
	}
	for tenant, names := range later {
		aside := filepath.Join(root, tenant+".unrestored-"+stamp)
		done.Unrestored[aside], err = len(names), folder.Make(aside)
		for i := 0; i < len(names) && err == nil; i++ {
			err = os.Rename(filepath.Join(root, names[i]), filepath.Join(aside, path.Base(names[i])))
		}
		if err := cmp.Or(err, folder.Sync(aside), folder.Sync(filepath.Join(root, tenant))); err != nil {
			return nil, err
		}
	}
	return done, installCatalog(dir)
}

// checkLost refuses a folder whose catalog is of more use than its checkpoint.
func checkLost(ctx context.Context, dir string, own store.Store) error {
	file := filepath.Join(dir, CatalogFile)
	if isAbsent(file) {
		return nil
	} else if err := sqlite.Check(ctx, file); fault.Is(err, fault.Corrupt) {
		return nil
	} else if err != nil {
		return fmt.Errorf("check %s: %w", file, err)
	}
	log, err := sqlite.Open(ctx, file, time.Now)
	if err != nil {
		return err
	}
	behind := checkCurrent(ctx, dir, Location{}, own, log)
	if err := log.Close(); err != nil || fault.Is(behind, fault.Corrupt) {
		return err
	}
	return cmp.Or(behind, fmt.Errorf("%s is sound, and a restore overwrites nothing; to go back to the checkpoint all the same, move that file away first", file))
}

func isAbsent(catalogFile string) bool {
	info, err := os.Stat(catalogFile)
	return errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0
}

func checkFinished(dir string) error {
	if exists(filepath.Join(dir, restoringFile)) {
		return fault.Corruption("the restore into %s was cut short; run that varve restore again", dir)
	}
	return nil
}

func (l Location) restoreAdvice(dir string) string {
	if l.hasStore() { // only a folder that holds its store is restored in place
		return "go back to the store's checkpoint, in a new folder and an empty store, with: varve restore THIS_STORE --data NEW_FOLDER --store NEW_STORE"
	}
	return fmt.Sprintf("go back to the store's checkpoint with: varve restore %s --data %[1]s", dir)
}

// checkCurrent refuses a catalog that is older than its store, since it would take the later fragments for orphans.
func checkCurrent(ctx context.Context, dir string, location Location, own store.Store, log catalog.Catalog) error {
	const listsAtOnce = 32
	tenants, err := backup.Tenants(ctx, own)
	if err != nil {
		return err
	}
	heads, err := log.Heads(ctx)
	if err != nil {
		return err
	}
	checks, ctx := errgroup.WithContext(ctx)
	checks.SetLimit(listsAtOnce)
	for _, tenant := range tenants {
		checks.Go(func() error {
			held, err := checkpoint.List(ctx, own, tenant)
			if err == nil && held.Latest() != nil && held.Latest().Version > heads[tenant].Version {
				return fault.Corruption("%s in %s has the tenant %s at version %d, but its store has seen version %d; put the right file back, or %s",
					CatalogFile, dir, tenant, heads[tenant].Version, held.Latest().Version, location.restoreAdvice(dir))
			}
			return err
		})
	}
	return checks.Wait()
}

// unknownFragments lists, by tenant, those of a store that a catalog does not have.
func unknownFragments(ctx context.Context, s store.Store, log catalog.Catalog) (map[string][]string, error) {
	unknown := map[string][]string{}
	tenants, err := backup.Tenants(ctx, s)
	for i := 0; i < len(tenants) && err == nil; i++ {
		var all []string
		err = s.List(ctx, tenants[i], func(name string) error {
			if _, ours := catalog.EpochOf(name); ours {
				all = append(all, name)
			}
			return nil
		})
		for names := range slices.Chunk(all, 1000) {
			if err != nil {
				break
			} else if names, err = log.Unknown(ctx, names); len(names) > 0 {
				unknown[tenants[i]] = append(unknown[tenants[i]], names...)
			}
		}
	}
	return unknown, err
}
