// Package sketch holds small, mergeable summaries of many values. A sketch depends
// only on the values that went into it, never on their order or on how it was merged.
package sketch

import (
	"math"
	"math/bits"
	"slices"
)

const (
	precision = 16 // gives a standard error of 0.4%
	registers = 1 << precision
	maxExact  = registers / 16
)

// Distinct is a HyperLogLog. It lists the hashes themselves while they are few, and is then exact.
// The zero value is empty.
type Distinct struct {
	hashes []uint64
	ranks  *[registers]uint8
}

// Mix scrambles a word into a hash. Distinct words have distinct hashes.
func Mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// Add adds values by their hashes.
func (d *Distinct) Add(hashes ...uint64) {
	for d.ranks == nil && len(hashes) > 0 {
		if len(d.hashes) == cap(d.hashes) {
			if d.settle(); d.ranks != nil {
				break
			}
			d.hashes = slices.Grow(d.hashes, len(d.hashes)+4)
		}
		n := min(len(hashes), cap(d.hashes)-len(d.hashes))
		d.hashes, hashes = append(d.hashes, hashes[:n]...), hashes[n:]
	}
	ranks := d.ranks
	for _, hash := range hashes {
		rank := uint8(bits.TrailingZeros64(hash|1<<(64-precision)) + 1)
		at := hash >> (64 - precision)
		ranks[at] = uint8(max(int(ranks[at]), int(rank)))
	}
}

// settle drops repeated hashes, and turns to registers if many are left.
func (d *Distinct) settle() {
	slices.Sort(d.hashes)
	if d.hashes = slices.Compact(d.hashes); len(d.hashes) > maxExact {
		d.useRegisters()
	}
}

func (d *Distinct) useRegisters() {
	if hashes := d.hashes; d.ranks == nil {
		d.hashes, d.ranks = nil, new([registers]uint8)
		d.Add(hashes...)
	}
}

// Merge adds the values of other.
func (d *Distinct) Merge(other *Distinct) {
	if other.ranks == nil {
		d.Add(other.hashes...)
		return
	}
	d.useRegisters()
	for i, rank := range other.ranks {
		d.ranks[i] = max(d.ranks[i], rank)
	}
}

// Size returns the bytes of memory that the sketch holds.
func (d *Distinct) Size() int {
	if d.ranks != nil {
		return registers
	}
	return 8 * cap(d.hashes)
}

// Count estimates the number of distinct values, with Ertl's improved estimator, which needs
// no table of biases. Its correction for full registers is left out: it matters past 2^60 values.
func (d *Distinct) Count() int64 {
	if d.settle(); d.ranks == nil {
		return int64(len(d.hashes))
	}
	var counts [64]int
	for _, rank := range d.ranks {
		counts[rank%64]++
	}
	if counts[0] == registers { // only stored bytes can say so, and the series below would have no end
		return 0
	}
	sum := 0.0
	for rank := len(counts) - 1; rank > 0; rank-- {
		sum = (sum + float64(counts[rank])) / 2
	}
	empty := float64(counts[0]) / registers
	sum += registers * empty
	for weight := 1.0; empty > 0; weight *= 2 {
		empty *= empty
		sum += registers * empty * weight
	}
	return int64(min(math.Round(registers*registers/(2*math.Ln2)/sum), 1<<62))
}
