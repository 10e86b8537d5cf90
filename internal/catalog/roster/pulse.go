package roster

import (
	"context"
	"errors"
	"fmt"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/store/regions"
)

// A copy of a catalog fits the original's markers, and would delete the fragments that the original has added or still needs.
// So a cluster keeps counting, in its catalog and then in its stores. A store can be ahead only of a copy that was left behind.

// pulseName is the name of the object that holds a store's count.
const pulseName = "_cluster/pulse"

const pulseKind = "pulse"

// The tags are a stored format.
type pulse struct {
	Count int64 `json:"count"`
}

// Pulse puts the stores that are up ahead of every copy of the catalog that was made before now.
func Pulse(ctx context.Context, registry catalog.Registry, stores []regions.Status) error {
	var p pulse
	revision, err := readRecord(ctx, registry, pulseKind, "pulse", &p)
	if err != nil {
		return err
	}
	value := fmt.Appendf(nil, `{"count":%19d}`, p.Count+1) // of one size, since it is read while it is replaced
	_, err = registry.Register(ctx, catalog.Registration{Kind: pulseKind, Name: name, Value: value, Revision: revision}, 0)
	if err != nil { // or another node has just counted
		return err
	}
	for _, s := range stores {
		if s.Problem == nil {
			err = errors.Join(err, s.Store.Publish(ctx, pulseName, value))
		}
	}
	return err
}

// CheckPulse refuses a catalog that is behind one of the stores that are up.
func CheckPulse(ctx context.Context, registry catalog.Registry, stores []regions.Status) error {
	var latest, own pulse
	var region string
	for _, s := range stores {
		if s.Problem != nil {
			continue
		}
		// One that cannot be read is passed over: it is only a guard, and the next pulse mends it.
		var stored pulse
		if _, err := regions.ReadNote(ctx, s.Store, pulseName, &stored); err == nil && stored.Count > latest.Count {
			latest, region = stored, s.Name
		}
	}
	if latest.Count == 0 {
		return nil
	} else if _, err := readRecord(ctx, registry, pulseKind, "pulse", &own); err != nil || own.Count >= latest.Count { // after the stores, as it is written before them
		return err
	}
	return refuse("the store of the region %s has been used with a later copy of this catalog, whose fragments this one would delete; make a second cluster with varve backup and varve restore. "+
		"If this is the catalog to keep, as after a failover that lost commits, stop any node of the other, delete %s in each store, and start again", region, pulseName)
}
