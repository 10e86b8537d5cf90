// Package syslogevents reads the messages of syslog, in the forms of RFC 5424 and RFC 3164, from files and from the network.
package syslogevents

import (
	"bytes"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/lines"
	"github.com/varve-db/varve/internal/intake/logtime"
	"github.com/varve-db/varve/internal/intake/plainlog"
	"github.com/varve-db/varve/internal/intake/shape"
)

const notSyslog = "it starts with neither a priority nor a time, as syslog does"

var facilities = [...]string{
	"kern", "user", "mail", "daemon", "auth", "syslog", "lpr", "news", "uucp", "cron", "authpriv", "ftp", "ntp", "audit", "alert", "clock",
	"local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7",
}

func atMargin(line []byte) bool { return !lines.Indented(line) }

// starts is the lines.Rule. Some systems write a message's further lines indented.
func starts(line []byte, h, _ *header) bool {
	if h.sound = false; !atMargin(line) {
		return false
	}
	h.read(line)
	return true
}

// Cut returns where the start of a long text can be cut between events, or 0.
func Cut(text []byte) int { return lines.Cut(text, starts, atMargin) }

// Parse reads a file, in UTF-8.
func Parse(text []byte, b *event.Builder) error {
	r := NewReader(b)
	return lines.Groups(text, starts, func(g *lines.Group[header]) error {
		if !g.Head.sound {
			return r.Stray(g.Text, g.Start, notSyslog)
		}
		problem, err := r.add(&g.Head, g.Text, g.Start)
		if err != nil {
			return err
		}
		return r.end(g.Start, g.End, problem)
	})
}

// A Reader reads the messages of one batch.
type Reader struct {
	*plainlog.Reader
	b                    *event.Builder
	facility, pid, msgid *event.Field
	name, value          []byte
}

// NewReader returns a Reader for a builder.
func NewReader(b *event.Builder) *Reader {
	return &Reader{Reader: plainlog.NewReader(b), b: b, facility: b.Named("facility"), pid: b.Named("pid"), msgid: b.Named("msgid")}
}

func text(bytes []byte) column.Value { return column.Value{Type: column.Text, Bytes: bytes} }

// A Received is a message from the network.
type Received struct {
	Text    []byte // in any encoding
	Sender  []byte // stands in for a host that the message does not name
	Time    int64  // and this for its time
	Problem string // that the listener saw
}

// Add makes an event of a message, which starts at an offset of the input. The builder must have a zone.
func (r *Reader) Add(m Received, offset int) error {
	var h header
	whole, problem := event.Text(m.Text), notSyslog
	if h.read(whole) {
		var err error
		if problem, err = r.add(&h, whole, offset); err != nil {
			return err
		}
	} else {
		r.b.AddBytes(r.Message, column.Text, whole)
	}
	if h.stamp.Form == logtime.None {
		r.b.SetTime(m.Time)
	}
	if r.b.Fill(r.Host, text(m.Sender)); m.Problem != "" {
		problem = m.Problem
	}
	return r.end(offset, offset+len(m.Text), problem)
}

func (r *Reader) end(from, to int, problem string) error {
	if problem != "" {
		return r.b.EndMalformed(from, to, problem)
	}
	return r.b.End(from, to)
}

func (r *Reader) add(h *header, whole []byte, offset int) (problem string, err error) {
	if err := r.Time.Set(&h.stamp, offset); err != nil {
		return "", err
	}
	r.b.Fill(r.Time.Field, text(h.badTime))
	if h.priority != noPriority {
		r.value = append(r.value[:0], shape.SeverityName(h.priority)...)
		r.b.Fill(r.Level, text(r.value))
		r.value = append(r.value[:0], facilities[h.priority/8]...)
		r.b.Fill(r.facility, text(r.value))
	}
	r.b.Fill(r.Host, text(h.host))
	r.b.Fill(r.Service, text(h.app))
	r.b.Fill(r.pid, event.Cell(h.pid))
	r.b.Fill(r.msgid, text(h.msgid))
	message := whole[h.size:]
	if h.structured {
		mark := r.b.Mark()
		if rest, ok := r.structuredData(message); ok {
			message = bytes.TrimPrefix(rest, []byte("\ufeff"))
		} else {
			r.b.Rewind(mark)
			problem = "the structured data cannot be read"
		}
		message = bytes.TrimPrefix(message, []byte(" ")) // rsyslog leaves the one that followed the tag
	}
	r.Line(message)
	r.Finish()
	r.FillLevel(message)
	return problem, nil
}

// structuredData adds [id name="value" ...]... as the fields id.name, and returns the text after it.
func (r *Reader) structuredData(data []byte) (rest []byte, ok bool) {
	if first, rest := word(data); string(first) == "-" || len(data) == 0 {
		return rest, true
	}
	for ok = false; len(data) > 0 && data[0] == '['; data, ok = data[1:], true {
		end := bytes.IndexAny(data, " ]")
		if end < 2 {
			return nil, false
		}
		id := data[1:end]
		if data = data[end:]; data[0] == ']' && r.b.CheckName(id, 0) == nil {
			r.b.AddBytes(r.b.Field(id), column.JSON, []byte("{}"))
		}
		for len(data) > 0 && data[0] == ' ' {
			name, after, _ := bytes.Cut(data[1:], []byte("="))
			r.name = append(append(append(r.name[:0], id...), '.'), name...)
			if len(name) == 0 || bytes.ContainsAny(name, ` ]"`) || !bytes.HasPrefix(after, []byte(`"`)) || r.b.CheckName(r.name, 0) != nil {
				return nil, false
			}
			var value []byte
			value, data, _ = lines.Quoted(after)
			r.b.AddBytes(r.b.Field(r.name), column.Text, r.unescape(value))
		}
		if len(data) == 0 || data[0] != ']' {
			return nil, false
		}
	}
	return bytes.TrimPrefix(data, []byte(" ")), ok
}

// unescape leaves a backslash that comes before anything but the three characters that need one.
func (r *Reader) unescape(value []byte) []byte {
	r.value = r.value[:0]
	for at := 0; at < len(value); at++ {
		if value[at] == '\\' && at+1 < len(value) && bytes.IndexByte([]byte(`"\]`), value[at+1]) >= 0 {
			at++
		}
		r.value = append(r.value, value[at])
	}
	return r.value
}
