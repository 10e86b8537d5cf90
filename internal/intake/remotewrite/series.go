package remotewrite

import (
	"errors"
	"fmt"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/telemetry"
)

// readSeries reads a TimeSeries, which gives an event for each sample, histogram and exemplar.
func (d *decoder) readSeries(message []byte) {
	d.metric, d.created = telemetry.Metric{}, 0
	setType(&d.metric, unknownType)
	d.labels.Reset()
	d.eachLabel(message, func(name, value []byte) {
		if string(name) == "__name__" && d.metric.Name == nil {
			d.metric.Name = value
		} else {
			d.Check(d.labels.Add(name, column.Value{Type: column.Text, Bytes: value}, 0))
		}
	})
	d.labels.Share()
	histograms, exemplars, f := protowire.Number(4), protowire.Number(3), d.Fields(message)
	if d.Version == 2 {
		for histograms, exemplars = exemplars, histograms; f.Next(); {
			switch f.Number {
			case 5:
				d.readMetadata(f.Message())
			case 6: // where the first senders of this version put the start time
				d.created = int64(f.Varint())
			}
		}
	} else if len(d.families) > 0 {
		d.adoptFamily()
	}
	for f = d.Fields(message); f.Next(); {
		switch f.Number {
		case 2:
			d.end(f.Bytes(), &d.Samples, d.readSample(f.Bytes()))
		case histograms:
			d.end(f.Bytes(), &d.Histograms, d.readHistogram(f.Bytes()))
		case exemplars:
			d.end(f.Bytes(), &d.Exemplars, d.readExemplar(f.Bytes()))
		}
	}
}

// begin starts an event, or says why it is invalid. Times are in milliseconds.
func (d *decoder) begin(m *telemetry.Metric, start, time int64, stale bool) error {
	const latest = math.MaxInt64 / 1_000_000
	if len(m.Name) == 0 {
		return errors.New("it has no label __name__")
	} else if max(start, time) > latest || min(start, time) < -latest {
		return errors.New("its time must be in milliseconds, between the years 1678 and 2262")
	}
	d.b.SetTime(time * 1e6)
	d.samples.Begin(m, d.labels.Hash(), start*1e6, stale)
	return nil
}

// end completes and counts the event that a message gave, or drops one that is invalid.
func (d *decoder) end(message []byte, stored *int, invalid error) {
	if invalid != nil {
		d.b.Drop(1, fmt.Sprintf("a sample of %s was dropped: %v", fault.Quote(d.metric.Name), invalid))
		return
	}
	d.labels.Apply()
	d.Check(d.b.End(0, len(message)))
	*stored++
}

func (d *decoder) readSample(message []byte) error {
	var value float64
	var time int64
	start, f := d.created, d.Fields(message)
	for f.Next() {
		switch f.Number {
		case 1:
			value = f.Double()
		case 2:
			time = int64(f.Varint())
		case 3:
			start = int64(f.Varint())
		}
	}
	stale := telemetry.IsStale(value)
	err := d.begin(&d.metric, start, time, stale)
	if err == nil && !stale {
		d.b.Add(d.samples.Value, column.FloatValue(value))
	}
	return err
}

// readExemplar gives an event without a value, since senders send an exemplar apart from its sample.
func (d *decoder) readExemplar(message []byte) error {
	var value float64
	var time int64
	for f := d.Fields(message); f.Next(); {
		switch f.Number {
		case 2:
			value = f.Double()
		case 3:
			time = int64(f.Varint())
		}
	}
	if err := d.begin(&d.metric, 0, time, false); err != nil {
		return err
	}
	d.json = column.Value{Type: column.Time, Word: time * 1e6}.AppendJSON(append(d.json[:0], `[{"timestamp":`...))
	d.json = column.FloatValue(value).AppendJSON(append(d.json, `,"value":`...))
	var others []byte
	d.eachLabel(message, func(name, value []byte) {
		to := &others
		if string(name) == "trace_id" || string(name) == "span_id" {
			to = &d.json
		}
		*to = column.AppendJSONString(append(column.AppendJSONString(append(*to, ','), event.Text(name)), ':'), value)
		if len(*to) > int(d.b.Limits.MaxEventSize) {
			d.Check(fault.TooLarge.New("event_too_large", "an exemplar is larger than %v (--max-event-size)", d.b.Limits.MaxEventSize))
		}
	})
	if len(others) > 0 {
		d.json = append(append(append(d.json, `,"attributes":{`...), others[1:]...), '}')
	}
	d.b.AddBytes(d.samples.Exemplars, column.JSON, append(d.json, "}]"...))
	return nil
}
