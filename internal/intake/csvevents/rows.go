package csvevents

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/event"
)

// ParseRows is Parse for a declared table. The Builder must be strict.
func ParseRows(text []byte, options Options, b *event.Builder, rows event.Rows) error {
	given, err := options.read()
	if err != nil {
		return err
	}
	g := findLayout(text, given)
	if given.headerLine == 0 && !given.noHeader {
		g.useNames(text, rows)
	}
	s, err := open(text, g, given, b)
	if s == nil {
		return err
	}
	columns, err := s.match(rows)
	if err != nil {
		return b.At(s.start, err)
	}
	traits, counted := s.surveyFor(rows, columns), make([]bool, len(columns)) // whether a column's cells are numbers or times
	for i, index := range columns {
		counted[i] = index >= 0 && (rows.Type(index).IsNumber() || isTime(rows.Type(index)))
		if counted[i] && rows.Type(index).IsNumber() {
			traits[i] &^= ofLists | ofWords
			s.styles[i].sure = true
		} else if !counted[i] {
			traits[i] = 0
		}
	}
	s.typed = true
	rows.FromSheet(s.settle(traits))
	return s.each(func(r *reader) error {
		for i := range min(len(r.cells), len(columns)) {
			if err := s.set(rows, i, columns[i], counted, &r.cells[i], r.start); err != nil {
				return err
			}
		}
		return b.EndRow(rows, r.start, r.start+len(r.record()))
	}, func(r *reader, problem error) error {
		return b.Malformed(r.record(), r.start, "invalid CSV: "+problem.Error())
	})
}

// surveyFor is survey, unless that could settle nothing: no cell is a date, or can hold a comma.
func (s *sheet) surveyFor(rows event.Rows, columns []int) []byte {
	hasTimes := slices.ContainsFunc(columns, func(index int) bool { return index >= 0 && isTime(rows.Type(index)) })
	if hasTimes || s.separator != ',' || len(s.seen) > 0 || bytes.IndexByte(s.text, '"') >= 0 {
		return s.survey()
	}
	return make([]byte, len(s.names))
}

func isTime(t column.Type) bool { return t == column.Time || t == column.LocalTime || t == column.Date }

// set gives cell i of a row to the table's column of that index.
func (s *sheet) set(rows event.Rows, i, index int, counted []bool, c *cell, offset int) error {
	form, text, bare := event.Bare, c.text, c.bare()
	switch {
	case index < 0 && len(bare) > 0:
		return fault.Invalid.New("unknown_field", "line %d: cell %d holds %s, but the header gives it no name; set columns (--columns) and header (--header) to name it",
			s.b.LineOf(offset), i+1, fault.Quote(text))
	case index < 0:
		return nil
	case len(text) == 0 && !c.quoted:
		form = event.Null
	case len(bare) > 0 && counted[i]:
		if plain, err := s.plain(i, bare, offset); err != nil {
			return err
		} else if plain != nil {
			text = plain
		}
	}
	if err := rows.Set(index, form, text); err != nil {
		return s.b.At(offset, err)
	}
	return nil
}

// match returns the table's column for each of the sheet's, or -1 for one that has no name and must be empty.
func (s *sheet) match(rows event.Rows) ([]int, error) {
	columns := make([]int, len(s.names))
	byPlace := s.start == s.end && len(s.columns) == 0
	if n := rows.Columns(); byPlace && n != len(columns) && (n > len(columns) || s.firstWidth() > n) {
		return nil, fault.Invalid.New("malformed", "there is no header, and the row has %d cells for the table's %d columns; set columns (--columns) to name them", len(columns), n)
	} else if byPlace && !s.noHeader {
		s.b.Warn("line %d looks like a row, so the cells were taken in the order of the table's columns", s.b.LineOf(s.start))
	}
	for i, name := range s.names {
		if columns[i] = -1; byPlace && i < rows.Columns() {
			columns[i] = i
		} else if len(name) > 0 {
			if columns[i] = rows.Find(name); columns[i] < 0 && i == 0 {
				return nil, fmt.Errorf("%w; if this line is not the header, set header (--header) to its line or to none", rows.Unknown(name))
			} else if columns[i] < 0 {
				return nil, rows.Unknown(name)
			}
		}
	}
	return columns, nil
}

func (s *sheet) firstWidth() int {
	r := s.rows()
	_ = r.next() // it is reported with the rows
	return r.width()
}

// useNames prefers a row that names the table's columns to what the shape of the rows suggests.
func (g *guess) useNames(text []byte, rows event.Rows) bool {
	names := func(at row) bool {
		r := reader{text: text, at: at.start, separator: g.separator}
		if r.next() != nil || at.filled == 0 || at.filled == 1 && g.cells > 2 {
			return false
		}
		return !slices.ContainsFunc(r.cells, func(c cell) bool { return len(c.bare()) > 0 && rows.Find(c.bare()) < 0 })
	}
	i := g.first
	if len(g.rows) == 0 || !names(g.rows[i]) {
		if i = slices.IndexFunc(g.rows[:min(len(g.rows), maxTitles+1)], names); i < 0 || i > g.first && g.rows[i].filled <= g.rows[g.first].filled && g.cells > 1 {
			return false
		}
	}
	g.first, g.start, g.end, g.cells = i, g.rows[i].start, g.rows[i].end, len(g.rows[i].kinds)
	return true
}

// Names reports whether a text starts with a header of the table's columns.
func Names(text []byte, rows event.Rows) bool {
	g := findLayout(text, settings{})
	return g.useNames(text, rows) && g.first == 0
}
