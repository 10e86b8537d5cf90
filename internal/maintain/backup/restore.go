package backup

import (
	"context"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/checkpoint"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/store"
)

// Choose returns a tenant's checkpoint by its number, or the latest for 0.
func Choose(ctx context.Context, source store.Store, tenant string, number int64) (*checkpoint.Stored, error) {
	all, err := checkpoint.List(ctx, source, tenant)
	if err != nil {
		return nil, err
	} else if len(all.Whole) == 0 {
		return nil, fault.NotFound.New("no_backup", "there is no finished backup or checkpoint there")
	} else if number == 0 {
		return all.Latest(), nil
	}
	for _, c := range all.Whole {
		if c.Number == number {
			return c, nil
		}
	}
	return nil, fault.NotFound.New("no_backup", "there is no backup %d there; they go from %d to %d", number, all.Whole[0].Number, all.Latest().Number)
}

// Restore copies the fragments of a checkpoint from its source to a store, and then creates the tenant in a
// catalog. With no source the checkpoint is that store's own, and its fragments are only checked. The objects of the
// store that the checkpoint does not name are orphans from then on: the caller saves them, or the first sweep takes them.
func Restore(ctx context.Context, c *checkpoint.Stored, source Source, to store.Store, log catalog.Catalog, options Options) (*Result, error) {
	tenant, err := c.Tenant(ctx)
	if err == nil {
		err = c.Fragments(ctx, nil) // so that damage near its end does not show only after hours of copying
	}
	if err != nil {
		return nil, err
	}
	copier := &copier{Options: options, from: source, to: to, Result: Result{TenantRecord: tenant, Number: c.Number}}
	if err := copier.run(ctx, c); err != nil {
		return nil, err
	} else if err := log.Import(ctx, c.Records(ctx), copier.epoch); err != nil || source == nil {
		return &copier.Result, err
	}
	// The new store can stand alone from the start.
	earlier, err := checkpoint.List(ctx, to, tenant.Name)
	if err == nil {
		err = checkpoint.DeleteAll(ctx, earlier.Whole, earlier.Unfinished)
	}
	if err == nil {
		c, _, err = earlier.Write(ctx, c.Records(ctx))
	}
	if err != nil {
		return nil, err
	}
	return &copier.Result, c.Mark(ctx)
}
