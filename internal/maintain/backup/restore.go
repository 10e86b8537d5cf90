package backup

import (
	"context"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/checkpoint"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/store"
	"github.com/varve-db/varve/internal/store/regions"
)

// A Target is where a restore goes.
type Target struct {
	// Store is nil if the fragments are to stay in the source, and only be checked. The objects there that
	// no checkpoint names are orphans from then on: the caller saves them, or the first sweep takes them.
	Store   store.Store
	Catalog catalog.Catalog
	// Region is the store's, in a catalog that has several.
	Region regions.Set
	// Checkpoint gives the store checkpoints of its own, so that it can stand alone from the start.
	Checkpoint bool
	// Resume says that the tenants which exist are those that an earlier attempt has restored.
	Resume bool
}

// CheckFree refuses a catalog that has one of a backup's tenants.
func CheckFree(ctx context.Context, m *Manifest, log catalog.Catalog) error {
	for _, e := range m.Tenants {
		if head, err := log.Head(ctx, e.Name); err != nil {
			return err
		} else if head.Incarnation != "" && e.Version > 0 {
			return fault.Conflict.New("tenant_exists", "the catalog has the tenant %s already, and a restore overwrites nothing; give it a new database, or choose a tenant that it lacks with --tenant", e.Name)
		}
	}
	return nil
}

// Restore copies each tenant's fragments from the source, and then creates it in the catalog. Tokens go first, so that no data is ever there without them.
func Restore(ctx context.Context, m *Manifest, source store.Store, to Target, options Options) (*Result, error) {
	if err := access.Import(ctx, to.Catalog, m.Records); err != nil {
		return nil, err
	}
	done := &Result{Manifest: m}
	for _, e := range m.Tenants {
		if err := restoreTenant(ctx, e, source, to, options, done); err != nil {
			return nil, ofTenant(e.Name, len(m.Tenants), err)
		}
	}
	return done, nil
}

func restoreTenant(ctx context.Context, e Entry, source store.Store, to Target, options Options, done *Result) error {
	head, err := to.Catalog.Head(ctx, e.Name)
	if err != nil || e.Version == 0 {
		return err
	}
	found, err := find(ctx, source, e)
	if err != nil {
		return err
	}
	c := found[0]
	if to.Resume && head.Incarnation != "" {
		return checkRestored(ctx, e, to.Catalog)
	} else if err := c.Fragments(ctx, nil); err != nil { // so that damage near its end does not show only after hours of copying
		return err
	}
	copier := &copier{Options: options, tenant: &e.TenantRecord, from: source, to: to.Store, done: done}
	if to.Store == nil {
		copier.from, copier.to = nil, source
	}
	if err := copier.run(ctx, c); err != nil {
		return err
	}
	placed := func(yield func(*catalog.Record, error) bool) {
		for record, err := range c.Records(ctx) {
			if err == nil && record.Fragment != nil {
				record.Fragment.Regions = to.Region
			}
			if !yield(record, err) {
				return
			}
		}
	}
	if err := to.Catalog.Import(ctx, placed, copier.epoch); err != nil || !to.Checkpoint {
		return err
	}
	earlier, err := checkpoint.List(ctx, to.Store, e.Name)
	if err == nil {
		err = checkpoint.DeleteAll(ctx, earlier.Whole, earlier.Unfinished)
	}
	if err == nil {
		c, _, err = earlier.Write(ctx, c.Records(ctx))
	}
	if err != nil {
		return err
	}
	return c.Mark(ctx)
}

// checkRestored tells a tenant that was restored from one that a write has made meanwhile.
func checkRestored(ctx context.Context, e Entry, log catalog.Catalog) error {
	for record, err := range log.Export(ctx, e.Name) {
		if err == nil && record.Tenant.Origin != e.Origin {
			return fault.Conflict.New("tenant_exists", "the tenant %s has been written to since the restore began, and a restore overwrites nothing", e.Name)
		}
		return err
	}
	return nil
}
