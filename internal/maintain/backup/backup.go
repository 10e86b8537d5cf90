// Package backup copies a tenant to another store, and back.
//
// A backup is a checkpoint, and the fragments that it names under their own names. Fragments are
// immutable and names are never reused, so the backups in one store share those that they have in common.
//
//   - A checkpoint is marked only after all its fragments have been checked and stored.
//   - A fragment is deleted only after every checkpoint that names it.
//   - An object that no marked checkpoint names may be torn, and is checked before it is relied on.
//
// So a run can be cut short anywhere. Only one may write to a store at a time: the caller sees to that.
package backup

import (
	"context"
	"fmt"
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
	*catalog.TenantRecord
	Number             int64 // of the checkpoint
	Copied, CopiedSize int64
	Skipped            int64 // fragments that are missing or damaged
}

// Take adds a backup to dest. The fragments that the records name must stay in the source until it returns.
func Take(ctx context.Context, dest store.Store, records catalog.Records, source Source, options Options) (*Result, error) {
	next, stop := iter.Pull2(records)
	defer stop()
	first, err, _ := next()
	if err != nil {
		return nil, err
	}
	earlier, err := checkpoint.List(ctx, dest, first.Tenant.Name)
	if err != nil {
		return nil, err
	}
	previous := earlier.Latest()
	if err := checkOrigin(ctx, earlier, first.Tenant); err != nil {
		return nil, err
	} else if err := checkpoint.DeleteAll(ctx, earlier.Unfinished); err != nil {
		return nil, err
	}
	// The records are stored before anything slow is done, since the catalog holds still for them.
	c, tenant, err := earlier.Write(ctx, func(yield func(*catalog.Record, error) bool) {
		for record, err, ok := first, error(nil), true; ok && yield(record, err); record, err, ok = next() {
		}
	})
	if err != nil {
		return nil, err
	}

	copier := &copier{Options: options, from: source, to: dest, Result: Result{TenantRecord: tenant, Number: c.Number}}
	if previous != nil && !options.Recheck {
		if copier.trusted, err = needed(ctx, previous); fault.Is(err, fault.Corrupt) {
			options.warn("the last backup cannot be read, so every fragment is checked again: %v", err)
		} else if err != nil {
			return nil, err
		}
	}
	if err := copier.run(ctx, c); err != nil {
		return nil, err
	}
	return &copier.Result, c.Mark(ctx)
}

// checkOrigin keeps the backups of one database from being pushed out by those of another, such as a new and empty one.
func checkOrigin(ctx context.Context, earlier *checkpoint.Listing, tenant *catalog.TenantRecord) error {
	for i := len(earlier.Whole) - 1; i >= 0; i-- {
		last, err := earlier.Whole[i].Tenant(ctx)
		if fault.Is(err, fault.Corrupt) {
			continue
		} else if err == nil && last.Origin != "" && last.Origin != tenant.Origin {
			return fault.Invalid.New("other_origin", "the backups there are of another database; give this one a place of its own")
		}
		return err
	}
	return nil
}

// Pruned counts what Prune has deleted.
type Pruned struct{ Backups, Fragments int }

// Prune keeps the last backups of a tenant, at least one, and deletes the rest and the fragments that only they need.
func Prune(ctx context.Context, dest store.Store, tenant string, keep int) (pruned Pruned, err error) {
	all, err := checkpoint.List(ctx, dest, tenant)
	if err != nil || len(all.Whole) == 0 {
		return pruned, err
	}
	pruned.Backups = max(len(all.Whole)-max(keep, 1), 0)
	kept, err := needed(ctx, all.Whole[pruned.Backups:]...)
	if err != nil {
		return Pruned{}, fmt.Errorf("nothing was deleted, since a backup that is to be kept cannot be read: %w", err)
	} else if err := checkpoint.DeleteAll(ctx, all.Whole[:pruned.Backups], all.Unfinished); err != nil {
		return pruned, err
	}
	err = dest.List(ctx, tenant, func(name string) error {
		if _, ours := catalog.EpochOf(name); !ours || kept.has(name) {
			return nil
		}
		pruned.Fragments++
		return dest.Delete(ctx, name)
	})
	return pruned, err
}
