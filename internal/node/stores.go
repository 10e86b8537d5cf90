package node

import (
	"context"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/roster"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/maintain/backup"
	"github.com/varve-db/varve/internal/store"
	"github.com/varve-db/varve/internal/store/folder"
	"github.com/varve-db/varve/internal/store/s3"
)

// OpenStore returns the store at an s3:// address, whose bucket must exist, or in a folder, which it makes if need be.
func OpenStore(ctx context.Context, address string) (store.Store, error) {
	var opened store.Store
	var err error
	switch scheme, _, isURL := strings.Cut(address, "://"); {
	case s3.IsAddress(address):
		opened, err = s3.Open(ctx, address, s3.Options{})
	case isURL:
		err = fault.Invalid.New("invalid_store", "a store is a folder or an s3:// address, and this one begins with %s", fault.Quote(scheme+"://"))
	default:
		opened, err = folder.Open(address)
	}
	if err != nil {
		return nil, err
	}
	return opened, nil
}

// Describe names a store in a message. It leaves out what a URL may have of keys, even a malformed one.
func Describe(address string) string {
	if parsed, err := s3.Parse(address); err == nil {
		return parsed.String()
	} else if scheme, _, isURL := strings.Cut(address, "://"); isURL {
		return scheme + "://…"
	}
	return address
}

// claimStore ties a store to a region of a catalog. Collection would take the fragments of backups for orphans.
func claimStore(ctx context.Context, log catalog.Catalog, region, address string, s store.Store) error {
	if forBackups, err := backup.Has(ctx, s, backup.Marker); err != nil {
		return err
	} else if forBackups {
		return fault.Invalid.New("wrong_store", "%s holds backups; give an empty bucket or prefix, and bring the data in with varve restore", Describe(address))
	}
	return roster.Claim(ctx, log, region, address, s)
}

// registerStore adds the metrics of a store that has any, with the label store.
func registerStore(registry prometheus.Registerer, label string, s store.Store) {
	if measured, ok := s.(prometheus.Collector); ok {
		prometheus.WrapRegistererWith(prometheus.Labels{"store": label}, registry).MustRegister(measured)
	}
}
