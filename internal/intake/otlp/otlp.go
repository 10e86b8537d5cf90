// Package otlp reads OpenTelemetry's logs, spans and metrics, as protobuf or JSON. docs/otlp.md has the fields that they give.
//
// The three signals nest alike, with the same field numbers: a request has resources, a resource has scopes, and a scope has records.
// Numbers in this package are those of opentelemetry-proto.
package otlp

import (
	"encoding/hex"
	"math"
	"slices"
	"strconv"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/telemetry"
	"github.com/varve-db/varve/internal/intake/wire"
)

// A Signal is a kind of request.
type Signal int

// The signals.
const (
	Logs Signal = iota + 1
	Traces
	Metrics
)

func (s Signal) String() string {
	return [...]string{Logs: "logs", Traces: "traces", Metrics: "metrics"}[s]
}

// Table returns where the signal goes unless the sender names another table.
func (s Signal) Table() string {
	return [...]string{Logs: "logs", Traces: "spans", Metrics: "metrics"}[s]
}

// Protobuf is the event.Decoder for a request in protobuf.
func (s Signal) Protobuf(data []byte, tables event.Tables) error {
	b, err := tables.Table("")
	if err != nil {
		return err
	}
	d := newDecoder(b, s)
	request := d.Fields(data)
	for request.Next() {
		if request.Number == 1 {
			d.readResource(request.Bytes())
		}
	}
	if d.Err == nil && d.resources == 0 && len(data) > 0 {
		b.Warn("the request has no OTLP %v", s)
	}
	return d.Err
}

// A decoder reads one signal into one batch.
type decoder struct {
	wire.Reader
	b          *event.Builder
	readRecord func(message []byte)
	// at is where the request starts in the input, for messages.
	at, resources int
	warnedOfTime  bool

	record, scope, resource *telemetry.Attributes
	service, host           column.Value // of the resource
	fields                  struct{ service, host, flags, dropped *event.Field }
	name, json, digits      []byte // scratch
}

func newDecoder(b *event.Builder, signal Signal) *decoder {
	d := &decoder{Reader: wire.Reader{Subject: "a request of OTLP " + signal.String()}, b: b}
	d.fields.service, d.fields.host = b.Named("service"), b.Named("host")
	d.fields.flags, d.fields.dropped = b.Named("otel.flags"), b.Named("otel.dropped_attributes_count")
	reserved := []string{column.TimeName}
	switch signal {
	case Logs:
		d.readRecord = newLogs(d).read
	case Traces:
		d.readRecord, reserved = newSpans(d).read, telemetry.SpanNames
	case Metrics:
		d.readRecord, reserved = newMetrics(d).read, telemetry.SampleNames
	}
	d.record = telemetry.NewAttributes(b, telemetry.RecordPrefix, reserved)
	d.scope = telemetry.NewAttributes(b, telemetry.ScopePrefix, reserved)
	d.resource = telemetry.NewAttributes(b, telemetry.ResourcePrefix, reserved)
	return d
}

// readResource takes two passes, as readScope does, since what records share may come after them.
func (d *decoder) readResource(message []byte) {
	d.resources++
	d.resource.Reset()
	f := d.Fields(message)
	for f.Next() {
		switch f.Number {
		case 1:
			for resource := f.Message(); resource.Next(); {
				switch resource.Number {
				case 1:
					d.attribute(d.resource, resource.Bytes())
				case 2:
					d.note(d.resource, "otel.resource.dropped_attributes_count", count(resource.Varint()))
				}
			}
		case 3:
			d.note(d.resource, "otel.resource.schema_url", nonEmpty(f.Bytes()))
		}
	}
	d.resource.Share()
	d.service, d.host = d.resource.Get("service.name"), d.resource.Get("host.name")
	for f = d.Fields(message); f.Next(); {
		if f.Number == 2 {
			d.readScope(f.Bytes())
		}
	}
}

func (d *decoder) readScope(message []byte) {
	d.scope.Reset()
	f := d.Fields(message)
	for f.Next() {
		switch f.Number {
		case 1:
			for scope := f.Message(); scope.Next(); {
				switch scope.Number {
				case 1:
					d.note(d.scope, "otel.scope.name", nonEmpty(scope.Bytes()))
				case 2:
					d.note(d.scope, "otel.scope.version", nonEmpty(scope.Bytes()))
				case 3:
					d.attribute(d.scope, scope.Bytes())
				case 4:
					d.note(d.scope, "otel.scope.dropped_attributes_count", count(scope.Varint()))
				}
			}
		case 3:
			d.note(d.scope, "otel.scope.schema_url", nonEmpty(f.Bytes()))
		}
	}
	d.scope.Share()
	for f = d.Fields(message); f.Next(); {
		if f.Number == 2 {
			d.record.Reset()
			d.readRecord(f.Bytes())
		}
	}
}

// note keeps one of the protocol's own fields among the attributes.
func (d *decoder) note(list *telemetry.Attributes, name string, value column.Value) {
	d.name = append(d.name[:0], name...)
	d.Check(list.Add(d.name, value, d.at))
}

// applyAttributes comes after the record's own fields. The nearer an attribute is to the record, the better its claim to a name.
func (d *decoder) applyAttributes() {
	d.b.Fill(d.fields.service, d.service)
	d.b.Fill(d.fields.host, d.host)
	d.record.Apply()
	d.scope.Apply()
	d.resource.Apply()
}

// end completes the event that a message gave.
func (d *decoder) end(message []byte) {
	if d.Err == nil {
		d.Err = d.b.End(d.at, d.at+len(message))
	}
}

// setTime leaves an unknown time, which is 0, to the rules for any event.
func (d *decoder) setTime(nanos uint64) {
	if nanos > math.MaxInt64 {
		if !d.warnedOfTime {
			d.b.Warn("a time is after the year 2262; it is kept in %s", event.BadTimeName)
		}
		d.b.AddBytes(d.b.Named(event.BadTimeName), column.JSON, strconv.AppendUint(nil, nanos, 10))
		d.warnedOfTime = true
	} else if nanos > 0 {
		d.b.SetTime(int64(nanos))
	}
}

// id returns an id in hex, which lasts until the next. One that is empty or all zeros stands for none.
func (d *decoder) id(id []byte) column.Value {
	if !slices.ContainsFunc(id, func(c byte) bool { return c != 0 }) {
		return column.Value{}
	}
	d.digits = hex.AppendEncode(d.digits[:0], id)
	return column.Value{Type: column.Text, Bytes: d.digits}
}

// count and nonEmpty give NULL for a default, which protobuf cannot tell from a field that is absent.
func count(n uint64) column.Value {
	if n == 0 {
		return column.Value{}
	} else if n > math.MaxInt64 {
		return column.Value{Type: column.JSON, Bytes: strconv.AppendUint(nil, n, 10)}
	}
	return column.IntValue(int64(n))
}

func nonEmpty(text []byte) column.Value {
	if len(text) == 0 {
		return column.Value{}
	}
	return telemetry.Text(text)
}

// named returns the word for an enum's value, or the digits of one that a later protocol has added.
func named(words []column.Value, n uint64) column.Value {
	if n < uint64(len(words)) {
		return words[n]
	}
	return column.TextValue(strconv.FormatInt(int64(n), 10))
}

func words(texts ...string) (values []column.Value) {
	for _, text := range texts {
		values = append(values, column.TextValue(text))
	}
	return values
}
