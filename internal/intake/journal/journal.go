// Package journal reads systemd's journal as journalctl -o json or -o json-pretty writes it.
package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"strconv"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/jsonevents"
	"github.com/varve-db/varve/internal/intake/lines"
	"github.com/varve-db/varve/internal/intake/plainlog"
	"github.com/varve-db/varve/internal/intake/shape"
)

const timeName = "__REALTIME_TIMESTAMP"

func opensEntry(line []byte) bool { return !lines.Indented(line) && line[0] != '}' }

func starts(line []byte, _, _ *struct{}) bool { return opensEntry(line) }

var errSeen = errors.New("enough entries have been seen")

// Detect reports whether one of the first two entries of a text is the journal's. The first may be cut, or a notice from journalctl.
func Detect(text []byte) (found bool) {
	const sample = 128 << 10
	seen := 0
	_ = lines.Groups(text[:min(len(text), sample)], starts, func(g *lines.Group[struct{}]) error {
		var members map[string]json.RawMessage
		found = bytes.Contains(g.Text, []byte(timeName)) && json.Unmarshal(g.Text, &members) == nil && members[timeName] != nil
		if seen++; found || seen == 2 {
			return errSeen
		}
		return nil
	})
	return found
}

// Cut returns where the start of a long text can be cut between events, or 0.
func Cut(text []byte) int { return lines.Cut(text, starts, opensEntry) }

// Parse reads UTF-8 text. The journal's fields stay as they are, except that MESSAGE becomes the message.
func Parse(text []byte, b *event.Builder) error {
	r, objects := plainlog.NewReader(b), jsonevents.NewReader(b)
	time, message, priority, host := b.Named(timeName), b.Named("MESSAGE"), b.Named("PRIORITY"), b.Named("_HOSTNAME")
	services := [...]*event.Field{b.Named("SYSLOG_IDENTIFIER"), b.Named("_SYSTEMD_UNIT"), b.Named("_COMM")}
	var line []byte
	return lines.Groups(text, starts, func(g *lines.Group[struct{}]) error {
		if ok, err := objects.Object(g.Text); err != nil {
			return err
		} else if !ok {
			return r.Stray(g.Text, g.Start, "it is not a JSON object")
		}
		// The unit is known, so it is not guessed from the size: a machine without a clock starts in 1970.
		if micros, ok := number(b.Get(time)); ok && micros <= math.MaxInt64/1000 {
			b.SetTime(micros * 1000)
		} else {
			b.Fill(r.Time.Field, b.Get(time))
		}
		if severity, ok := number(b.Get(priority)); ok && severity < 8 {
			line = append(line[:0], shape.SeverityName(int(severity))...)
			b.Fill(r.Level, column.Value{Type: column.Text, Bytes: line})
		}
		b.Fill(r.Host, b.Get(host))
		for _, f := range services {
			b.Fill(r.Service, b.Get(f))
		}
		if value := b.Get(message); !value.IsNull() {
			if line = appendText(line[:0], value); b.Remove(message) {
				r.Line(event.Text(line))
			}
		}
		r.Finish()
		return b.End(g.Start, g.End)
	})
}

func number(value column.Value) (int64, bool) {
	if value.Type == column.Text {
		value = event.Cell(value.Bytes)
	}
	return value.Word, value.Type == column.Int && value.Word >= 0
}

// appendText appends a field's text. One that has a control character or is not UTF-8 comes as an array of bytes.
func appendText(dst []byte, value column.Value) []byte {
	if value.Type != column.JSON || value.Bytes[0] != '[' {
		return append(dst, value.Text(nil)...)
	}
	start := len(dst)
	for element := range bytes.SplitSeq(value.Bytes[1:len(value.Bytes)-1], []byte(",")) {
		c, err := strconv.ParseUint(column.View(element), 10, 8)
		if err != nil { // the entry has the field several times
			return append(dst[:start], value.Bytes...)
		}
		dst = append(dst, byte(c))
	}
	return dst
}
