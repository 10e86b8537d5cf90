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

// titles returns how many rows are above the table. They are comments, or fill far fewer cells than the header below them.
func (g *guess) titles(text []byte) int {
	counts, usual := map[int]int{}, 0
	for _, r := range g.rows {
		if counts[len(r.kinds)]++; len(r.kinds) > 1 && counts[len(r.kinds)] >= counts[usual] {
			usual = len(r.kinds)
		}
	}
	fullest, fallback := 0, -1 // of the rows above; the first that is no mere line of text
	for i, r := range g.rows[:min(len(g.rows), maxTitles+1)] {
		if bytes.HasPrefix(text[r.start:], []byte("#")) && (len(r.kinds) != usual || r.filled < 2) {
			continue
		}
		if fallback < 0 && (r.filled > 1 || r.width > 1) {
			fallback = i
		}
		names, _ := g.evidence(i)
		spans := len(r.kinds) >= usual-1 && r.filled > 1
		if spans && 2*fullest <= r.filled && (names > 0 && r.values < r.filled/2+1 || r.values == 0) && g.outranks(i, fallback, usual) {
			fallback = i
			if 2*r.filled > usual {
				break
			}
		} else if spans && len(r.kinds) >= usual && 2*r.filled > usual {
			break
		}
		if len(r.kinds) >= usual {
			fullest = max(fullest, r.filled)
		}
	}
	if fallback < 0 || fallback > 0 && usual > 1 && len(g.rows[0].kinds) == usual && g.rows[fallback].values > 0 && g.rows[0].values == 0 && usual == 2 {
		return 0 // a header that names only the first of two columns
	}
	return fallback
}

// outranks reports whether a row is a likelier header than an earlier one with several cells.
func (g *guess) outranks(i, earlier, usual int) bool {
	if i == earlier {
		return true
	}
	names, _ := g.evidence(i)
	return names > 0 || len(g.rows[earlier].kinds) < usual-1 || g.rows[earlier].values > 0
}

// evidence counts the columns of numbers or dates in which a row has something else, as a header does, and those in which it has the same.
func (g *guess) evidence(i int) (names, values int) {
	for at, kind := range g.rows[i].kinds {
		var below [kinds]int
		for _, r := range g.rows[i+1:] {
			if at < len(r.kinds) {
				below[r.kinds[at]]++
			}
		}
		numbers := below[year] + below[figure]
		switch {
		case kind == empty:
		case i+1 == len(g.rows):
			values += int(column.Bit(kind > year))
		case numbers+below[date] <= below[word]:
		case kind == word, (kind == date) != (below[date] > numbers), kind == year && below[year] == 0 && at > 0 && g.rows[i].yearsOnly():
			names++
		default:
			values++
		}
	}
	return names, values
}

// yearsOnly reports whether a row has several years, and no other numbers or dates.
func (r *row) yearsOnly() bool {
	years := bytes.Count(r.kinds, []byte{year})
	return years > 1 && years == r.values
}
