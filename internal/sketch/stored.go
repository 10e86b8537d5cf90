package sketch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/DataDog/sketches-go/ddsketch/pb/sketchpb"
)

// The stored form of a Distribution:
//
//	u8 format │ f64 sum │ f64 min │ f64 max │ amount zeros │ count layers
//	layer   u8 interpolation │ f64 gamma │ f64 offset │ positive side │ negative side
//	        or, for the own scale, 0xff │ positive side │ negative side
//	side    count bins: (index │ amount), the first index a varint, and each other the count of those skipped
//	amount  count 2n for a whole n, or count 1 │ f64
const (
	format   = 1
	ownScale = 0xff
)

// Append appends the stored form.
func (d *Distribution) Append(dst []byte) []byte {
	dst = appendAmount(appendFloats(append(dst, format), d.Sum, d.Min, d.Max), d.zeros)
	dst = binary.AppendUvarint(dst, uint64(len(d.layers)))
	for _, l := range d.layers {
		if l.scale == own {
			dst = append(dst, ownScale)
		} else {
			dst = appendFloats(append(dst, byte(l.interpolation)), l.gamma, l.offset)
		}
		for _, side := range l.sides {
			dst = binary.AppendUvarint(dst, uint64(len(side)))
			for i, b := range side {
				if i == 0 {
					dst = binary.AppendVarint(dst, int64(b.index))
				} else {
					dst = binary.AppendUvarint(dst, uint64(int64(b.index)-int64(side[i-1].index)-1))
				}
				dst = appendAmount(dst, b.count)
			}
		}
	}
	return dst
}

func appendFloats(dst []byte, floats ...float64) []byte {
	for _, f := range floats {
		dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(f))
	}
	return dst
}

func appendAmount(dst []byte, amount float64) []byte {
	if amount < 1<<53 && amount == math.Floor(amount) {
		return binary.AppendUvarint(dst, 2*uint64(amount))
	}
	return appendFloats(append(dst, 1), amount)
}

// A reader notes that it has failed and then gives zeros, so that decoding reads straight through.
type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) require(holds bool) {
	if !holds {
		r.rest, r.failed = nil, true
	}
}

func (r *reader) take(n int) []byte {
	if r.require(n <= len(r.rest)); r.failed {
		return make([]byte, n)
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) float() float64 { return math.Float64frombits(binary.LittleEndian.Uint64(r.take(8))) }

func (r *reader) count(most uint64) uint64 {
	n, size := binary.Uvarint(r.rest)
	if r.require(size > 0 && n <= most); r.failed {
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

func (r *reader) amount() float64 {
	n := r.count(1 << 54)
	if n != 1 {
		r.require(n%2 == 0)
		return float64(n / 2)
	}
	amount := r.float()
	r.require(amount > 0)
	return amount
}

func (r *reader) side(bins []bin) []bin {
	var index int64
	for i := range r.count(uint64(len(r.rest) / 2)) {
		if step := int64(r.count(math.MaxUint32)); i == 0 {
			index = step>>1 ^ -(step & 1)
		} else {
			index += step + 1
		}
		bins = append(bins, bin{int32(index), r.amount()})
		if r.require(index <= math.MaxInt32 && bins[i].count > 0); r.failed {
			break
		}
	}
	return bins
}

// Decode replaces d, reusing its memory, with what Append wrote. It refuses any other bytes.
func (d *Distribution) Decode(data []byte) (err error) {
	r := &reader{rest: data}
	if found := r.take(1)[0]; found != format {
		return fmt.Errorf("a sketch has format %d, and this release reads format %d", found, format)
	}
	d.Sum, d.Min, d.Max, d.zeros = r.float(), r.float(), r.float(), r.amount()
	n := int(r.count(maxScales + 1))
	d.layers = slices.Grow(d.layers[:0], n)[:n]
	for i := range d.layers {
		l := &d.layers[i]
		if kind := r.take(1)[0]; kind == ownScale {
			l.scale = own
		} else {
			l.scale = scale{r.float(), r.float(), sketchpb.IndexMapping_Interpolation(kind)}
		}
		l.sides = [2][]bin{r.side(l.sides[0][:0]), r.side(l.sides[1][:0])}
		r.require(len(l.sides[0])+len(l.sides[1]) > 0 && l.check() == nil && (i == 0 || d.layers[i-1].compare(l.scale) < 0))
	}
	if r.failed || len(r.rest) > 0 || d.Check() != nil || d.sendersScales() > maxScales {
		*d = Distribution{}
		return errors.New("the bytes of a sketch are damaged")
	}
	return nil
}
