package sketch

import (
	"math"
	"slices"
)

const (
	// A Total starts on its array when a run of this many bins comes, and keeps it to a span of 2,048: 17 powers of ten.
	minDenseRun, maxDenseSpan = 16, 2048
)

// A Total is stored Distributions being merged. A query over a rollup merges many thousands, nearly all of positive
// values on the own scale. Their bins are added to an array, straight from the stored bytes. The zero value is empty.
type Total struct {
	rest  Distribution // its Min and Max are those of the whole
	first int          // the index of dense[0]
	dense []float64
}

// Size returns the bytes of memory that it holds.
func (t *Total) Size() int { return t.rest.Size() + 8*cap(t.dense) }

// span returns the array's counts for some bins, or nil if they are to be listed instead.
func (t *Total) span(first, n int) []float64 {
	if t.dense == nil {
		t.first = first
	}
	low, high := min(first, t.first), max(first+n, t.first+len(t.dense))
	if high-low > len(t.dense) {
		if high-low > maxDenseSpan || t.dense == nil && n < minDenseRun {
			return nil
		}
		spare := max(len(t.dense)/2, 8) // for the next, which may reach further
		if first <= t.first {
			low -= spare
		}
		if first+n == high {
			high += spare
		}
		grown := make([]float64, high-low)
		copy(grown[t.first-low:], t.dense)
		t.first, t.dense = low, grown
	}
	return t.dense[first-t.first:][:n]
}

// mergeRest adds all of a sketch but what goes to the array. Since that may be all its bins, it says whether either had values.
func (t *Total) mergeRest(d *Distribution, had, has bool) {
	low, high := t.rest.Min, t.rest.Max
	if !had {
		low, high = d.Min, d.Max
	} else if has {
		low, high = min(low, d.Min), max(high, d.Max)
	}
	t.rest.Merge(d)
	t.rest.Min, t.rest.Max = low, high
}

func (t *Total) hasValues() bool { return t.dense != nil || !t.rest.IsEmpty() }

// AddStored adds what Distribution.Append wrote. After an error t is of no use.
func (t *Total) AddStored(data []byte, scratch *Distribution) error {
	had, r := t.hasValues(), &reader{rest: data}
	known := r.take(1)[0] == format
	scratch.Sum, scratch.Min, scratch.Max, scratch.zeros = r.float(), r.float(), r.float(), r.amount()
	if !known || r.count(maxScales+1) != 1 || r.take(1)[0] != ownScale {
		err := scratch.Decode(data)
		t.mergeRest(scratch, had, !scratch.IsEmpty())
		return err
	}
	scratch.layers = slices.Grow(scratch.layers[:0], 1)[:1]
	l := &scratch.layers[0]
	l.scale, l.sides[0] = own, l.sides[0][:0]
	r.runs(func(first, n int) {
		if r.require(first >= lowestOwn && first+n-1 <= highestOwn); r.failed {
			return
		} else if counts := t.span(first, n); counts != nil {
			r.addAmounts(counts)
		} else {
			l.sides[0] = r.appendRun(l.sides[0], first, n)
		}
	})
	if l.sides[1] = r.side(l.sides[1][:0]); r.failed || len(r.rest) > 0 || l.check() != nil || math.IsNaN(scratch.Min+scratch.Max) {
		return errDamaged
	}
	t.mergeRest(scratch, had, true)
	return nil
}

// Merge adds the values of other.
func (t *Total) Merge(other *Total) {
	t.mergeRest(&other.rest, t.hasValues(), other.hasValues())
	if other.dense == nil {
		return
	}
	counts := t.span(other.first, len(other.dense))
	if counts == nil {
		t.rest.add(&layer{scale: own, sides: [2][]bin{appendBins(nil, other.first, other.dense)}})
	}
	for i := range counts {
		counts[i] += other.dense[i]
	}
}

// Into replaces d, reusing its memory, with the total, and returns it.
func (t *Total) Into(d *Distribution) *Distribution {
	d.layers = slices.Grow(d.layers[:0], 1)[:1]
	l := &d.layers[0]
	if *l = (layer{scale: own, sides: [2][]bin{appendBins(l.sides[0][:0], t.first, t.dense)}}); len(l.sides[0]) == 0 {
		d.layers = d.layers[:0]
	}
	d.layers = slices.Clip(d.layers) // so that no further layer shares bins with an old one
	for i := range t.rest.layers {
		d.add(&t.rest.layers[i])
	}
	d.zeros, d.Sum, d.Min, d.Max = t.rest.zeros, t.rest.Sum, t.rest.Min, t.rest.Max
	return d
}
