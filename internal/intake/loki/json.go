package loki

import (
	"strconv"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/jsonevents"
)

// JSON is the event.Decoder for {"streams":[{"stream":{LABELS},"values":[[TIME,LINE,{METADATA}]]}]}.
func JSON(data []byte, tables event.Tables) error {
	d, err := newDecoder(tables)
	if err != nil {
		return err
	}
	c, streams := &jsonevents.Cursor{Text: event.Text(data)}, 0
	for more := c.Enter('{'); more; more = c.More('}') {
		if string(c.Name()) != "streams" || c.Peek() == 'n' {
			c.Value()
			continue
		}
		for more := c.Enter('['); more; more = c.More(']') {
			streams++
			if err := d.jsonStream(c); err != nil {
				return err
			}
		}
	}
	if !c.Done() {
		return fault.Invalid.New("malformed", `the JSON is not of the form {"streams":[{"stream":{…},"values":[…]}]}, at byte %d: %s`, c.At+1, fault.Quote(c.Text[c.At:]))
	} else if streams == 0 {
		return errNoStreams
	}
	return nil
}

func (d *decoder) jsonStream(c *jsonevents.Cursor) error {
	labels, start := []byte("{}"), c.At
	var v jsonevents.Cursor // on the values, which are read last, since the labels may follow them
	for more := c.Enter('{'); more; more = c.More('}') {
		switch name, value := c.Name(), c.Value(); string(name) {
		case "stream":
			labels = value
		case "values":
			c.Failed = c.Failed || v.Text != nil
			v = jsonevents.Cursor{Text: c.Text[:c.At], At: c.At - len(value)}
		}
	}
	if c.Failed {
		return nil
	} else if v.Text == nil {
		return fault.Invalid.New("malformed", `the stream at byte %d has no "values"`, start+1)
	}
	var ok bool
	d.labels, ok = appendMembers(d.labels[:0], labels)
	d.beginStream(labels, ok)
	for more := v.Peek() != 'n' && v.Enter('['); more; more = v.More(']') {
		if entry := v.Value(); entry != nil {
			if err := d.jsonEntry(entry, v.At-len(entry)); err != nil {
				return err
			}
		}
	}
	if v.Failed {
		c.At, c.Failed = v.At, true
	}
	return nil
}

func (d *decoder) jsonEntry(entry []byte, offset int) error {
	var parts [3][]byte
	c, n := jsonevents.Cursor{Text: entry}, 0
	for more := c.Enter('['); more && n < len(parts); more = c.More(']') {
		parts[n] = c.Value()
		n++
	}
	line, ok := jsonevents.Unquote(parts[1], &d.scratch)
	if d.metadata = d.metadata[:0]; ok && n == len(parts) {
		d.metadata, ok = appendMembers(d.metadata, parts[2])
	}
	if !ok || !c.Done() {
		return d.b.Malformed(entry, offset, `an entry must be ["nanoseconds", "line"], perhaps with an object of metadata`)
	}
	stamp := jsonevents.ValueOf(parts[0])
	if nanos, err := strconv.ParseInt(column.View(stamp.Bytes), 10, 64); err == nil {
		stamp = column.IntValue(nanos)
	}
	if stamp.Type == column.Int && stamp.Word != 0 {
		d.b.SetTime(stamp.Word)
	} else if stamp.Type != column.Int { // it may be a time in another spelling
		d.b.Fill(d.b.Named(column.TimeName), stamp)
	}
	return d.entry(line, offset, offset+len(entry))
}

// appendMembers reads labels or metadata. Loki wants text, but other values lose nothing by being kept.
func appendMembers(pairs []pair, object []byte) (_ []pair, ok bool) {
	if string(object) == "null" {
		return pairs, true
	}
	c := jsonevents.Cursor{Text: object}
	for more := c.Enter('{'); more; more = c.More('}') {
		if name, value := c.Name(), jsonevents.ValueOf(c.Value()); len(pairs) == maxPairs {
			return pairs, false
		} else if !value.IsNull() {
			pairs = append(pairs, pair{name: name, value: value})
		}
	}
	return pairs, c.Done()
}
