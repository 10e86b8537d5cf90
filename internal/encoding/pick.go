package encoding

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/simd"
)

// These read some values of a run, where that is quicker than reading all. Picks ascend.

// FewOf reports whether picking this many numbers beats decoding all n, which takes eight at a step.
func FewOf(picks, n int) bool { return 12*picks < n }

// PickInts fills dst with the picked integers of a run of n.
func (d *Decoder) PickInts(dst []int64, n int, picks []uint32) {
	if d.depth++; d.depth > maxDepth {
		d.Fail("runs nest too deeply")
	}
	defer func() { d.depth-- }()
	switch {
	case d.next(Packed):
		d.pickPacked(dst, n, picks)
	case d.next(Table):
		entries := d.words.push(d.Count(maxTable))
		defer d.words.pop()
		d.Ints(entries)
		d.PickInts(dst, n, picks)
		for i, code := range dst {
			if uint64(code) >= uint64(len(entries)) {
				d.Fail("a code is out of range")
				return
			}
			dst[i] = entries[code]
		}
	default:
		all := d.words.push(n)
		defer d.words.pop()
		d.Ints(all)
		column.Gather(dst, all, picks)
	}
}

func (d *Decoder) pickPacked(dst []int64, n int, picks []uint32) {
	base, width, src := d.packedBits(n)
	if d.err != nil {
		return
	}
	for i, pick := range picks {
		bit := int(pick) * width
		if at := src[bit>>3:]; width <= 56 && len(at) >= 8 {
			dst[i] = base + int64(binary.LittleEndian.Uint64(at)>>(bit&7)&(1<<width-1))
			continue
		}
		var group [8]int64
		simd.Unpack64(group[:pick%8+1], src[int(pick/8)*width:], width, base)
		dst[i] = group[pick%8]
	}
	d.outliers(n, func(places []uint32, highs []int64) {
		at := 0
		for i, pick := range picks {
			skipped, found := slices.BinarySearch(places[at:], pick)
			if at += skipped; found {
				dst[i] += highs[at] << (width & 63)
			}
		}
	})
}

// PickFloats fills dst with the bits of the picked floats of a run of n.
func (d *Decoder) PickFloats(dst []int64, n int, picks []uint32) {
	if d.next(Decimal) {
		decimals := int(d.Byte())
		d.PickInts(dst, n, picks)
		simd.Divide(dst, math.Pow10(decimals))
		return
	}
	all := d.words.push(n)
	defer d.words.pop()
	d.Floats(all)
	column.Gather(dst, all, picks)
}

// PickStrings fills the empty vector v with some of a run of n byte strings, if they
// can be read without the others. It reports whether they could, and otherwise reads nothing.
func (d *Decoder) PickStrings(v *column.Vector, n int, picks []uint32) bool {
	switch {
	case d.next(Hex):
		v.N, v.Offsets = len(picks), column.Extend(v.Offsets, len(picks)+1)
		d.hex(v, n, picks)
	case d.next(Terminated):
		d.bytes = d.Blob(d.bytes[:0])
		d.eachString(d.bytes, func(i, start, end int) {
			if v.N < len(picks) && int(picks[v.N]) == i {
				v.AppendBytes(d.bytes[start:end])
			}
		})
		if v.N < len(picks) {
			d.Fail("too few strings")
		}
	default:
		return false
	}
	return true
}

// Holding visits those of a run of n byte strings that hold a literal, but for the case of ASCII letters, and perhaps
// others. It reports whether it could find them without cutting up the run, and otherwise reads nothing.
func (d *Decoder) Holding(n int, literal []byte, visit func(i int, text []byte)) bool {
	if len(literal) == 0 || !d.next(Terminated) {
		return d.isHexWithout(literal) || d.findHex(n, literal, visit)
	}
	d.bytes = d.Blob(d.bytes[:0])
	for rest, i := d.bytes, 0; ; i++ {
		found := simd.IndexFold(rest, literal)
		if found < 0 {
			return true
		}
		start, length := bytes.LastIndexByte(rest[:found], terminator)+1, bytes.IndexByte(rest[found:], terminator)
		if i += bytes.Count(rest[:start], []byte{terminator}); length < 0 || i >= n {
			d.Fail("the strings are not as many as their page has")
			return true
		}
		visit(i, rest[start:found+length])
		rest = rest[found+length+1:]
	}
}

// isHexWithout reports whether the next run is of hex strings that cannot hold a literal.
func (d *Decoder) isHexWithout(literal []byte) bool {
	ahead := Decoder{rest: d.rest}
	if !ahead.next(Hex) {
		return false
	}
	ahead.Byte()
	shape := ahead.Sized()
	return ahead.err == nil && (len(literal) > len(shape) || slices.ContainsFunc(literal, func(c byte) bool {
		return nibbles[c]&notLower != 0 && simd.IndexFold(shape, []byte{c}) < 0
	}))
}

// SelectRare returns the places, in dst, of the wanted integers of a run of as many, if it is a table or is packed
// and all of those are outliers; as the errors among a page's levels are. Otherwise it reports false, and reads nothing.
func (d *Decoder) SelectRare(dst []uint32, wanted func(int64) bool) (_ []uint32, ok bool) {
	const widest = 4
	n, start := len(dst), d.rest
	if d.next(Table) {
		entries, isWanted := d.words.push(d.Count(maxTable)), wanted
		defer d.words.pop()
		d.Ints(entries)
		wanted = func(code int64) bool { return uint64(code) < uint64(len(entries)) && isWanted(entries[code]) }
	}
	ok = d.next(Packed)
	base, width, src := int64(0), 0, []byte(nil)
	if ok {
		base, width, src = d.packedBits(n)
	}
	for low := int64(0); ok && low < 1<<min(width, widest); low++ {
		ok = width <= widest && !wanted(base+low)
	}
	if d.err != nil {
		return nil, true
	} else if !ok {
		d.rest = start
		return nil, false
	}
	dst = dst[:0]
	d.outliers(n, func(places []uint32, highs []int64) {
		for i, place := range places {
			var low int64
			if bit := int(place) * width; width > 0 {
				low = int64((uint(src[bit/8]) | uint(src[(bit+width-1)/8])<<8) >> (bit % 8) & (1<<width - 1))
			}
			if wanted(base + low + highs[i]<<width) {
				dst = append(dst, place)
			}
		}
	})
	return dst, true
}
