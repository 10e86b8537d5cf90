package logfmt

import (
	"bytes"

	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/lines"
)

const notLogfmt = "it is not name=value pairs"

// Detect reports whether a text is a file of logfmt.
func Detect(text []byte) bool { return lines.Most(text, Is) }

// fits is Is for a line of a file that is known to be logfmt, where less is proof enough.
func fits(line []byte) bool {
	pairs, words := count(line)
	return pairs > 0 && words <= pairs
}

// Parse reads a file in UTF-8. It calls finish, which is package shape's, before the end of each event.
func Parse(text []byte, b *event.Builder, finish func()) error {
	r, message, msg := NewReader(b), b.Named(event.MessageName), b.Named("msg")
	for start, line := range lines.All(text) {
		var err error
		if !fits(line) {
			err = b.Malformed(line, start, notLogfmt)
		} else if _, err = r.Line(line); err == nil {
			b.Fill(message, b.Get(msg))
			finish()
			err = b.End(start, start+len(line))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ParseRows is Parse for a declared table.
func ParseRows(text []byte, b *event.Builder, rows event.Rows) error {
	r := NewReader(b)
	for start, line := range lines.All(text) {
		if !fits(line) {
			return b.Malformed(line, start, notLogfmt)
		}
		for rest := bytes.TrimSpace(line); len(rest) > 0; {
			var p pair
			p, rest, _ = next(rest)
			if err := r.set(rows, p); err != nil {
				return b.At(start, err)
			}
		}
		if err := b.EndRow(rows, start, start+len(line)); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) set(rows event.Rows, p pair) error {
	switch i := rows.Find(p.name); {
	case i < 0:
		return rows.Unknown(p.name)
	case p.value == nil:
		return rows.Set(i, event.Bare, []byte("true"))
	case len(p.value) == 0:
		return rows.Set(i, event.Null, nil)
	case p.value[0] == '"':
		return rows.Set(i, event.String, r.value(p.value).Bytes)
	default:
		return rows.Set(i, event.Bare, p.value)
	}
}
