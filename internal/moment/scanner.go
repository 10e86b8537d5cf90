package moment

import (
	"bytes"
	"slices"
	"strings"
)

type scanner struct {
	text []byte
	at   int
	// yearFirst is the other reading of a date that has two digits in each place, between dashes.
	yearFirst date
}

func (s *scanner) done() bool { return s.at == len(s.text) }

func (s *scanner) peek() byte {
	if s.at < len(s.text) {
		return s.text[s.at]
	}
	return 0
}

// skip passes over one byte if it is among these.
func (s *scanner) skip(among string) bool {
	for c, i := s.peek(), 0; i < len(among); i++ {
		if c == among[i] {
			s.at++
			return true
		}
	}
	return false
}

func (s *scanner) skipAll(among string) {
	for s.skip(among) {
		continue
	}
}

func (s *scanner) number(most int) (value int64, digits int) {
	for ; digits < most && s.peek()-'0' <= 9; digits++ {
		value = value*10 + int64(s.text[s.at]-'0')
		s.at++
	}
	return value, digits
}

// fraction reads a point and decimals, if they come next, as nanoseconds.
func (s *scanner) fraction() int64 {
	if !s.skip(".,") {
		return 0
	}
	nanos, digits := s.number(9)
	for ; digits < 9; digits++ {
		nanos *= 10
	}
	s.skipAll("0123456789")
	return nanos
}

var (
	months   = strings.Fields("january february march april may june july august september october november december")
	weekdays = strings.Fields("monday tuesday wednesday thursday friday saturday sunday")
	utcNames = []string{"z", "ut", "utc", "gmt"}
)

// word reads one of the names, or at least three letters of it, and returns its number from 1, or 0.
func (s *scanner) word(names []string) int64 {
	end := s.at
	for end < len(s.text) && s.text[end]|0x20-'a' < 26 {
		end++
	}
	word := s.text[s.at:end]
	if len(word) == 0 {
		return 0
	}
	i := slices.IndexFunc(names, func(name string) bool {
		return len(word) <= len(name) && len(word) >= min(3, len(name)) && strings.EqualFold(string(word), name[:len(word)])
	})
	if i >= 0 {
		s.at = end
	}
	return int64(i + 1)
}

// otherMonths are the names in German, French and Spanish. No start of one is that of another month in English.
var otherMonths = [][]string{
	strings.Fields("januar februar marz april mai juni juli august september oktober november dezember"),
	strings.Fields("janvier fevrier mars avril mai juin juillet aout septembre octobre novembre decembre"), //nolint:misspell // French
	strings.Fields("enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre"),
	{2: "mrz"},
}

func (s *scanner) month() int64 {
	month := s.word(months)
	if rest := s.text[s.at:]; len(rest) >= 3 && bytes.EqualFold(rest[:3], []byte("jui")) && (len(rest) == 3 || rest[3]|0x20-'a' >= 26) {
		return month // it starts both June and July
	}
	for i := 0; month == 0 && i < len(otherMonths); i++ {
		month = s.word(otherMonths[i])
	}
	return month
}

var ordinals, linkingWords = []string{"st", "nd", "rd", "th"}, []string{"at", "of", "de", "um"}

// link passes over a word such as the "at" in "May 1 at 10:00", with the spaces around it.
func (s *scanner) link() {
	start := s.at
	if s.skipAll(", "); s.word(linkingWords) == 0 || s.peek() != ' ' {
		s.at = start
	}
}

// meridiem reads AM or p.m., and returns 1 or 2, or else 0.
func (s *scanner) meridiem() int64 {
	start, half := s.at, int64(0)
	if s.skip("Aa") {
		half = 1
	} else if s.skip("Pp") {
		half = 2
	}
	points := s.skip(".")
	if half == 0 || !s.skip("Mm") || s.peek()|0x20-'a' < 26 {
		s.at = start
		return 0
	} else if points {
		s.skip(".")
	}
	return half
}

