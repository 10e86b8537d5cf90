package column

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"time"
)

// An array has one dimension, and is laid out so that any element is found at once:
//
//	count (uint32) | where each element ends (uint32 each) | the elements, as in Mixed; nothing for NULL
//
// Since elements carry their types, an array of Mixed also serves as a row of values of any types.

// arrays is added to a type to give the type of its arrays. They are never stored.
const arrays Type = 32

// Array returns the type of the arrays of t, which is not itself one.
func (t Type) Array() Type { return t + arrays }

// IsArray reports whether the type is that of an array.
func (t Type) IsArray() bool { return t > arrays && (t - arrays).Valid() }

// Element returns the type of an array's elements, and any other type as it is.
func (t Type) Element() Type {
	if t.IsArray() {
		return t - arrays
	}
	return t
}

// HasSpellings reports whether equal values of a type that is held as bytes can have different bytes.
func (t Type) HasSpellings() bool {
	return t.Element() == Numeric || t.Element() == Interval || t == Float.Array() || t == Mixed.Array()
}

// ArrayOf returns an array whose elements are of type t, or NULL.
func ArrayOf(t Type, elements ...Value) Value {
	return Value{Type: t.Array(), Bytes: AppendArray(nil, elements)}
}

// ArraySize returns a bound on the bytes of an array of these elements.
func ArraySize(elements []Value) int {
	size := 4 + 13*len(elements)
	for i := range elements {
		size += len(elements[i].Bytes)
	}
	return size
}

// AppendArray appends the bytes of an array, which must be fewer than 4 GiB.
func AppendArray(dst []byte, elements []Value) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(elements)))
	ends := len(dst)
	dst = append(dst, make([]byte, 4*len(elements))...)
	start := len(dst)
	for i, element := range elements {
		if !element.IsNull() {
			dst = element.AppendTagged(dst)
		}
		binary.LittleEndian.PutUint32(dst[ends+4*i:], uint32(len(dst)-start))
	}
	return dst
}

// Len returns the number of an array's elements. NULL has none.
func (v Value) Len() int {
	if v.IsNull() {
		return 0
	}
	return int(binary.LittleEndian.Uint32(v.Bytes))
}

// At returns an element of an array, counting from 0.
func (v Value) At(i int) Value {
	from, to := uint32(0), binary.LittleEndian.Uint32(v.Bytes[4+4*i:])
	if i > 0 {
		from = binary.LittleEndian.Uint32(v.Bytes[4*i:])
	}
	if from == to {
		return Value{}
	}
	return Untag(v.Bytes[4+4*v.Len():][from:to])
}

// Elements appends the elements of an array to dst.
func (v Value) Elements(dst []Value) []Value {
	for i := range v.Len() {
		dst = append(dst, v.At(i))
	}
	return dst
}

// CompareNullsLast is Compare for values that may be NULL.
func CompareNullsLast(a, b Value) int {
	if a.IsNull() || b.IsNull() {
		return int(Bit(a.IsNull()) - Bit(b.IsNull()))
	}
	return Compare(a, b)
}

func compareArrays(a, b Value) int {
	for i := range min(a.Len(), b.Len()) {
		if c := CompareNullsLast(a.At(i), b.At(i)); c != 0 {
			return c
		}
	}
	return cmp.Compare(a.Len(), b.Len())
}

// Output is TextIn as PostgreSQL shows a value rather than as it casts one: a boolean is t or f.
func (v Value) Output(scratch []byte, zone *time.Location) []byte {
	if v.Type == Bool {
		return append(scratch, "ft"[v.Word])
	}
	return v.TextIn(scratch, zone)
}

func (v Value) appendArrayText(dst []byte, zone *time.Location) []byte {
	dst = append(dst, '{')
	scratch := make([]byte, 0, 48)
	for i := range v.Len() {
		if i > 0 {
			dst = append(dst, ',')
		}
		element := v.At(i)
		switch text := element.Output(scratch, zone); {
		case element.IsNull():
			dst = append(dst, "NULL"...)
		case len(text) > 0 && !bytes.ContainsAny(text, "{},\"\\ \t\n\r\v\f") && !bytes.EqualFold(text, []byte("null")):
			dst = append(dst, text...)
		default:
			dst = append(dst, '"')
			for _, c := range text {
				if c == '"' || c == '\\' {
					dst = append(dst, '\\')
				}
				dst = append(dst, c)
			}
			dst = append(dst, '"')
		}
	}
	return append(dst, '}')
}

func (v Value) appendArrayJSON(dst []byte) []byte {
	dst = append(dst, '[')
	for i := range v.Len() {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = v.At(i).AppendJSON(dst)
	}
	return append(dst, ']')
}
