// Package roster keeps the list of a catalog's regions, and ties each to its store.
//
// A region is listed as joining before its store gets a marker, and as a member after. So a
// store with a marker is always known to its catalog, and a member whose store has none has lost it.
package roster

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/store/regions"
)

const kind, name = "regions", "all"

// Unnamed is the name of the region of nodes that give none. The first node to give that store a name renames it.
const Unnamed = "default"

// A Roster is one record of the registry. The tags are a stored format.
type Roster struct {
	// Cluster is random, and "" until the catalog has been given a store.
	Cluster string           `json:"cluster"`
	Members []regions.Region `json:"members"`
	Joining []regions.Region `json:"joining,omitempty"`
	Removed []regions.Region `json:"removed,omitempty"`

	revision int64
}

var validName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,62}$`)

// CheckName refuses what cannot be a region's name.
func CheckName(region string) error {
	if !validName.MatchString(region) {
		return fault.Invalid.New("invalid_region", "%s is not a region's name, which is up to 63 lower-case letters, digits, _ and -", fault.Quote(region))
	}
	return nil
}

// Read returns the roster as it is now.
func Read(ctx context.Context, registry catalog.Registry) (r *Roster, err error) {
	r = new(Roster)
	r.revision, err = readRecord(ctx, registry, kind, "list of regions", r)
	return r, err
}

// readRecord decodes the one record of a kind, and returns its revision, or 0 if there is none.
func readRecord(ctx context.Context, registry catalog.Registry, kind, what string, into any) (revision int64, err error) {
	records, err := registry.Registered(ctx, kind, name)
	if err != nil || len(records) == 0 {
		return 0, err
	} else if err := json.Unmarshal(records[0].Value, into); err != nil {
		return 0, fault.Corruption("the catalog's %s cannot be read: %v", what, err)
	}
	return records[0].Revision, nil
}

// save gives a Conflict if the roster has changed since it was read.
func (r *Roster) save(ctx context.Context, registry catalog.Registry) error {
	value, err := json.Marshal(r)
	if err == nil {
		r.revision, err = registry.Register(ctx, catalog.Registration{Kind: kind, Name: name, Value: value, Revision: r.revision}, 0)
	}
	return err
}

func named(list []regions.Region, region string) int {
	return slices.IndexFunc(list, func(r regions.Region) bool { return r.Name == region })
}

// Knows reports whether a region of that name is a member, or has been one.
func (r *Roster) Knows(region string) bool {
	return named(r.Members, region) >= 0 || named(r.Removed, region) >= 0
}

// Active returns the members that are not draining.
func (r *Roster) Active() (active regions.Set) {
	for _, m := range r.Members {
		if !m.Draining {
			active |= m.Set()
		}
	}
	return active
}

// change saves what an edit makes of a member, given by its index.
func change(ctx context.Context, registry catalog.Registry, region string, edit func(r *Roster, i int) error) error {
	for {
		r, err := Read(ctx, registry)
		if err != nil {
			return err
		}
		i := named(r.Members, region)
		if i < 0 {
			return fault.NotFound.New("unknown_region", "there is no region %s; varve region list shows them", fault.Quote(region))
		} else if err := edit(r, i); err != nil {
			return err
		} else if r.Active() == 0 {
			return fault.Invalid.New("last_region", "%s is the last region that takes writes", region)
		} else if err := r.save(ctx, registry); !fault.Is(err, fault.Conflict) {
			return err
		}
	}
}

// Drain has a region take no more fragments. It is still read, so that the others can get what only it has.
func Drain(ctx context.Context, registry catalog.Registry, region string) error {
	return change(ctx, registry, region, func(r *Roster, i int) error {
		r.Members[i].Draining = true
		return nil
	})
}

// Resume undoes Drain.
func Resume(ctx context.Context, registry catalog.Registry, region string) error {
	return change(ctx, registry, region, func(r *Roster, i int) error {
		r.Members[i].Draining = false
		return nil
	})
}

// Remove forgets a region, if the check accepts the roster without it. Its store is left as it is, and cannot join again.
func Remove(ctx context.Context, registry catalog.Registry, region string, check func(*Roster) error) error {
	return change(ctx, registry, region, func(r *Roster, i int) error {
		r.Removed = append(r.Removed, r.Members[i])
		if r.Members = slices.Delete(r.Members, i, i+1); r.Active() == 0 {
			return nil // which change refuses
		}
		return check(r)
	})
}

// WasRemovedAt reports whether an address is only that of a region that was removed. Its name may since have gone to another store.
func (r *Roster) WasRemovedAt(address string) bool {
	at := func(region regions.Region) bool { return region.Address == address }
	return slices.ContainsFunc(r.Removed, at) && !slices.ContainsFunc(r.Members, at)
}
