package otlp

import (
	"fmt"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/telemetry"
	"github.com/varve-db/varve/internal/intake/wire"
)

// The fields of a Metric that hold its points.
const gaugeData, sumData, histogramData, exponentialData, summaryData = 5, 7, 9, 10, 11

// A layout says where a kind of point has the fields that all kinds have. Their times are always 2 and 3.
type layout struct {
	kind                         string
	attributes, exemplars, flags protowire.Number
	// read takes any other field.
	read func(m *metrics, f wire.Fields)
}

var layouts = map[protowire.Number]layout{
	gaugeData:       {"gauge", 7, 5, 8, (*metrics).readNumber},
	sumData:         {"updowncounter", 7, 5, 8, (*metrics).readNumber},
	histogramData:   {"histogram", 9, 8, 10, (*metrics).readExplicit},
	exponentialData: {"histogram", 1, 11, 10, (*metrics).readExponential},
	summaryData:     {"summary", 7, 0, 8, (*metrics).readSummary},
}

type metrics struct {
	*decoder
	samples  *telemetry.Samples
	metric   telemetry.Metric
	metadata *telemetry.Attributes

	// These are of the current point.
	value     column.Value
	histogram telemetry.Histogram
	quantiles []byte
}

func newMetrics(d *decoder) *metrics {
	return &metrics{decoder: d, samples: telemetry.NewSamples(d.b), metadata: telemetry.NewAttributes(d.b, "metadata.", telemetry.SampleNames)}
}

// read reads a Metric, which gives an event for each of its points.
func (m *metrics) read(message []byte) {
	m.metric = telemetry.Metric{}
	m.metadata.Reset()
	f := m.Fields(message)
	for f.Next() {
		switch f.Number {
		case 1:
			m.metric.Name = event.Text(f.Bytes())
		case 2:
			m.metric.Description = event.Text(f.Bytes())
		case 3:
			m.metric.Unit = event.Text(f.Bytes())
		case 12:
			m.attribute(m.metadata, f.Bytes())
		}
	}
	m.metadata.Share()
	for f = m.Fields(message); f.Next(); {
		if l, ok := layouts[f.Number]; ok {
			m.readData(f.Number, l, f.Bytes())
		}
	}
}

func (m *metrics) readData(data protowire.Number, l layout, message []byte) {
	m.metric.Type, m.metric.Temporality = l.kind, ""
	if data == summaryData {
		m.metric.Temporality = telemetry.Cumulative
	}
	f := m.Fields(message)
	for f.Next() {
		switch {
		case f.Number == 2 && f.Varint() == 1:
			m.metric.Temporality = telemetry.Delta
		case f.Number == 2 && f.Varint() == 2:
			m.metric.Temporality = telemetry.Cumulative
		case f.Number == 3 && data == sumData && f.Varint() != 0:
			m.metric.Type = "counter"
		}
	}
	for f = m.Fields(message); f.Next(); {
		if f.Number == 1 {
			m.readPoint(data, l, f.Bytes())
		}
	}
}

func (m *metrics) readPoint(data protowire.Number, l layout, message []byte) {
	const noRecordedValue = 1
	var start, time uint64
	var stale, hasExemplars bool
	m.record.Reset()
	m.histogram.Reset()
	m.value, m.quantiles, m.histogram.Exponential = column.Value{}, append(m.quantiles[:0], '{'), data == exponentialData
	f := m.Fields(message)
	for f.Next() {
		switch f.Number {
		case 2:
			start = f.Fixed64()
		case 3:
			time = f.Fixed64()
		case l.attributes:
			m.attribute(m.record, f.Bytes())
		case l.exemplars:
			hasExemplars = true
		case l.flags:
			stale = f.Varint()&noRecordedValue != 0
		default:
			l.read(m, f)
		}
	}
	if err := m.histogram.Check(); err != nil {
		m.b.Drop(1, fmt.Sprintf("a point of %s was dropped: %v", fault.Quote(m.metric.Name), err))
		return
	}
	stale = stale || m.value.Type == column.Float && telemetry.IsStale(m.value.Float())
	m.setTime(time)
	m.samples.Begin(&m.metric, m.record.Hash()+m.scope.Hash()+m.resource.Hash(), int64(start), stale)
	switch {
	case stale:
	case data == summaryData:
		m.b.Add(m.samples.Count, column.FloatValue(m.histogram.Count))
		m.b.Add(m.samples.Sum, column.FloatValue(m.histogram.Sum.Float()))
		m.b.AddBytes(m.samples.Quantiles, column.JSON, append(m.quantiles, '}'))
	case data == histogramData || data == exponentialData:
		m.samples.Histogram(&m.histogram)
	default:
		m.b.Fill(m.samples.Value, m.value)
	}
	if hasExemplars {
		m.addList(m.samples.Exemplars, message, int(l.exemplars), 7, m.exemplarMember)
	}
	m.applyAttributes()
	m.metadata.Apply()
	m.end(message)
}

