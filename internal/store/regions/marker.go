package regions

import (
	"context"
	"encoding/json"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/store"
)

// MarkerName is the name of the object that says whose a store is. No tenant can have the name of its folder.
const MarkerName = "_cluster/marker"

// A Marker ties a store to one region of one catalog. Any other catalog would take its fragments for orphans. The tags are a stored format.
type Marker struct {
	Cluster string `json:"cluster"`
	Region  int    `json:"region"`
}

func (m Marker) encode() []byte {
	data, _ := json.Marshal(m) // which cannot fail for these types
	return append(data, '\n')
}

// Write puts the marker in a store.
func (m Marker) Write(ctx context.Context, s store.Store) error {
	return s.Publish(ctx, MarkerName, m.encode())
}

// ReadMarker returns a store's marker, or nil if it has none.
func ReadMarker(ctx context.Context, s store.Store) (*Marker, error) {
	const largest = 1 << 10
	size, err := s.Size(ctx, MarkerName)
	if fault.Is(err, fault.Corrupt) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	data, m := make([]byte, min(size, largest)), new(Marker)
	if err := s.ReadWhole(ctx, MarkerName, data); err != nil {
		return nil, err
	} else if json.Unmarshal(data, m) != nil || m.Cluster == "" {
		return nil, fault.Corruption("the store's %s cannot be read", MarkerName)
	}
	return m, nil
}
