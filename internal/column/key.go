package column

import (
	"bytes"
	"encoding/binary"
	"math"
)

// A key is some values as bytes that sort as they do, the first value first and NULL last. It is a stored format.
// Each value starts with a tag, and none is the start of another, so the keys with some first values are one range.
const (
	numberTag  = 0x10
	decimalTag = 0x11
	otherTag   = 0x20 // plus the type
	nullTag    = 0xfe
)

// AppendKey appends the value to a key. Integers and floats sort together, since a field may come to hold both.
func (v Value) AppendKey(key []byte) []byte {
	be := binary.BigEndian
	switch {
	case v.IsNull():
		return append(key, nullTag)
	case v.Type == Int || v.Type == Float:
		// The nearest float, and then how far an integer is from that.
		f, off := v.Float(), int64(0)
		if v.Type == Int && f >= math.MaxInt64 {
			off = v.Word - math.MaxInt64 - 1
		} else if v.Type == Int {
			off = v.Word - int64(f)
		}
		return be.AppendUint16(be.AppendUint64(append(key, numberTag), uint64(FloatKey(FloatValue(f).Word))^1<<63), uint16(off)^1<<15)
	case v.Type == Numeric:
		return appendDecimalKey(append(key, decimalTag), v.Bytes)
	case v.Type.IsWord():
		return be.AppendUint64(append(key, otherTag+byte(v.Type)), uint64(v.Word)^1<<63)
	}
	key = append(key, otherTag+byte(v.Type))
	for rest, more := v.Bytes, true; more; {
		var part []byte
		part, rest, more = bytes.Cut(rest, []byte{0})
		key = append(append(key, part...), 0, byte(Bit(more)))
	}
	return key
}

// appendDecimalKey appends the sign, the number of digits before the point, and the digits. A negative number has all but its sign inverted.
func appendDecimalKey(key, digits []byte) []byte {
	digits, negative := bytes.CutPrefix(TrimDecimal(digits), []byte("-"))
	whole, fraction, _ := bytes.Cut(digits, []byte("."))
	key = append(key, byte(Bit(!negative)))
	start := len(key)
	key = append(append(append(binary.BigEndian.AppendUint32(key, uint32(len(whole))), whole...), fraction...), 0)
	for i := start; negative && i < len(key); i++ {
		key[i] = ^key[i]
	}
	return key
}

// A KeyRange is the keys from Low up to, but without, High. A High of nil has no end, so the zero value is all keys.
type KeyRange struct{ Low, High []byte }

// KeysAfter returns the first key past all that start with a prefix of whole values.
func KeysAfter(prefix []byte) []byte { return append(prefix[:len(prefix):len(prefix)], 0xff) }

// Has reports whether a key is in the range.
func (r KeyRange) Has(key []byte) bool {
	return bytes.Compare(key, r.Low) >= 0 && (r.High == nil || bytes.Compare(key, r.High) < 0)
}

// Reaches reports whether the range may hold any of the keys from first to last. Both may be cut short.
func (r KeyRange) Reaches(first, last []byte) bool {
	return (r.High == nil || bytes.Compare(first, r.High) < 0) && (bytes.Compare(last, r.Low) >= 0 || bytes.HasPrefix(r.Low, last))
}

// IsEverything reports whether the range has no bounds.
func (r KeyRange) IsEverything() bool { return len(r.Low) == 0 && r.High == nil }
