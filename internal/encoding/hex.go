package encoding

import (
	"bytes"

	"github.com/varve-db/varve/internal/column"
)

// A hex run holds strings of one shape, such as trace ids or UUIDs, at two digits a byte.
// The shape has a zero byte where the strings have a digit, and their common byte elsewhere.

const (
	lowerDigits, upperDigits = "0123456789abcdef", "0123456789ABCDEF"
	minHexDigits             = 6
	maxShape                 = 128
	notLower, notUpper       = 0x10, 0x20
)

// nibbles gives a hex digit's value, with flags for the alphabets that a byte is not in.
var nibbles = func() (table [256]byte) {
	column.Fill(table[:], notLower|notUpper)
	for i := range byte(16) {
		table[lowerDigits[i]] = table[lowerDigits[i]]&^notLower | i
		table[upperDigits[i]] = table[upperDigits[i]]&^notUpper | i
	}
	return table
}()

// hexShape returns the shape and alphabet of the strings, or nil if they have none.
func hexShape(v *column.Vector) (shape []byte, digits string) {
	if v.N < 4 {
		return nil, ""
	}
	first := v.Bytes(0)
	if len(first) < minHexDigits || len(first) > maxShape || len(v.Data) != v.N*len(first) || bytes.IndexByte(first, 0) >= 0 {
		return nil, ""
	}
	var differs, flags [maxShape]byte
	for i := range v.N {
		value := v.Bytes(i)
		if len(value) != len(first) {
			return nil, ""
		}
		for j, c := range value {
			differs[j%maxShape] |= c ^ first[j]
			flags[j%maxShape] |= nibbles[c]
		}
	}
	shape = bytes.Clone(first)
	var all byte
	for j := range shape {
		if differs[j] != 0 {
			shape[j], all = 0, all|flags[j]
		}
	}
	switch {
	case bytes.Count(shape, []byte{0}) < minHexDigits:
		return nil, ""
	case all&notLower == 0:
		return shape, lowerDigits
	case all&notUpper == 0:
		return shape, upperDigits
	}
	return nil, ""
}

// digitPlaces returns the places of the digits in pairs; an odd last one is paired with itself.
func digitPlaces(shape []byte) (pairs [][2]int) {
	var places []int
	for j, c := range shape {
		if c == 0 {
			places = append(places, j)
		}
	}
	for j := 0; j < len(places); j += 2 {
		pairs = append(pairs, [2]int{places[j], places[min(j+1, len(places)-1)]})
	}
	return pairs
}

// The bytes are stored place by place, so that the leading ones of sorted ids compress.
func (e *Encoder) hex(dst []byte, v *column.Vector, shape []byte, digits string) []byte {
	pairs := digitPlaces(shape)
	e.bytes = column.Resize(e.bytes, v.N*len(pairs))
	for i := range v.N {
		value := v.Bytes(i)
		for j, pair := range pairs {
			e.bytes[j*v.N+i] = nibbles[value[pair[0]]]<<4 | nibbles[value[pair[1]]]&15
		}
	}
	dst = append(dst, byte(Hex), byte(column.Bit(digits == upperDigits)))
	return e.Blob(AppendSized(dst, shape), e.bytes)
}

// openHex reads a run of n strings, and leaves its planes in d.bytes.
func (d *Decoder) openHex(n int) (digits string, shape []byte, pairs [][2]int, ok bool) {
	digits = lowerDigits
	if d.Byte() != 0 {
		digits = upperDigits
	}
	shape = d.Sized()
	pairs = digitPlaces(shape)
	if d.bytes = d.Blob(d.bytes[:0]); len(d.bytes) != n*len(pairs) || len(shape) > maxShape {
		d.Fail("hex digits do not fit their shape")
		return "", nil, nil, false
	}
	return digits, shape, pairs, true
}

// findHex is Holding for a run of hex strings that are as long as the literal, as when an id is
// looked up. It spells out only the strings that end in the literal's last two digits.
func (d *Decoder) findHex(n int, literal []byte, visit func(i int, text []byte)) bool {
	ahead := Decoder{rest: d.rest}
	if !ahead.next(Hex) {
		return false
	}
	ahead.Byte()
	if shape := ahead.Sized(); len(shape) != len(literal) || bytes.IndexByte(shape, 0) < 0 {
		return false
	}
	d.next(Hex)
	digits, shape, pairs, ok := d.openHex(n)
	if !ok {
		return true
	}
	text, last := bytes.Clone(shape), pairs[len(pairs)-1]
	plane, wanted := d.bytes[len(d.bytes)-n:], nibbles[literal[last[0]]]<<4|nibbles[literal[last[1]]]&15
	for row := 0; ; row++ {
		skipped := bytes.IndexByte(plane[row:], wanted)
		if skipped < 0 {
			return true
		}
		row += skipped
		for j, pair := range pairs {
			b := d.bytes[j*n+row]
			text[pair[0]], text[pair[1]] = digits[b>>4], digits[b&15]
		}
		if bytes.EqualFold(text, literal) {
			visit(row, text)
		}
	}
}

// hex fills v with the picked strings of n, or with all if picks is nil.
func (d *Decoder) hex(v *column.Vector, n int, picks []uint32) {
	digits, shape, pairs, ok := d.openHex(n)
	if !ok {
		return
	}
	v.Data = column.Resize(v.Data, v.N*len(shape))
	for i := range v.N {
		value := v.Data[i*len(shape):][:len(shape)]
		copy(value, shape)
		row := i
		if picks != nil {
			row = int(picks[i])
		}
		for j, pair := range pairs {
			b := d.bytes[j*n+row]
			value[pair[0]], value[pair[1]] = digits[b>>4], digits[b&15]
		}
		v.Offsets[i+1] = (i + 1) * len(shape)
	}
}
