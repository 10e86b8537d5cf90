package sql

import (
	"cmp"
	"slices"
	"strings"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

// joined returns a dotted name as one. It counts as quoted if every part is.
func joined(parts []name) name {
	texts, quoted := make([]string, len(parts)), true
	for i, part := range parts {
		texts[i], quoted = part.text, quoted && part.quoted
	}
	return name{strings.Join(texts, "."), quoted}
}

// among returns the places of the names spelled as n is; or else, unless n is quoted, of those that differ by case.
func (n name) among(names []string) (found []int) {
	var folded []int
	for i, other := range names {
		if other == n.text {
			found = append(found, i)
		} else if !n.quoted && strings.EqualFold(other, n.text) {
			folded = append(folded, i)
		}
	}
	if found == nil {
		return folded
	}
	return found
}

// maxTreeName is the bytes to which PostgreSQL's parser cuts a name, between characters.
const maxTreeName = 63

// is reports whether n refers to a name that a query gave. The parser has cut that short, and unless it was quoted put its ASCII letters in lower case.
func (n name) is(given string) bool {
	text := n.text
	if len(text) > maxTreeName && len(given) <= maxTreeName {
		text = strings.ToValidUTF8(text[:maxTreeName], "")
	}
	if text == given || n.quoted {
		return text == given
	}
	return strings.EqualFold(text, given) && !hasASCIICapital(given)
}

func hasASCIICapital(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r >= 'A' && r <= 'Z' })
}

// fromTree returns a name that has no position in the text. Only a capital that the parser has left shows that it was quoted.
func fromTree(text string) name { return name{text, hasASCIICapital(text)} }

// suggest returns the end of a message that offers the names nearest to a wrong one, or "".
func suggest(wrong string, names []string) string {
	const longest = 100
	type near struct {
		name     string
		distance int
	}
	var nearest []near
	wrong = strings.ToLower(wrong)
	for _, name := range names {
		folded := strings.ToLower(name)
		allowed := 1 + min(len(wrong)/5, 2)
		if strings.HasSuffix(folded, "."+wrong) || strings.HasPrefix(folded, wrong+".") {
			nearest = append(nearest, near{name, 1})
		} else if len(wrong) <= longest && max(len(name)-len(wrong), len(wrong)-len(name)) <= allowed {
			if d := distance(wrong, folded); d <= allowed && d < len(wrong) {
				nearest = append(nearest, near{name, d})
			}
		}
	}
	if len(nearest) == 0 {
		return ""
	}
	slices.SortFunc(nearest, func(a, b near) int { return cmp.Or(a.distance-b.distance, strings.Compare(a.name, b.name)) })
	var quoted []string
	for _, n := range nearest[:min(len(nearest), 3)] {
		if n.distance == nearest[0].distance {
			quoted = append(quoted, fault.Quote(n.name))
		}
	}
	return "; did you mean " + strings.Join(quoted, " or ") + "?"
}

// distance counts the insertions, deletions, changes and swaps of bytes that turn a into b.
func distance(a, b string) int {
	before, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		before, last, row = last, row, before
		row[0] = i + 1
		for j := range len(b) {
			row[j+1] = min(last[j+1]+1, row[j]+1, last[j]+int(column.Bit(a[i] != b[j])))
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], before[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
