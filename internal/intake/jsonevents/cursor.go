package jsonevents

import (
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/intake/event"
)

// A Cursor walks the JSON that a protocol wraps around its events.
//
// It finds the end of a value by quotes and brackets alone, so that an event with bad syntax
// inside does not hide those after it. Once it has failed, it stays at the fault and finds nothing.
type Cursor struct {
	Text   []byte
	At     int
	Failed bool
}

// Peek passes over white space, and returns the next byte, or 0.
func (c *Cursor) Peek() byte {
	for ; !c.Failed && c.At < len(c.Text); c.At++ {
		if !isSpace(c.Text[c.At]) {
			return c.Text[c.At]
		}
	}
	return 0
}

// Done reports whether all of the text has been read, without a fault.
func (c *Cursor) Done() bool { return c.Peek() == 0 && !c.Failed && c.At == len(c.Text) }

// Skip passes over the next byte, if it is this one.
func (c *Cursor) Skip(b byte) bool {
	if c.Peek() != b {
		return false
	}
	c.At++
	return true
}

func (c *Cursor) expect(b byte) bool {
	c.Failed = !c.Skip(b)
	return !c.Failed
}

// Enter passes over an opening bracket, and reports whether anything comes before the closing one.
func (c *Cursor) Enter(opening byte) bool { return c.expect(opening) && !c.Skip(opening+2) }

// More passes over a comma, or else the closing bracket, and reports whether it was a comma.
func (c *Cursor) More(closing byte) bool { return !c.Skip(closing) && c.expect(',') }

// Name reads a member's name and its colon.
func (c *Cursor) Name() []byte {
	name, ok := Unquote(c.Value(), nil)
	c.Failed = !ok || !c.expect(':')
	return name
}

// Value returns the next value as it is spelled.
func (c *Cursor) Value() []byte {
	first := c.Peek()
	text, end := c.Text, c.At
	switch first {
	case 0:
	case '"':
		end = closingQuote(text, end) + 1
	case '{', '[':
		end = closingBracket(text, end) + 1
	default:
		for end < len(text) && text[end] != ',' && text[end] != ']' && text[end] != '}' && !isSpace(text[end]) {
			end++
		}
	}
	if end == c.At || end > len(text) {
		c.Failed = true
		return nil
	}
	value := text[c.At:end]
	c.At = end
	return value
}

// PlainString reads the next value if it is a string without escapes, as nearly all are. The cursor must be at its quote.
func (c *Cursor) PlainString() (text []byte, ok bool) {
	start := c.At + 1
	end := plain(c.Text, start)
	if end >= len(c.Text) || c.Text[end] != '"' {
		return nil, false
	}
	c.At = end + 1
	return c.Text[start:end], true
}

// closingQuote returns the offset of the quote that ends the string at an offset, or the length of the text.
func closingQuote(text []byte, at int) int {
	for at = plain(text, at+1); at < len(text) && text[at] != '"'; at = plain(text, min(at+1, len(text))) {
		if text[at] == '\\' {
			at++
		}
	}
	return at
}

// closingBracket is closingQuote for an array or object.
func closingBracket(text []byte, at int) int {
	for depth := 0; at < len(text); at++ {
		switch text[at] {
		case '"':
			at = closingQuote(text, at)
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return at
			}
		}
	}
	return len(text)
}

// Unquote returns the text of a value that is a string. If that has escapes, it is built in *scratch, which may be nil.
func Unquote(value []byte, scratch *[]byte) (text []byte, ok bool) {
	if len(value) < 2 || value[0] != '"' {
		return nil, false
	} else if end := plain(value, 1); end == len(value)-1 && value[end] == '"' {
		return value[1:end], true
	}
	p := parser{text: value}
	if scratch != nil {
		p.scratch = *scratch
	}
	text, end := p.string(0)
	if scratch != nil {
		*scratch = p.scratch
	}
	return text, end == len(value)
}

// ValueOf reads a string, number, boolean or null. Anything else is the text that spells it.
func ValueOf(json []byte) column.Value {
	if text, ok := Unquote(json, nil); ok {
		return column.Value{Type: column.Text, Bytes: text}
	} else if string(json) == "null" {
		return column.Value{}
	}
	return event.Cell(json)
}
