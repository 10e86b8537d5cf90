package column

import (
	"bytes"
	"encoding/binary"
)

// Values are read without checks of their bytes, so those that come from another process are checked once, as they arrive.

// maxNesting bounds rows within rows, which SQL makes only a few deep.
const maxNesting = 64

// IsWellFormed reports whether the value is laid out as its type requires.
func (v Value) IsWellFormed() bool { return v.isWellFormed(0) }

// Suits reports whether a vector of type t can hold the value.
func (v Value) Suits(t Type) bool { return v.IsNull() || v.Type == t || t == Mixed }

// IsTagged reports whether Untag can read some bytes.
func IsTagged(b []byte) bool { return len(b) > 0 && (!Type(b[0]).IsWord() || len(b) == 9) }

// IsWellFormed reports whether each value of a flat vector is.
func (v *Vector) IsWellFormed() bool {
	if t := v.Type; t == Text || t.IsWord() && t != Bool {
		return true
	}
	for i := range v.N {
		if !v.IsNull(i) && (v.Type == Mixed && !IsTagged(v.Bytes(i)) || !v.Value(i).IsWellFormed()) {
			return false
		}
	}
	return true
}

func (v Value) isWellFormed(depth int) bool {
	switch b := v.Bytes; v.Type {
	case Mixed:
		return false
	case Bool:
		return v.Word&^1 == 0
	case Numeric:
		digits := bytes.TrimPrefix(b, []byte("-"))
		return len(digits) > 0 && len(bytes.Trim(digits, "0123456789.")) == 0
	case Interval:
		return len(b) == 16
	case Inet:
		return len(b) > 0 && (b[0] == 4 || b[0] == 16) && len(b) == 2+2*int(b[0]) && b[1+b[0]] <= 8*b[0]
	}
	return v.Type.Valid() || v.Type.IsArray() && depth < maxNesting && v.holdsElements(depth+1)
}

func (v Value) holdsElements(depth int) bool {
	if len(v.Bytes) < 4 || v.Len() > (len(v.Bytes)-4)/4 {
		return false
	}
	elements, from := v.Bytes[4+4*v.Len():], 0
	for i := range v.Len() {
		to := int(binary.LittleEndian.Uint32(v.Bytes[4+4*i:]))
		if to < from || to > len(elements) {
			return false
		}
		if tagged := elements[from:to]; to > from && (!IsTagged(tagged) || !Untag(tagged).isWellFormed(depth)) {
			return false
		}
		from = to
	}
	return from == len(elements)
}
