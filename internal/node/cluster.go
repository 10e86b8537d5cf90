package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/postgres"
	"github.com/varve-db/varve/internal/catalog/sqlite"
	"github.com/varve-db/varve/internal/fault"
)

// openShared opens the catalog and store of a cluster. The data folder holds nothing that another node needs.
func openShared(ctx context.Context, dir string, config Config, opened *closers) (*catalog.Storage, error) {
	if exists(filepath.Join(dir, CatalogFile)) {
		return nil, fault.Invalid.New("wrong_folder", "%s holds a single node's data, which --catalog would leave unused; give another --data, and move that data in with varve backup and varve restore", dir)
	}
	log, err := postgres.Open(ctx, config.Catalog, postgres.Options{Log: config.Log})
	if err != nil {
		return nil, err
	}
	*opened = append(*opened, log)
	return withRegions(ctx, dir, log, config, opened)
}

// OpenCatalog opens a cluster's catalog, or else that of a data folder, with no store and no node.
func OpenCatalog(ctx context.Context, url, dir string) (catalog.Catalog, error) {
	if url != "" {
		return postgres.Open(ctx, url, postgres.Options{})
	} else if !exists(filepath.Join(dir, CatalogFile)) {
		return nil, fmt.Errorf("%s is not a data folder: it has no %s", dir, CatalogFile)
	}
	lock, err := lockFolder(dir)
	if err != nil {
		return nil, err
	}
	log, err := sqlite.Open(ctx, filepath.Join(dir, CatalogFile), time.Now)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lockedCatalog{log, lock}, nil
}

type lockedCatalog struct {
	catalog.Catalog
	lock io.Closer
}

func (c lockedCatalog) Close() error { return errors.Join(c.Catalog.Close(), c.lock.Close()) }
