package encoding

import (
	"encoding/binary"
	"math/bits"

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
	dst = append(dst, byte(width))
	places, highs := e.words.push(len(values))[:0], e.words.push(len(values))[:0]
	defer e.words.pop()
	defer e.words.pop()

	mask := uint64(1)<<width - 1
	var pending uint64
	held := 0
	for i, value := range values {
		u := uint64(value - base)
		if u > mask {
			places, highs = append(places, int64(i)), append(highs, int64(u>>width))
			u &= mask
		}
		pending |= u << (held & 63)
		if held += width; held >= 64 {
			dst = binary.LittleEndian.AppendUint64(dst, pending)
			held -= 64
			pending = u >> (width - held)
		}
	}
	for ; held > 0; held -= 8 {
		dst, pending = append(dst, byte(pending)), pending>>8
	}
	dst = AppendCount(dst, len(places))
	if len(places) == 0 {
		return dst
	}
	return e.Ints(e.Ints(dst, places), highs)
}

func readPacked[T integer](d *Decoder, dst []T) {
	base, width := d.Varint(), int(d.Byte())
	src := d.rest[:cap(d.rest)] // whatever follows lets the kernel go to the end
	if d.Take((len(dst)*width + 7) / 8); width > 64 {
		d.Fail("a width of %d bits", width)
	}
	if d.err != nil {
		return
	}
	switch dst := any(dst).(type) {
	case []uint32:
		simd.Unpack32(dst, src, width, uint32(base))
	case []int64:
		simd.Unpack64(dst, src, width, base)
	}
	outliers := d.Count(len(dst))
	if outliers == 0 {
		return
	}
	places, highs := d.codes.push(outliers), d.words.push(outliers)
	defer d.codes.pop()
	defer d.words.pop()
	d.Codes(places, len(dst))
	d.Ints(highs)
	if d.err == nil {
		for i, place := range places {
			dst[place] += T(highs[i] << (width & 63))
		}
	}
}
