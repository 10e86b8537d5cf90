package telemetry

import (
	"encoding/binary"
	"encoding/hex"
	"math"

	"github.com/zeebo/xxh3"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/sketch"
)

// Temporalities: whether a sample counts from its series' start, or from the sample before it.
const (
	Cumulative = "cumulative"
	Delta      = "delta"
)

// IsStale reports whether a number is Prometheus's mark for the end of a series, which is one of the NaNs.
func IsStale(f float64) bool { return math.Float64bits(f) == 0x7ff0000000000002 }

// A Metric is what its samples have in common. Its texts are valid UTF-8, and may be empty.
type Metric struct {
	Name, Unit, Description []byte
	Type, Temporality       string
}

// Samples adds to the current event of a builder. It lasts for one batch.
type Samples struct {
	Value, Count, Sum, Quantiles, Exemplars *event.Field

	b                                                        *event.Builder
	name, kind, unit, description, temporality, start, stale *event.Field
	series, min, max, buckets, sketch, zeroThreshold         *event.Field
	bins                                                     sketch.Binned
	scratch                                                  []byte
}

// NewSamples returns a Samples for a builder.
func NewSamples(b *event.Builder) *Samples {
	return &Samples{
		Value: b.Named("value"), Count: b.Named("count"), Sum: b.Named("sum"), Quantiles: b.Named("quantiles"), Exemplars: b.Named("exemplars"),
		b: b, name: b.Named("name"), kind: b.Named("type"), unit: b.Named("unit"), description: b.Named("description"),
		temporality: b.Named("temporality"), start: b.Named("start_time_unix_nano"), stale: b.Named("stale"),
		min: b.Named("min"), max: b.Named("max"), buckets: b.Named("buckets"), sketch: b.Named("sketch"), zeroThreshold: b.Named("zero_threshold"),
		series: b.Named("series_id"), scratch: make([]byte, 0, 256),
	}
}

// Begin gives the current event the fields that every sample has. The labels are the sum of their lists' hashes.
// A start of 0 is unknown. A stale sample must get no value.
func (s *Samples) Begin(m *Metric, labels uint64, start int64, stale bool) {
	var id [8]byte
	binary.BigEndian.PutUint64(id[:], xxh3.HashSeed(m.Name, labels))
	s.text(s.series, hex.AppendEncode(s.scratch[:0], id[:]))
	s.text(s.name, m.Name)
	s.text(s.kind, append(s.scratch[:0], m.Type...))
	s.text(s.unit, m.Unit)
	s.text(s.description, m.Description)
	s.text(s.temporality, append(s.scratch[:0], m.Temporality...))
	if s.b.AddWord(s.stale, column.Bool, column.Bit(stale)); start != 0 {
		s.b.AddWord(s.start, column.Int, start)
	}
}

func (s *Samples) text(f *event.Field, text []byte) {
	if len(text) > 0 {
		s.b.AddBytes(f, column.Text, text)
	}
}

// Whole returns an integer as a float, so that a field's type does not depend on its senders, unless no float equals it.
func Whole(n int64) column.Value {
	if n <= -1<<53 || n >= 1<<53 {
		return column.IntValue(n)
	}
	return column.FloatValue(float64(n))
}
