package otlp

import (
	"bytes"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/intake/jsonevents"
)

// A transcoder turns JSON into protobuf, so that one decoder gives both their meaning.
type transcoder struct {
	scanner
	out []byte
	// room is how many more objects and arrays may open. Running out of it is tooDeep.
	room    int
	tooDeep bool
}

// lengthSize is the room left for the length of a message that is yet to be read. A varint may be padded.
const lengthSize = 5

// object reads an object as the fields of a message.
func (t *transcoder) object(fields []field) {
	for more := t.open('{'); more; more = t.next('}') {
		switch f := t.key(fields); {
		case t.Peek() == 'n' && t.literal("null"):
		case f.form&many == 0:
			t.value(f)
		default:
			f.form &^= many
			t.array(f)
		}
	}
	t.room++
}

// key reads a member's name and its colon. Nearly every name can be told where it lies, with no search for its end.
func (t *transcoder) key(fields []field) field {
	if t.Peek() == '"' {
		rest := column.View(t.Text[t.At+1:])
		for _, f := range fields {
			if n := len(f.name); n+1 < len(rest) && rest[n] == '"' && rest[n+1] == ':' && rest[:n] == f.name {
				t.At += n + len(`"":`)
				return f
			}
		}
	}
	f := find(fields, t.string())
	t.expect(':')
	return f
}

func (t *transcoder) array(f field) {
	for more := t.open('['); more; more = t.next(']') {
		if f.form != keyValue || !t.attribute(f.number) {
			t.value(f)
		}
	}
	t.room++
}

// attribute reads a KeyValue as most of a request's bytes spell it: compact, short, and with text or an integer. It leaves any other unread.
func (t *transcoder) attribute(number protowire.Number) bool {
	const levels, around = 2, 3 * 2 // of objects; the tags and lengths inside a KeyValue
	c := t.Cursor
	if c.Peek(); t.room < levels || !spells(&c, `{"key":`) || c.Peek() != '"' {
		return false
	}
	key, ok := c.PlainString()
	if !ok || !c.Skip(',') || c.Peek() != '"' {
		return false
	}
	isText := spells(&c, `"value":{"stringValue":`)
	if !isText && !spells(&c, `"value":{"intValue":`) || c.Peek() != '"' {
		return false
	}
	value, ok := c.PlainString()
	if !ok || !spells(&c, "}}") || around+len(key)+len(value) >= 0x80 {
		return false
	}
	out := append(protowire.AppendTag(t.out, number, protowire.BytesType), 0, 1<<3|bytesType, byte(len(key)))
	start := len(out) - 2
	if out = append(out, key...); isText {
		out = append(append(out, 2<<3|bytesType, byte(2+len(value)), 1<<3|bytesType, byte(len(value))), value...)
	} else if n, ok := digits(column.View(value)); ok {
		out = protowire.AppendVarint(append(out, 2<<3|bytesType, byte(1+protowire.SizeVarint(n)), 3<<3), n)
	} else {
		return false
	}
	out[start-1] = byte(len(out) - start)
	t.out, t.At = out, c.At
	return true
}

const bytesType = byte(protowire.BytesType)

// spells passes over some exact text, if it comes next.
func spells(c *jsonevents.Cursor, text string) bool {
	found := len(c.Text)-c.At >= len(text) && string(c.Text[c.At:c.At+len(text)]) == text
	if found {
		c.At += len(text)
	}
	return found
}

// open reads an opening bracket, and reports whether anything comes before the closing one.
func (t *transcoder) open(bracket byte) bool {
	if t.room--; t.room < 0 {
		t.tooDeep = true
		t.fail("less nesting")
	}
	return t.expect(bracket) && !t.Skip(bracket+2)
}

// find also knows a field by its name in the .proto file.
func find(fields []field, key []byte) field {
	for _, f := range fields {
		if f.name == string(key) {
			return f
		}
	}
	if bytes.IndexByte(key, '_') > 0 {
		joined := strings.ReplaceAll(column.View(key), "_", "")
		if i := slices.IndexFunc(fields, func(f field) bool { return strings.EqualFold(f.name, joined) }); i >= 0 {
			return fields[i]
		}
	}
	return field{}
}

func (t *transcoder) value(f field) {
	switch {
	case f.form >= request:
		t.out = append(protowire.AppendTag(t.out, f.number, protowire.BytesType), make([]byte, lengthSize)...)
		start := len(t.out)
		t.object(messages[f.form])
		n := len(t.out) - start
		if n < 0x80 { // the decoder is fastest with a length of one byte
			t.out = append(append(t.out[:start-lengthSize], byte(n)), t.out[start:]...)
			return
		}
		*(*[lengthSize]byte)(t.out[start-lengthSize:]) = [...]byte{byte(n) | 0x80, byte(n>>7) | 0x80, byte(n>>14) | 0x80, byte(n>>21) | 0x80, byte(n >> 28)}
	case f.form == unknown:
		t.ignore()
	case f.form <= hexBytes:
		t.out = protowire.AppendBytes(protowire.AppendTag(t.out, f.number, protowire.BytesType), t.bytes(f))
	case f.form <= zigzag:
		t.out = protowire.AppendVarint(protowire.AppendTag(t.out, f.number, protowire.VarintType), t.word(f))
	case f.form == fixed32:
		t.out = protowire.AppendFixed32(protowire.AppendTag(t.out, f.number, protowire.Fixed32Type), uint32(t.word(f)))
	default:
		t.out = protowire.AppendFixed64(protowire.AppendTag(t.out, f.number, protowire.Fixed64Type), t.word(f))
	}
}

// ignore passes over the value of a key that is not known, as the specification asks.
func (t *transcoder) ignore() {
	switch c := t.Peek(); {
	case c == '{':
		t.object(nil)
	case c == '[':
		t.array(field{})
	case c == '"':
		t.string()
	case !t.literal("true") && !t.literal("false") && !t.literal("null"):
		t.number()
	}
}
