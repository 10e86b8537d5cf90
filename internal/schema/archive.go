package schema

import (
	"cmp"
	"math"
)

// A Mark is a place in the order of rows by their time, and then by their version.
type Mark struct {
	Time    int64 `json:"time"`
	Version int64 `json:"version"`
}

// Compare orders two marks.
func (m Mark) Compare(other Mark) int {
	if m.Time != other.Time {
		return cmp.Compare(m.Time, other.Time)
	}
	return cmp.Compare(m.Version, other.Version)
}

// A Slice is the events that one step writes to the archive: those of some versions, from one mark to another. All four bounds are included.
type Slice struct {
	FirstVersion int64 `json:"first_version"`
	LastVersion  int64 `json:"last_version"`
	First        Mark  `json:"first"`
	Last         Mark  `json:"last"`
	// ID is random, since a restored catalog uses its versions again.
	ID string `json:"id"`
}

// Versions returns the slice's.
func (s *Slice) Versions() Range { return Range{s.FirstVersion, s.LastVersion} }

// Times returns the range that holds the slice's.
func (s *Slice) Times() Range { return Range{s.First.Time, s.Last.Time} }

// Has reports whether the rows at a mark are in the slice.
func (s *Slice) Has(m Mark) bool {
	return m.Version >= s.FirstVersion && m.Version <= s.LastVersion && m.Compare(s.First) >= 0 && m.Compare(s.Last) <= 0
}

// Within returns the part of the slice that lies in a time range.
func (s *Slice) Within(times Range) *Slice {
	part := *s
	if times.Low > s.First.Time {
		part.First = Mark{times.Low, 0}
	}
	if times.High < s.Last.Time {
		part.Last = Mark{times.High, math.MaxInt64}
	}
	return &part
}
