package jsonevents

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/event"
)

func (p *parser) peek(at int) byte {
	if uint(at) < uint(len(p.text)) {
		return p.text[at]
	}
	return 0
}

func isSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t') }

func (p *parser) space(at int) int {
	for at < len(p.text) && isSpace(p.text[at]) {
		at++
	}
	return at
}

func (p *parser) fail(at int, expected string) int {
	p.problem, p.problemAt = expected, at
	return -1
}

func (p *parser) tooDeep(at int) int {
	p.refusal = fault.Invalid.New("too_deep", "line %d: an event nests more than %d levels deep (--max-nesting)", p.b.LineOf(p.where(at)), p.b.Limits.MaxNesting)
	return -1
}

// separator passes over what follows a member. It stops at the next member, or on the closing bracket.
func (p *parser) separator(at int, closing byte) (next int, more bool) {
	if at < 0 {
		return at, false
	} else if p.peek(at) == ',' && p.peek(at+1) > ' ' {
		return at + 1, true
	}
	switch at = p.space(at); p.peek(at) {
	case ',':
		return p.space(at + 1), true
	case closing:
		return at, false
	}
	return p.fail(at, "',' or '"+string(rune(closing))+"'"), false
}

func (p *parser) colon(at int) int {
	if at < 0 {
		return at
	}
	if at = p.space(at); p.peek(at) != ':' {
		return p.fail(at, "':'")
	}
	return at + 1
}

// scalar reads a number, a boolean or null, whose type is Unknown.
func (p *parser) scalar(at int) (t column.Type, word int64, end int) {
	rest := p.text[at:]
	if t, word, size := event.Number(rest); size > 0 {
		return t, word, at + size
	}
	switch {
	case bytes.HasPrefix(rest, []byte("true")):
		return column.Bool, 1, at + len("true")
	case bytes.HasPrefix(rest, []byte("false")):
		return column.Bool, 0, at + len("false")
	case bytes.HasPrefix(rest, []byte("null")):
		return column.Unknown, 0, at + len("null")
	}
	return column.Unknown, 0, p.fail(at, "a value")
}

// skip checks any value, inside depth brackets, and returns the offset after it.
func (p *parser) skip(at, depth int) int {
	opening := p.peek(at)
	switch {
	case opening == '"':
		_, end := p.string(at)
		return end
	case opening != '[' && opening != '{':
		_, _, end := p.scalar(at)
		return end
	case depth >= p.b.Limits.MaxNesting:
		return p.tooDeep(at)
	}
	closing := opening + 2
	at = p.space(at + 1)
	for more := p.peek(at) != closing; more; {
		if opening == '{' {
			_, at = p.string(at)
			if at = p.colon(at); at < 0 {
				return at
			}
		}
		if at, more = p.separator(p.skip(p.space(at), depth+1), closing); at < 0 {
			return at
		}
	}
	return at + 1
}

// plain returns the offset of the first quote, backslash or control character at or after from.
func plain(text []byte, from int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; from+8 <= len(text); from += 8 {
		x := binary.LittleEndian.Uint64(text[from:])
		// Flipping one bit makes a quote 0x20, and leaves the control characters below it.
		if found := (((x ^ ones*2) - ones*0x21) | ((x ^ ones*'\\') - ones)) &^ x & highs; found != 0 {
			return from + bits.TrailingZeros64(found)/8
		}
	}
	for from < len(text) && text[from] >= ' ' && text[from] != '"' && text[from] != '\\' {
		from++
	}
	return from
}

// string reads the string at an offset. The text lasts until the next call.
func (p *parser) string(at int) (text []byte, end int) {
	if p.peek(at) != '"' {
		return nil, p.fail(at, "a name in quotes")
	}
	at++
	if end = plain(p.text, at); p.peek(end) == '"' {
		return p.text[at:end], end + 1
	}
	for p.scratch = p.scratch[:0]; ; end = plain(p.text, at) {
		p.scratch = append(p.scratch, p.text[at:end]...)
		if c := p.peek(end); c == '"' {
			return p.scratch, end + 1
		} else if c != '\\' {
			return nil, p.fail(end, "a closing quote")
		}
		if at = p.escape(end); at < 0 {
			return nil, at
		}
	}
}

// escape appends to the scratch what the backslash at an offset stands for.
func (p *parser) escape(at int) int {
	if i := bytes.IndexByte([]byte(`"\/bfnrt`), p.peek(at+1)); i >= 0 {
		p.scratch = append(p.scratch, "\"\\/\b\f\n\r\t"[i])
		return at + 2
	}
	r, ok := p.unit(at)
	if !ok {
		return p.fail(at+1, "an escape such as \\n or \\u00e9")
	}
	if low, ok := p.unit(at + 6); ok && utf16.DecodeRune(r, low) != utf8.RuneError {
		r, at = utf16.DecodeRune(r, low), at+6
	}
	p.scratch = utf8.AppendRune(p.scratch, r) // half a pair becomes U+FFFD
	return at + 6
}

func (p *parser) unit(at int) (rune, bool) {
	if at+6 > len(p.text) || p.text[at] != '\\' || p.text[at+1] != 'u' {
		return 0, false
	}
	unit, err := strconv.ParseUint(column.View(p.text[at+2:at+6]), 16, 16)
	return rune(unit), err == nil
}

// appendCompact appends valid JSON without its white space.
func appendCompact(dst, json []byte) []byte {
	for at := 0; at < len(json); at++ {
		if c := json[at]; c == '"' {
			end := plain(json, at+1)
			for json[end] == '\\' {
				end = plain(json, end+2)
			}
			dst, at = append(dst, json[at:end+1]...), end
		} else if !isSpace(c) {
			dst = append(dst, c)
		}
	}
	return dst
}
