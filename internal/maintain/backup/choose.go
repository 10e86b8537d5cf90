package backup

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/catalog/checkpoint"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/store"
)

// Tenants lists those of which a store has fragments or checkpoints. Its other folders start with _ or have a dot, as no tenant does.
func Tenants(ctx context.Context, s store.Store) ([]string, error) {
	found := map[string]bool{}
	err := s.List(ctx, store.Top, func(name string) error {
		if name = strings.TrimSuffix(name, checkpoint.Folder("")); access.CheckName("tenant", name) == nil {
			found[name] = true
		}
		return nil
	})
	return slices.Sorted(maps.Keys(found)), err
}

// List visits, oldest first, each backup in a store, or why it cannot be read. A node's own store has one, of its latest checkpoints.
func List(ctx context.Context, source store.Store, visit func(*Manifest, error)) error {
	forBackups, err := Has(ctx, source, Marker)
	if err != nil {
		return err
	} else if !forBackups {
		if m, err := ownManifest(ctx, source); m != nil || err != nil {
			visit(m, err)
		}
		return nil
	}
	all, err := numbers(ctx, source)
	for _, number := range all {
		visit(readManifest(ctx, source, manifestName(number)))
	}
	return err
}

// Choose returns a backup by its number, or the latest for 0.
func Choose(ctx context.Context, source store.Store, number int64) (*Manifest, error) {
	forBackups, err := Has(ctx, source, Marker)
	var own *Manifest
	var all []int64
	if err == nil && forBackups {
		all, err = numbers(ctx, source)
	} else if err == nil {
		if own, err = ownManifest(ctx, source); own != nil {
			all = []int64{own.Number}
		}
	}
	switch {
	case err != nil:
		return nil, err
	case len(all) == 0:
		return nil, fault.NotFound.New("no_backup", "there is no finished backup or checkpoint there")
	case number == 0:
		number = all[len(all)-1]
	case !slices.Contains(all, number):
		return nil, fault.NotFound.New("no_backup", "there is no backup %d there; they go from %d to %d", number, all[0], all[len(all)-1])
	}
	if own != nil {
		return own, nil
	}
	return readManifest(ctx, source, manifestName(number))
}

// ownManifest returns nil for a store that has neither checkpoints nor records.
func ownManifest(ctx context.Context, own store.Store) (*Manifest, error) {
	tenants, err := Tenants(ctx, own)
	if err != nil {
		return nil, err
	}
	m := &Manifest{Number: 1, Whole: true}
	for _, tenant := range tenants {
		all, err := checkpoint.List(ctx, own, tenant)
		if err != nil {
			return nil, err
		} else if c := all.Latest(); c != nil {
			first, err := c.Tenant(ctx)
			if err != nil {
				return nil, ofTenant(tenant, len(tenants), err)
			}
			m.Tenants = append(m.Tenants, Entry{c.Number, *first})
		}
	}
	if m.Records, err = ownRecords(ctx, own); err != nil {
		return nil, fmt.Errorf("%w; to go on without tokens and the tenants' settings, delete that file", err)
	} else if len(m.Tenants)+len(m.Records) == 0 {
		return nil, nil
	}
	return m, nil
}

// find returns the checkpoints that some entries, all of one tenant, name.
func find(ctx context.Context, s store.Store, entries ...Entry) (found []*checkpoint.Stored, err error) {
	all, err := checkpoint.List(ctx, s, entries[0].Name)
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		at := slices.IndexFunc(all.Whole, e.names)
		if at < 0 {
			return nil, fault.Corruption("checkpoint %d is missing", e.Checkpoint)
		}
		found = append(found, all.Whole[at])
	}
	return found, nil
}
