// Package jsonevents reads JSON objects, one after another or in an array, as events.
//
// The scanner writes straight into columns. Events from one sender mostly have the same keys in
// the same order, so it guesses each key from the one before, and checks the guess with one compare.
package jsonevents

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/event"
)

type parser struct {
	b    *event.Builder
	text []byte
	root *key
	rows event.Rows // in place of root, for a declared table
	// embedded says that the text is not the input, but something found in it.
	embedded bool

	path    []byte // the names of the objects that are open, each with its dot
	scratch []byte

	// A method that fails returns a negative offset, and sets one of these.
	problem   string // bad syntax, at problemAt
	problemAt int
	refusal   error // over a limit, or a bad value
}

// Parse reads UTF-8 text. A line that cannot be read is kept as a malformed event, but in an array
// there is no telling where the next event starts, so bad syntax there is an error.
func Parse(text []byte, b *event.Builder) error {
	root := rootOf(b)
	p := &parser{b: b, text: text, root: root, path: root.path}
	err := p.events()
	root.path = p.path
	return err
}

// rootOf returns where the guess at an event's first key hangs: from a field that holds no values.
func rootOf(b *event.Builder) *key { return keyOf(b.Named("\xff")) }

// where returns the offset in the input to blame for an offset of the text.
func (p *parser) where(at int) int {
	if p.embedded {
		return p.b.Position()
	}
	return at
}

