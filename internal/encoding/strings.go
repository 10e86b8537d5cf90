package encoding

import (
	"bytes"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/simd"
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
			e.bytes = append(column.AppendShort(e.bytes, v.Bytes(i)), terminator)
		}
		return e.text(append(dst, byte(Terminated)), e.bytes)
	}
	lengths := e.words.push(v.N)
	defer e.words.pop()
	for i := range lengths {
		lengths[i] = int64(v.Offsets[i+1] - v.Offsets[i])
	}
	return e.text(e.Ints(append(dst, byte(Lengths)), lengths), v.Data)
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

func (d *Decoder) terminated(v *column.Vector) {
	v.Data = d.Blob(v.Data)
	data, offsets, size := v.Data, v.Offsets[1:], 0
	if d.eachString(data, func(i, start, end int) {
		if size += copy(data[size:], data[start:end]); i < len(offsets) {
			offsets[i] = size
		}
	}) != v.N {
		d.Fail("the strings are not as many as their page has")
	}
	v.Data = data[:size]
}

// eachString visits the bounds of the strings in the blob of a terminated run, and counts them.
func (d *Decoder) eachString(data []byte, visit func(i, start, end int)) (n int) {
	const stretch = 4096
	ends, start := d.codes.push(stretch), 0
	defer d.codes.pop()
	for from := 0; from < len(data); from += stretch {
		for _, end := range simd.SelectByte(ends, data[from:min(from+stretch, len(data))], terminator, uint32(from)) {
			visit(n, start, int(end))
			n, start = n+1, int(end)+1
		}
	}
	return n
}
