package rules

import (
	"bytes"
	"slices"
	"strings"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/match"
	"github.com/varve-db/varve/internal/schema"
)

// A redactor is a compiled REDACT. It is immutable.
type redactor struct {
	fields   []schema.FieldName // none for all text
	keys     []key
	replacer *match.Replacer // nil for whole values
	with     []byte
	removes  bool
}

func newRedactor(rule schema.Rule) (r *redactor, err error) {
	if r = (&redactor{fields: rule.Fields, with: []byte(schema.Redacted), removes: rule.With == nil}); !r.removes {
		r.with = []byte(*rule.With)
	}
	for _, f := range rule.Fields {
		k, err := newKey(f)
		if err != nil {
			return nil, err
		}
		r.keys = append(r.keys, k)
	}
	if rule.Matching != "" {
		r.replacer, err = match.NewReplacer(rule.Matching, string(r.with))
	}
	return r, err
}

// covers reports whether a field is to be redacted. A shipper's label and a field of its line may have had one name.
func (r *redactor) covers(name string) bool {
	for more := true; more; name, more = strings.CutSuffix(name, event.ExtractedSuffix) {
		if slices.ContainsFunc(r.fields, func(f schema.FieldName) bool { return f.Covers(name) }) {
			return true
		}
	}
	return r.fields == nil
}

// enters reports whether JSON under a name could hold a field that is to be redacted.
func (r *redactor) enters(name string) bool {
	return slices.ContainsFunc(r.fields, func(f schema.FieldName) bool { return schema.FieldName{Name: name, Quoted: f.Quoted}.Covers(f.Name) })
}

// concerns reports whether the values of a name and type could change.
func (r *redactor) concerns(name string, t column.Type) bool {
	if r.fields == nil {
		return t == column.Text || t == column.JSON
	}
	return r.covers(name) && (r.replacer == nil || t != column.Sketch) || t == column.JSON && r.enters(name)
}

// A pass applies one redaction.
type pass struct {
	*redactor
	events   *column.Events
	selected []bool // nil for all rows
	changed  []bool
	lines    []*lines
	room     int // how many more bytes the events may grow by
	scratch  []byte
}

func (s *sieve) redact() error {
	room := s.MaxGrowth
	for _, r := range s.redactions {
		p := &pass{redactor: r.redactor, events: s.Events, changed: make([]bool, len(s.to)), room: room}
		if len(r.rows) < len(s.to) {
			p.selected = make([]bool, len(s.to))
			for _, row := range r.rows {
				p.selected[row] = true
			}
		}
		if p.run(); p.room < 0 {
			return fault.TooLarge.New("request_too_large", "redaction would add more than a request may have (--max-request-size); send it in parts")
		}
		count := catalog.Count{Rule: r.rule}
		for _, changed := range p.changed {
			count.Redacted += column.Bit(changed)
		}
		r.outlet.count(count)
		room = p.room
	}
	return nil
}

func (p *pass) wants(row uint32) bool { return (p.selected == nil || p.selected[row]) && p.room >= 0 }

func (p *pass) run() {
	p.findLines()
	// Other values may become text, which must not be redacted again.
	for _, text := range []bool{true, false} {
		for i, c := range p.events.Columns {
			if c.Values.Type == column.Text == text && p.concerns(c.Name, c.Values.Type) {
				p.column(i)
			}
		}
	}
	p.loose()
	p.storeLines()
}

func (p *pass) column(index int) {
	c := p.events.Columns[index]
	var places []uint32
	var values *column.Vector
	whole := p.replacer == nil && p.covers(c.Name)
	visit := func(place int) {
		if row := c.Rows[place]; p.wants(row) {
			if value, changed := p.value(row, c.Name, whole, c.Values.Value(place)); changed {
				if places = append(places, uint32(place)); value.IsNull() {
					return
				} else if values == nil {
					values = column.New(value.Type)
				}
				values.AppendBytes(value.Bytes)
			}
		}
	}
	if t := c.Values.Type; p.replacer != nil && (t == column.Text || t == column.JSON && bytes.IndexByte(c.Values.Data, '\\') < 0) {
		p.replacer.Suspects(c.Values, visit)
	} else {
		for place := range c.Rows {
			visit(place)
		}
	}
	p.events.Replace(index, places, values)
}

func (p *pass) loose() {
	var after column.Loose
	before := &p.events.Loose
	for i, row := range before.Rows {
		name, value := column.View(before.Name(i)), before.Value(i)
		if p.wants(row) && p.concerns(name, value.Type) {
			value, _ = p.value(row, name, p.replacer == nil && p.covers(name), value)
		}
		if !value.IsNull() {
			after.Add(row, before.Name(i), value)
		}
	}
	*before = after
}

// value returns what is to be stored, which lasts until the next call.
func (p *pass) value(row uint32, name string, whole bool, value column.Value) (_ column.Value, changed bool) {
	var digits [32]byte
	text, after := value.Text(digits[:0]), column.Value{Type: column.Text, Bytes: p.with}
	switch changed = whole; {
	case whole:
	case value.Type == column.JSON:
		walk := jsonWalk{pass: p, rest: text, out: p.scratch[:0]}
		walk.value(name, p.covers(name))
		p.scratch, changed = walk.out, walk.changed
		after = column.Value{Type: column.JSON, Bytes: p.scratch}
	default:
		p.scratch, changed = p.replacer.Replace(p.scratch[:0], text, len(text)+p.room)
		after.Bytes = p.scratch
	}
	if !changed {
		return value, false
	} else if p.changed[row], p.room = true, p.room-max(len(after.Bytes)-len(text), 0); value.Type != column.Bool {
		p.replaceCopies(row, text, after.Bytes)
	}
	if whole && p.removes {
		return column.Value{}, true
	}
	return after, true
}
