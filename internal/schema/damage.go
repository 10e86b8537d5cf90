package schema

import (
	"slices"
	"strings"
)

// MaxDamaged is how many of a table's fragments can be on record as damaged or set aside.
const MaxDamaged = 4096

// A Damage records that one of a table's fragments cannot be read, or has been set aside. The fragment stays the table's, so
// that its file is kept, and goes with retention or the table. The record may outlast it.
type Damage struct {
	Fragment string `json:"fragment"`
	// Problem is "" if the fragment was sound when it was last checked.
	Problem string `json:"problem,omitempty"`
	Found   int64  `json:"found"` // by the catalog's clock
	// Aside says that queries answer without it.
	Aside bool `json:"aside,omitempty"`
}

// DamageOf returns the record of a fragment, if it has one.
func (s *State) DamageOf(fragment string) (Damage, bool) {
	i, found := slices.BinarySearchFunc(s.Damaged, fragment, func(d Damage, name string) int { return strings.Compare(d.Fragment, name) })
	if !found {
		return Damage{}, false
	}
	return s.Damaged[i], true
}

// IsDamaged reports whether jobs must leave a fragment unread.
func (s *State) IsDamaged(fragment string) bool {
	_, found := s.DamageOf(fragment)
	return found
}

// IsAside reports whether a fragment has been set aside.
func (s *State) IsAside(fragment string) bool {
	d, _ := s.DamageOf(fragment)
	return d.Aside
}

// Scrub says how far the scrub has got with a table, whose fragments it takes in the order of their names.
type Scrub struct {
	// After is the last fragment that a pass has checked, or "" between passes.
	After string `json:"after,omitempty"`
	// Ended is when the last pass did, by the catalog's clock, or 0.
	Ended int64 `json:"ended,omitempty"`
}
