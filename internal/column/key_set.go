package column

import (
	"bytes"
	"slices"
	"sort"
)

// A KeySet is some ranges of keys, which ascend and are apart.
type KeySet []KeyRange

// Only returns the range of the keys that start with some whole values.
func Only(prefix []byte) KeyRange { return KeyRange{prefix, KeysAfter(prefix)} }

// IsOnly reports whether Only made the range.
func (r KeyRange) IsOnly() bool {
	return len(r.Low) > 0 && len(r.High) == len(r.Low)+1 && r.High[len(r.Low)] == 0xff && bytes.HasPrefix(r.High, r.Low)
}

// IsEmpty reports whether the range has no keys.
func (r KeyRange) IsEmpty() bool { return r.High != nil && bytes.Compare(r.Low, r.High) >= 0 }

func endsBefore(high, other []byte) bool {
	return high != nil && (other == nil || bytes.Compare(high, other) < 0)
}

// Clip returns the keys that are in both ranges.
func (r KeyRange) Clip(other KeyRange) KeyRange {
	if bytes.Compare(other.Low, r.Low) > 0 {
		r.Low = other.Low
	}
	if endsBefore(other.High, r.High) {
		r.High = other.High
	}
	return r
}

// Under returns the keys that start with some whole values, and go on with a key of the range.
func (r KeyRange) Under(prefix []byte) KeyRange {
	if len(prefix) == 0 {
		return r
	} else if r.High == nil {
		return KeyRange{slices.Concat(prefix, r.Low), KeysAfter(prefix)}
	}
	return KeyRange{slices.Concat(prefix, r.Low), slices.Concat(prefix, r.High)}
}

// UnionOf returns the keys that are in any of some ranges, which it reorders.
func UnionOf(ranges []KeyRange) (set KeySet) {
	slices.SortFunc(ranges, func(a, b KeyRange) int { return bytes.Compare(a.Low, b.Low) })
	for _, r := range ranges {
		if last := len(set) - 1; last < 0 || endsBefore(set[last].High, r.Low) && len(r.Low) > 0 {
			set = append(set, r)
		} else if endsBefore(set[last].High, r.High) {
			set[last].High = r.High
		}
	}
	return set
}

// Intersect returns the keys that are in both sets.
func (s KeySet) Intersect(other KeySet) (both KeySet) {
	for len(s) > 0 && len(other) > 0 {
		if r := s[0].Clip(other[0]); !r.IsEmpty() {
			both = append(both, r)
		}
		if endsBefore(s[0].High, other[0].High) {
			s = s[1:]
		} else {
			other = other[1:]
		}
	}
	return both
}

// Hull returns the least range that holds the set.
func (s KeySet) Hull() KeyRange {
	if len(s) == 0 {
		return KeyRange{Low: []byte{0xff}, High: []byte{0}}
	}
	return KeyRange{s[0].Low, s[len(s)-1].High}
}

// IsEverything reports whether the set has all keys.
func (s KeySet) IsEverything() bool { return len(s) == 1 && s[0].IsEverything() }

// A KeyFilter has the values that each part of a key may have.
type KeyFilter []KeySet

// Reaches reports whether it may pass any of the keys from first to last. Both may be cut short.
// They bound each value up to the first in which they differ.
func (f KeyFilter) Reaches(first, last []byte) bool {
	for _, set := range f {
		n, m := KeyLength(first, 1), KeyLength(last, 1)
		if n < 0 || m < 0 {
			break
		}
		low, high := first[:n], last[:m]
		i := sort.Search(len(set), func(i int) bool { return set[i].High == nil || bytes.Compare(set[i].High, low) > 0 })
		if i == len(set) || bytes.Compare(set[i].Low, high) > 0 {
			return false
		} else if !bytes.Equal(low, high) {
			break
		}
		first, last = first[n:], last[m:]
	}
	return true
}

// KeyLength returns how many bytes a key's first values take, or -1 if it ends before they do.
func KeyLength(key []byte, values int) (n int) {
	for range values {
		if n >= len(key) {
			return -1
		}
		size := valueLength(key[n:])
		if n += size; size < 0 || n > len(key) {
			return -1
		}
	}
	return n
}

func valueLength(key []byte) int {
	const decimalHead = 6 // the tag, the sign, and the count of digits
	switch tag := key[0]; {
	case tag == nullTag:
		return 1
	case tag == numberTag:
		return 11
	case tag == decimalTag:
		for i := decimalHead; i < len(key); i++ {
			if key[i] == 0 || key[i] == 0xff {
				return i + 1
			}
		}
	case Type(tag - otherTag).IsWord():
		return 9
	default:
		if i := bytes.Index(key, []byte{0, 0}); i >= 0 {
			return i + 2
		}
	}
	return -1
}
