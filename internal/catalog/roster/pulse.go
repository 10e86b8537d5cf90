package roster

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/store"
	"github.com/varve-db/varve/internal/store/regions"
)

// A copy of a catalog fits the original's markers, and would delete the fragments that the original has added or still needs.
// So a cluster keeps counting, in its catalog and then in its stores. A store can be ahead only of a copy that was left behind.

// PulseName is the name of the object that holds a store's count.
const PulseName = "_cluster/pulse"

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

// Pulse puts a store ahead of every copy of the catalog that was made before now.
func Pulse(ctx context.Context, registry catalog.Registry, s store.Store) error {
	for {
		p, revision, err := readPulse(ctx, registry)
		if err != nil {
			return err
		}
		value := fmt.Appendf(nil, `{"count":%19d}`, p.Count+1) // of one size, since it is read while it is replaced
		if _, err = registry.Register(ctx, catalog.Registration{Kind: pulseKind, Name: name, Value: value, Revision: revision}, 0); err == nil {
			return s.Publish(ctx, PulseName, value)
		} else if !fault.Is(err, fault.Conflict) {
			return err
		}
	}
}

// checkPulse refuses a catalog that is behind a store.
func checkPulse(ctx context.Context, registry catalog.Registry, s store.Store) error {
	var stored pulse
	if _, err := regions.ReadNote(ctx, s, PulseName, &stored); err != nil {
		return err
	}
	own, _, err := readPulse(ctx, registry)
	if err == nil && own.Count < stored.Count {
		return refuse("this catalog is an old copy of the one that uses the store, and would delete what that has stored since; give it a copy of the store. "+
			"If the other catalog is lost for good, delete the store's %s, and start again", PulseName)
	}
	return err
}
