// Package datadog reads the requests of Datadog's logs intake.
package datadog

import (
	"bytes"
	"net/url"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/jsonevents"
	"github.com/varve-db/varve/internal/intake/shape"
)

// A Request is what is said of a body outside it.
type Request struct {
	// JSON says that the body must be. Otherwise it may also be lines of text.
	JSON bool
	// Query may give tags, and the attributes that a log lacks.
	Query url.Values
}

type decoder struct {
	b            *event.Builder
	log          *shape.Log
	status, tags *event.Field
	defaults     shape.Defaults
	moreTags     []byte
	scratch      []byte
}

// Decode is an event.Decoder. A log that cannot be read is kept as a malformed event, unless none can be.
func (q Request) Decode(data []byte, tables event.Tables) error {
	b, err := tables.Table("")
	if err != nil {
		return err
	}
	d := &decoder{
		b: b, log: shape.New(b), status: b.Named("status"), tags: b.Named("ddtags"), moreTags: event.Text([]byte(q.Query.Get("ddtags"))),
		defaults: shape.DefaultsOf(b, q.Query, "ddsource", "service", "hostname", "host"),
	}
	text := event.Text(data)
	if start := bytes.TrimSpace(text); !q.JSON && !bytes.HasPrefix(start, []byte("{")) && !jsonevents.OpensArray(start) {
		return shape.EachLine(text, d.line)
	}
	sound, problem := false, ""
	for offset, record := range jsonevents.Records(text) {
		b.Seek(offset)
		if line, isText := jsonevents.Unquote(record, &d.scratch); isText {
			sound, err = true, d.line(line, offset)
		} else if c := (jsonevents.Cursor{Text: record}); !c.Enter('{') && c.Done() {
			continue // the Agent's probe
		} else if ok, limit := d.log.Members(record); ok {
			sound, err = true, d.object(offset, offset+len(record))
		} else if limit != nil {
			sound, err = true, d.log.Unreadable(record, offset, limit)
		} else {
			problem = d.log.Problem()
			err = b.Malformed(record, offset, problem)
		}
		if err != nil {
			return err
		}
	}
	if !sound && problem != "" {
		return fault.Invalid.New("malformed", "the body is not a JSON array of logs: %s", problem)
	}
	return nil
}

func (d *decoder) line(line []byte, offset int) error {
	d.attributes()
	d.log.Line(line)
	d.log.Finish()
	return d.b.End(offset, offset+len(line))
}

func (d *decoder) object(from, to int) error {
	d.attributes()
	d.log.OwnText()
	// The Agent says info of a line that it has not read, so a level from the line comes first.
	d.log.Finish()
	if status := d.b.Get(d.status); status.Type == column.Text && isLevel(status.Bytes) {
		d.b.Fill(d.log.Level, status)
	}
	return d.b.End(from, to)
}

// isLevel tells a severity from a status such as 404 or shipped.
func isLevel(status []byte) bool {
	for _, start := range []string{"info", "warn", "err", "debug", "notice", "crit", "fatal", "alert", "emerg", "trace"} {
		if len(status) >= len(start) && bytes.EqualFold(status[:len(start)], []byte(start)) {
			return true
		}
	}
	return false
}

// attributes adds what the URL says, and a field for each tag of the form name:value.
func (d *decoder) attributes() {
	d.defaults.Fill(d.b)
	tags := d.b.Get(d.tags)
	if len(d.moreTags) > 0 && (tags.IsNull() || tags.Type == column.Text) {
		tags = column.Value{Type: column.Text, Bytes: bytes.Trim(slices.Concat(tags.Bytes, []byte(","), d.moreTags), ",")}
		d.b.Remove(d.tags)
		d.b.Fill(d.tags, tags)
	}
	if tags.Type != column.Text {
		return
	}
	d.b.BeginExtracting()
	for tag := range bytes.SplitSeq(tags.Bytes, []byte(",")) {
		if name, value, ok := bytes.Cut(bytes.TrimSpace(tag), []byte(":")); ok && len(name) > 0 && len(name) <= int(d.b.Limits.MaxNameSize) {
			d.b.AddBytes(d.b.Field(name), column.Text, value)
		}
	}
	d.b.EndExtracting()
}
