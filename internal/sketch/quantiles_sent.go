package sketch

import (
	"encoding/binary"
	"math"
)

// Append appends the form in which Quantiles go between nodes. It is never stored.
//
//	count | zeros | f64 low | f64 high | for each side: bins | first bin, less firstBin | a count for each
func (q *Quantiles) Append(dst []byte) []byte {
	dst = appendFloats(binary.AppendUvarint(binary.AppendUvarint(dst, q.count), q.zeros), q.low, q.high)
	for _, side := range []*bins{&q.positive, &q.negative} {
		dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(len(side.counts))), uint64(side.first-firstBin))
		for _, n := range side.counts {
			dst = binary.AppendUvarint(dst, n)
		}
	}
	return dst
}

// firstBin is below the bin of every float, and below the room that is made beside it.
const firstBin = -1 << 20

// Decode replaces q with what Append wrote.
func (q *Quantiles) Decode(data []byte) error {
	r := &reader{rest: data}
	q.count, q.zeros, q.low, q.high = r.count(math.MaxUint64), r.count(math.MaxUint64), r.float(), r.float()
	r.require(q.zeros <= q.count)
	left := q.count - q.zeros
	for _, side := range []*bins{&q.positive, &q.negative} {
		side.counts, side.first = make([]uint64, r.count(uint64(len(data)))), int(r.count(-2*firstBin))+firstBin
		for i := range side.counts {
			n, index := r.count(left), side.first+i-1 // as DistributionOf numbers it
			r.require(n == 0 || lowestOwn <= index && index <= highestOwn)
			side.counts[i], left = n, left-n
		}
	}
	if r.failed || len(r.rest) > 0 || left > 0 {
		*q = Quantiles{}
		return errDamaged
	}
	return nil
}
