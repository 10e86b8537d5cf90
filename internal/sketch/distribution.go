package sketch

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/DataDog/sketches-go/ddsketch/mapping"
	"github.com/DataDog/sketches-go/ddsketch/pb/sketchpb"
)

// maxScales is how many scales of senders one Distribution keeps apart. Further ones are binned again on its own.
const maxScales = 16

// A Distribution is a DDSketch as a stored value. The zero value is empty.
//
// Moving counts to bins with other bounds would add one sketch's error to another's. So each sender's
// bins stay on their own scale, and a percentile is as accurate as the coarsest that was merged.
type Distribution struct {
	layers []layer // in the order of their scales
	zeros  float64
	// These are exact if the sender gave them, and otherwise are worked out from the bins.
	Sum, Min, Max float64
}

// A scale says which values each bin holds. It is sketches-go's index mapping.
type scale struct {
	gamma, offset float64
	interpolation sketchpb.IndexMapping_Interpolation
}

// On the own scale every float has a bin, and Min and Max bound the outermost.
const lowestOwn, highestOwn = -37_700, 35_900

// own is the scale of Quantiles.
var own = scale{gamma: gamma}

type layer struct {
	scale
	sides [2][]bin // of positive values and of negative ones, by ascending index
}

type bin struct {
	index int32
	count float64 // above 0
}

func (s scale) compare(t scale) int {
	return cmp.Or(cmp.Compare(s.gamma, t.gamma), cmp.Compare(s.offset, t.offset), cmp.Compare(s.interpolation, t.interpolation))
}

func (s scale) mapping() (mapping.IndexMapping, error) {
	const finest, coarsest = 1 + 1e-9, 1e6
	if !(s.gamma >= finest && s.gamma <= coarsest) || !(math.Abs(s.offset) <= math.MaxInt32) {
		return nil, fmt.Errorf("gamma must be from %v to %v, and the offset fit in 32 bits", finest, coarsest)
	}
	m, err := mapping.FromProto(&sketchpb.IndexMapping{Gamma: s.gamma, IndexOffset: s.offset, Interpolation: s.interpolation})
	if err != nil {
		return nil, errors.New("the interpolation must be none, linear or cubic")
	}
	return m, nil
}

// check refuses a layer with bins for which there are no floats.
func (l *layer) check() error {
	low, high := lowestOwn, highestOwn
	if l.scale != own {
		m, err := l.mapping()
		if err != nil {
			return err
		}
		if low, high = 1, 0; m.MinIndexableValue() < m.MaxIndexableValue() {
			low, high = m.Index(m.MinIndexableValue()), m.Index(m.MaxIndexableValue())
		}
	}
	for _, side := range l.sides {
		if len(side) > 0 && (int(side[0].index) < low || int(side[len(side)-1].index) > high) {
			return errors.New("a bin is beyond the range of double precision")
		}
	}
	return nil
}

// Check refuses a Distribution whose totals are not numbers, as after a sum has overflowed.
func (d *Distribution) Check() error {
	if !(max(d.Count(), math.Abs(d.Sum), math.Abs(d.Min), math.Abs(d.Max)) <= math.MaxFloat64) || d.Min > d.Max {
		return errors.New("count, sum, min and max must be finite, and min no more than max")
	}
	return nil
}

// DistributionOf returns the values of q, whose sum is given.
func DistributionOf(q *Quantiles, sum float64) *Distribution {
	d, l := &Distribution{zeros: float64(q.zeros), Sum: sum, Min: q.low, Max: q.high}, layer{scale: own}
	for side, dense := range []*bins{&q.positive, &q.negative} {
		for i, n := range dense.counts {
			if n > 0 { // Quantiles numbers a bin by its upper bound, and sketches-go by its lower
				l.sides[side] = append(l.sides[side], bin{int32(dense.first + i - 1), float64(n)})
			}
		}
	}
	d.add(&l)
	return d
}

// IsEmpty reports whether it holds no values.
func (d *Distribution) IsEmpty() bool { return d.zeros == 0 && len(d.layers) == 0 }

// Count returns how many values it holds. Senders that weight their values make that a fraction.
func (d *Distribution) Count() float64 {
	count := d.zeros
	for _, l := range d.layers {
		for _, side := range l.sides {
			for _, b := range side {
				count += b.count
			}
		}
	}
	return count
}

// Size returns the bytes of memory that it holds.
func (d *Distribution) Size() (size int) {
	for _, l := range d.layers {
		size += 80 + 16*(cap(l.sides[0])+cap(l.sides[1]))
	}
	return size
}

// Merge adds the values of other.
func (d *Distribution) Merge(other *Distribution) {
	if d.IsEmpty() {
		d.Min, d.Max = other.Min, other.Max
	} else if !other.IsEmpty() {
		d.Min, d.Max = min(d.Min, other.Min), max(d.Max, other.Max)
	}
	d.zeros, d.Sum = d.zeros+other.zeros, d.Sum+other.Sum
	for i := range other.layers {
		d.add(&other.layers[i])
	}
}

// add adds a copy of a layer that has been checked.
func (d *Distribution) add(from *layer) {
	if len(from.sides[0])+len(from.sides[1]) == 0 {
		return
	}
	at, found := slices.BinarySearchFunc(d.layers, from.scale, func(l layer, s scale) int { return l.compare(s) })
	if !found && from.scale != own && d.sendersScales() == maxScales {
		d.add(from.rescaled(own))
		return
	} else if !found {
		d.layers = slices.Insert(d.layers, at, layer{scale: from.scale})
	}
	for side, more := range from.sides {
		d.layers[at].sides[side] = mergeBins(d.layers[at].sides[side], more)
	}
}

