package rules

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/match"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/simd"
)

// An event often has a field twice: as itself, and in the line that it was read from. An unreadable line has it only
// there. So a redaction also looks in lines, for what follows the field's name, and for the values that it has replaced.

// lineFields are those in which the intake leaves text that other fields came from.
var lineFields = []string{event.MessageName, event.ErrorName, event.BadTimeName}

const (
	// A shorter value would too often be in a line by chance.
	minCopySize = 4
	// A long line is searched for so many values, and then replaced as a whole.
	longLine, maxSearches = 4 << 10, 100
)

// lines is the text column of one of the lineFields, and what has become of its values.
type lines struct {
	column.Sparse
	index    int
	edited   map[uint32][]byte // by place
	searches map[uint32]int
}

func (l *lines) text(place uint32) []byte {
	if text, ok := l.edited[place]; ok {
		return text
	}
	return l.Values.Bytes(int(place))
}

func (p *pass) edit(l *lines, place uint32, text []byte) {
	p.room -= max(len(text)-len(l.text(place)), 0)
	l.edited[place], p.changed[l.Rows[place]] = text, true
}

// findLines also redacts them by name.
func (p *pass) findLines() {
	for _, name := range lineFields {
		for i := range p.events.Loose.Rows {
			if string(p.events.Loose.Name(i)) == name { // give it a column
				p.events.Set(name, p.events.Values(name))
				break
			}
		}
	}
	for index, c := range p.events.Columns {
		if c.Values.Type != column.Text || !slices.Contains(lineFields, c.Name) || p.covers(c.Name) {
			continue
		}
		l, holds := &lines{c, index, map[uint32][]byte{}, map[uint32]int{}}, make([]match.Verdict, len(c.Rows))
		for _, k := range p.keys {
			k.pattern.MatchAll(holds, c.Values)
			for place, row := range c.Rows {
				if holds[place] == match.Yes && p.wants(row) {
					if text, found := p.afterKey(k, l.text(uint32(place))); found {
						p.edit(l, uint32(place), text)
					}
				}
			}
		}
		p.lines = append(p.lines, l)
	}
}

func (p *pass) storeLines() {
	for _, l := range p.lines {
		places, texts := slices.Sorted(maps.Keys(l.edited)), column.New(column.Text)
		for _, place := range places {
			texts.AppendBytes(l.edited[place])
		}
		p.events.Replace(l.index, places, texts)
	}
}

// replaceCopies replaces a value in a row's lines, wherever it is not part of a longer word.
func (p *pass) replaceCopies(row uint32, value, with []byte) {
	for i := 0; i < len(p.lines) && len(value) >= minCopySize; i++ {
		l, at := p.lines[i], int(row)
		if len(l.Rows) < len(p.changed) {
			var found bool
			if at, found = slices.BinarySearch(l.Rows, row); !found {
				continue
			}
		}
		place := uint32(at)
		text := l.text(place)
		if len(text) > longLine {
			if l.searches[place]++; l.searches[place] > maxSearches {
				p.edit(l, place, []byte(schema.Redacted))
				continue
			}
		}
		var out []byte
		done := 0
		for from := 0; len(out) <= len(text)+p.room; {
			next := bytes.Index(text[from:], value)
			if next < 0 {
				break
			}
			start := from + next
			if from = start + len(value); isBoundary(text, start) && isBoundary(text, from) {
				out, done = append(append(out, text[done:start]...), with...), from
			}
		}
		if done > 0 {
			p.edit(l, place, append(out, text[done:]...))
		}
	}
}

