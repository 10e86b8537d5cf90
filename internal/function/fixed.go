package function

import (
	"bytes"
	"math/bits"
	"strconv"

	"github.com/cockroachdb/apd/v3"

	"github.com/varve-db/varve/internal/column"
)

// A fixed is a numeric whose digits fit 128 bits, as nearly all do. Its operations allocate nothing.
// Each reports whether it could give the result; if not, the caller works with a decimal.
type fixed struct {
	high, low uint64
	scale     int32
	negative  bool
}

// maxFixedLength is a length of text whose digits are sure to fit.
const maxFixedLength = 38

var powersOfTen = func() (powers [20]uint64) {
	powers[0] = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = 10 * powers[i-1]
	}
	return powers
}()

// fixedOf reads digits with an optional minus and point.
func fixedOf(b []byte) (f fixed, ok bool) {
	if f.negative = len(b) > 0 && b[0] == '-'; f.negative {
		b = b[1:]
	}
	if len(b) > maxFixedLength {
		return f, false
	}
	point := false
	for i, c := range b {
		switch digit := uint64(c - '0'); {
		case digit <= 9 && i < 19:
			f.low, ok = 10*f.low+digit, true
		case digit <= 9:
			f, _ = f.times(10)
			f.low, digit = bits.Add64(f.low, digit, 0)
			f.high += digit
		case c == '.' && !point:
			f.scale, point = int32(len(b)-1-i), true
		default:
			return f, false
		}
	}
	return f, ok
}

func (f fixed) isZero() bool { return f.high|f.low == 0 }

func (f fixed) append(dst []byte) []byte {
	if f.negative && !f.isZero() {
		dst = append(dst, '-')
	}
	var room [40]byte
	at := len(room)
	for f.high != 0 {
		var digit uint64
		f, digit = f.over(10)
		at--
		room[at] = byte('0' + digit)
	}
	var whole [60]byte
	digits := append(strconv.AppendUint(whole[:0], f.low, 10), room[at:]...)
	point := len(digits) - int(f.scale)
	if point > 0 {
		dst, digits = append(dst, digits[:point]...), digits[point:]
	} else {
		dst = append(dst, '0')
	}
	if f.scale > 0 {
		dst = append(dst, '.')
	}
	for ; point < 0; point++ {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}

func (f fixed) decimal() *decimal { return decimalOf(column.Value{Bytes: f.append(nil)}) }

// times multiplies the digits.
func (f fixed) times(n uint64) (fixed, bool) {
	over, high := bits.Mul64(f.high, n)
	carry, low := bits.Mul64(f.low, n)
	f.high, carry = bits.Add64(high, carry, 0)
	f.low = low
	return f, over|carry == 0
}

// over divides the digits.
func (f fixed) over(n uint64) (_ fixed, rest uint64) {
	if f.high != 0 {
		f.high, rest = f.high/n, f.high%n
	}
	f.low, rest = bits.Div64(rest, f.low, n)
	return f, rest
}

// widened returns f with at least this many decimals.
func (f fixed) widened(scale int32) (_ fixed, ok bool) {
	for ok = true; ok && f.scale < scale; {
		step := min(scale-f.scale, 19)
		f, ok = f.times(powersOfTen[step])
		f.scale += step
	}
	return f, ok
}

func addFixed(a, b fixed) (_ fixed, ok bool) {
	if a.scale != b.scale {
		if a.scale > b.scale {
			a, b = b, a
		}
		if a, ok = a.widened(b.scale); !ok {
			return a, false
		}
	}
	var carry uint64
	if a.negative == b.negative {
		a.low, carry = bits.Add64(a.low, b.low, 0)
		a.high, carry = bits.Add64(a.high, b.high, carry)
		return a, carry == 0
	} else if a.high < b.high || a.high == b.high && a.low < b.low {
		a, b = b, a
	}
	a.low, carry = bits.Sub64(a.low, b.low, 0)
	a.high -= b.high + carry
	return a, true
}

func subtractFixed(a, b fixed) (fixed, bool) {
	b.negative = !b.negative
	return addFixed(a, b)
}

func multiplyFixed(a, b fixed) (fixed, bool) {
	if b.high != 0 {
		a, b = b, a
	}
	product, ok := a.times(b.low)
	product.scale, product.negative = a.scale+b.scale, a.negative != b.negative
	return product, ok && b.high == 0
}

func modFixed(a, b fixed) (fixed, bool) {
	a, fits := a.widened(b.scale)
	b, bothFit := b.widened(a.scale)
	if !fits || !bothFit || b.high != 0 || b.low == 0 {
		return a, false
	}
	_, a.low = a.over(b.low)
	a.high = 0
	return a, true
}

// divideFixed follows divideDecimals.
func divideFixed(a, b fixed) (fixed, bool) {
	if a.high|b.high != 0 || b.low == 0 {
		return a, false
	}
	weightA, firstA := a.leadingGroup()
	weightB, firstB := b.leadingGroup()
	scale := max(int32(16-4*(weightA-weightB-column.Bit(firstA <= firstB))), a.scale, b.scale)
	q, ok := a.widened(scale + b.scale)
	q, rest := q.over(b.low)
	if q.scale, q.negative = scale, a.negative != b.negative; ok && rest >= b.low-rest {
		return addFixed(q, fixed{low: 1, scale: scale, negative: q.negative})
	}
	return q, ok
}

// leadingGroup is the function of that name for digits that fit 64 bits.
func (f fixed) leadingGroup() (weight int64, first uint64) {
	if f.low == 0 {
		return 0, 0
	}
	digits := 1
	for digits < len(powersOfTen) && f.low >= powersOfTen[digits] {
		digits++
	}
	weight = column.FloorDiv(int64(digits)-int64(f.scale)-1, 4)
	dropped := int64(f.scale) + 4*weight
	if dropped < 0 {
		return weight, f.low * powersOfTen[-dropped]
	}
	return weight, f.low / powersOfTen[dropped]
}

// rounded returns f with this many decimals.
func (f fixed) rounded(scale int64, rule apd.Rounder) (fixed, bool) {
	dropped := int64(f.scale) - scale
	if scale < 0 || scale > maxFixedLength || dropped >= int64(len(powersOfTen)) {
		return f, false
	} else if dropped <= 0 {
		return f.widened(int32(scale))
	}
	f, rest := f.over(powersOfTen[dropped])
	f.scale = int32(scale)
	if rule == apd.RoundHalfUp && rest >= powersOfTen[dropped]/2 || rest > 0 && (rule == apd.RoundFloor && f.negative || rule == apd.RoundCeiling && !f.negative) {
		return addFixed(f, fixed{low: 1, scale: f.scale, negative: f.negative})
	}
	return f, true
}

// appendRounded appends a numeric with this many decimals.
func appendRounded(dst []byte, v column.Value, scale int64, rule apd.Rounder) []byte {
	if f, ok := fixedOf(v.Bytes); ok {
		if f, ok = f.rounded(scale, rule); ok {
			return f.append(dst)
		}
	}
	return append(dst, decimalValue(rounded(decimalOf(v), scale, rule)).Bytes...)
}

// wholeDigits counts the digits of a numeric from its first that is not 0 up to its point; for 0.01 that is -1.
func wholeDigits(b []byte) int64 {
	first, point := bytes.IndexAny(b, "123456789"), bytes.IndexByte(b, '.')
	if first < 0 {
		return -maxDigits
	} else if point < 0 {
		point = len(b)
	}
	return int64(point-first) + column.Bit(first > point)
}
