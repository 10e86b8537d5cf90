package delta

import (
	"math/bits"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

// CheckFold fails unless some rows and their fold agree in what folding must keep, and is cheap to tell:
// each integer or decimal sum, and the extremes of each key and of each value that is one.
func CheckFold(before, after *Rows) error {
	for i, field := range fieldsOf(before.layout) {
		fold, a, b := before.layout.FoldOf(field), before.Vectors[i], after.Vectors[i]
		same := true
		switch {
		case a.Type != b.Type:
		case fold == schema.Sum && (a.Type == column.Int || a.Type == column.Numeric):
			same = total(a) == total(b)
		case fold == schema.Min || i < len(before.layout.Keys):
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
	scales := []uint64{1}
	for i := range v.N {
		var n uint64
		if v.IsNull(i) {
			continue
		} else if v.Type == column.Int {
			n = uint64(v.Words[i]%prime + prime)
		} else {
			digits, decimals := v.Bytes(i), 0
			for at, c := range digits {
				if c == '.' {
					decimals = len(digits) - at - 1
				} else if c != '-' && n < 1<<56 {
					n = n*10 + uint64(c-'0')
				} else if c != '-' {
					n = times(n, 10) + uint64(c-'0')
				}
			}
			for len(scales) <= decimals {
				scales = append(scales, times(scales[len(scales)-1], tenth))
			}
			if n = times(n, scales[decimals]); digits[0] == '-' {
				n = prime - n
			}
		}
		sum = (sum + n) % prime
	}
	return sum
}

// extreme returns the key of the least or the greatest value.
func extreme(v *column.Vector, sign int) string {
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
