package remotewrite

import (
	"errors"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/intake/telemetry"
	"github.com/varve-db/varve/internal/intake/wire"
)

const (
	// customSchema marks a native histogram that has explicit bounds.
	customSchema = -53
	gaugeHint    = 3
	// Each side has three fields in a row: its spans, its counts as integers, and its counts as floats.
	positiveSpans, negativeSpans = 11, 8
)

// readHistogram reads a native histogram.
func (d *decoder) readHistogram(message []byte) error {
	var time int64
	h, metric, start := &d.histogram, d.metric, d.created
	h.Reset()
	h.Sum, d.counts = column.FloatValue(0), [2][]float64{d.counts[0][:0], d.counts[1][:0]}
	setType(&metric, histogramType)
	f := d.Fields(message)
	for f.Next() {
		switch f.Number {
		case 1:
			h.Count = float64(f.Varint())
		case 2:
			h.Count = f.Double()
		case 3:
			h.Sum = column.FloatValue(f.Double())
		case 4:
			h.Scale = f.Sint32()
		case 5:
			h.ZeroThreshold = f.Double()
		case 6:
			h.Zeros = float64(f.Varint())
		case 7:
			h.Zeros = f.Double()
		case positiveSpans + 1, positiveSpans + 2:
			d.readCounts(&d.counts[0], f, f.Number == positiveSpans+1)
		case negativeSpans + 1, negativeSpans + 2:
			d.readCounts(&d.counts[1], f, f.Number == negativeSpans+1)
		case 14:
			if f.Varint() == gaugeHint {
				setType(&metric, gaugeHistogramType)
			}
		case 15:
			time = int64(f.Varint())
		case 16:
			d.readCounts(&h.Bounds, f, false)
		case 17:
			start = int64(f.Varint())
		}
	}
	if telemetry.IsStale(h.Sum.Float()) {
		return d.begin(&metric, start, time, true)
	}
	err := d.placeCounts(message)
	if err == nil {
		err = h.Check()
	}
	if err == nil {
		err = d.begin(&metric, start, time, false)
	}
	if err == nil {
		d.samples.Histogram(h)
	}
	return err
}

// readCounts reads floats, or integers that each say how they differ from the one before.
func (d *decoder) readCounts(counts *[]float64, f wire.Fields, deltas bool) {
	kind := protowire.Fixed64Type
	if deltas {
		kind = protowire.VarintType
	}
	f.Each(kind, func(word uint64) {
		count := math.Float64frombits(word)
		if deltas {
			if count = float64(protowire.DecodeZigZag(word)); len(*counts) > 0 {
				count += (*counts)[len(*counts)-1]
			}
		}
		*counts = append(*counts, count)
		d.Check(telemetry.CheckBuckets(len(*counts)))
	})
}

// placeCounts gives each count the bucket that the spans say.
func (d *decoder) placeCounts(message []byte) error {
	unfit := errors.New("a histogram's spans must fit its counts and bounds")
	h := &d.histogram
	for side, number := range [...]protowire.Number{positiveSpans, negativeSpans} {
		counts, index, f := d.counts[side], int64(0), d.Fields(message)
		for first := true; f.Next(); {
			if f.Number != number {
				continue
			}
			offset, length := readSpan(f.Message())
			if length > uint64(len(counts)) || offset < 0 && !first {
				return unfit
			}
			index, first = index+int64(offset), false
			for _, count := range counts[:length] {
				// Prometheus numbers a bucket by its upper bound.
				h.Sides[side], index = append(h.Sides[side], telemetry.Bucket{Index: index - 1, Count: count}), index+1
			}
			counts = counts[length:]
		}
		if len(counts) > 0 {
			return unfit
		}
	}
	if h.Exponential = h.Scale != customSchema; h.Exponential {
		const coarsest, finest = -9, 52 // the schemas that are set aside for exponential buckets
		if h.Bounds = h.Bounds[:0]; h.Scale < coarsest || h.Scale > finest {
			return errors.New("its histogram has a schema that is not known")
		}
		return nil
	}
	h.Counts = append(h.Counts, make([]float64, len(h.Bounds)+1)...)
	for _, b := range h.Sides[0] {
		if b.Index < -1 || b.Index >= int64(len(h.Bounds)) {
			return unfit
		}
		h.Counts[b.Index+1] = b.Count
	}
	if len(h.Sides[1]) > 0 || h.Zeros != 0 {
		return unfit
	}
	return nil
}

func readSpan(f wire.Fields) (offset int32, length uint64) {
	for f.Next() {
		switch f.Number {
		case 1:
			offset = f.Sint32()
		case 2:
			length = f.Varint()
		}
	}
	return offset, length
}
