package csvevents

import (
	"bytes"
	"regexp"
)

// A Header is the row that names the columns.
type Header struct {
	Start, End int
	Separator  byte
}

var separators = []byte{',', '\t', ';', '|'}

// name matches a cell that could name a column: a few words, and no time of day.
var name = regexp.MustCompile(`^\s*[\pL_@#$%][^\s:=]*(\s+[^\s:=]+){0,5}\s*$`)

// FindHeader finds the header and the separator, from the rows at the start of a text. It reports whether
// they look like CSV; if not, it returns its best guess, for a sender who says that they are.
func FindHeader(text []byte) (header Header, sure bool) {
	const sample, mostRows, mostTitles = 256 << 10, 32, 8
	text = text[:min(len(text), sample)]
	best, fits := -1, false // whether most rows have the cells of the best header
	for _, separator := range separators {
		type row struct {
			Header
			cells, filled, names int
		}
		var rows []row
		for r := (reader{text: text, separator: separator}); r.at < len(text) && len(rows) < mostRows; {
			next := row{Header: Header{Start: r.at, Separator: separator}}
			err := r.next()
			if next.End = r.at; err == nil && r.blank() || bytes.HasPrefix(text[next.Start:], []byte("sep=")) {
				continue
			}
			for i := range r.cells.N {
				if cell := r.cells.Bytes(i); len(bytes.TrimSpace(cell)) > 0 {
					next.filled++
					if len(rows) <= mostTitles && len(cell) <= 80 && name.Match(cell) {
						next.names++
					}
				}
			}
			next.cells = r.cells.N
			rows = append(rows, next)
		}
		// The header is the first row with several cells filled; a title has one.
		for i, first := range rows[:min(len(rows), mostTitles+1)] {
			if first.filled < 2 {
				if best < 0 {
					header, best = first.Header, 0
				}
				continue
			}
			agree, below := 0, rows[i+1:]
			for _, other := range below {
				if other.cells >= first.cells && other.filled <= first.cells {
					agree++
				}
			}
			score, agreed := first.cells*(1+agree), 3*agree >= 2*len(below)
			// Cells that hold lists, such as a|b|c, must not turn a header that fits into a title.
			better := score > best && (!fits || first.Start <= header.Start) || agreed && first.names > 0 && first.Start < header.Start
			if better && (i == 0 || 4*agree >= 3*len(below) && agree > i) {
				header, best, fits = first.Header, score, agreed && first.names > 0
				sure = len(below) > 0 && agreed && 4*first.names >= 3*first.filled && !isProse(text[first.Start:first.End], separator)
			}
			break
		}
	}
	return header, sure
}

// isProse reports whether a line is more likely a sentence: several words to a cell, and a space after each comma.
func isProse(line []byte, separator byte) bool {
	separators := bytes.Count(line, []byte{separator})
	return bytes.Count(line, []byte{separator, ' '}) == separators && len(bytes.Fields(line)) > 3*(separators+1)/2
}