func (m *metrics) readNumber(f wire.Fields) {
	switch f.Number {
	case 4:
		m.value = column.FloatValue(f.Double())
	case 6:
		m.value = telemetry.Whole(int64(f.Fixed64()))
	}
}

// readTotals takes the fields that summaries and both kinds of histogram have.
func (m *metrics) readTotals(f wire.Fields) {
	switch f.Number {
	case 4:
		m.histogram.Count = float64(f.Fixed64())
	case 5:
		m.histogram.Sum = column.FloatValue(f.Double())
	}
}

func (m *metrics) readExplicit(f wire.Fields) {
	switch h := &m.histogram; f.Number {
	case 6:
		f.Each(protowire.Fixed64Type, func(word uint64) {
			h.Counts = append(h.Counts, float64(word))
			m.Check(telemetry.CheckBuckets(len(h.Counts)))
		})
	case 7:
		f.Each(protowire.Fixed64Type, func(word uint64) {
			h.Bounds = append(h.Bounds, math.Float64frombits(word))
			m.Check(telemetry.CheckBuckets(len(h.Bounds)))
		})
	case 11:
		h.Min = column.FloatValue(f.Double())
	case 12:
		h.Max = column.FloatValue(f.Double())
	default:
		m.readTotals(f)
	}
}

func (m *metrics) readExponential(f wire.Fields) {
	switch h := &m.histogram; f.Number {
	case 6:
		h.Scale = f.Sint32()
	case 7:
		h.Zeros = float64(f.Fixed64())
	case 8, 9:
		h.Sides[f.Number-8] = m.readBuckets(h.Sides[f.Number-8][:0], f.Message())
	case 12:
		h.Min = column.FloatValue(f.Double())
	case 13:
		h.Max = column.FloatValue(f.Double())
	case 14:
		h.ZeroThreshold = f.Double()
	default:
		m.readTotals(f)
	}
}

func (m *metrics) readBuckets(buckets []telemetry.Bucket, f wire.Fields) []telemetry.Bucket {
	var offset int32
	for f.Next() {
		switch f.Number {
		case 1:
			offset = f.Sint32()
		case 2:
			f.Each(protowire.VarintType, func(word uint64) {
				buckets = append(buckets, telemetry.Bucket{Count: float64(word)})
				m.Check(telemetry.CheckBuckets(len(buckets)))
			})
		}
	}
	for i := range buckets {
		buckets[i].Index = int64(offset) + int64(i)
	}
	return buckets
}

func (m *metrics) readSummary(f wire.Fields) {
	if m.readTotals(f); f.Number != 6 {
		return
	}
	var pair [2]float64
	for quantile := f.Message(); quantile.Next(); {
		if quantile.Number <= 2 {
			pair[quantile.Number-1] = quantile.Double()
		}
	}
	m.quantiles = column.FloatValue(pair[1]).AppendJSON(append(telemetry.AppendKey(m.separate(m.quantiles), pair[0]), ':'))
}

func (m *metrics) exemplarMember(dst []byte, f wire.Fields) []byte {
	switch f.Number {
	case 2:
		return m.member(dst, column.TimeName, instant(f.Fixed64()))
	case 3:
		return m.member(dst, "value", column.FloatValue(f.Double()))
	case 4:
		return m.member(dst, "span_id", m.id(f.Bytes()))
	case 5:
		return m.member(dst, "trace_id", m.id(f.Bytes()))
	case 6:
		return m.member(dst, "value", column.IntValue(int64(f.Fixed64())))
	}
	return dst
}
