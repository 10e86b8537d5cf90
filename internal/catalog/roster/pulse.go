package roster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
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

func readPulse(ctx context.Context, registry catalog.Registry) (p pulse, revision int64, err error) {
	records, err := registry.Registered(ctx, pulseKind, name)
	if err != nil || len(records) == 0 {
		return p, 0, err
	} else if err := json.Unmarshal(records[0].Value, &p); err != nil {
		return p, 0, fault.Corruption("the catalog's pulse cannot be read: %v", err)
	}
	return p, records[0].Revision, nil
}

// Pulse puts the stores that are up ahead of every copy of the catalog that was made before now.
func Pulse(ctx context.Context, registry catalog.Registry, stores []regions.Status) error {
	p, revision, err := readPulse(ctx, registry)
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
	for _, s := range stores {
		if s.Problem != nil {
			continue
		}
		var stored pulse
		if _, err := regions.ReadNote(ctx, s.Store, pulseName, &stored); err != nil {
			continue // it is only a guard, and the next pulse mends it
		} else if own, _, err := readPulse(ctx, registry); err != nil {
			return err
		} else if own.Count < stored.Count {
			return refuse("the store of the region %s has been used with a later copy of this catalog, whose fragments this one would delete; make a second cluster with varve backup and varve restore. "+
				"If this is the catalog to keep, as after a failover that lost commits, stop any node of the other, delete %s in each store, and start again", s.Name, pulseName)
		}
	}
	return nil
}
