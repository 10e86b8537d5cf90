package csvevents

import (
	"bytes"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/moment"
)

// The layout of a file is found from its first rows.
const (
	sampleSize = 256 << 10
	sampleRows = 96
	maxTitles  = 32
)

// separators are looked for in this order, which settles ties: the last are the likeliest to be inside a cell.
var separators = []byte{'\t', ';', '|', ','}

// A layout says where the table is in a text. What comes before it is a title.
type layout struct {
	separator  byte
	start, end int // of the header; equal if there is none
	cells      int
}

// The kinds of cell.
const (
	empty = iota
	word
	year // a number that is also a usual name for a column
	figure
	date
	kinds
)

func kindOf(text []byte) byte {
	var n number
	if len(text) == 0 {
		return empty
	} else if len(text) == 4 && countDigits(text) == 4 && string(text) >= "1800" && string(text) < "2200" {
		return year
	} else if n.scan(text) && !n.doubtful || countDigits(text) == len(text) || event.Cell(text).Type == column.Bool {
		return figure
	}
	var parser moment.Parser
	if _, ok := parser.Civil(text); ok || parser.Ambiguous {
		return date
	}
	return word
}

// A row is one of the first that are not blank.
type row struct {
	start, end    int
	kinds         []byte // of each cell
	filled, width int
	values        int // cells that are neither empty nor words
}

// A guess is the best layout for one separator.
type guess struct {
	layout
	rows   []row
	first  int // the row that starts the table
	agree  int // rows from there on that have its cells
	values float64
}

func sample(text []byte, at int, separator byte) (rows []row) {
	for r := (reader{text: text, at: at, separator: separator}); r.more() && len(rows) < sampleRows && (r.at-at < sampleSize || len(rows) < 2); {
		if r.next() == nil && r.blank() {
			continue
		}
		next := row{start: r.start, end: r.at, width: r.width(), kinds: make([]byte, len(r.cells))}
		for i := range r.cells {
			next.kinds[i] = kindOf(r.cells[i].bare())
			next.filled += int(column.Bit(next.kinds[i] != empty))
			next.values += int(column.Bit(next.kinds[i] > word))
		}
		rows = append(rows, next)
	}
	return rows
}

// findLayout returns the likeliest layout of a text.
func findLayout(text []byte, s settings) guess {
	at, candidates := 0, separators
	if stated, end := separatorLine(text); end > 0 {
		at, candidates = end, []byte{stated}
	}
	if s.separator != 0 {
		candidates = []byte{s.separator}
	}
	if s.headerLine > 0 {
		at = 0
		for line := 1; line < s.headerLine && at < len(text); line++ {
			skipped, _, _ := bytes.Cut(text[at:], []byte("\n"))
			at = min(at+len(skipped)+1, len(text))
		}
	}
	var best guess
	for _, separator := range candidates {
		g := guessWith(text, at, separator, s)
		if len(candidates) == 1 || g.cells > 1 && (g.agree > best.agree || g.agree == best.agree && g.values > best.values) {
			best = g
		}
	}
	if len(candidates) == 1 {
		return best
	}
	// One column may have commas in its cells, which makes its header look like a title.
	if best.cells == 0 || best.first > 0 && best.separator == ',' {
		if single := guessWith(text, at, noSeparator, s); best.cells == 0 || best.isOneColumn(text, single) {
			return single
		}
	}
	return best
}

func (g *guess) isOneColumn(text []byte, single guess) bool {
	if g.cells == 2 && g.values == 0 && bytes.Contains(text[g.rows[g.first].start:g.rows[g.first].end], []byte(", ")) {
		return true
	}
	return !slices.ContainsFunc(single.rows[1:], func(r row) bool { return r.values == 0 })
}

// separatorLine reads the first line with which Excel is told the separator.
func separatorLine(text []byte) (separator byte, end int) {
	line, _, _ := bytes.Cut(text[:min(len(text), 1024)], []byte("\n"))
	rest := bytes.Trim(line, "\"\r")
	if len(rest) < 5 || !bytes.EqualFold(rest[:4], []byte("sep=")) || !canSeparate(rest[4]) || len(bytes.Trim(rest[5:], `" `+string(rest[4:5]))) > 0 {
		return 0, 0
	}
	return rest[4], min(len(line)+1, len(text))
}

func guessWith(text []byte, at int, separator byte, s settings) guess {
	g := guess{layout: layout{separator: separator, start: at, end: at}, rows: sample(text, at, separator)}
	if len(g.rows) == 0 {
		return g
	}
	headless := s.noHeader
	if s.headerLine == 0 && !s.noHeader {
		g.first = g.titles(text)
		names, values := g.evidence(g.first)
		headless = names == 0 && values > 0
	}
	first := g.rows[g.first]
	if g.start, g.end, g.cells = first.start, first.end, len(first.kinds); headless {
		g.end = g.start
	}
	cells := 0
	for _, r := range g.rows[g.first:] {
		if len(r.kinds) >= max(first.width, min(g.cells, 2)) && r.width <= g.cells {
			g.agree++
		}
		g.values, cells = g.values+float64(r.values), cells+r.filled
	}
	g.values /= float64(max(cells, 1))
	return g
}
