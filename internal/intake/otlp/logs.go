package otlp

import (
	"cmp"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/shape"
)

// levels has a name for every four severity numbers.
var levels = words("trace", "debug", "info", "warn", "error", "fatal")

type logs struct {
	*decoder
	shape                         *shape.Log
	severity, observed, eventName *event.Field
}

func newLogs(d *decoder) *logs {
	return &logs{d, shape.New(d.b), d.b.Named("severity_number"), d.b.Named("observed_time_unix_nano"), d.b.Named("event_name")}
}

// read reads a LogRecord.
func (l *logs) read(message []byte) {
	var time, observed, severity uint64
	var body []byte
	b, f := l.b, l.Fields(message)
	for f.Next() {
		switch f.Number {
		case 1:
			time = f.Fixed64()
		case 2:
			severity = f.Varint()
		case 3:
			b.Fill(l.shape.Level, nonEmpty(f.Bytes()))
		case 5:
			body = f.Bytes()
		case 6:
			l.attribute(l.record, f.Bytes())
		case 7:
			b.Fill(l.fields.dropped, count(f.Varint()))
		case 8:
			b.Fill(l.fields.flags, count(f.Fixed32()))
		case 9:
			b.Fill(l.shape.TraceID, l.id(f.Bytes()))
		case 10:
			b.Fill(l.shape.SpanID, l.id(f.Bytes()))
		case 11:
			observed = f.Fixed64()
		case 12:
			b.Fill(l.eventName, nonEmpty(f.Bytes()))
		}
	}
	l.setTime(cmp.Or(time, observed))
	b.Fill(l.observed, count(observed))
	if b.Fill(l.severity, count(severity)); severity-1 < uint64(4*len(levels)) {
		b.Fill(l.shape.Level, levels[(severity-1)/4])
	}
	l.applyAttributes()
	if line := l.line(body); l.Err == nil && !line.IsNull() {
		l.shape.Line(line.Bytes)
	}
	l.shape.Finish()
	l.end(message)
}

// line returns a body as text. A map becomes JSON, and so gives its fields as any such line does.
func (l *logs) line(body []byte) column.Value {
	value, nested := l.scalar(body)
	if nested != 0 {
		l.json = l.appendValue(l.json[:0], body, 0)
		return column.Value{Type: column.Text, Bytes: l.json}
	} else if value.Type.IsWord() {
		return column.Value{Type: column.Text, Bytes: value.Text(nil)}
	}
	return value
}
