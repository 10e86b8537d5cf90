package shape

import (
	"bytes"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/logfmt"
	"github.com/varve-db/varve/internal/moment"
)

// documentFields are the members of a document that mean something to its shape.
type documentFields struct {
	log, msg, body      *event.Field
	timestamp, at, time *event.Field
	reported, priority  *event.Field // of rsyslog's default template
}

func documentFieldsOf(b *event.Builder) documentFields {
	return documentFields{
		log: b.Named("log"), msg: b.Named("msg"), body: b.Named("body.text"),
		timestamp: b.Named(column.TimeName), at: b.Named("@timestamp"), time: b.Named("time"),
		reported: b.Named("timereported"), priority: b.Named("priority"),
	}
}

// Object is Members and then OwnText.
func (l *Log) Object(json []byte) (ok bool, err error) {
	if ok, err = l.Members(json); ok {
		l.OwnText()
	}
	return ok, err
}

// Members adds a document's members, after what the protocol says of it, as Line adds those of a line.
// If the document is not a JSON object, or passes a limit, which is an error, it adds nothing.
func (l *Log) Members(json []byte) (ok bool, err error) {
	l.b.BeginExtracting()
	ok, err = l.json.Object(json)
	l.b.EndExtracting()
	return ok, err
}

// Problem says why the last document was not a JSON object.
func (l *Log) Problem() string { return l.json.Problem() }

// OwnText treats the text among an event's fields as Line does. That is its
// message; or else its log or body.text, which moves there; or else its msg.
func (l *Log) OwnText() {
	d := &l.document
	if l.b.Has(d.reported) && !l.hasTime() && l.SetTime(l.b.Get(d.reported)) {
		l.b.Fill(l.Level, l.b.Get(d.priority))
	}
	if text := l.b.Get(l.Message); !text.IsNull() {
		if line := bytes.TrimSpace(text.Bytes); isObject(line) || logfmt.Is(line) {
			l.TextFrom(l.Message)
		}
		return
	}
	for _, f := range [...]*event.Field{d.log, d.body} {
		if l.b.Get(f).Type == column.Text {
			l.TextFrom(f)
			return
		}
	}
	l.b.Fill(l.Message, l.b.Get(d.msg))
}

// TextFrom moves a field's value to Line, if it is one text.
func (l *Log) TextFrom(f *event.Field) {
	text := l.b.Get(f)
	if l.line = append(l.line[:0], text.Bytes...); text.Type != column.Text || !l.b.Remove(f) {
		return
	}
	// The document's time is the event's, even if the line has one under a name that would come first.
	if d := &l.document; !l.b.Has(d.timestamp) && !l.b.HasTime() && !l.SetTime(l.b.Get(d.at)) {
		l.SetTime(l.b.Get(d.time))
	}
	l.Line(l.line)
}

func (l *Log) hasTime() bool {
	return l.b.HasTime() || l.b.Has(l.document.timestamp) || l.b.Has(l.document.at)
}

// SetTime gives the event a time, if the value is one that no option could change: an epoch, or a date with its zone.
func (l *Log) SetTime(value column.Value) bool {
	if value.IsNull() {
		return false
	}
	var parser moment.Parser
	if c, ok := parser.Civil(value.Bytes); ok && !c.HasOffset {
		return false
	}
	const year1973 = 1e17 // a smaller number is more likely a duration
	nanos, ok := parser.Value(value)
	if ok = ok && nanos >= year1973; ok {
		l.b.SetTime(nanos)
	}
	return ok
}