func (d *Distribution) sendersScales() (n int) {
	for _, l := range d.layers {
		if l.scale != own {
			n++
		}
	}
	return n
}

func (l *layer) rescaled(s scale) *layer {
	from, _ := l.mapping()
	to, _ := s.mapping()
	moved := &layer{scale: s}
	for side, bins := range l.sides {
		for _, b := range bins {
			moved.sides[side] = append(moved.sides[side], bin{int32(to.Index(from.Value(int(b.index)))), b.count})
		}
		moved.sides[side] = tidy(moved.sides[side])
	}
	return moved
}

// tidy sorts bins, joins those with one index, and drops the empty.
func tidy(bins []bin) []bin {
	slices.SortStableFunc(bins, func(a, b bin) int { return cmp.Compare(a.index, b.index) })
	kept := bins[:0]
	for _, b := range bins {
		if n := len(kept); n > 0 && kept[n-1].index == b.index {
			kept[n-1].count += b.count
		} else if b.count != 0 {
			kept = append(kept, b)
		}
	}
	return kept
}

// mergeBins adds counts in place. After a few merges few bins are new, so it seldom moves any.
func mergeBins(into, from []bin) []bin {
	var missing []bin
	rest := into
	for _, b := range from {
		if len(rest) > 0 && rest[0].index < b.index {
			at, _ := slices.BinarySearchFunc(rest, b.index, func(b bin, index int32) int { return cmp.Compare(b.index, index) })
			rest = rest[at:]
		}
		if len(rest) > 0 && rest[0].index == b.index {
			rest[0].count, rest = rest[0].count+b.count, rest[1:]
		} else {
			missing = append(missing, b)
		}
	}
	old := len(into) - 1
	into = append(into, missing...)
	for to, next := len(into)-1, len(missing)-1; next >= 0; to-- {
		if old >= 0 && into[old].index > missing[next].index {
			into[to], old = into[old], old-1
		} else {
			into[to], next = missing[next], next-1
		}
	}
	return into
}

// A point is a count of values, and the one that stands for them.
type point struct{ value, count float64 }

// points returns all the bins, by ascending value.
func (d *Distribution) points() (points []point) {
	if d.zeros > 0 {
		points = append(points, point{0, d.zeros})
	}
	for _, l := range d.layers {
		m, _ := l.mapping()
		for side, bins := range l.sides {
			for _, b := range bins {
				points = append(points, point{float64(1-2*side) * m.Value(int(b.index)), b.count})
			}
		}
	}
	slices.SortFunc(points, func(a, b point) int { return cmp.Compare(a.value, b.value) })
	return points
}

// estimate sets the totals from the bins.
func (d *Distribution) estimate() {
	if points := d.points(); len(points) > 0 {
		d.Sum, d.Min, d.Max = 0, points[0].value, points[len(points)-1].value
		for _, p := range points {
			d.Sum += p.value * p.count
		}
	}
}

// finder returns the function that gives the least value with some weight at or below it.
func (d *Distribution) finder() func(weight float64) float64 {
	if len(d.layers) == 1 && len(d.layers[0].sides[1]) == 0 { // its bins are in order, and only one needs its value
		m, _ := d.layers[0].mapping()
		return func(weight float64) float64 {
			if weight -= d.zeros; weight <= 0 && d.zeros > 0 {
				return 0
			}
			for _, b := range d.layers[0].sides[0] {
				if weight -= b.count; weight <= 0 {
					return m.Value(int(b.index))
				}
			}
			return d.Max
		}
	}
	points := d.points()
	return func(weight float64) float64 {
		for _, p := range points {
			if weight -= p.count; weight <= 0 {
				return p.value
			}
		}
		return d.Max
	}
}

// isWeighted reports whether any count is a fraction.
func (d *Distribution) isWeighted() bool {
	isFraction := func(b bin) bool { return b.count != math.Floor(b.count) }
	return isFraction(bin{count: d.zeros}) || slices.ContainsFunc(d.layers, func(l layer) bool {
		return slices.ContainsFunc(l.sides[0], isFraction) || slices.ContainsFunc(l.sides[1], isFraction)
	})
}

// Quantile estimates percentile_cont(fraction). If counts are fractions, values have no ranks to interpolate
// between, and it is the least with that share of the weight at or below it. It returns false if there are none.
func (d *Distribution) Quantile(fraction float64) (float64, bool) {
	count, find := d.Count(), d.finder()
	at := func(weight float64) float64 { return min(max(find(weight), d.Min), d.Max) }
	ranked := func(rank float64) float64 {
		if rank == 0 {
			return d.Min
		} else if rank >= count-1 {
			return d.Max
		}
		return at(rank + 1)
	}
	switch {
	case d.IsEmpty():
		return 0, false
	case fraction == 0:
		return d.Min, true
	case fraction == 1:
		return d.Max, true
	case d.isWeighted():
		return at(fraction * count), true
	}
	rank, part := math.Modf(fraction * (count - 1))
	return min(max((1-part)*ranked(rank)+part*ranked(rank+1), d.Min), d.Max), true // which rounding could pass
}