func (p *parser) events() error {
	text := p.text
	for at := p.space(0); at < len(text); at = p.space(at) {
		var err error
		if text[at] == '[' && OpensArray(text[at:]) {
			at, err = p.array(at)
		} else {
			at, err = p.line(at)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// OpensArray reports whether text starts as an array of events does.
func OpensArray(text []byte) bool {
	rest, ok := bytes.CutPrefix(text, []byte("["))
	rest = bytes.TrimLeft(rest, " \t\r\n")
	return ok && len(rest) > 0 && (rest[0] == '{' || rest[0] == ']')
}

// line reads an object, which may span lines, or else keeps the rest of this line as it is.
func (p *parser) line(start int) (int, error) {
	end := p.event(start)
	if end >= 0 {
		// Only another object may follow on the same line.
		next := end
		for next < len(p.text) && (p.text[next] == ' ' || p.text[next] == '\t' || p.text[next] == '\r' || p.text[next] == ',') {
			next++
		}
		if next == len(p.text) || p.text[next] == '\n' || p.text[next] == '{' {
			return next, p.end(start, end)
		}
		p.fail(next, "the end of the line")
	}
	if p.refusal != nil {
		return 0, p.refusal
	}
	end = len(p.text)
	if n := bytes.IndexByte(p.text[start:], '\n'); n >= 0 {
		end = start + n
	}
	line := bytes.TrimSuffix(p.text[start:end], []byte("\r"))
	cause := "invalid JSON: the line ends inside a value"
	if p.problemAt < start+len(line) {
		cause = p.cause(start)
	}
	for start > 0 && (p.text[start-1] == ' ' || p.text[start-1] == '\t') {
		start, line = start-1, p.text[start-1:start+len(line)]
	}
	return end, p.b.Malformed(line, start, cause)
}

// cause describes the problem, on the line that begins at or before from.
func (p *parser) cause(from int) string {
	start := from + 1 + bytes.LastIndexByte(p.text[from:p.problemAt], '\n')
	found := "the end"
	if r, size := utf8.DecodeRune(p.text[p.problemAt:]); size > 0 {
		found = fmt.Sprintf("%q", r)
	}
	return fmt.Sprintf("invalid JSON at column %d: expected %s, found %s", utf8.RuneCount(p.text[start:p.problemAt])+1, p.problem, found)
}

func (p *parser) event(at int) int {
	if p.peek(at) != '{' {
		return p.fail(at, "an object")
	}
	if p.path = p.path[:0]; p.rows != nil {
		return p.columns(at, 1)
	}
	return p.object(at, p.root, 1)
}

func (p *parser) end(from, to int) error {
	if p.rows != nil {
		return p.b.EndRow(p.rows, from, to)
	}
	return p.b.End(from, to)
}

func (p *parser) array(open int) (int, error) {
	at := p.space(open + 1)
	for more := p.peek(at) != ']'; more; {
		var end int
		var err error
		if p.peek(at) == '{' {
			if end = p.event(at); end >= 0 {
				err = p.end(at, end)
			}
		} else if end = p.skip(at, 1); end >= 0 {
			err = p.b.Malformed(p.text[at:end], at, "an event must be a JSON object")
		}
		if err != nil {
			return 0, err
		}
		if at, more = p.separator(end, ']'); at < 0 && p.refusal != nil {
			return 0, p.refusal
		} else if at < 0 {
			return 0, fault.Invalid.New("malformed", "line %d: %s", p.b.LineOf(p.problemAt), p.cause(0))
		}
	}
	return at + 1, nil
}

// A key is how a field was last spelled in its object, and what came after it.
type key struct {
	path   []byte // on the root, the parser's own between texts, which may each be one event
	field  *event.Field
	parent *key   // of the object that it was in
	raw    []byte // from its opening quote to its colon
	name   []byte // with its prefixes
	// head is the first 16 bytes of raw, and mask has the bits of them that it fills.
	head, mask [2]uint64
	// next is the key that last followed it, and first the one that last began an object under it.
	next, first *key
	recent      *[1 << recentBits]*key // of the root alone: keys by a hash of their spelling, for when a guess fails
}

const recentBits = 11

// recent returns the place for the key at an offset among the recent ones.
func (p *parser) recent(at int, salt uint64) **key {
	if p.root.recent == nil {
		p.root.recent = new([1 << recentBits]*key)
	}
	var hash uint64
	if end := plain(p.text, min(at+1, len(p.text))); end >= 8 && at+8 <= len(p.text) {
		within := 8 * max(at+8-end, 0) // bits that are not the key's, if it is short
		hash = binary.LittleEndian.Uint64(p.text[at:])<<within*31 + binary.LittleEndian.Uint64(p.text[end-8:])>>within + salt
	}
	return &p.root.recent[hash*0x9e3779b97f4a7c15>>(64-recentBits)]
}

func keyOf(f *event.Field) *key {
	k, ok := f.Hint.(*key)
	if !ok {
		k = &key{field: f}
		f.Hint = k
	}
	return k
}

// object adds the members of the object at an offset, and returns the offset after it.
func (p *parser) object(open int, parent *key, depth int) int {
	if depth > p.b.Limits.MaxNesting {
		return p.tooDeep(open)
	}
	at, prefix, guess := p.space(open+1), len(p.path), &parent.first
	if p.peek(at) == '}' {
		if depth > 1 {
			p.b.Add(parent.field, column.Value{Type: column.JSON, Bytes: []byte("{}")})
		}
		return at + 1
	} else if p.peek(at+1) == '$' && depth > 1 {
		if end := p.sketch(open, parent.field, depth); end != 0 {
			return end
		}
	}
	for more := true; more; {
		k := *guess
		if !k.isAt(p.text[at:], parent) {
			recent := p.recent(at, uint64(prefix))
			if k = *recent; !k.isAt(p.text[at:], parent) {
				if k = p.key(at, parent, prefix); k == nil {
					return -1
				}
			}
			if k.parent != nil { // else its field has no columns, and does not last
				*guess, *recent = k, k
			}
		}
		at, guess = p.space(at+len(k.raw)), &k.next
		if p.peek(at) == '{' {
			p.path = append(append(p.path[:0], k.name...), '.')
			at = p.object(at, k, depth+1)
		} else {
			at = p.value(at, k.field, depth)
		}
		if at, more = p.separator(at, '}'); at < 0 {
			return at
		}
	}
	return at + 1
}

func (k *key) isAt(text []byte, parent *key) bool {
	if k == nil || k.parent != parent || len(text) < len(k.raw) {
		return false
	} else if len(k.raw) > 16 || len(text) < 16 {
		return string(text[:len(k.raw)]) == string(k.raw)
	}
	return (binary.LittleEndian.Uint64(text)^k.head[0])&k.mask[0]|(binary.LittleEndian.Uint64(text[8:])^k.head[1])&k.mask[1] == 0
}

// key reads a key that was not guessed. The path holds its prefix.
func (p *parser) key(at int, parent *key, prefix int) *key {
	name, end := p.string(at)
	if end = p.colon(end); end < 0 {
		return nil
	}
	p.path = append(p.path[:prefix], name...)
	if p.refusal = p.b.CheckName(p.path, p.where(at)); p.refusal != nil {
		return nil
	}
	f := p.b.Field(p.path)
	if !f.Lasting() {
		return &key{field: f, raw: p.text[at:end], name: bytes.Clone(p.path)}
	}
	k := keyOf(f)
	if k.name != nil && !bytes.Equal(k.name, p.path) { // a hidden name shares its field, but not the names under it
		k.parent, k = nil, &key{field: f}
		f.Hint = k
	}
	k.parent, k.raw, k.name = parent, append(k.raw[:0], p.text[at:end]...), append(k.name[:0], p.path...)
	k.head, k.mask = [2]uint64{}, [2]uint64{}
	for i, c := range k.raw[:min(len(k.raw), 16)] {
		k.head[i/8] |= uint64(c) << (i % 8 * 8)
		k.mask[i/8] |= 0xff << (i % 8 * 8)
	}
	return k
}

// value adds any value but an object.
func (p *parser) value(at int, f *event.Field, depth int) int {
	switch p.peek(at) {
	case '"':
		text, end := p.string(at)
		if end >= 0 {
			p.b.AddBytes(f, column.Text, text)
		}
		return end
	case '[':
		end := p.skip(at, depth)
		if end >= 0 {
			p.scratch = appendCompact(p.scratch[:0], p.text[at:end])
			p.b.AddBytes(f, column.JSON, p.scratch)
		}
		return end
	}
	t, word, end := p.scalar(at)
	if t == column.JSON {
		p.b.AddBytes(f, t, p.text[at:end])
	} else if t != column.Unknown {
		p.b.AddWord(f, t, word)
	}
	return end
}
