package catalog

import "slices"

// A Delta is what the catalog knows of an aggregate table's fragment. It is stored as JSON.
//
// The fragments that one commit or one merge made are a run, which covers adjacent versions and is sorted by key. Its rows keep
// their versions, so that any of them can be read. Where that takes many rows to a key, the run has the same keys folded as well.
type Delta struct {
	Key []string `json:"key,omitempty"` // the fields that it is sorted by
	// First and Last are its least and greatest key, perhaps cut short.
	First []byte `json:"first,omitempty"`
	Last  []byte `json:"last,omitempty"`
	// Through is the last version of its run, or 0 in a fresh fragment.
	Through int64 `json:"through,omitempty"`
	// Horizon is the table's when the run was made. Rows of later versions were left apart.
	Horizon int64 `json:"horizon,omitempty"`
	Role    Role  `json:"role,omitempty"`
}

// Role says which reads need a delta. The numbers are stored.
type Role uint8

// The roles.
const (
	Only       Role = 0 // all
	Singletons Role = 1 // those of a version inside its run
	Cumulative Role = 2 // the others; it holds what the Singletons of its range of keys do
)

// Through returns the last version of a delta's run.
func (f *Fragment) Through() int64 { return max(f.Delta.Through, f.Versions.High) }

// Cover leaves, of a table's fragments, those that hold each row up to a version once.
func Cover(fragments []*Fragment, version int64) []*Fragment {
	return slices.DeleteFunc(fragments, func(f *Fragment) bool {
		return f.Versions.Low > version || f.Delta != nil && f.Delta.Role != Only && (f.Delta.Role == Cumulative) != (f.Through() <= version)
	})
}
