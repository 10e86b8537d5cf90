package csvevents

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/event"
)

// maxNotes is how many warnings a request gets about titles, and how many about cells.
const maxNotes = 3

// A sheet is a text whose layout is known.
type sheet struct {
	settings
	text       []byte
	start, end int      // of the header
	header     [][]byte // its cells, less the empty ones at the end
	names      [][]byte // of each column; empty if it has none
	needed     int      // cells in a row
	styles     []style
	typed      bool // whether it is known which columns hold numbers

	b       *event.Builder // for warnings
	notes   int
	noted   []bool // for each column
	scratch []byte
}

func newSheet(text []byte, l layout, given settings) (*sheet, error) {
	s := &sheet{settings: given, text: text, start: l.start, end: l.end}
	r := reader{text: text, at: l.start, separator: l.separator}
	s.separator = l.separator
	err := r.next()
	switch {
	case l.start < l.end && err != nil:
		return nil, fmt.Errorf("in the header, %w", err)
	case l.start < l.end:
		s.names, s.needed = make([][]byte, len(r.cells)), r.width()
		for i := range r.cells {
			s.names[i] = bytes.Clone(r.cells[i].bare())
		}
		s.header = slices.Clone(s.names[:s.needed])
	case len(s.seen) > 0:
		s.names, s.needed = make([][]byte, len(s.seen)), len(s.seen)
	case len(s.columns) > 0:
		s.names, s.needed = make([][]byte, len(s.columns)), len(s.columns)
	default:
		s.names, s.needed = make([][]byte, l.cells), l.cells
	}
	if len(s.columns) > 0 && (len(s.columns) < s.needed || len(s.columns) > len(s.names)) {
		return nil, fmt.Errorf("columns (--columns) has %d names, and the header %d", len(s.columns), s.needed)
	}
	for i, name := range s.columns {
		s.names[i] = []byte(name)
	}
	s.styles, s.noted = make([]style, len(s.names)), make([]bool, len(s.names))
	return s, nil
}

// open finds the table in a text, and warns of what it passes over. It returns nil for a text with no rows.
func open(text []byte, g guess, given settings, b *event.Builder) (*sheet, error) {
	if len(g.rows) == 0 && given.headerLine > 1 {
		return nil, fault.Invalid.New("invalid_option", "there is no header on line %d or below it", given.headerLine)
	} else if len(g.rows) == 0 {
		return nil, nil
	}
	s, err := newSheet(text, g.layout, given)
	if err != nil {
		return nil, fault.Invalid.New("malformed", "line %d: invalid CSV: %v", b.LineOf(g.start), err)
	}
	s.b = b
	for _, title := range g.rows[:min(g.first, maxNotes)] {
		b.Warn("line %d is above the table, and was skipped: %s; to choose the header's line, set header (--header)",
			b.LineOf(title.start), fault.Quote(bytes.TrimRight(text[title.start:title.end], "\r\n"+string(g.separator))))
	}
	if g.first > maxNotes {
		b.Warn("%d more lines above the table were skipped", g.first-maxNotes)
	}
	if given.headerLine > 0 || given.noHeader || g.start == g.end {
		return s, nil
	}
	if _, values := g.evidence(g.first); values > 0 {
		b.Warn("line %d was taken for the header, but looks like a row; if it is one, set header (--header) to none", b.LineOf(g.start))
	} else if next := g.first + 1; next+2 < len(g.rows) && g.rows[next].values == 0 {
		if names, _ := g.evidence(next); names > 1 && !bytes.Equal(text[g.start:g.end], text[g.rows[next].start:g.rows[next].end]) {
			b.Warn("line %d was taken for a row, but looks like units or a second header", b.LineOf(g.rows[next].start))
		}
	}
	return s, nil
}

// name returns what a column is called.
func (s *sheet) name(i int) []byte {
	if len(s.names[i]) == 0 {
		return []byte("column" + strconv.Itoa(i+1))
	}
	return s.names[i]
}

