package backup

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/checkpoint"
	"github.com/varve-db/varve/internal/store"
)

// Pruned counts what Prune has deleted.
type Pruned struct{ Backups, Fragments int }

// Prune keeps the last backups, at least one, and deletes the rest and all that only they need.
func Prune(ctx context.Context, dest store.Store, keep int) (pruned Pruned, err error) {
	all, err := numbers(ctx, dest)
	if err != nil || len(all) == 0 {
		return pruned, err
	}
	old := all[:max(len(all)-max(keep, 1), 0)]
	kept, fragments, err := neededBy(ctx, dest, all[len(old):])
	if err != nil {
		return pruned, fmt.Errorf("nothing was deleted, since a backup that is to be kept cannot be read: %w", err)
	}
	for _, number := range old {
		if err := dest.Delete(ctx, manifestName(number)); err != nil {
			return pruned, err
		}
		pruned.Backups++
	}
	tenants, err := Tenants(ctx, dest)
	for i := 0; i < len(tenants) && err == nil; i++ {
		err = pruneTenant(ctx, dest, tenants[i], kept[tenants[i]], fragments[tenants[i]], &pruned)
	}
	return pruned, err
}

// neededBy returns, for each tenant, the entries that some backups have, and the fragments that those name.
func neededBy(ctx context.Context, dest store.Store, backups []int64) (kept map[string][]Entry, fragments map[string]nameSet, err error) {
	kept, fragments = map[string][]Entry{}, map[string]nameSet{}
	for _, number := range backups {
		m, err := readManifest(ctx, dest, manifestName(number))
		if err != nil {
			return nil, nil, err
		}
		for _, e := range m.Tenants {
			kept[e.Name] = append(kept[e.Name], e)
		}
	}
	for tenant, entries := range kept {
		checkpoints, err := find(ctx, dest, entries...)
		if err == nil {
			fragments[tenant], err = needed(ctx, checkpoints...)
		}
		if err != nil {
			return nil, nil, ofTenant(tenant, len(kept), err)
		}
	}
	return kept, fragments, nil
}

func pruneTenant(ctx context.Context, dest store.Store, tenant string, kept []Entry, fragments nameSet, pruned *Pruned) error {
	all, err := checkpoint.List(ctx, dest, tenant)
	if err != nil {
		return err
	}
	unwanted := slices.DeleteFunc(all.Whole, func(c *checkpoint.Stored) bool {
		return slices.ContainsFunc(kept, func(e Entry) bool { return e.names(c) })
	})
	if err := checkpoint.DeleteAll(ctx, unwanted, all.Unfinished); err != nil {
		return err
	}
	deleting, failed := errgroup.WithContext(ctx)
	deleting.SetLimit(copiesAtOnce)
	err = dest.List(ctx, tenant, func(name string) error {
		if _, ours := catalog.EpochOf(name); ours && !fragments.has(name) {
			pruned.Fragments++
			deleting.Go(func() error { return dest.Delete(ctx, name) })
		}
		return failed.Err()
	})
	return cmp.Or(deleting.Wait(), err)
}
