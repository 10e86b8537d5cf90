package csvevents

import (
	"bytes"
	"cmp"

	"github.com/varve-db/varve/internal/moment"
)

// A cell such as 1,234 or 01/02/2026 can only be read in the light of others. So the rows are gone over twice: first
// to note the traits of each column, and then to read them. The traits of a file's parts are handed on from each to the next.

// The traits of a column, a bit each. They appear in Options.Seen.
const (
	hasPoints   = 1 << iota // a number that needs a decimal point: 1.5, 1,234,567
	hasCommas               // one that needs a decimal comma: 1,5
	pointGroups             // one such as 1.234,5
	dayFirst                // a date that needs that order
	monthFirst
	// The first part that has cells in a column settles these for good.
	judged
	ofLists // many cells are like 1,2,3 or 1.10.2, so 1,2 and 1.10 are no numbers
	ofWords // most cells are no numbers, so the rest show nothing
)

type tally struct {
	traits                byte
	numbers, lists, words int
}

// survey returns the traits of each column, given those that are known.
func (s *sheet) survey() []byte {
	tallies := make([]tally, len(s.names))
	for r := s.rows(); r.more(); {
		if r.next() != nil || s.misfit(r) != nil || s.isHeader(r) {
			continue
		}
		for i := range min(len(r.cells), len(tallies)) {
			if text := r.cells[i].bare(); len(text) > 0 && !r.cells[i].literal {
				tallies[i].add(text)
			}
		}
	}
	traits := make([]byte, len(tallies))
	copy(traits, s.seen)
	for i, t := range tallies {
		if filled := t.numbers + t.lists + t.words; traits[i]&judged == 0 && filled > 0 {
			if t.traits |= judged; 10*t.lists > filled {
				t.traits |= ofLists
			} else if 2*t.words > filled {
				t.traits |= ofWords
			}
		}
		traits[i] |= t.traits
	}
	return traits
}

func (t *tally) add(text []byte) {
	var n number
	switch {
	case text[0] != '0' && countDigits(text) == len(text):
	case !mayBeNumber(text[0]) || !n.scan(text):
		t.addOther(text)
		return
	case n.doubtful:
	case n.mark == '.':
		t.traits |= hasPoints
	case n.mark == ',' && bytes.IndexByte(text, '.') >= 0:
		t.traits |= hasCommas | pointGroups
	case n.mark == ',':
		t.traits |= hasCommas
	}
	t.numbers++
}

func (t *tally) addOther(text []byte) {
	switch {
	case isDigit(text[0]) && isList(text):
		t.lists++
	case !isGap(text):
		t.words++
	}
	if len(text) < len("1/2/26") || !isDigit(text[0]) {
		return
	}
	// Between dashes, a first number of two digits may be the year, unless another has four.
	date, _, _ := bytes.Cut(text[:min(len(text), len("01-02-2026"))], []byte(" "))
	if sign := text[min(countDigits(text), 2)]; sign == '/' || sign == '-' && len(date) > len("26-01-02") {
		var parser moment.Parser
		if _, ok := parser.Civil(text); ok && parser.Seen == 1<<moment.DayFirst {
			t.traits |= dayFirst
		} else if ok && parser.Seen == 1<<moment.MonthFirst {
			t.traits |= monthFirst
		}
	}
}

// isGap reports whether a cell is one of the usual ways to say that there is no value.
func isGap(text []byte) bool {
	switch string(text) {
	case "-", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL", "None", `\N`:
		return true
	}
	return false
}

// A style says how the numbers of one column are read.
type style struct {
	text           bool // no cell is anything but text
	lists          bool // only whole numbers are numbers
	lenient        bool // a cell that could be either of two numbers is left as it is
	points, commas bool // whether a cell that needs that mark is a number
	sure           bool // whether a doubtful cell is
	// The decimal marks with which to read 1.234 and 1,234, or 0 if nothing settles them.
	forPoint, forComma byte
}

func markOf(traits byte) byte {
	switch traits & (hasPoints | hasCommas) {
	case hasPoints:
		return '.'
	case hasCommas:
		return ','
	}
	return 0
}

// settle gives each column its style, and returns the order that the dates show. A column's own
// cells count for more than those of the others, since a file may have prices with commas and latitudes with points.
func (s *sheet) settle(traits []byte) moment.Order {
	var all byte
	for i := range traits {
		if s.styles[i].text {
			traits[i] = 0
		} else if traits[i]&(ofLists|ofWords) != 0 {
			traits[i] &^= hasPoints | hasCommas | pointGroups
		}
		all |= traits[i]
	}
	file := cmp.Or(s.decimal, markOf(all))
	// Where commas separate the cells and some numbers have points, 1,5 is more likely two of something.
	noCommas := s.decimal == '.' || s.decimal == 0 && s.separator == ',' && all&hasPoints != 0 && !s.typed
	for i, t := range traits {
		c, own := &s.styles[i], markOf(t)
		mark := cmp.Or(own, file)
		c.lists, c.lenient = t&ofLists != 0, t&ofWords != 0
		c.points, c.commas = !c.lenient || file == '.', !noCommas && (!c.lenient || file == ',')
		c.sure = c.sure || !c.lenient && (t&(hasPoints|hasCommas) != 0 || s.decimal != 0)
		switch c.forPoint, c.forComma = mark, mark; {
		case own == ',' && noCommas:
			c.forPoint, c.forComma, c.lenient = '.', 0, true
		case mark == 0 && all&hasCommas == 0 && s.separator != ';', mark == 0 && noCommas:
			c.forPoint = '.' // nothing hints at a country with decimal commas
		case own == 0 && mark == ',' && s.decimal == 0 && s.separator != ';' && all&pointGroups == 0:
			c.forPoint = 0 // too little does, to make a plain number a thousand times larger
		}
	}
	switch all & (dayFirst | monthFirst) {
	case dayFirst:
		return moment.DayFirst
	case monthFirst:
		return moment.MonthFirst
	}
	return moment.UnknownOrder
}

// markFor returns the decimal mark with which to read a number. It is 0 if the cell is to be left as it is, or is ambiguous.
func (c *style) markFor(n *number) (mark byte, ambiguous bool) {
	switch {
	case n.either == '.':
		return c.forPoint, c.forPoint == 0 && !c.lenient
	case n.either == ',':
		return c.forComma, c.forComma == 0 && !c.lenient
	case n.doubtful && !c.sure && (n.mark != ',' || c.forPoint != ',' || c.lenient):
	case n.doubtful && n.mark != 0 && c.forPoint == '.'+','-n.mark:
	case n.mark == 0:
		return '.', false
	case n.mark == '.' && c.points, n.mark == ',' && c.commas:
		return n.mark, false
	}
	return 0, false
}