// keepText marks the columns that the sender says are text.
func (s *sheet) keepText() error {
	byName := map[string][]int{}
	for i := range s.names {
		if len(s.texts) > 0 {
			name := strings.ToLower(string(s.name(i)))
			byName[name] = append(byName[name], i)
		}
	}
	for _, name := range s.texts {
		found := byName[strings.ToLower(name)]
		if len(found) == 0 {
			return fault.Invalid.New("invalid_option", "text_columns (--text-columns) names %s, but the header does not", fault.Quote(name))
		}
		for _, i := range found {
			s.styles[i].text = true
		}
	}
	return nil
}

func (s *sheet) rows() *reader { return &reader{text: s.text, at: s.end, separator: s.separator} }

// misfit returns why a record is not a row of the table, if it is not.
func (s *sheet) misfit(r *reader) error {
	if n := len(r.cells); n < s.needed || n > len(s.names) && r.width() > len(s.names) {
		return misfit{n, len(s.names)}
	}
	return nil
}

type misfit struct{ cells, columns int }

func (m misfit) Error() string {
	return fmt.Sprintf("the row has %d cells and the table %d columns", m.cells, m.columns)
}

// isHeader reports whether a record repeats the header, as happens where files were joined.
func (s *sheet) isHeader(r *reader) bool {
	if len(s.header) < 2 || len(r.cells) < len(s.header) {
		return false
	}
	for i := len(s.header) - 1; i > 0; i-- {
		if !bytes.Equal(r.cells[i].bare(), s.header[i]) {
			return false
		}
	}
	first := bytes.Trim(bytes.TrimPrefix(r.cells[0].bare(), []byte("\ufeff")), `"`)
	return bytes.Equal(first, s.header[0]) && r.width() == len(s.header)
}

// each calls row for the table's rows, and bad for the records that are not.
func (s *sheet) each(row func(*reader) error, bad func(*reader, error) error) (err error) {
	totals := false
	for r := s.rows(); r.more() && err == nil; {
		problem := r.next()
		if problem == nil && (r.blank() || s.isHeader(r)) {
			continue
		} else if problem == nil {
			problem = s.misfit(r)
		}
		if problem != nil {
			err = bad(r, problem)
			continue
		}
		if first := r.cells[0].text; !totals && len(r.cells) > 1 && isTotal(first) {
			totals = true
			s.b.Warn("line %d starts with %s, and was stored as a row; if it adds up the others, sums will count them twice", s.b.LineOf(r.start), fault.Quote(first))
		}
		err = row(r)
	}
	return err
}

func isTotal(text []byte) bool {
	if len(text) < 3 || len(text) > 12 || isDigit(text[0]) {
		return false
	}
	return slices.ContainsFunc([]string{"total", "totals", "total:", "subtotal", "grand total", "sum", "summe", "gesamt"}, func(total string) bool {
		return len(text) == len(total) && strings.EqualFold(string(text), total)
	})
}

// plain returns a cell of a column as JSON and SQL spell numbers, or nil if it is to be left as it is.
func (s *sheet) plain(i int, text []byte, offset int) ([]byte, error) {
	var n number
	if !mayBeNumber(text[0]) || countDigits(text) == len(text) || !n.scan(text) {
		return nil, nil
	}
	mark, ambiguous := s.styles[i].markFor(&n)
	if ambiguous {
		return nil, fault.Invalid.New("ambiguous_number", "line %d: %s in %s could be %s or %s; set decimal (--decimal) to point or comma, or name the column in text_columns (--text-columns)",
			s.b.LineOf(offset), fault.Quote(text), fault.Quote(s.name(i)), n.appendPlain(nil, n.either), n.appendPlain(nil, 0))
	} else if mark == 0 {
		return nil, nil
	}
	s.scratch = n.appendPlain(s.scratch[:0], mark)
	return s.scratch, nil
}

// nearNumber matches a number with a unit, or in a spelling that is not read.
var nearNumber = regexp.MustCompile(`^[-\x{2212}(]?(\p{Sc} ?)?-?[1-9\x{ff10}-\x{ff19}][\pN.,\x{ff0e}' \x{a0}]*( ?[%\p{Sc}]| \pL{1,3})?[-)]?$`)

// note warns once for a column, and for few columns.
func (s *sheet) note(i, offset int, text []byte, what string) {
	if s.noted[i] = true; s.notes < maxNotes {
		s.notes++
		s.b.Warn("line %d: %s in %s %s", s.b.LineOf(offset), fault.Quote(text), fault.Quote(s.name(i)), what)
	}
}
