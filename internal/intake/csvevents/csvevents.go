// Package csvevents reads the rows of a CSV file as events, named by its header.
//
// It splits records itself: encoding/csv cannot go on from the line after a quote that is never
// closed, which is what keeps one bad row from swallowing the rest, and it rewrites line ends in cells.
package csvevents

import (
	"bytes"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/intake/event"
)

// Parse reads UTF-8 text. A row with too many or too few cells is kept as a malformed event.
func Parse(text []byte, options Options, b *event.Builder) error {
	given, err := options.read()
	if err != nil {
		return err
	}
	s, err := open(text, findLayout(text, given), given, b)
	if s == nil {
		return err
	} else if err := s.keepText(); err != nil {
		return err
	}
	if s.start == s.end && !given.noHeader {
		b.Warn("line %d looks like a row, so the columns are named column1 and so on; set columns (--columns) to name them, or header (--header) to the header's line", b.LineOf(s.start))
	}
	for i := range s.names {
		s.names[i] = s.name(i)
		if err := b.CheckName(s.names[i], s.start); err != nil {
			return err
		}
	}
	b.FromSheet(s.settle(s.survey()))
	fields, looks := make([]*event.Field, len(s.names)), make([]uint8, len(s.names))
	return s.each(func(r *reader) error {
		for i := range min(len(r.cells), len(fields)) {
			if len(r.cells[i].text) == 0 {
				continue
			}
			value, err := s.value(i, &r.cells[i], r.start, &looks[i])
			if err != nil {
				return err
			}
			if fields[i] == nil || !fields[i].Lasting() {
				fields[i] = b.Field(s.names[i])
			}
			b.Add(fields[i], value)
		}
		return b.End(r.start, r.start+len(r.record()))
	}, func(r *reader, problem error) error {
		return b.Malformed(r.record(), r.start, "invalid CSV: "+problem.Error())
	})
}

// value reads a cell that is not empty. looks counts the column's texts that were checked for being nearly numbers.
func (s *sheet) value(i int, c *cell, offset int, looks *uint8) (column.Value, error) {
	style, text, asText := &s.styles[i], c.bare(), column.Value{Type: column.Text, Bytes: c.text}
	if style.text || c.literal || len(text) == 0 {
		return asText, nil
	}
	value := event.Cell(text)
	switch {
	case value.Type == column.Int, value.Type == column.Bool:
		return value, nil
	case style.lists:
		return asText, nil
	case value.Type == column.Float && style.forPoint == '.':
		return value, nil
	}
	plain, err := s.plain(i, text, offset)
	if number := event.Cell(plain); number.Type.IsNumber() {
		if s.separator == ',' && s.decimal == 0 && !s.noted[i] && bytes.IndexByte(text, ',') >= 0 {
			s.note(i, offset, text, "was read as "+string(plain)+"; if it is a list, name the column in text_columns (--text-columns)")
		}
		return number, nil
	} else if err != nil || value.Type == column.Float {
		return value, err
	}
	if *looks < 16 && !s.noted[i] {
		if *looks++; len(text) <= 32 && countDigits(text) < len(text) && nearNumber.Match(text) {
			s.note(i, offset, text, "was kept as text, since it is not plainly a number")
		}
	}
	return asText, nil
}
