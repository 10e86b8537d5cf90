package encoding

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/simd"
)

// A packed run holds each value less a base in a fixed number of bits. The few
// that need more keep their high bits apart, so that outliers do not widen the rest.

// widths counts values by the bits that they need.
type widths [65]int

// best returns the width that packs n values smallest, and the bits that they then take.
func (w *widths) best(n int) (width, size int) {
	widest := 64
	for widest > 0 && w[widest] == 0 {
		widest--
	}
	width, size = widest, n*widest
	// An outlier costs its place and its high bits, and a little more for the time to patch it.
	for try, outliers := widest-1, 0; try >= 0; try-- {
		outliers += w[try+1]
		if s := n*try + outliers*(bits.Len(uint(n))+widest-try+4) + 64; s < size {
			width, size = try, s
		}
	}
	return width, size
}

func (e *Encoder) packed(dst []byte, values []int64, base int64, width int) []byte {
	dst = binary.AppendVarint(append(dst, byte(Packed)), base)
	dst = pack(append(dst, byte(width)), values, base, uint(width))
	if width == 64 || uint64(math.MaxInt64-base) < 1<<width {
		return AppendCount(dst, 0)
	}
	e.places = column.Resize(e.places, len(values))
	outliers := simd.SelectRange(e.places, values, base+1<<width, math.MaxInt64)
	places, highs := e.words.push(len(outliers)), e.words.push(len(outliers))
	defer e.words.pop()
	defer e.words.pop()
	for i, place := range outliers {
		places[i], highs[i] = int64(place), int64(uint64(values[place]-base)>>width)
	}
	return e.Ints(e.Ints(AppendCount(dst, len(places)), places), highs)
}

// pack appends the low bits of each value less the base.
func pack(dst []byte, values []int64, base int64, width uint) []byte {
	size := (len(values)*int(width) + 7) / 8
	dst = column.Reserve(dst, size+8)
	out, mask := dst[len(dst):cap(dst)], uint64(1)<<width-1
	var pending uint64
	var at, held uint
	put := func(bits uint64, width uint) { // up to 56 at a time
		pending |= bits << (held & 63)
		binary.LittleEndian.PutUint64(out[at:], pending)
		held += width
		at, pending, held = at+held/8, pending>>(held&56), held%8
	}
	for ; width <= 14 && len(values) >= 4; values = values[4:] {
		low := uint64(values[0]-base)&mask | uint64(values[1]-base)&mask<<(width&63)
		high := uint64(values[2]-base)&mask | uint64(values[3]-base)&mask<<(width&63)
		put(low|high<<(2*width&63), 4*width)
	}
	for ; width <= 28 && len(values) >= 2; values = values[2:] {
		put(uint64(values[0]-base)&mask|uint64(values[1]-base)&mask<<(width&63), 2*width)
	}
	for _, value := range values {
		bits := uint64(value-base) & mask
		put(bits&math.MaxUint32, min(width, 32))
		put(bits>>32, width-min(width, 32))
	}
	return dst[:len(dst)+size]
}

// packedBits reads a packed run of n up to its outliers. src goes on past the bits, which lets a kernel go to their end.
func (d *Decoder) packedBits(n int) (base int64, width int, src []byte) {
	base, width = d.Varint(), int(d.Byte())
	src = d.rest[:cap(d.rest)]
	if d.Take((n*width + 7) / 8); width > 64 {
		d.Fail("a width of %d bits", width)
	}
	return base, width, src
}

// outliers reads the rest of a packed run of n, and visits its outliers if it has any.
func (d *Decoder) outliers(n int, visit func(places []uint32, highs []int64)) {
	count := d.Count(n)
	if count == 0 {
		return
	}
	places, highs := d.codes.push(count), d.words.push(count)
	defer d.codes.pop()
	defer d.words.pop()
	d.Codes(places, n)
	if d.Ints(highs); d.err == nil {
		visit(places, highs)
	}
}

func readPacked[T integer](d *Decoder, dst []T) {
	base, width, src := d.packedBits(len(dst))
	if d.err != nil {
		return
	}
	switch dst := any(dst).(type) {
	case []uint32:
		simd.Unpack32(dst, src, width, uint32(base))
	case []int64:
		simd.Unpack64(dst, src, width, base)
	}
	d.outliers(len(dst), func(places []uint32, highs []int64) {
		for i, place := range places {
			dst[place] += T(highs[i] << (width & 63))
		}
	})
}