// date returns a zero month if there is no date. eitherWay says that the month and day may be the other way round.
func (s *scanner) date(order Order) (d date, eitherWay bool) {
	const between = "-/., "
	if s.word(weekdays) > 0 {
		s.skipAll(between)
	}
	if d.month = s.month(); d.month > 0 {
		s.skipAll(between)
		d.day, _ = s.number(2)
		s.word(ordinals)
		d.year, _ = s.year()
		return d, false
	}
	first, digits := s.number(8)
	if digits == 8 && (s.done() || s.peek() == 'T' || s.peek() == ' ') && first >= 1678_00_00 && first < 2263_00_00 {
		return date{first / 10000, first / 100 % 100, first % 100}, false
	}
	s.word(ordinals)
	s.link()
	separator := s.peek()
	if digits == 0 || digits == 3 || digits > 4 || !s.skip(between) {
		return date{}, false
	}
	s.skip(" ")
	second, secondDigits := s.number(2)
	if secondDigits == 0 {
		second = s.month()
		s.link()
	}
	switch {
	case digits == 4 && s.skip(between):
		s.skip(" ")
		d.day, _ = s.number(2)
		return date{first, second, d.day}, false
	case digits == 4:
		return date{}, false
	}
	var yearDigits int
	d.year, yearDigits = s.year()
	if other := (date{century(first), second, d.year % 100}); digits == 2 && yearDigits == 2 && order == YearFirst {
		return other, false
	} else if digits == 2 && secondDigits == 2 && yearDigits == 2 && separator == '-' {
		s.yearFirst = other
	}
	switch {
	case d.year == noYear:
		return date{}, false
	case secondDigits == 0 || separator == '.' && second <= 12: // no country writes the month first with points
		return date{d.year, second, first}, false
	}
	return date{d.year, first, second}, true
}

// century returns the year from 1970 to 2069 that ends in two digits.
func century(year int64) int64 { return 1970 + (year+30)%100 }

// year reads a separator and a year of two or four digits, unless what comes next is an hour.
func (s *scanner) year() (year int64, digits int) {
	start := s.at
	if s.skipAll("-/., '"); s.at == start { // or Jan 2026 would be the 20th of January '26
		return noYear, 0
	}
	switch year, digits = s.number(4); {
	case digits == 4:
		return year, digits
	case digits == 2 && s.peek() != ':':
		return century(year), digits
	}
	s.at = start
	return noYear, 0
}

// clock reads a time of day, if there is one.
func (s *scanner) clock(c *Civil) bool {
	start := s.at
	compact := s.peek() == 'T'
	s.link()
	s.skipAll("Tt_:, -")
	hour, digits := s.number(2)
	if digits == 0 || !s.skip(":") && (!compact || s.peek()-'0' > 9) {
		s.skip(" ")
		if half := s.meridiem(); digits > 0 && half > 0 && hour <= 12 {
			c.Seconds = 3600 * (hour%12 + 12*(half-1))
		} else {
			s.at = start
		}
		return true
	}
	minute, digits := s.number(2)
	var second int64
	if s.skip(":") || compact && s.peek()-'0' <= 9 {
		second, digits = s.number(2)
		c.Nanos = s.fraction()
	}
	s.skip(" ")
	if half := s.meridiem(); half > 0 && hour <= 12 {
		hour = hour%12 + 12*(half-1)
	}
	c.Seconds = hour*3600 + minute*60 + second
	return digits > 0 && minute < 60 && second <= 60 && (hour < 24 || c.Seconds == 86400 && c.Nanos == 0)
}

// offset reads a zone, if one comes next.
func (s *scanner) offset() (seconds int64, ok bool) {
	named := s.skip("Z") || s.word(utcNames) > 0
	start, sign := s.at, int64(44)-int64(s.peek()) // '+' is 43 and '-' is 45
	if !s.skip("+-") {
		return 0, named
	}
	hours, digits := s.number(2)
	s.skip(":")
	minutes, _ := s.number(2)
	if digits == 0 || hours > 23 || minutes > 59 {
		s.at = start
		return 0, named
	}
	// Go and JavaScript follow the offset with the zone's name, which adds nothing.
	if rest := bytes.TrimLeft(s.text[s.at:], " "); len(rest) > 0 && (rest[0] == '(' || rest[0]-'A' < 26) {
		s.at = len(s.text)
	}
	return sign * (hours*3600 + minutes*60), true
}
