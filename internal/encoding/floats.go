package encoding

import (
	"math"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/simd"
)

const (
	maxDecimals = 18
	maxScaled   = 1 << 51 // what simd.Divide can convert
)

// Floats appends a run of floats, given as their bits. Most were sent as
// short decimals, and those are kept as integers with a count of decimals.
func (e *Encoder) Floats(dst []byte, words []int64) []byte {
	scaled := e.words.push(len(words))
	defer e.words.pop()
	for decimals := 0; decimals <= maxDecimals; decimals++ {
		if scale(scaled, words, math.Pow10(decimals)) {
			return e.Ints(append(dst, byte(Decimal), byte(decimals)), scaled)
		}
	}
	// Bytes of equal significance go together, where signs and exponents compress.
	n := len(words)
	e.bytes = column.Resize(e.bytes, 8*n)
	for i, word := range words {
		for plane := range 8 {
			e.bytes[plane*n+i] = byte(word >> (8 * plane))
		}
	}
	return e.Blob(append(dst, byte(Planes)), e.bytes)
}

// scale multiplies the floats by factor, and reports whether dividing gives back the bits of each.
func scale(scaled, words []int64, factor float64) bool {
	for i, f := range column.Floats(words) {
		product := math.RoundToEven(f * factor)
		if !(math.Abs(product) < maxScaled) {
			return false
		}
		scaled[i] = int64(product)
		if int64(math.Float64bits(float64(scaled[i])/factor)) != words[i] {
			return false
		}
	}
	return true
}

// Floats fills dst with the bits of a run of as many floats.
func (d *Decoder) Floats(dst []int64) {
	switch id := d.id(); id {
	case Decimal:
		decimals := int(d.Byte())
		d.Ints(dst)
		simd.Divide(dst, math.Pow10(decimals))
	case Planes:
		n := len(dst)
		if d.bytes = d.Blob(d.bytes[:0]); len(d.bytes) != 8*n {
			d.Fail("%d bytes for %d floats", len(d.bytes), n)
			return
		}
		clear(dst)
		for plane := range 8 {
			for i, b := range d.bytes[plane*n:][:n] {
				dst[i] |= int64(b) << (8 * plane & 63)
			}
		}
	default:
		d.unknown(id)
	}
}
