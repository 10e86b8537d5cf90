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
//	side    runs of neighbouring bins: (count bins │ index │ an amount for each), and then count 0.
//	        The first index is a varint, and each other the count of bins skipped. Only inside a run can an amount be 0
//	amount  count 2n for a whole n, or count 1 │ f64
const (
	format   = 1
	ownScale = 0xff
	// A run goes on across this many empty bins, which compress well and are quick to add.
	maxGap = 8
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
			dst = appendSide(dst, side)
		}
	}
	return dst
}

func appendSide(dst []byte, side []bin) []byte {
	for from, to := 0, 0; from < len(side); from = to {
		for to++; to < len(side) && int64(side[to].index)-int64(side[to-1].index) <= maxGap+1; {
			to++
		}
		index := int64(side[from].index)
		if dst = binary.AppendUvarint(dst, uint64(int64(side[to-1].index)-index+1)); from == 0 {
			dst = binary.AppendVarint(dst, index)
		} else {
			dst = binary.AppendUvarint(dst, uint64(index-int64(side[from-1].index)-1))
		}
		for _, b := range side[from:to] {
			for ; index < int64(b.index); index++ {
				dst = append(dst, 0)
			}
			if n := uint32(min(b.count, 1<<13)); float64(n) != b.count || n == 1<<13 {
				dst = appendAmount(dst, b.count)
			} else if n < 1<<6 {
				dst = append(dst, byte(2*n))
			} else {
				dst = append(dst, byte(2*n)|0x80, byte(n>>6))
			}
			index++
		}
	}
	return append(dst, 0)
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

// runs reads the head of each run of a side, and has visit read its amounts.
func (r *reader) runs(visit func(first, n int)) {
	for index, isFirst := int64(0), true; ; isFirst = false {
		n := int64(r.count(uint64(len(r.rest))))
		if n == 0 {
			return
		} else if step := int64(r.count(math.MaxUint32)); isFirst {
			index = step>>1 ^ -(step & 1)
		} else {
			index += step
		}
		if r.require(index+n-1 <= math.MaxInt32 && len(r.rest) > 0 && r.rest[0] != 0); r.failed {
			return
		}
		visit(int(index), int(n))
		index += n
	}
}

// addAmounts adds the amounts of a run to some counts.
func (r *reader) addAmounts(counts []float64) {
	const notSmall = 0x8181818181818181 // bits that the byte of a whole amount below 64 lacks
	rest := r.rest
	for len(counts) > 0 {
		switch {
		case len(counts) >= 8 && len(rest) >= 8 && binary.LittleEndian.Uint64(rest)&notSmall == 0:
			c, b := (*[8]float64)(counts), (*[8]byte)(rest)
			c[0], c[1], c[2], c[3] = c[0]+halves[b[0]], c[1]+halves[b[1]], c[2]+halves[b[2]], c[3]+halves[b[3]]
			c[4], c[5], c[6], c[7] = c[4]+halves[b[4]], c[5]+halves[b[5]], c[6]+halves[b[6]], c[7]+halves[b[7]]
			counts, rest = counts[8:], rest[8:]
			continue
		case len(rest) > 1 && rest[0]&1 == 0 && rest[0]&rest[1] < 0x80:
			long := uint32(rest[0] >> 7)
			counts[0] += float64(uint32(rest[0]&0x7f)>>1 | uint32(rest[1])<<6&-long)
			rest = rest[1+long:]
		default:
			r.rest = rest
			counts[0] += r.amount()
			rest = r.rest
		}
		counts = counts[1:]
	}
	r.rest = rest
}

var halves = func() (table [256]float64) {
	for i := range table {
		table[i] = float64(i / 2)
	}
	return table
}()

// appendRun reads the amounts of a run, and appends its bins.
func (r *reader) appendRun(bins []bin, first, n int) []bin {
	var room [64]float64
	for end := first + n; first < end && !r.failed; first += len(room) {
		counts := room[:min(end-first, len(room))]
		clear(counts)
		r.addAmounts(counts)
		bins = appendBins(bins, first, counts)
	}
	return bins
}

// appendBins appends those of some neighbouring bins that are not empty.
func appendBins(bins []bin, first int, counts []float64) []bin {
	for i, count := range counts {
		if count > 0 {
			bins = append(bins, bin{int32(first + i), count})
		}
	}
	return bins
}

func (r *reader) side(bins []bin) []bin {
	r.runs(func(first, n int) { bins = r.appendRun(bins, first, n) })
	return bins
}

var errDamaged = errors.New("the bytes of a sketch are damaged")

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
		return errDamaged
	}
	return nil
}
