package spill

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

// A batch is read only by the query that wrote it, and only once its CRC or TLS has vouched for it. Nodes send each other
// the same form, so a change needs a new cluster.Protocol.
//
//	batch:    rows (4) | columns (4) | vector ...
//	vector:   type (1) | has NULLs (1) | a byte for each row, if it has | integers | bytes, if the integers are offsets
//	integers: least (8) | width (1) | each one less the least, in that many bytes | padding (8)
//
// The padding lets each integer be moved as a whole word.

// AppendBatch appends a batch of flat vectors.
func AppendBatch(dst []byte, batch *column.Batch) []byte {
	dst = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(dst, uint32(batch.N)), uint32(len(batch.Vectors)))
	for _, v := range batch.Vectors {
		dst = append(dst, byte(v.Type), byte(column.Bit(len(v.Nulls) > 0)))
		for _, null := range v.Nulls {
			dst = append(dst, byte(column.Bit(null)))
		}
		if v.Type.IsWord() {
			dst = appendIntegers(dst, v.Words)
		} else {
			dst = append(appendIntegers(dst, v.Offsets), v.Data...)
		}
	}
	return dst
}

// ReadBatch reads what AppendBatch wrote of up to so many rows. It reuses the memory of batch, whose bytes then lie in src.
// It checks how the values are laid out, but not the bytes of each.
func ReadBatch(batch *column.Batch, src []byte, types []column.Type, rows int) error {
	const header = 8
	if len(src) < header || int(binary.LittleEndian.Uint32(src)) > rows || int(binary.LittleEndian.Uint32(src[4:])) != len(types) {
		return fault.Corruption("a batch does not have the rows and columns that it should")
	}
	batch.N, src = int(binary.LittleEndian.Uint32(src)), src[header:]
	batch.Vectors = column.Extend(batch.Vectors, len(types))[:len(types)]
	for i, t := range types {
		if batch.Vectors[i] == nil {
			batch.Vectors[i] = new(column.Vector)
		}
		var ok bool
		if src, ok = readVector(batch.Vectors[i], src, t, batch.N); !ok {
			return fault.Corruption("column %d of a batch is damaged, or is not of the type %v", i+1, t)
		}
	}
	if len(src) > 0 {
		return fault.Corruption("%d bytes follow a batch", len(src))
	}
	return nil
}

func readVector(v *column.Vector, src []byte, t column.Type, n int) (rest []byte, ok bool) {
	if len(src) < 2 || column.Type(src[0]) != t || src[1] > 1 || len(src)-2 < n*int(src[1]) {
		return nil, false
	}
	*v = column.Vector{Type: t, N: n, Words: v.Words[:0], Offsets: v.Offsets[:0], Nulls: column.Resize(v.Nulls, n*int(src[1]))}
	for i := range v.Nulls {
		v.Nulls[i] = src[2+i] != 0
	}
	if src = src[2+len(v.Nulls):]; t.IsWord() {
		return readIntegers(v.SetWords(n), src)
	}
	v.Offsets = column.Resize(v.Offsets, n+1)
	if src, ok = readIntegers(v.Offsets, src); !ok || v.Offsets[0] != 0 || v.Offsets[n] > len(src) || !slices.IsSorted(v.Offsets) {
		return nil, false
	}
	size := v.Offsets[n]
	v.Data = src[:size:size]
	return src[size:], true
}

func appendIntegers[T int | int64](dst []byte, values []T) []byte {
	var low, high T
	if len(values) > 0 {
		low, high = values[0], values[0]
	}
	for _, value := range values {
		low, high = min(low, value), max(high, value)
	}
	width := (bits.Len64(uint64(high-low)) + 7) / 8
	dst = append(binary.LittleEndian.AppendUint64(dst, uint64(low)), byte(width))
	at := len(dst)
	dst = column.Extend(dst, at+width*len(values)+8)
	for _, value := range values {
		binary.LittleEndian.PutUint64(dst[at:], uint64(value-low))
		at += width
	}
	return dst
}

func readIntegers[T int | int64](values []T, src []byte) (rest []byte, ok bool) {
	const header, padding = 9, 8
	if len(src) < header || src[8] > 8 || len(src) < header+int(src[8])*len(values)+padding {
		return nil, false
	}
	low, width, at := T(binary.LittleEndian.Uint64(src)), int(src[8]), header
	mask := uint64(1)<<(8*width) - 1
	for i := range values {
		values[i] = low + T(binary.LittleEndian.Uint64(src[at:])&mask)
		at += width
	}
	return src[at+padding:], true
}
