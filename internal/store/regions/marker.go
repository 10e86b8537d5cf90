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
	m := new(Marker)
	if found, err := ReadNote(ctx, s, MarkerName, m); !found {
		return nil, err
	} else if m.Cluster == "" {
		return nil, unreadable(MarkerName)
	}
	return m, nil
}

// ReadNote decodes a small object of JSON, if the store has it.
func ReadNote(ctx context.Context, s store.Store, name string, into any) (found bool, err error) {
	const largest = 1 << 10
	size, err := s.Size(ctx, name)
	if fault.Is(err, fault.Corrupt) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	data := make([]byte, min(size, largest))
	if err := s.ReadWhole(ctx, name, data); err != nil {
		return false, err
	} else if json.Unmarshal(data, into) != nil {
		return false, unreadable(name)
	}
	return true, nil
}

func unreadable(name string) error { return fault.Corruption("the store's %s cannot be read", name) }
