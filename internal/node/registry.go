package node

import (
	"context"
	"log/slog"
	"time"

	"github.com/varve-db/varve/internal/catalog"
)

// OpenRegistry opens the catalog of a data folder, for its tenants and tokens.
func OpenRegistry(ctx context.Context, dir, _ string, log *slog.Logger) (catalog.Catalog, error) {
	n, err := Open(ctx, dir, Config{Settings: DefaultSettings(), Log: log, Now: time.Now})
	if err != nil {
		return nil, err
	}
	return ownedCatalog{n.Storage.Catalog, n}, nil
}

// An ownedCatalog is closed with its node.
type ownedCatalog struct {
	catalog.Catalog
	node *Node
}

func (c ownedCatalog) Close() error { return c.node.Close() }
