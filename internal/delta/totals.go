package delta

import (
	"math/bits"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

// Check fails unless the rows and their fold agree in what folding must keep, and is cheap to tell:
// each integer or decimal sum, and the extremes of the versions, of each key that is a word, and of each value that is one.
func (s *Sorted) Check(after *Rows) error {
	before := s.rows
	for i, field := range fieldsOf(before.layout) {
		fold, a, b := before.layout.FoldOf(field), before.Vectors[i], after.Vectors[i]
		same := true
		switch {
		case a.Type != b.Type:
		case fold == schema.Sum && (a.Type == column.Int || a.Type == column.Numeric):
			same = total(a) == total(b)
		case fold == schema.Min || i < len(before.layout.Keys) && a.Type.IsWord():
			same = extreme(a, -1) == extreme(b, -1)
		case fold == schema.Max || field == column.VersionName:
			same = extreme(a, 1) == extreme(b, 1)
		}
		if !same {
			return fault.Corruption("a merge of deltas does not hold what its inputs do in %s", fault.Quote(field))
		}
	}
	return nil
}

// total returns a sum modulo a prime. A decimal's point is a multiplication by the inverse of ten.
func total(v *column.Vector) (sum uint64) {
	const prime, tenth = 1<<61 - 1, 2075258708292324556
	times := func(a, b uint64) uint64 {
		high, low := bits.Mul64(a%prime, b%prime)
		return ((high<<3 | low>>61) + low&prime) % prime
	}
	totals := []uint64{0} // by the number of decimals
	add := func(decimals int, n uint64) {
		totals = column.Extend(totals, max(len(totals), decimals+1))
		n += totals[decimals]
		totals[decimals] = n&prime + n>>61
	}
	for i := range v.N {
		if len(v.Nulls) > 0 && v.Nulls[i] {
			continue
		} else if v.Type == column.Int {
			add(0, uint64(v.Words[i]%prime+prime))
			continue
		}
		digits, decimals, n := v.Data[v.Offsets[i]:v.Offsets[i+1]], 0, uint64(0)
		for at, c := range digits {
			if c >= '0' && n < 1<<56 {
				n = n*10 + uint64(c-'0')
			} else if c >= '0' {
				n = times(n, 10) + uint64(c-'0')
			} else if c == '.' {
				decimals = len(digits) - at - 1
			}
		}
		if digits[0] == '-' {
			n = prime - n%prime
		}
		add(decimals, n)
	}
	for _, n := range slices.Backward(totals) {
		sum = (times(sum, tenth) + n) % prime
	}
	return sum
}

// extreme returns the key of the least or the greatest value.
func extreme(v *column.Vector, sign int) string {
	if v.Type.IsWord() && v.Type != column.Float && len(v.Nulls) == 0 && v.N > 0 {
		if sign < 0 {
			return string(column.Value{Type: v.Type, Word: slices.Min(v.Words)}.AppendKey(nil))
		}
		return string(column.Value{Type: v.Type, Word: slices.Max(v.Words)}.AppendKey(nil))
	}
	var best column.Value
	for i := range v.N {
		if value := v.Value(i); !value.IsNull() && (best.IsNull() || sign*column.Compare(value, best) > 0) {
			best = value
		}
	}
	if best.Type == column.Interval || v.Type == column.Mixed || best.Type == column.JSON { // equal ones have several keys
		return ""
	}
	return string(best.AppendKey(nil))
}
