package sketch

import (
	"math"
	"slices"
)

// gamma is the ratio of a bin's bounds, such that its middle is within 1% of all that it holds.
const (
	accuracy = 0.0099
	gamma    = (1 + accuracy) / (1 - accuracy)
)

var binsPerLog = 1 / math.Log(gamma)

// Quantiles is a DDSketch: counts of values in bins that widen geometrically. The zero value is empty.
type Quantiles struct {
	positive, negative bins
	zeros, count       uint64
	low, high          float64
}

type bins struct {
	first  int
	counts []uint64
}

func (b *bins) add(bin int, n uint64) {
	switch {
	case len(b.counts) == 0:
		b.first, b.counts = bin, make([]uint64, 1)
	case bin < b.first:
		more := b.first - bin + len(b.counts)/4
		b.first, b.counts = b.first-more, slices.Insert(b.counts, 0, make([]uint64, more)...)
	case bin >= b.first+len(b.counts):
		b.counts = append(b.counts, make([]uint64, bin-b.first-len(b.counts)+1)...)
	}
	b.counts[bin-b.first] += n
}

func (b *bins) merge(other *bins) {
	for i, n := range other.counts {
		if n > 0 {
			b.add(other.first+i, n)
		}
	}
}

func (b *bins) middle(i int) float64 {
	return math.Exp(float64(b.first+i-1)/binsPerLog) * (1 + accuracy)
}

// Add adds a value, unless it is infinite or not a number.
func (q *Quantiles) Add(f float64) {
	switch {
	case f-f != 0:
		return
	case f > 0:
		q.positive.add(int(math.Ceil(math.Log(f)*binsPerLog)), 1)
	case f < 0:
		q.negative.add(int(math.Ceil(math.Log(-f)*binsPerLog)), 1)
	default:
		q.zeros++
	}
	q.cover(f, f, 1)
}

func (q *Quantiles) cover(low, high float64, n uint64) {
	if q.count == 0 || low < q.low {
		q.low = low
	}
	if q.count == 0 || high > q.high {
		q.high = high
	}
	q.count += n
}

// Merge adds the values of other.
func (q *Quantiles) Merge(other *Quantiles) {
	if other.count > 0 {
		q.positive.merge(&other.positive)
		q.negative.merge(&other.negative)
		q.zeros += other.zeros
		q.cover(other.low, other.high, other.count)
	}
}

// Size returns the bytes of memory that the sketch holds.
func (q *Quantiles) Size() int { return 8 * (cap(q.positive.counts) + cap(q.negative.counts)) }

// Quantile estimates percentile_cont(fraction). It returns false if the sketch is empty.
func (q *Quantiles) Quantile(fraction float64) (float64, bool) {
	if q.count == 0 {
		return 0, false
	}
	rank, part := math.Modf(fraction * float64(q.count-1))
	return min(max((1-part)*q.at(uint64(rank))+part*q.at(uint64(rank)+1), q.low), q.high), true // which rounding could pass
}

// at estimates the value that has rank others before it.
func (q *Quantiles) at(rank uint64) float64 {
	if rank == 0 {
		return q.low
	} else if rank >= q.count-1 {
		return q.high
	}
	var seen uint64
	for i, n := range slices.Backward(q.negative.counts) {
		if seen += n; seen > rank {
			return min(max(-q.negative.middle(i), q.low), q.high)
		}
	}
	seen += q.zeros
	for i := 0; seen <= rank; i++ {
		if seen += q.positive.counts[i]; seen > rank {
			return min(max(q.positive.middle(i), q.low), q.high)
		}
	}
	return 0
}
