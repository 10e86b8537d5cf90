package sketch

import (
	"cmp"
	"math"
	"slices"
)

// Binned makes a Distribution of values that a sender has counted already.
type Binned struct {
	layer layer
	zeros float64
}

// Reset starts again, with bin i holding the magnitudes from ratio^i up to the next. A ratio of 0 is Varve's own.
func (b *Binned) Reset(ratio float64) {
	b.layer, b.zeros = layer{scale{gamma: cmp.Or(ratio, gamma)}, [2][]bin{b.layer.sides[0][:0], b.layer.sides[1][:0]}}, 0
}

// AddBin counts positive values on side 0, and negative ones on side 1.
func (b *Binned) AddBin(side int, index int32, count float64) {
	b.layer.sides[side] = append(b.layer.sides[side], bin{index, count})
}

// AddValue counts a finite value.
func (b *Binned) AddValue(value, count float64) {
	side := 0
	if value == 0 {
		b.zeros += count
		return
	} else if value < 0 {
		side = 1
	}
	b.AddBin(side, int32(math.Floor(math.Log(math.Abs(value))/math.Log(b.layer.gamma))), count)
}

// Append appends the stored form. Totals that are not finite are estimated from the bins.
func (b *Binned) Append(dst []byte, sum, low, high float64) ([]byte, error) {
	var d Distribution
	if err := d.addSent(b.zeros, b.layer); err != nil {
		return nil, err
	}
	if d.estimate(); !d.IsEmpty() {
		if sum-sum == 0 {
			d.Sum = sum
		}
		if low-low == 0 {
			d.Min, d.Max = low, max(d.Max, low)
		}
		if high-high == 0 {
			d.Min, d.Max = min(d.Min, high), high
		}
	}
	if err := d.Check(); err != nil {
		return nil, err
	}
	return d.Append(dst), nil
}

// Since returns what d holds beyond an earlier state of itself. If some bin has fallen, the counting began again, and that is all of d.
func (d *Distribution) Since(earlier *Distribution) *Distribution {
	rest := &Distribution{zeros: d.zeros - earlier.zeros}
	for _, l := range d.layers {
		rest.layers = append(rest.layers, layer{l.scale, [2][]bin{slices.Clone(l.sides[0]), slices.Clone(l.sides[1])}})
	}
	for _, l := range earlier.layers {
		at := slices.IndexFunc(rest.layers, func(kept layer) bool { return kept.scale == l.scale })
		if at < 0 && len(rest.layers) == 1 && rest.layers[0].gamma > l.gamma { // a sender joins its bins as the range of its values widens
			at, l = 0, *l.rescaled(rest.layers[0].scale)
		}
		if at < 0 || !subtractBins(rest.layers[at].sides[0], l.sides[0]) || !subtractBins(rest.layers[at].sides[1], l.sides[1]) {
			return d
		}
	}
	increase := new(Distribution)
	if increase.addSent(rest.zeros, rest.layers...) != nil {
		return d
	}
	if increase.estimate(); !increase.IsEmpty() {
		increase.Sum, increase.Min, increase.Max = d.Sum-earlier.Sum, min(max(increase.Min, d.Min), d.Max), min(max(increase.Max, d.Min), d.Max)
	}
	return increase
}

// subtractBins reports whether from has all the bins. It may leave negative counts.
func subtractBins(from, bins []bin) bool {
	for _, b := range bins {
		for len(from) > 0 && from[0].index < b.index {
			from = from[1:]
		}
		if len(from) == 0 || from[0].index != b.index {
			return false
		}
		from[0].count -= b.count
	}
	return true
}
