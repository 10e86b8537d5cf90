package telemetry

import (
	"errors"
	"math"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

// maxBuckets is far above what senders make: OpenTelemetry's default is 160.
const maxBuckets = 100_000

// CheckBuckets refuses a list of a histogram that has grown too long.
func CheckBuckets(n int) error {
	if n > maxBuckets {
		return fault.TooLarge.New("event_too_large", "a histogram may have %d buckets", maxBuckets)
	}
	return nil
}

// A Histogram has either explicit bounds, or exponential buckets.
type Histogram struct {
	Count         float64
	Sum, Min, Max column.Value // each a float, or NULL

	// Counts, unless it is empty, has one more than Bounds. Each is of the values above the bound before, up to its own.
	Bounds, Counts []float64

	Exponential          bool
	Scale                int32
	Zeros, ZeroThreshold float64
	Sides                [2][]Bucket // of positive values and of negative ones, by ascending index
}

// A Bucket counts the magnitudes above base^Index, up to base^(Index+1). The base is 2^(2^-Scale).
type Bucket struct {
	Index int64
	Count float64
}

// Reset empties the Histogram, and keeps its memory.
func (h *Histogram) Reset() {
	*h = Histogram{Bounds: h.Bounds[:0], Counts: h.Counts[:0], Sides: [2][]Bucket{h.Sides[0][:0], h.Sides[1][:0]}}
}

// Check says why the buckets have no meaning, if they have none.
func (h *Histogram) Check() error {
	isBad := func(count float64) bool { return !(count >= 0 && count <= math.MaxFloat64) }
	if len(h.Counts) > 0 && len(h.Counts) != len(h.Bounds)+1 {
		return errors.New("a histogram must have one more count than it has bounds")
	}
	for i, bound := range h.Bounds {
		if math.IsNaN(bound) || i > 0 && bound < h.Bounds[i-1] {
			return errors.New("a histogram's bounds must ascend")
		}
	}
	hasBad := func(side []Bucket) bool {
		return slices.ContainsFunc(side, func(b Bucket) bool { return isBad(b.Count) })
	}
	if isBad(h.Zeros) || slices.ContainsFunc(h.Counts, isBad) || slices.ContainsFunc(h.Sides[:], hasBad) {
		return errors.New("a histogram's counts must be finite, and not negative")
	}
	return nil
}

// Histogram adds a histogram that has been checked. It may change it.
func (s *Samples) Histogram(h *Histogram) {
	s.b.Add(s.Count, column.FloatValue(h.Count))
	s.b.Fill(s.Sum, h.Sum)
	s.b.Fill(s.min, h.Min)
	s.b.Fill(s.max, h.Max)
	if h.ZeroThreshold != 0 {
		s.b.Add(s.zeroThreshold, column.FloatValue(h.ZeroThreshold))
	}
	if h.Exponential {
		if s.addExponential(h) {
			return
		}
		h.makeExplicit()
	}
	if len(h.Counts) > 0 {
		s.addExplicit(h)
	}
}

// addExponential reports whether a sketch can have the histogram's buckets as its bins.
func (s *Samples) addExponential(h *Histogram) bool {
	s.bins.Reset(math.Exp2(math.Exp2(-float64(h.Scale))))
	s.bins.AddValue(0, h.Zeros)
	for side, buckets := range h.Sides {
		for _, b := range buckets {
			if b.Index != int64(int32(b.Index)) {
				return false
			}
			s.bins.AddBin(side, int32(b.Index), b.Count)
		}
	}
	return s.addSketch(h)
}

// makeExplicit gives each exponential bucket its upper bound.
func (h *Histogram) makeExplicit() {
	bound := func(index int64) float64 { return math.Exp2(math.Ldexp(float64(index), -int(h.Scale))) }
	for _, b := range slices.Backward(h.Sides[1]) {
		h.Bounds, h.Counts = append(h.Bounds, -bound(b.Index)), append(h.Counts, b.Count)
	}
	h.Bounds, h.Counts = append(h.Bounds, 0), append(h.Counts, h.Zeros)
	for _, b := range h.Sides[0] {
		h.Bounds, h.Counts = append(h.Bounds, bound(b.Index+1)), append(h.Counts, b.Count)
	}
	h.Counts = append(h.Counts, 0)
}

// addExplicit adds the buckets as Prometheus counts them, and a sketch that has each one's values at its middle.
func (s *Samples) addExplicit(h *Histogram) {
	h.Bounds = append(h.Bounds, math.Inf(1))
	json, total := append(s.scratch[:0], '{'), 0.0
	s.bins.Reset(0)
	for i, upper := range h.Bounds {
		lower := math.Inf(-1)
		if i > 0 {
			lower = h.Bounds[i-1]
		}
		s.bins.AddValue(middle(lower, upper), h.Counts[i])
		if total += h.Counts[i]; i+1 == len(h.Bounds) || h.Bounds[i+1] != upper {
			json = append(column.FloatValue(total).AppendJSON(append(AppendKey(json, upper), ':')), ',')
		}
	}
	json[len(json)-1], s.scratch = '}', json
	if s.b.AddBytes(s.buckets, column.JSON, json); len(h.Bounds) > 1 {
		s.addSketch(h)
	}
}

// middle depends on nothing but the bounds, so that one sample's sketch can be taken from the next.
// It treats the open ends as histogram_quantile does.
func middle(lower, upper float64) float64 {
	switch {
	case math.IsInf(lower, -1) && math.IsInf(upper, 0):
		return 0
	case math.IsInf(upper, 1):
		return min(lower, math.MaxFloat64)
	case math.IsInf(lower, -1):
		return min(upper, upper/2)
	}
	return lower/2 + upper/2
}

func (s *Samples) addSketch(h *Histogram) bool {
	known := func(v column.Value) float64 {
		if v.IsNull() {
			return math.NaN()
		}
		return v.Float()
	}
	stored, err := s.bins.Append(s.scratch[:0], known(h.Sum), known(h.Min), known(h.Max))
	if err == nil {
		s.b.AddBytes(s.sketch, column.Sketch, stored)
		s.scratch = stored
	}
	return err == nil
}

// AppendKey appends a bound or a quantile as the key of a JSON object.
func AppendKey(dst []byte, f float64) []byte {
	switch {
	case math.IsInf(f, 1):
		return append(dst, `"+Inf"`...)
	case math.IsInf(f, -1):
		return append(dst, `"-Inf"`...)
	}
	return append(column.FloatValue(f).Text(append(dst, '"')), '"')
}
