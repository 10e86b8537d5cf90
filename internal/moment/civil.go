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
	s := scanner{text: bytes.TrimSpace(inASCII(text))}
	if s.skip("[") && bytes.HasSuffix(s.text, []byte("]")) {
		s.text = s.text[:len(s.text)-1]
	}
	d, eitherWay := s.date(p.Order)
	if d.month == 0 || !s.clock(&c) {
		return c, false
	}
	s.skipAll(" ")
	var zone []byte
	if c.Offset, c.HasOffset = s.offset(); !c.HasOffset && !s.done() {
		zone = s.abbreviation()
	}
	if d.year == noYear { // as in "Mon Jan 2 15:04:05 UTC 2006"
		s.skipAll(" ")
		if year, digits := s.number(4); digits == 4 {
			d.year = year
		} else if digits > 0 || p.Now.IsZero() {
			return c, false
		} else {
			d.year = nearestYear(d, p.Now)
		}
	}
	if !s.done() || p.mayBeYearFirst(d, s.yearFirst) || eitherWay && !p.settle(&d) || !d.valid() {
		return c, false
	} else if zone != nil {
		if c.Offset, c.HasOffset = p.offsetOf(zone, d.year); !c.HasOffset {
			return c, false
		}
	}
	c.Seconds += d.days() * 86400
	return c, true
}

// signs turns what word processors and East Asian dates have into the signs that the scanner knows.
var signs = strings.NewReplacer("\u00a0", " ", "\u202f", " ", "年", "-", "月", "-", "日", " ", "년", "-", "월", "-", "일", " ", "ä", "a", "é", "e", "û", "u")

func inASCII(text []byte) []byte {
	if !slices.ContainsFunc(text, func(c byte) bool { return c >= 0x80 }) {
		return text
	}
	return []byte(signs.Replace(string(text)))
}

// mayBeYearFirst reports whether a date such as 26-01-31 is years ahead as it was read, but not the other way round.
func (p *Parser) mayBeYearFirst(d, other date) bool {
	if p.Order != UnknownOrder || p.Now.IsZero() || !other.valid() {
		return false
	} else if next := int64(p.Now.Year() + 1); d.year <= next || other.year > next {
		return false
	}
	p.Ambiguous, p.Seen = true, p.Seen|1<<YearFirst
	return true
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
	case order == UnknownOrder || order == YearFirst:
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
