// Package backup copies tenants, with their settings and tokens, to another store, and back.
//
// A backup is a manifest, which names a checkpoint of each tenant, and the fragments that those name under their own names.
// Fragments are immutable and names are never reused, so the backups in one store share those that they have in common.
//
//   - A checkpoint is marked only after all its fragments have been checked and stored, and a manifest is written after all its marks.
//   - A checkpoint is deleted only after every manifest that names it, and a fragment after every checkpoint.
//   - An object that no marked checkpoint names may be torn, and is checked before it is relied on.
//
// So a run can be cut short anywhere. Only one may write to a store at a time: the caller sees to that.
package backup

import (
	"context"
	"iter"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/checkpoint"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/store"
)

// A Source has the bytes of fragments. It is safe for concurrent use, and its errors are those of a store.
type Source interface {
	ReadAt(ctx context.Context, name string, dst []byte, offset int64) error
}

// Options change a backup or a restore. Its functions may be nil, and are called one at a time.
type Options struct {
	// Recheck makes a backup read the fragments that earlier ones stored, and replace those that are damaged.
	Recheck bool
	// SkipDamaged makes a restore go on without a fragment that is missing or damaged.
	SkipDamaged bool
	// Progress is told of each fragment that is done with.
	Progress func(tenant *catalog.TenantRecord, f *catalog.FragmentRecord)
	Warn     func(format string, args ...any)
}

func (o Options) warn(format string, args ...any) {
	if o.Warn != nil {
		o.Warn(format, args...)
	}
}

// A Result is what a backup or a restore has done.
type Result struct {
	*Manifest
	Copied, CopiedSize int64
	Skipped            int64 // fragments that are missing or damaged
}

// takeTenant adds a checkpoint to dest, and to the result's manifest. The fragments that the records name must stay in the source until it returns.
func takeTenant(ctx context.Context, dest store.Store, name string, records catalog.Records, source Source, options Options, done *Result) error {
	next, stop := iter.Pull2(records)
	defer stop()
	first, err, _ := next()
	if err != nil {
		return err
	} else if first.Tenant.Name != name {
		return fault.Corruption("the server gave the catalog of the tenant %s", fault.Quote(first.Tenant.Name))
	}
	earlier, err := checkpoint.List(ctx, dest, name)
	if err != nil {
		return err
	}
	previous := earlier.Latest()
	if err := checkOrigin(ctx, earlier, first.Tenant); err != nil {
		return err
	} else if err := checkpoint.DeleteAll(ctx, earlier.Unfinished); err != nil {
		return err
	}
	// The records are stored before anything slow is done, since the catalog holds still for them.
	c, tenant, err := earlier.Write(ctx, func(yield func(*catalog.Record, error) bool) {
		for record, err, ok := first, error(nil), true; ok && yield(record, err); record, err, ok = next() {
		}
	})
	if err != nil {
		return err
	}

	copier := &copier{Options: options, tenant: tenant, from: source, to: dest, done: done}
	if previous != nil && !options.Recheck {
		if copier.trusted, err = needed(ctx, previous); fault.Is(err, fault.Corrupt) {
			options.warn("the last backup cannot be read, so every fragment is checked again: %v", err)
		} else if err != nil {
			return err
		}
	}
	if err := copier.run(ctx, c); err != nil {
		return err
	}
	done.Tenants = append(done.Tenants, Entry{c.Number, *tenant})
	return c.Mark(ctx)
}

// checkOrigin keeps the backups of one database from being pushed out by those of another, such as a new and empty one.
func checkOrigin(ctx context.Context, earlier *checkpoint.Listing, tenant *catalog.TenantRecord) error {
	for i := len(earlier.Whole) - 1; i >= 0; i-- {
		last, err := earlier.Whole[i].Tenant(ctx)
		if fault.Is(err, fault.Corrupt) {
			continue
		} else if err == nil && last.Origin != "" && last.Origin != tenant.Origin {
			return errOtherOrigin()
		}
		return err
	}
	return nil
}
