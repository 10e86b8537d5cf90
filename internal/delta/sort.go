package delta

import (
	"bytes"
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/varve-db/varve/internal/column"
)

// A sorter orders rows by words, a digit at a time from the last, which takes linear time and keeps the order of ties.
type sorter struct {
	order []uint32
	// terms are what the rows have been sorted by. Neighbouring ones share a word where they fit.
	terms []term
}

// A term has a word for each row, of which only so many bits are used.
type term struct {
	words []uint64
	bits  int
}

// termOf returns words that are equal, and ascend, as the keys of a vector's values do.
func termOf(v *column.Vector) term {
	words := make([]uint64, v.N)
	if !v.Type.IsWord() || slices.Contains(v.Nulls, true) {
		return term{words, bits.Len(uint(rank(words, v) - 1))}
	}
	low, high := int64(math.MaxInt64), int64(math.MinInt64)
	for i, word := range v.Words {
		if v.Type == column.Float {
			word = column.FloatKey(word)
		}
		words[i], low, high = uint64(word), min(low, word), max(high, word)
	}
	var used uint64
	for i := range words {
		words[i] -= uint64(low)
		used |= words[i]
	}
	shift := bits.TrailingZeros64(used) % 64 // which buckets of time have many of
	for i := 0; shift > 0 && i < len(words); i++ {
		words[i] >>= shift
	}
	return term{words, bits.Len64(uint64(high-low) >> shift)}
}

// rank numbers each value by its place among the distinct ones, and counts those.
func rank(words []uint64, v *column.Vector) int {
	distinct, key := column.NewInterner(column.Text), []byte(nil)
	isPlain := v.Type == column.Text && !slices.Contains(v.Nulls, true) // and so sorts as it is
	for i := range words {
		if isPlain {
			words[i] = uint64(distinct.Intern(v.Bytes(i)))
		} else {
			key = v.Value(i).AppendKey(key[:0])
			words[i] = uint64(distinct.Intern(key))
		}
	}
	type entry struct {
		prefix int64
		id     uint32
	}
	keys := distinct.Values
	entries, ranks := make([]entry, keys.N), make([]uint64, keys.N)
	for i := range entries {
		entries[i] = entry{column.PrefixKey(keys.Bytes(i)), uint32(i)}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		return bytes.Compare(keys.Bytes(int(a.id)), keys.Bytes(int(b.id)))
	})
	for place, e := range entries {
		ranks[e.id] = uint64(place)
	}
	for i, id := range words {
		words[i] = ranks[id]
	}
	return keys.N
}

// sortBy orders n rows, of which there is at least one, by some vectors.
func sortBy(n int, vectors []*column.Vector) *sorter {
	s := &sorter{order: column.Sequence(make([]uint32, n), 0)}
	for _, v := range vectors {
		t := termOf(v)
		if last := len(s.terms) - 1; last >= 0 && s.terms[last].bits+t.bits <= 64 {
			packed := &s.terms[last]
			for i, word := range t.words {
				packed.words[i] = packed.words[i]<<t.bits | word
			}
			packed.bits += t.bits
		} else {
			s.terms = append(s.terms, t)
		}
	}
	for _, t := range slices.Backward(s.terms) {
		s.sort(t)
	}
	return s
}

func (s *sorter) sort(t term) {
	n := len(s.order)
	words := make([]uint64, n)
	if column.Gather(words, t.words, s.order); slices.IsSorted(words) {
		return
	}
	most := min(max(bits.Len(uint(n)), 4), 11) // bits in a digit
	passes := (t.bits + most - 1) / most
	width := (t.bits + passes - 1) / passes
	spareWords, spareOrder, starts := make([]uint64, n), make([]uint32, n), make([]uint32, 1<<width+1)
	for shift := 0; shift < t.bits; shift += width {
		clear(starts)
		mask := uint64(1)<<width - 1
		for _, word := range words {
			starts[word>>shift&mask+1]++
		}
		for i := range mask {
			starts[i+1] += starts[i]
		}
		for i, word := range words {
			start := &starts[word>>shift&mask]
			spareWords[*start], spareOrder[*start] = word, s.order[i]
			*start++
		}
		words, spareWords, s.order, spareOrder = spareWords, words, spareOrder, s.order
	}
}

// ends returns the places in the order at which a run of equal rows ends.
func (s *sorter) ends() []uint32 {
	n := len(s.order)
	differs := make([]bool, n+1)
	for _, t := range s.terms {
		previous := t.words[s.order[0]]
		for i, row := range s.order {
			word := t.words[row]
			differs[i], previous = differs[i] || word != previous, word
		}
	}
	differs[n] = true
	ends := make([]uint32, 0, n)
	for i, is := range differs {
		if is {
			ends = append(ends, uint32(i))
		}
	}
	return ends
}
