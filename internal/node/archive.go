package node

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/store"
	"github.com/varve-db/varve/internal/store/folder"
)

// archivePrefix is the archive's folder in a store outside the data folder. No tenant can have that name.
const archivePrefix = "_archive"

// openArchive puts the archive beside the fragments, unless the flags say where it is.
func openArchive(ctx context.Context, dir string, config Config, storage *catalog.Storage) (store.Store, error) {
	note := filepath.Join(dir, archiveNote)
	noted, _ := os.ReadFile(note)               // most folders have none
	if config.Archive == "" && len(noted) > 0 { // events that went to the default place would be missing from the real one
		return nil, fault.Invalid.New("wrong_store", "it was last in %s; give that as --archive, or delete %s to use the default place from now on", noted, note)
	} else if config.Archive == "" && storage.Regions != nil {
		return store.Within(storage.Regions, archivePrefix), nil
	}
	address := cmp.Or(config.Archive, filepath.Join(dir, ArchiveFolder))
	archive, err := OpenStore(ctx, address)
	if local, ok := archive.(*folder.Store); ok && shareDisk(dir, address) {
		local.Headroom = storage.Headroom
	}
	if err == nil && config.Archive != string(noted) {
		err = os.WriteFile(note, []byte(config.Archive), 0o600)
	}
	return archive, err
}
