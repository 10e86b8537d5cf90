package roster

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/store"
	"github.com/varve-db/varve/internal/store/regions"
)

func refuse(format string, args ...any) error {
	return fault.Invalid.New("wrong_store", format, args...)
}

// Claim makes a store that of a region, or sees that it is. It refuses any pairing of catalog and store that could lose data.
func Claim(ctx context.Context, log catalog.Catalog, region, address string, s store.Store) error {
	for {
		before, err := Read(ctx, log)
		if err != nil {
			return err
		}
		revision := before.revision
		if err = before.claim(ctx, log, regions.Region{Name: region, Address: address}, s); err == nil {
			return nil
		}
		// Nodes that start together see each other's half-done work, which is no reason to refuse.
		if after, failure := Read(ctx, log); failure != nil || after.revision == revision || !fault.Is(err, fault.Invalid) && !fault.Is(err, fault.Conflict) {
			return err
		}
	}
}

func (r *Roster) claim(ctx context.Context, log catalog.Catalog, region regions.Region, s store.Store) error {
	marker, err := regions.ReadMarker(ctx, s)
	if err != nil {
		return err
	} else if marker != nil && marker.Cluster != r.Cluster {
		return refuse("the store of the region %s belongs to another catalog; check --catalog, or give this one an empty bucket or prefix", region.Name)
	} else if marker != nil {
		region.ID = marker.Region
		return r.admit(ctx, log, region)
	} else if i := named(r.Members, region.Name); i >= 0 {
		ifLost := "run varve region remove " + region.Name + " first"
		if len(r.Members) == 1 {
			ifLost = "restore a backup into a new catalog and store"
		}
		return refuse("this is not the store that the catalog has for the region %s, or it has been emptied: it lacks %s. That store is %s; check --store. If it is lost, %s",
			region.Name, regions.MarkerName, r.Members[i].Address, ifLost)
	}
	if i := named(r.Joining, region.Name); i >= 0 && r.Joining[i].Address == region.Address {
		region = r.Joining[i]
	} else if err := r.checkNew(ctx, log, region.Name, s); err != nil {
		return err
	} else if region.ID = len(r.Members) + len(r.Joining) + len(r.Removed); region.ID > regions.MaxID {
		return refuse("a catalog can have %d regions in its life, and this one has had them", regions.MaxID+1)
	} else {
		r.Cluster, r.Joining = cmp.Or(r.Cluster, catalog.NewID()), append(r.Joining, region)
		if err := r.save(ctx, log); err != nil {
			return err
		}
	}
	if err := (regions.Marker{Cluster: r.Cluster, Region: region.ID}).Write(ctx, s); err != nil {
		return err
	}
	return r.admit(ctx, log, region)
}

// admit makes a member of the region whose marker a store has, if it is not one yet.
func (r *Roster) admit(ctx context.Context, registry catalog.Registry, region regions.Region) error {
	hasID := func(other regions.Region) bool { return other.ID == region.ID }
	member, joining, taken := slices.IndexFunc(r.Members, hasID), slices.IndexFunc(r.Joining, hasID), named(r.Members, region.Name) >= 0
	switch {
	case member >= 0 && r.Members[member].Name == region.Name:
		return nil
	case member >= 0 && region.Name == Unnamed: // a node that has yet to be given the new name
		return nil
	case member >= 0 && r.Members[member].Name == Unnamed && !taken:
		r.Members[member].Name, r.Members[member].Address = region.Name, region.Address
	case member >= 0:
		return refuse("the store given for the region %s is that of %s", region.Name, r.Members[member].Name)
	case joining >= 0 && !taken:
		r.Members, r.Joining = append(r.Members, region), slices.Delete(r.Joining, joining, joining+1)
	default:
		return refuse("the store given for the region %s is that of one that was removed; give an empty bucket or prefix", region.Name)
	}
	return r.save(ctx, registry)
}

var errFound = errors.New("found")

// checkNew accepts an empty store. The first one must instead have the fragments of a catalog that has been restored.
func (r *Roster) checkNew(ctx context.Context, log catalog.Catalog, region string, s store.Store) error {
	err := s.List(ctx, store.Top, func(name string) error {
		if name == "lost+found" {
			return nil
		}
		return errFound
	})
	if err == nil && len(r.Members) == 0 {
		holders, err := log.Holders(ctx)
		if len(holders) > 0 {
			return refuse("the store of the region %s is empty, and the catalog has fragments elsewhere; check --store, or move the data with varve backup and varve restore", region)
		}
		return err
	} else if !errors.Is(err, errFound) {
		return err
	} else if tenants, err := log.Tenants(ctx); err != nil || len(r.Members) == 0 && len(tenants) > 0 {
		return err
	}
	return refuse("the store of the region %s holds data that the catalog does not know; give an empty bucket or prefix, or bring the data in with varve restore", region)
}
