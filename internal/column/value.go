package column

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
)

// A Value is one value of any type but Mixed. The zero Value is NULL.
// Bytes usually points into the vector that the value came from.
type Value struct {
	Type  Type
	Word  int64
	Bytes []byte
}

// IntValue returns a bigint.
func IntValue(n int64) Value { return Value{Type: Int, Word: n} }

// FloatValue returns a double precision.
func FloatValue(f float64) Value { return Value{Type: Float, Word: int64(math.Float64bits(f))} }

// TextValue returns a text.
func TextValue(s string) Value { return Value{Type: Text, Bytes: []byte(s)} }

// BoolValue returns a boolean.
func BoolValue(b bool) Value { return Value{Type: Bool, Word: Bit(b)} }

// Bit returns 1 for true and 0 for false. It compiles to no branch.
func Bit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// IsNull reports whether the value is NULL.
func (v Value) IsNull() bool { return v.Type == Unknown }

// Float returns an Int or a Float as a float.
func (v Value) Float() float64 {
	if v.Type == Float {
		return math.Float64frombits(uint64(v.Word))
	}
	return float64(v.Word)
}

// Whole returns a float that has no fraction as an integer, and any other value as it is.
func (v Value) Whole() Value {
	if n, whole := WholeFloat(v.Word); whole && v.Type == Float {
		return IntValue(n)
	}
	return v
}

// WholeFloat returns the integer that the float with these bits equals, or else the bits and false.
func WholeFloat(word int64) (int64, bool) {
	if f := math.Float64frombits(uint64(word)); f == float64(int64(f)) && f < 1<<63 {
		return int64(f), true
	}
	return word, false
}

// AppendTagged appends the value in the layout of the type Mixed.
func (v Value) AppendTagged(dst []byte) []byte {
	dst = append(dst, byte(v.Type))
	if v.Type.IsWord() {
		return binary.LittleEndian.AppendUint64(dst, uint64(v.Word))
	}
	return append(dst, v.Bytes...)
}

// Untag reads what AppendTagged wrote.
func Untag(tagged []byte) Value {
	if t := Type(tagged[0]); t.IsWord() {
		return Value{Type: t, Word: int64(binary.LittleEndian.Uint64(tagged[1:]))}
	}
	return Value{Type: Type(tagged[0]), Bytes: tagged[1:]}
}

// FloatKey maps a float's bits to an integer that sorts as PostgreSQL sorts floats:
// the two zeros are equal, and NaN equals itself and follows all else.
func FloatKey(word int64) int64 {
	magnitude := word & math.MaxInt64
	switch {
	case magnitude > 0x7ff<<52:
		return math.MaxInt64
	case word < 0:
		return -magnitude
	}
	return word
}

// FloatFromKey returns the bits of a float whose FloatKey is key.
func FloatFromKey(key int64) int64 {
	if key < 0 {
		return -key | math.MinInt64
	}
	return key
}

// PrefixKey maps bytes to an integer that never sorts against them: their first eight.
func PrefixKey(b []byte) int64 {
	if len(b) >= 8 {
		return int64(binary.BigEndian.Uint64(b) ^ 1<<63)
	}
	var head [8]byte
	copy(head[:], b)
	return int64(binary.BigEndian.Uint64(head[:]) ^ 1<<63)
}

// Compare orders two values that are not NULL. Values of different types, which
// only a mixed field has, sort numbers first, by value, and the rest by their text.
func Compare(a, b Value) int {
	if a.Type != b.Type {
		return compareMixed(a, b)
	}
	switch a.Type {
	case Float:
		return cmp.Compare(FloatKey(a.Word), FloatKey(b.Word))
	case Numeric:
		return compareDecimals(a.Bytes, b.Bytes)
	case Interval:
		return SpanOf(a.Bytes).compare(SpanOf(b.Bytes))
	}
	if a.Type.IsWord() {
		return cmp.Compare(a.Word, b.Word)
	} else if a.Type > arrays {
		return compareArrays(a, b)
	}
	return bytes.Compare(a.Bytes, b.Bytes)
}

func compareMixed(a, b Value) int {
	switch x, y := a.Type == Int || a.Type == Float, b.Type == Int || b.Type == Float; {
	case x && y && a.Type == Int:
		return compareIntFloat(a.Word, b.Float())
	case x && y:
		return -compareIntFloat(b.Word, a.Float())
	case x || y:
		return int(Bit(y) - Bit(x))
	}
	var x, y [32]byte
	return cmp.Or(bytes.Compare(a.Text(x[:0]), b.Text(y[:0])), cmp.Compare(a.Type, b.Type))
}

func compareIntFloat(n int64, f float64) int {
	switch {
	case f >= 1<<63 || math.IsNaN(f):
		return -1
	case f < -(1 << 63):
		return 1
	}
	whole, fraction := math.Modf(f)
	return cmp.Or(cmp.Compare(n, int64(whole)), cmp.Compare(0, fraction))
}

// TrimDecimal drops the zeros that end a numeric's fraction, so that equal numbers have equal bytes.
func TrimDecimal(digits []byte) []byte {
	if bytes.IndexByte(digits, '.') < 0 {
		return digits
	}
	return bytes.TrimSuffix(bytes.TrimRight(digits, "0"), []byte("."))
}

func compareDecimals(a, b []byte) int {
	switch x, y := a[0] == '-', b[0] == '-'; {
	case x && y:
		return compareDecimals(b[1:], a[1:])
	case x || y:
		return int(Bit(y) - Bit(x))
	}
	x, _, _ := bytes.Cut(a, []byte("."))
	y, _, _ := bytes.Cut(b, []byte("."))
	return cmp.Or(cmp.Compare(len(x), len(y)), bytes.Compare(TrimDecimal(a), TrimDecimal(b)))
}
