package node

import (
	"context"
	"errors"
	"slices"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/roster"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/maintain/backup"
	"github.com/varve-db/varve/internal/store"
	"github.com/varve-db/varve/internal/store/regions"
)

// restoringKind is that of the registry's record of a restore that has begun and not finished. It is named by the backup's digest.
const restoringKind = "restoring"

// RestoreCluster brings a backup in source into a cluster's catalog and store, which may be new or in use.
// The catalog must have none of its tenants, unless a restore of the same backup was cut short, which then goes on.
func RestoreCluster(ctx context.Context, source store.Store, m *backup.Manifest, location Location, options backup.Options) (_ *backup.Result, err error) {
	addresses, err := location.stores()
	if err != nil {
		return nil, err
	}
	log, err := OpenCatalog(ctx, location.Catalog, "")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	note := catalog.Registration{Kind: restoringKind, Name: m.Digest(), Value: []byte("{}"), Revision: catalog.AnyRevision}
	begun, err := log.Registered(ctx, note.Kind, note.Name)
	if err == nil && len(begun) == 0 {
		err = backup.CheckFree(ctx, m, log)
	}
	if err != nil {
		return nil, err
	}
	address := addresses[location.region()]
	to, err := OpenStore(ctx, address)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, to.Close()) }()
	region, err := claimForRestore(ctx, log, location.region(), address, to)
	if err != nil {
		return nil, err
	} else if _, err := log.Register(ctx, note, 0); err != nil {
		return nil, err
	}
	done, err := backup.Restore(ctx, m, source, backup.Target{Store: to, Catalog: log, Region: region, Resume: len(begun) > 0}, options)
	if err != nil {
		return nil, err
	}
	return done, log.Unregister(ctx, note.Kind, note.Name)
}

// claimForRestore returns the region that a store is, which must be one that takes fragments.
func claimForRestore(ctx context.Context, log catalog.Catalog, name, address string, s store.Store) (regions.Set, error) {
	if err := claimStore(ctx, log, name, address, s); err != nil {
		return 0, err
	}
	marker, err := regions.ReadMarker(ctx, s)
	if err != nil {
		return 0, err
	}
	listed, err := roster.Read(ctx, log)
	if err != nil {
		return 0, err
	}
	at := slices.IndexFunc(listed.Members, func(r regions.Region) bool { return marker != nil && r.ID == marker.Region && !r.Draining })
	if at < 0 {
		return 0, fault.Invalid.New("wrong_store", "the region of %s takes no more fragments; give the store of another", Describe(address))
	}
	return listed.Members[at].Set(), nil
}
