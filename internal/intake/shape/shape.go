// Package shape gives the logs of every shipper and log format the same fields.
package shape

import (
	"bytes"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/jsonevents"
	"github.com/varve-db/varve/internal/intake/logfmt"
)

// otherNames are where senders put the shared fields, best first.
var otherNames = [...]struct {
	name   string
	others []string
}{
	{"level", []string{"log.level", "severity", "severity_text", "lvl", "loglevel", "levelname", "detected_level"}},
	{"service", []string{"service.name", "service_name", "resource.attributes.service.name"}},
	{"host", []string{"host.name", "hostname", "host_name", "fromhost", "resource.attributes.host.name"}},
	{"trace_id", []string{"trace.id", "traceID", "traceId", "traceid"}},
	{"span_id", []string{"span.id", "spanID", "spanId", "spanid"}},
}

// origin is where service and host are in otherNames.
const origin = 1

// A Log adds to the current event of a builder. It lasts for one batch.
type Log struct {
	Message, Level, Service, Host, TraceID, SpanID *event.Field

	b        *event.Builder
	json     *jsonevents.Reader
	pairs    *logfmt.Reader
	document documentFields
	// sources lists each shared field, followed by the fields that it can be filled from.
	sources [len(otherNames)][]*event.Field
	line    []byte
}

// New returns a Log for a builder.
func New(b *event.Builder) *Log {
	l := &Log{
		Message: b.Named(event.MessageName), Level: b.Named("level"), Service: b.Named("service"), Host: b.Named("host"),
		TraceID: b.Named("trace_id"), SpanID: b.Named("span_id"),
		b: b, json: jsonevents.NewReader(b), pairs: logfmt.NewReader(b), document: documentFieldsOf(b),
	}
	for i, shared := range otherNames {
		l.sources[i] = append(make([]*event.Field, 0, 1+len(shared.others)), b.Named(shared.name))
		for _, name := range shared.others {
			l.sources[i] = append(l.sources[i], b.Named(name))
		}
	}
	return l
}

// Line gives the event its text, in UTF-8, after all else that the protocol says of it. A line that is JSON or logfmt
// also gives its fields. It stays whole as the message, unless it has a message of its own.
func (l *Log) Line(line []byte) {
	if label := l.b.Get(l.Message); !label.IsNull() { // the text has the better claim to the name
		if label.Bytes = bytes.Clone(label.Bytes); l.b.Remove(l.Message) && !bytes.Equal(label.Bytes, line) {
			l.b.Add(l.b.Named("_"+event.MessageName), label)
		}
	}
	l.extract(line)
	if !l.b.Has(l.Message) {
		l.b.AddBytes(l.Message, column.Text, line)
	}
}

// extract adds the fields of a line. One that passes a limit is still a good line, and only gives none.
func (l *Log) extract(line []byte) {
	line = bytes.TrimSpace(line)
	isJSON := isObject(line)
	if !isJSON && !logfmt.Is(line) {
		return
	}
	// Where the event came from is the shipper's to say, under whichever name it said it.
	l.fill(l.sources[origin:][:2])
	if l.b.BeginExtracting(); isJSON {
		_, _ = l.json.Object(line)
	} else {
		_, _ = l.pairs.Line(line)
	}
	l.b.EndExtracting()
}

func isObject(line []byte) bool { return len(line) > 2 && line[0] == '{' && line[len(line)-1] == '}' }

// Finish fills the shared fields that the event lacks from their other names.
func (l *Log) Finish() {
	l.fill(l.sources[:])
	l.lower(l.TraceID)
	l.lower(l.SpanID)
}

func (l *Log) fill(sources [][]*event.Field) {
	for _, fields := range sources {
		for i := 1; i < len(fields) && !l.b.Has(fields[0]); i++ {
			if l.b.Has(fields[i]) {
				l.b.Fill(fields[0], l.b.Get(fields[i]))
			}
		}
	}
}

// lower spells a hex id as the ids of spans are spelled, so that a log can be joined to its trace.
func (l *Log) lower(f *event.Field) {
	if !l.b.Has(f) {
		return
	}
	id, upper := l.b.Get(f), byte(0)
	for _, c := range id.Bytes { // without a branch, since an id's digits and letters come at random
		upper |= c >> 1 &^ c & 0x20
	}
	if upper != 0 && id.Type == column.Text && len(bytes.TrimLeft(id.Bytes, "0123456789abcdefABCDEF")) == 0 {
		if id.Bytes = bytes.ToLower(id.Bytes); l.b.Remove(f) {
			l.b.Add(f, id)
		}
	}
}

var severityNames = [...]string{"emergency", "alert", "critical", "error", "warning", "notice", "info", "debug"}

// SeverityName returns the level for one of syslog's severities, or for a priority.
func SeverityName(severity int) string { return severityNames[severity&7] }
