package csvevents

import (
	"bytes"

	"github.com/varve-db/varve/internal/column"
)

// titles returns how many rows are above the table.
func (g *guess) titles(text []byte) int {
	counts, usual := map[int]int{}, 0
	for _, r := range g.rows {
		if counts[len(r.kinds)]++; len(r.kinds) > 1 && counts[len(r.kinds)] >= counts[usual] {
			usual = len(r.kinds)
		}
	}
	best, fullest := -1, 0 // of the rows so far
	for i, r := range g.rows[:min(len(g.rows), maxTitles+1)] {
		if r.width < 2 || text[r.start] == '#' && (len(r.kinds) != usual || g.isTypedHeader(i+1)) {
			continue // a line of text, or a comment
		} else if best < 0 || len(r.kinds) >= usual-1 && g.outranks(i, best, usual, fullest) {
			best = i
		}
		if _, values := g.evidence(i); len(r.kinds) >= usual && 2*r.filled > usual && values > 0 {
			break // the rows have begun
		}
		fullest = max(fullest, r.filled)
	}
	if best == 1 && usual == 2 && len(g.rows[0].kinds) == 2 && g.rows[0].values == 0 && g.rows[1].values > 0 {
		return 0 // a header that names only the first of two columns
	}
	return max(best, 0)
}

// outranks reports whether a row as wide as the table is a likelier header than an earlier one.
func (g *guess) outranks(i, earlier, usual, fullest int) bool {
	r, above, typed := g.rows[i], g.rows[earlier], g.isTypedHeader(i)
	switch {
	case !typed && r.values > 0:
		return false
	case len(above.kinds) < usual-1:
		return true
	case 2*fullest <= r.filled: // names for groups of columns, or details of the export
		return typed || above.values > 0
	}
	return typed && r.start > g.rows[i-1].end && r.end == g.rows[i+1].start // only an empty line sets it apart
}

// isTypedHeader reports whether a row has a name over each column of numbers or dates, and there are some.
func (g *guess) isTypedHeader(i int) bool {
	if i >= len(g.rows) {
		return false
	}
	names, values := g.evidence(i)
	return names > 0 && values == 0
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
