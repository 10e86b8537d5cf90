package spill

import (
	"encoding/binary"
	"math/bits"

	"github.com/varve-db/varve/internal/column"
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

// ReadBatch reads what AppendBatch wrote. It reuses the memory of batch, whose bytes then lie in src.
func ReadBatch(batch *column.Batch, src []byte) {
	batch.N = int(binary.LittleEndian.Uint32(src))
	for range int(binary.LittleEndian.Uint32(src[4:])) - len(batch.Vectors) {
		batch.Vectors = append(batch.Vectors, new(column.Vector))
	}
	src = src[8:]
	for _, v := range batch.Vectors {
		v.Type, v.N, v.Nulls = column.Type(src[0]), batch.N, column.Resize(v.Nulls, batch.N*int(src[1]))
		for i := range v.Nulls {
			v.Nulls[i] = src[2+i] != 0
		}
		if src = src[2+len(v.Nulls):]; v.Type.IsWord() {
			src = readIntegers(v.SetWords(v.N), src)
			continue
		}
		v.Offsets = column.Resize(v.Offsets, v.N+1)
		src = readIntegers(v.Offsets, src)
		size := v.Offsets[v.N]
		v.Data, src = src[:size:size], src[size:]
	}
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

func readIntegers[T int | int64](values []T, src []byte) []byte {
	low, width, at := T(binary.LittleEndian.Uint64(src)), int(src[8]), 9
	mask := uint64(1)<<(8*width) - 1
	for i := range values {
		values[i] = low + T(binary.LittleEndian.Uint64(src[at:])&mask)
		at += width
	}
	return src[at+8:]
}
