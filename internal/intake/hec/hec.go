// Package hec reads the requests of Splunk's HTTP Event Collector.
package hec

import (
	"bytes"
	"cmp"
	"net/url"
	"strconv"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/jsonevents"
	"github.com/varve-db/varve/internal/intake/shape"
)

// The codes of the errors that Splunk has numbers for.
const (
	NoData     = "no_data"
	BadFormat  = "malformed"
	NoEvent    = "no_event"
	BlankEvent = "blank_event"
)

var (
	errNoData   = fault.Invalid.New(NoData, "No data")
	errEnvelope = fault.Invalid.New(BadFormat, `Invalid data format: expected an envelope such as {"event":"text"}`)
	errNoEvent  = fault.Invalid.New(NoEvent, "Event field is required")
	errBlank    = fault.Invalid.New(BlankEvent, "Event field cannot be blank")
)

// A Request is what the URL says of a body: the host, source, sourcetype, index and time of the events that give none.
type Request struct{ Query url.Values }

type decoder struct {
	b        *event.Builder
	log      *shape.Log
	defaults shape.Defaults
	time     column.Value
	scratch  []byte
	// Docker's logging driver sends an object with these.
	line, tag *event.Field
}

func (q Request) decoder(tables event.Tables) (*decoder, error) {
	b, err := tables.Table("")
	if err != nil {
		return nil, err
	}
	return &decoder{
		b: b, log: shape.New(b), defaults: shape.DefaultsOf(b, q.Query, "host", "source", "sourcetype", "index"),
		time: column.Value{Type: column.Text, Bytes: event.Text([]byte(q.Query.Get("time")))},
		line: b.Named("line"), tag: b.Named("tag"),
	}, nil
}

// Raw is the event.Decoder for lines of text.
func (q Request) Raw(data []byte, tables event.Tables) error {
	d, err := q.decoder(tables)
	if err != nil {
		return err
	} else if len(bytes.TrimSpace(data)) == 0 {
		return errNoData
	}
	return shape.EachLine(event.Text(data), func(line []byte, offset int) error {
		d.defaults.Fill(d.b)
		d.setTime(d.time)
		d.log.Line(line)
		d.log.Finish()
		return d.b.End(offset, offset+len(line))
	})
}

// Events is the event.Decoder for envelopes. One that Splunk would refuse is kept, unless that goes for all of them.
func (q Request) Events(data []byte, tables event.Tables) error {
	d, err := q.decoder(tables)
	if err != nil {
		return err
	}
	var first *fault.Error
	sound := false
	for offset, envelope := range jsonevents.Records(event.Text(data)) {
		d.b.Seek(offset)
		flaw, limit := d.envelope(envelope)
		switch sound, first = sound || flaw == nil, cmp.Or(first, flaw); {
		case limit != nil:
			err = d.log.Unreadable(envelope, offset, limit)
		case flaw != nil && flaw != errBlank:
			err = d.b.Malformed(envelope, offset, flaw.Message)
		default:
			d.log.Finish()
			err = d.b.End(offset, offset+len(envelope))
		}
		if err != nil {
			return err
		}
	}
	if !sound {
		return cmp.Or(first, errNoData)
	}
	return nil
}

// envelope adds the values of an event. It returns what is wrong with it, or the limit that it passes.
func (d *decoder) envelope(text []byte) (flaw *fault.Error, limit error) {
	var body, fields []byte
	c, time := jsonevents.Cursor{Text: text}, d.time
	for more := c.Enter('{'); more; more = c.More('}') {
		switch name, value := c.Name(), c.Value(); {
		case c.Failed || string(value) == "null":
		case string(name) == "event" && body == nil:
			body = value
		case string(name) == "fields" && fields == nil && value[0] == '{':
			fields = value
		case string(name) == "time":
			time = column.Value{Type: column.Text, Bytes: bytes.Trim(value, `"`)} // a float would round its digits
			if bytes.ContainsAny(time.Bytes, "eE") {                              // as Java writes a double
				if seconds, err := strconv.ParseFloat(string(time.Bytes), 64); err == nil {
					time.Bytes = strconv.AppendFloat(nil, seconds, 'f', -1, 64)
				}
			}
		default:
			if err := d.b.CheckName(name, d.b.Position()); err != nil {
				return nil, err
			}
			d.b.Add(d.b.Field(name), jsonevents.ValueOf(value))
		}
	}
	if !c.Done() {
		return errEnvelope, nil
	} else if body == nil && fields == nil { // a metric may be all fields
		return errNoEvent, nil
	}
	d.defaults.Fill(d.b)
	d.setTime(time)
	if fields != nil {
		if ok, err := d.log.Members(fields); !ok {
			return d.unreadable(err)
		}
	}
	return d.body(body)
}

func (d *decoder) body(value []byte) (flaw *fault.Error, limit error) {
	switch {
	case value == nil:
		return nil, nil
	case value[0] == '{':
		if ok, err := d.log.Members(value); !ok {
			return d.unreadable(err)
		} else if d.b.Has(d.tag) && !d.b.Has(d.log.Message) && d.b.Get(d.line).Type == column.Text {
			d.log.TextFrom(d.line)
		} else {
			d.log.OwnText()
		}
		return nil, nil
	case value[0] == '"':
		var ok bool
		if value, ok = jsonevents.Unquote(value, &d.scratch); !ok {
			return errEnvelope, nil
		} else if len(value) == 0 {
			flaw = errBlank
		}
	}
	d.log.Line(value)
	return flaw, nil
}

func (d *decoder) unreadable(limit error) (*fault.Error, error) {
	if limit != nil {
		return nil, limit
	}
	return fault.Invalid.New(BadFormat, "Invalid data format: %s", d.log.Problem()), nil
}

func (d *decoder) setTime(value column.Value) {
	if len(bytes.Trim(value.Bytes, "0.")) == 0 { // the sender does not know it
		return
	}
	if !d.log.SetTime(value) { // the general rules read it, or keep it as a time that cannot be read
		d.b.Add(d.b.Named(column.TimeName), value)
	}
}
