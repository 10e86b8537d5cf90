package csvevents

import (
	"bytes"
	"regexp"
	"slices"
)

var (
	// name matches a cell that could name a column: a few words, and no time of day.
	name = regexp.MustCompile(`^[\pL_@#$%][^\s:=]*(\s+[^\s:=]+){0,5}$`)
	// sentence matches a line that has a capital at its start, and after each comma a space and none.
	sentence = regexp.MustCompile(`^\p{Lu}[^,]*(, \p{Ll}[^,]*)+$`)
	// logLine matches a line that starts with a level, or has a time whose milliseconds follow a comma, or a key and its value.
	logLine = regexp.MustCompile(`^\W?(TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|FATAL)\W? [^,;|]|\d:\d\d:\d\d,\d{3}\b|\w=\S`)
)

// Detect reports whether the start of a text is CSV. It leaves to the sender what might be a log with commas in its lines.
func Detect(text []byte) bool {
	if _, end := separatorLine(text); end > 0 {
		return true
	}
	g := findLayout(text[:min(len(text), 2*sampleSize)], settings{})
	table := len(g.rows) - g.first
	if g.cells < 2 || table < 2 || 3*(g.agree-1) < 2*(table-1) {
		return false
	}
	first := g.rows[g.first]
	line := text[first.start:first.end]
	if isProse(line, g.separator) || logLine.Match(line) {
		return false
	} else if g.start == g.end {
		return g.isTableOfValues(text)
	}
	if typed, _ := g.evidence(g.first); g.first > 0 && (4*g.agree < 3*table || typed == 0 && g.agree <= g.first+1) {
		return false
	} else if typed == 0 && (g.startsAlike(text) || sentence.Match(line)) {
		return false
	}
	r, names := reader{text: line, separator: g.separator}, 0
	_ = r.next() // a header that cannot be read has too few names
	for i := range min(len(r.cells), len(first.kinds)) {
		if cell := r.cells[i].bare(); len(cell) <= 80 && name.Match(cell) || first.kinds[i] == year || first.kinds[i] == date && i > 0 {
			names++
		}
	}
	return 4*names >= 3*first.filled
}

// MayBeHeader reports whether a line that has none after it yet could name the columns of a table.
func MayBeHeader(line []byte) bool {
	for _, separator := range []byte(",;\t|") {
		// The row that would settle it.
		row := append(bytes.Repeat([]byte{'1', separator}, bytes.Count(line, []byte{separator})), '1', '\n')
		if len(row) > len("1\n") && !sentence.Match(line) && Detect(slices.Concat(line, []byte("\n"), row)) {
			return true
		}
	}
	return false
}

// isTableOfValues is strict, having no header to go by: rows that are all alike, with a column of numbers.
func (g *guess) isTableOfValues(text []byte) bool {
	if g.first > 0 || g.separator == '|' || len(g.rows) < 2 {
		return false
	}
	numeric := slices.Repeat([]bool{true}, g.cells)
	for i, r := range g.rows {
		if i > 1 && i == len(g.rows)-1 { // it may have been cut short
			break
		}
		line := text[r.start:r.end]
		if len(r.kinds) != g.cells || logLine.Match(line) || r.kinds[0] == word && bytes.ContainsAny(line[:max(bytes.IndexByte(line, g.separator), 0)], ":[") {
			return false
		}
		for at, kind := range r.kinds {
			numeric[at] = numeric[at] && (kind == figure || kind == year || kind == empty && i > 0)
		}
	}
	return slices.Contains(numeric, true) && (g.cells > 2 || g.rows[0].values == 2)
}

// startsAlike reports whether most rows start with the same word as the header, as the lines of a log do.
func (g *guess) startsAlike(text []byte) bool {
	start := func(r row) []byte {
		line := text[r.start:r.end]
		return line[:max(bytes.IndexAny(line, " ,;|\t"), 0)]
	}
	word, alike := start(g.rows[g.first]), 0
	for _, r := range g.rows[g.first+1:] {
		if len(word) > 1 && bytes.Equal(start(r), word) {
			alike++
		}
	}
	return 2*alike >= len(g.rows)-g.first
}

// isProse reports whether a line is more likely a sentence: several words to a cell, and a space after each comma.
func isProse(line []byte, separator byte) bool {
	separators := bytes.Count(line, []byte{separator})
	return bytes.Count(line, []byte{separator, ' '}) == separators && !bytes.Contains(line, []byte{' ', separator}) && len(bytes.Fields(line)) > 3*(separators+1)/2
}
