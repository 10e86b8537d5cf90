package moment

import (
	"bytes"
	"slices"
	"strings"
	"time"
)

// A Civil is a date and time as written.
type Civil struct {
	Seconds, Nanos int64 // since 1970 on the writer's clock
	Offset         int64 // seconds east of UTC
	HasOffset      bool
}

type date struct{ year, month, day int64 }

const noYear = -1

// Civil reads RFC 3339 and its near misses, the times of Apache, syslog and mail, and a spreadsheet's dates.
func (p *Parser) Civil(text []byte) (c Civil, ok bool) {
	const longest = 80
	if len(text) > longest {
		return c, false
	} else if c, ok = inUTC(text); ok {
		return c, true
	}
	s := scanner{text: bytes.TrimSpace(text)}
	if s.skip("[") && bytes.HasSuffix(s.text, []byte("]")) {
		s.text = s.text[:len(s.text)-1]
	}
	d, eitherWay := s.date()
	if d.month == 0 || !s.clock(&c) {
		return c, false
	}
	s.skipAll(" ")
	if c.Offset, c.HasOffset = s.offset(); d.year == noYear { // as in "Mon Jan 2 15:04:05 UTC 2006"
		s.skipAll(" ")
		if year, digits := s.number(4); digits == 4 {
			d.year = year
		} else if digits > 0 || p.Now.IsZero() {
			return c, false
		} else {
			d.year = nearestYear(d, p.Now)
		}
	}
	if !s.done() || eitherWay && !p.settle(&d) || !d.valid() {
		return c, false
	}
	c.Seconds += d.days() * 86400
	return c, true
}

// inUTC reads the commonest spelling, as in 2006-01-02T15:04:05.999Z, several times faster than the general way.
func inUTC(text []byte) (Civil, bool) {
	if len(text) < 20 || text[len(text)-1] != 'Z' || [5]byte{text[4], text[7], text[10], text[13], text[16]} != [5]byte{'-', '-', 'T', ':', ':'} {
		return Civil{}, false
	}
	var worst byte
	pair := func(at int) int64 {
		tens, ones := text[at]-'0', text[at+1]-'0'
		worst = max(worst, tens, ones)
		return int64(10*tens + ones)
	}
	d, hour, minute, second := date{100*pair(0) + pair(2), pair(5), pair(8)}, pair(11), pair(14), pair(17)
	s := scanner{text: text[19 : len(text)-1]}
	if nanos := s.fraction(); s.done() && worst <= 9 && d.valid() && hour < 24 && minute < 60 && second < 60 {
		return Civil{Seconds: d.days()*86400 + hour*3600 + minute*60 + second, Nanos: nanos, HasOffset: true}, true
	}
	return Civil{}, false
}

// settle decides which of the first two numbers of a date, read as month and day, is which.
func (p *Parser) settle(d *date) bool {
	swapped := date{d.year, d.day, d.month}
	order := p.Order
	switch {
	case d.day == d.month || !d.valid() && !swapped.valid():
		return true
	case !swapped.valid():
		p.Seen |= 1 << MonthFirst
		return order != DayFirst
	case !d.valid():
		p.Seen |= 1 << DayFirst
		*d = swapped
		return order != MonthFirst
	case order == UnknownOrder:
		p.Ambiguous = true
		return false
	case order == DayFirst:
		*d = swapped
	}
	return true
}

// nearestYear returns the year that puts a date within the eleven months before now, or the one after.
func nearestYear(d date, now time.Time) int64 {
	soon := now.AddDate(0, 1, 0)
	if d.year = int64(soon.Year()); d.days()*86400 > soon.Unix() {
		return d.year - 1
	}
	return d.year
}

func (d date) valid() bool {
	if d.month < 1 || d.month > 12 || d.day < 1 {
		return false
	}
	return d.day <= 28 || d.days() < date{d.year + d.month/12, d.month%12 + 1, 1}.days()
}

// days counts from 1970, in years that start in March, so that a leap day comes last.
func (d date) days() int64 {
	year, month := d.year+400, d.month-3
	if month < 0 {
		year, month = year-1, month+12
	}
	return year*365 + year/4 - year/100 + year/400 + (153*month+2)/5 + d.day - 1 - 719468 - 146097
}

type scanner struct {
	text []byte
	at   int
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
	meridiem = []string{"am", "pm"}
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

// date returns a zero month if there is no date. eitherWay says that the month and day may be the other way round.
func (s *scanner) date() (d date, eitherWay bool) {
	const between = "-/., "
	if s.word(weekdays) > 0 {
		s.skipAll(between)
	}
	if d.month = s.word(months); d.month > 0 {
		s.skipAll(between)
		d.day, _ = s.number(2)
		d.year = s.year()
		return d, false
	}
	first, digits := s.number(8)
	if digits == 8 && (s.done() || s.peek() == 'T') && first >= 1678_00_00 && first < 2263_00_00 {
		return date{first / 10000, first / 100 % 100, first % 100}, false
	}
	separator := s.peek()
	if digits == 0 || digits == 3 || digits > 4 || !s.skip(between) {
		return date{}, false
	}
	s.skip(" ")
	second, secondDigits := s.number(2)
	if secondDigits == 0 {
		second = s.word(months)
	}
	switch {
	case digits == 4 && s.skip(between):
		d.day, _ = s.number(2)
		return date{first, second, d.day}, false
	case digits == 4:
		return date{}, false
	}
	switch d.year = s.year(); {
	case d.year == noYear:
		return date{}, false
	case secondDigits == 0 || separator == '.' && second <= 12: // no country writes the month first with points
		return date{d.year, second, first}, false
	}
	return date{d.year, first, second}, true
}

// year reads a separator and a year of two or four digits, unless what comes next is an hour.
func (s *scanner) year() int64 {
	start := s.at
	if s.skipAll("-/., "); s.at == start { // or Jan 2026 would be the 20th of January '26
		return noYear
	}
	switch year, digits := s.number(4); {
	case digits == 4:
		return year
	case digits == 2 && s.peek() != ':':
		return 1970 + (year+30)%100
	}
	s.at = start
	return noYear
}

// clock reads a time of day, if there is one.
func (s *scanner) clock(c *Civil) bool {
	start := s.at
	compact := s.peek() == 'T'
	s.skipAll("Tt_:, -")
	hour, digits := s.number(2)
	if digits == 0 || !s.skip(":") && (!compact || s.peek()-'0' > 9) {
		s.at = start
		return true
	}
	minute, digits := s.number(2)
	var second int64
	if s.skip(":") || compact && s.peek()-'0' <= 9 {
		second, digits = s.number(2)
		c.Nanos = s.fraction()
	}
	s.skip(" ")
	if s.peek() != 'Z' {
		if half := s.word(meridiem); half > 0 && hour <= 12 {
			hour = hour%12 + 12*(half-1)
		}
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
