// Package logfmt reads lines of the form name=value name="a value".
package logfmt

import (
	"bytes"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/lines"
)

// A pair is a name and its value as they are written. A word without = has a nil value.
type pair struct{ name, value []byte }

var endsName = func() (ends [256]bool) {
	for c := range ends {
		ends[c] = c <= ' ' || bytes.IndexByte([]byte(`="'{},;<>?&`), byte(c)) >= 0
	}
	return ends
}()

func isBlank(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

// next reads the pair that a line starts with, and returns what follows the blanks after it.
func next(line []byte) (p pair, rest []byte, ok bool) {
	at := 0
	for at < len(line) && !endsName[line[at]] {
		at++
	}
	if p.name = line[:at]; at < len(line) && line[at] == '=' {
		at++
		start := at
		if at < len(line) && line[at] == '"' {
			for at++; at < len(line) && line[at] != '"'; at++ {
				at += int(column.Bit(line[at] == '\\'))
			}
			if at++; at > len(line) {
				return p, nil, false
			}
		} else {
			for at < len(line) && !isBlank(line[at]) {
				at++
			}
		}
		p.value = line[start:at]
	}
	ok = len(p.name) > 0 && (at == len(line) || isBlank(line[at]))
	for at < len(line) && isBlank(line[at]) {
		at++
	}
	return p, line[at:], ok
}

// Is reports whether a line is logfmt and not prose: it starts with a pair, has another, and few of its words lack a value.
func Is(line []byte) bool {
	pairs, words := count(line)
	return pairs >= 2 && 4*words <= pairs
}

// count returns the number of pairs in a line, and of words without a value. There are none unless it starts with a pair and has nothing else.
func count(line []byte) (pairs, words int) {
	for line = bytes.TrimSpace(line); len(line) > 0; {
		p, rest, ok := next(line)
		switch line = rest; {
		case !ok || p.value == nil && pairs == 0:
			return 0, 0
		case p.value == nil:
			words++
		default:
			pairs++
		}
	}
	return pairs, words
}

// A Reader adds the pairs of lines to a builder's events.
type Reader struct {
	b       *event.Builder
	scratch []byte
}

// NewReader returns a Reader for one batch.
func NewReader(b *event.Builder) *Reader { return &Reader{b: b} }

// Line adds the pairs of a line to the current event. A quoted value is text, and a name without a value is true.
// If the line is something else, or passes a limit, which is an error, it adds nothing.
func (r *Reader) Line(line []byte) (ok bool, err error) {
	mark := r.b.Mark()
	for line = bytes.TrimSpace(line); len(line) > 0; {
		var p pair
		if p, line, ok = next(line); ok {
			err = r.b.CheckName(p.name, r.b.Position())
		}
		if !ok || err != nil {
			r.b.Rewind(mark)
			return false, err
		}
		if value := r.value(p.value); !value.IsNull() {
			r.b.Add(r.b.Field(p.name), value)
		}
	}
	return ok, nil
}

func (r *Reader) value(text []byte) column.Value {
	switch {
	case text == nil:
		return column.BoolValue(true)
	case len(text) == 0 || text[0] != '"':
		return event.Cell(text)
	}
	return column.Value{Type: column.Text, Bytes: lines.Unescape(text[1:len(text)-1], &r.scratch)}
}
