package node

import (
	"context"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/sqlite"
	"github.com/varve-db/varve/internal/fault"
)

// OpenRegistry is OpenCatalog for tenants and tokens alone. It makes a data folder if need be, and works
// beside a server that has the folder open: whoever has lost every token must not have to stop it.
func OpenRegistry(ctx context.Context, url, dir string, log *slog.Logger) (catalog.Catalog, error) {
	path := filepath.Join(dir, CatalogFile)
	if url == "" && isAbsent(path) {
		n, err := Open(ctx, dir, Config{Settings: DefaultSettings(), Log: log, Now: time.Now})
		if err == nil {
			err = n.Close()
		}
		if err != nil {
			return nil, err
		}
	}
	opened, err := OpenCatalog(ctx, url, dir)
	if url == "" && fault.Is(err, fault.Conflict) {
		return sqlite.OpenBeside(ctx, path, time.Now)
	}
	return opened, err
}