func isWordByte(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' }

func isBoundary(text []byte, at int) bool {
	return at == 0 || at == len(text) || !isWordByte(text[at-1]) || !isWordByte(text[at])
}

// A key is a field's name as it is sought in a line. Its parts are in lower case.
type key struct {
	schema.FieldName
	parents [][]byte
	last    []byte
	pattern *match.Pattern // finds last
}

func newKey(f schema.FieldName) (k key, err error) {
	lower := strings.Map(func(r rune) rune { return r + 0x20*rune(column.Bit('A' <= r && r <= 'Z')) }, f.Name)
	if k.FieldName, k.parents = f, bytes.FieldsFunc([]byte(lower), func(r rune) bool { return r == '.' }); len(k.parents) == 0 {
		k.parents = [][]byte{[]byte(lower)}
	}
	k.parents, k.last = k.parents[:len(k.parents)-1], k.parents[len(k.parents)-1]
	k.pattern, err = match.Regexp([]byte(regexp.QuoteMeta(string(k.last))), match.AnyCase)
	return k, err
}

// assignment is what may stand between a name and its value: more of a dotted name, a closing quote, and the sign.
var assignment = regexp.MustCompile(`^(?:\.[\w.@-]{1,200})?(\\?["'])?(?:=| {0,8}: {0,8})`)

// afterKey redacts the values that follow a name, as in JSON, logfmt, a query string or a header.
// A dotted name may also be nested: its last part in quotes, and the others anywhere before.
func (p *pass) afterKey(k key, text []byte) (out []byte, found bool) {
	nestedFrom, done := 0, 0
	for _, parent := range k.parents {
		if at := simd.IndexFold(text[nestedFrom:], parent); at >= 0 {
			nestedFrom += at + len(parent)
		} else {
			return nil, false
		}
	}
	jsonFrom, closing := sync.OnceValue(func() int { return startOfJSON(text) }), 0
	for from := nestedFrom; len(out) <= len(text)+p.room; {
		at := simd.IndexFold(text[from:], k.last)
		if at < 0 {
			break
		}
		at, from = from+at, from+at+len(k.last)
		sign := assignment.FindSubmatch(text[from:min(from+256, len(text))])
		if sign == nil || from+len(sign[0]) == len(text) || at > 0 && (isWordByte(text[at-1]) && (at < 2 || text[at-2] != '\\') || text[at-1] == '_') {
			continue
		} else if len(sign[1]) == 0 && (from < len(k.Name) || !k.Is(column.View(text[from-len(k.Name):from]))) {
			continue
		}
		within, valueFrom := text, from+len(sign[0])
		if len(sign[1]) == 0 && at > jsonFrom() { // the name is inside a string, and its value ends with that at the latest
			if closing < valueFrom {
				closing = closingQuote(text, valueFrom, '"')
			}
			if within = text[:closing]; closing == valueFrom {
				continue
			}
		}
		start, end, quote := valueAt(within, valueFrom, sign[1])
		after, changed := p.with, end > start
		if from = end; p.replacer != nil {
			after, changed = p.replacer.Replace(nil, text[start:end], end-start+p.room)
		}
		if changed {
			out, done, found = append(append(append(append(out, text[done:start]...), quote...), after...), quote...), end, true
		}
	}
	return append(out, text[done:]...), found
}

// startOfJSON returns where the JSON begins that is the rest of a line, or the line's length.
func startOfJSON(text []byte) int {
	for _, opening := range []byte("[{") {
		if at := bytes.IndexByte(text, opening); at >= 0 && json.Valid(text[at:]) {
			return at
		}
	}
	return len(text)
}

// valueAt finds the value that starts at an offset, less its quotes. A name in quotes means
// JSON, where a value that has none needs them to become text.
func valueAt(text []byte, at int, nameQuote []byte) (start, end int, quote []byte) {
	rest, ends := text[at:], " \t\r\n"
	switch {
	case bytes.HasPrefix(rest, []byte(`\"`)): // of JSON inside a string
		for end = 2; end < len(rest) && !bytes.HasPrefix(rest[end:], []byte(`\"`)); end++ {
			if bytes.HasPrefix(rest[end:], []byte(`\\\`)) {
				end += 3
			} else if bytes.HasPrefix(rest[end:], []byte(`\\`)) {
				end++
			}
		}
		return at + 2, at + min(end, len(rest)), nil
	case rest[0] == '"' || rest[0] == '\'':
		if end = valueSize(rest, ""); end > 1 && rest[end-1] == rest[0] {
			end--
		}
		return at + 1, at + end, nil
	case len(nameQuote) > 0:
		ends += ",]}"
	}
	return at, at + valueSize(rest, ends), nameQuote
}
