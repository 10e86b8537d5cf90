package access

import (
	"context"
	"slices"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
)

// A Record is one of the registry's, as a backup holds it: a tenant's settings, or a token with the hash of its secret. The tags are a stored format.
type Record struct {
	Kind  string `json:"kind"`
	Name  string `json:"name"`
	Value string `json:"value"`
}

// keptKinds are in the order in which they are restored, so that tokens are required from the first record on.
var keptKinds = []string{markKind, tenantKind, tokenKind}

// Export returns the records that outlast a catalog.
func Export(ctx context.Context, registry catalog.Registry) (records []Record, err error) {
	for _, kind := range slices.Backward(keptKinds) { // a tenant is made before its tokens are
		found, err := registry.Registered(ctx, kind, "")
		if err != nil {
			return nil, err
		}
		var ofKind []Record
		for _, r := range found {
			if kind != markKind || r.Name != changedMark {
				ofKind = append(ofKind, Record{kind, r.Name, string(r.Value)})
			}
		}
		records = append(ofKind, records...)
	}
	return records, nil
}

// Import adds what Export gave. A record that the registry has already stays as it is.
func Import(ctx context.Context, registry catalog.Registry, records []Record) error {
	for _, r := range records {
		if !slices.Contains(keptKinds, r.Kind) {
			return fault.Corruption("a record of the kind %s needs a newer release", fault.Quote(r.Kind))
		} else if _, err := registry.Register(ctx, catalog.Registration{Kind: r.Kind, Name: r.Name, Value: []byte(r.Value)}, 0); err != nil && !fault.Is(err, fault.Conflict) {
			return err
		}
	}
	if len(records) == 0 {
		return nil
	}
	_, err := registry.Register(ctx, catalog.Registration{Kind: markKind, Name: changedMark, Value: []byte("{}"), Revision: catalog.AnyRevision}, 0)
	return err
}
