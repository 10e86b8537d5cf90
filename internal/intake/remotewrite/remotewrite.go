// Package remotewrite reads Prometheus's remote write protocol, versions 1 and 2. docs/metrics.md has the fields that it gives.
//
// Version 2 differs in keeping its texts in a table of symbols, and in the numbers of a few fields.
package remotewrite

import (
	"bytes"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/telemetry"
	"github.com/varve-db/varve/internal/intake/wire"
)

const (
	// maxSymbols bounds the symbols of a request, and its metadata. Each takes more memory than its bytes.
	maxSymbols = 1 << 20
	// maxExpansion bounds the work on series that store nothing, since a byte can refer to a long symbol.
	maxExpansion = 8
)

// A Request reads one request, and counts what it stores.
type Request struct {
	Version                        int // 1 or 2
	Samples, Histograms, Exemplars int
}

type decoder struct {
	wire.Reader
	*Request
	b        *event.Builder
	samples  *telemetry.Samples
	symbols  [][]byte
	referred int // bytes of symbols, at each use
	families map[string]telemetry.Metric

	// These are of the current series.
	metric  telemetry.Metric
	labels  *telemetry.Attributes
	created int64

	histogram telemetry.Histogram
	counts    [2][]float64
	json      []byte
}

// Decode is an event.Decoder for the request, once it is decompressed.
func (r *Request) Decode(data []byte, tables event.Tables) error {
	b, err := tables.Table("")
	if err != nil {
		return err
	}
	*r = Request{Version: r.Version}
	d := &decoder{
		Reader: wire.Reader{Subject: fmt.Sprintf("a request of remote write version %d", r.Version)}, Request: r, b: b,
		samples: telemetry.NewSamples(b), labels: telemetry.NewAttributes(b, telemetry.RecordPrefix, telemetry.SampleNames),
		families: map[string]telemetry.Metric{},
	}
	const series1, metadata1, symbol2, series2 = 1, 3, 4, 5
	f := d.Fields(data)
	for f.Next() {
		switch {
		case r.Version == 1 && f.Number == metadata1:
			d.readFamily(f.Message())
		case r.Version == 2 && f.Number == symbol2:
			d.symbols = append(d.symbols, event.Text(f.Bytes()))
		case r.Version == 1 && f.Number == series2, r.Version == 2 && f.Number == series1: // it would look empty, and be lost
			d.Fail("it has the series of the other version; the Content-Type must say which is sent")
		}
		if len(d.symbols)+len(d.families) > maxSymbols {
			return fault.TooLarge.New("request_too_large", "a request may have %d symbols, or the metadata of as many metrics", maxSymbols)
		}
	}
	for f = d.Fields(data); f.Next(); {
		if f.Number == series1 || f.Number == series2 {
			d.readSeries(f.Bytes())
		}
	}
	return d.Err
}

// types has each MetricType's name and temporality.
var types = [...][2]string{
	{"unknown"}, {"counter", telemetry.Cumulative}, {"gauge"}, {"histogram", telemetry.Cumulative},
	{"gaugehistogram"}, {"summary", telemetry.Cumulative}, {"info"}, {"stateset"},
}

const unknownType, histogramType, gaugeHistogramType = 0, 3, 4

func setType(m *telemetry.Metric, number uint64) {
	if number >= uint64(len(types)) {
		number = unknownType
	}
	m.Type, m.Temporality = types[number][0], types[number][1]
}

// readFamily reads version 1's MetricMetadata.
func (d *decoder) readFamily(f wire.Fields) {
	var m telemetry.Metric
	for setType(&m, unknownType); f.Next(); {
		switch f.Number {
		case 1:
			setType(&m, f.Varint())
		case 2:
			m.Name = event.Text(f.Bytes())
		case 4:
			m.Description = event.Text(f.Bytes())
		case 5:
			m.Unit = event.Text(f.Bytes())
		}
	}
	d.families[string(m.Name)] = m
}

// adoptFamily gives the series what the same request says of its metric.
func (d *decoder) adoptFamily() {
	name := d.metric.Name
	for _, suffix := range [...]string{"", "_total", "_bucket", "_sum", "_count"} {
		if family, ok := d.families[string(bytes.TrimSuffix(name, []byte(suffix)))]; ok && (suffix == "" || family.Temporality != "") {
			d.metric = family
			break
		}
	}
	d.metric.Name = name
}

// readMetadata reads version 2's Metadata.
func (d *decoder) readMetadata(f wire.Fields) {
	for f.Next() {
		switch f.Number {
		case 1:
			setType(&d.metric, f.Varint())
		case 3:
			d.metric.Description = d.symbol(f.Varint())
		case 4:
			d.metric.Unit = d.symbol(f.Varint())
		}
	}
}

func (d *decoder) symbol(ref uint64) []byte {
	if ref < uint64(len(d.symbols)) {
		if d.referred += len(d.symbols[ref]); d.referred > maxExpansion*int(d.b.Limits.MaxRequestSize) && d.Err == nil {
			d.Err = fault.TooLarge.New("request_too_large", "with its symbols written out, the request is more than %d times --max-request-size", maxExpansion)
		}
		return d.symbols[ref]
	} else if ref > 0 {
		d.Fail("it refers to symbol %d, and has %d", ref, len(d.symbols))
	}
	return nil
}

// eachLabel visits the labels of a series or an exemplar. One with an empty value is absent, as in Prometheus.
func (d *decoder) eachLabel(message []byte, visit func(name, value []byte)) {
	var name []byte
	odd, f := false, d.Fields(message)
	for f.Next() {
		if f.Number != 1 {
			continue
		} else if d.Version == 2 {
			f.Each(protowire.VarintType, func(ref uint64) {
				if odd = !odd; odd {
					name = d.symbol(ref)
				} else if value := d.symbol(ref); len(value) > 0 {
					visit(name, value)
				}
			})
			continue
		}
		var parts [2][]byte
		label := f.Message()
		for label.Next() {
			if label.Number <= 2 {
				parts[label.Number-1] = label.Bytes()
			}
		}
		if len(parts[1]) > 0 {
			visit(parts[0], event.Text(parts[1]))
		}
	}
	if odd {
		d.Fail("a label has a name and no value")
	}
}
