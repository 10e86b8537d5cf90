package encoding

import (
	"bytes"

	"github.com/varve-db/varve/internal/column"
)

// terminator ends each string of a terminated run.
const terminator = '\n'

// Strings appends a run of the byte strings in the flat vector v.
func (e *Encoder) Strings(dst []byte, v *column.Vector) []byte {
	if shape, digits := hexShape(v); shape != nil {
		return e.hex(dst, v, shape, digits)
	}
	// A terminator compresses together with the text around it, so it costs less than a length.
	if e.Effort == Best && bytes.IndexByte(v.Data, terminator) < 0 {
		e.bytes = e.bytes[:0]
		for i := range v.N {
			e.bytes = append(append(e.bytes, v.Bytes(i)...), terminator)
		}
		return e.Blob(append(dst, byte(Terminated)), e.bytes)
	}
	lengths := e.words.push(v.N)
	defer e.words.pop()
	for i := range lengths {
		lengths[i] = int64(v.Offsets[i+1] - v.Offsets[i])
	}
	return e.Blob(e.Ints(append(dst, byte(Lengths)), lengths), v.Data)
}

// Strings fills the empty vector v from a run of n byte strings.
func (d *Decoder) Strings(v *column.Vector, n int) {
	v.N, v.Offsets = n, column.Resize(v.Offsets, n+1)
	v.Offsets[0] = 0
	switch id := d.id(); id {
	case Lengths:
		lengths := d.codes.push(n)
		defer d.codes.pop()
		readInts(d, lengths)
		for i, length := range lengths {
			v.Offsets[i+1] = v.Offsets[i] + int(length)
		}
		v.Data = d.Blob(v.Data)
	case Terminated:
		d.terminated(v)
	case Hex:
		d.hex(v, n, nil)
	default:
		d.unknown(id)
	}
	if v.Offsets[n] != len(v.Data) {
		d.Fail("lengths do not add up to the text")
	}
}

// Pick fills the empty vector v with some of a run of n byte strings, if they
// can be read without the others. It reports whether they could, and otherwise reads nothing.
func (d *Decoder) Pick(v *column.Vector, n int, picks []uint32) bool {
	if !d.next(Hex) {
		return false
	}
	v.N, v.Offsets = len(picks), column.Extend(v.Offsets, len(picks)+1)
	d.hex(v, n, picks)
	return true
}

func (d *Decoder) terminated(v *column.Vector) {
	v.Data = d.Blob(v.Data)
	rest, end := v.Data, 0
	for i := range v.N {
		length := bytes.IndexByte(rest, terminator)
		if length < 0 {
			d.Fail("too few strings")
			return
		}
		end += copy(v.Data[end:], rest[:length])
		v.Offsets[i+1], rest = end, rest[length+1:]
	}
	v.Data = v.Data[:end]
}
