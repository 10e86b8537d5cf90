// Package logtime finds the time that a line of a log starts with. Package moment reads a time whose extent
// is known; this one finds the extent, knows the spellings that only logs have, and hands on one that moment reads.
package logtime

import "bytes"

// Form is how a Stamp gave its date.
type Form uint8

// The forms.
const (
	None      Form = iota
	YearFirst      // 2026-01-31
	Named          // 31/Jan/2026, Jan 31 2026
	NoYear         // Jan 31, 01-31
	EitherWay      // 01/02/2026, which has the day or the month first
	ThreeWays      // 26/01/02, which may also have the year first
	ShortYear      // 260131
	NoDate         // only the time of day
	Epoch
)

// A Stamp is a time as a line spells it.
type Stamp struct {
	Form Form
	// Weak says that the text could well be something else, unless a level follows.
	Weak bool
	// Meridiem says that it has AM or PM, and HasOffset that it has a numeric zone or one whose name is clear.
	Meridiem, HasOffset bool

	separator                   byte // of the date
	year, month, day            int  // for EitherWay and ThreeWays, month, day and year are the three numbers as written
	hour, minute, second, nanos int
	offset                      int    // minutes east of UTC
	text                        []byte // of an Epoch or a NoDate, or the name of a zone that gives no offset
}

// A cursor reads a text from its start. A method that fails may have moved it.
type cursor struct {
	text []byte
	at   int
}

func (c *cursor) peek(ahead int) byte {
	if at := c.at + ahead; at < len(c.text) {
		return c.text[at]
	}
	return 0
}

func (c *cursor) skip(b byte) bool {
	if c.at < len(c.text) && c.text[c.at] == b {
		c.at++
		return true
	}
	return false
}

func isDigit(b byte) bool  { return b-'0' <= 9 }
func isLetter(b byte) bool { return b|0x20-'a' < 26 }

// endsWord reports whether a word ends so far ahead, and does not go on as the name of a host, a program or a field might. An offset may follow.
func (c *cursor) endsWord(ahead int) bool {
	switch next, then := c.peek(ahead), c.peek(ahead+1); {
	case next == '-' && isDigit(then):
		return isDigit(c.peek(ahead+2)) && (c.peek(ahead+3) == ':' || isDigit(c.peek(ahead+3))) && isDigit(c.peek(ahead+4))
	case next == '-' || next == '.':
		return !isLetter(then) && !isDigit(then)
	default:
		return !isLetter(next) && !isDigit(next) && next != '_' && next != '='
	}
}

func (c *cursor) number(most int) (value, digits int) {
	for ; digits < most && isDigit(c.peek(0)); digits++ {
		value = value*10 + int(c.text[c.at]-'0')
		c.at++
	}
	return value, digits
}

const months, weekdays = "janfebmaraprmayjunjulaugsepoctnovdec", "montuewedthufrisatsun"

// name reads one of a list of three-letter names, and returns its number from 1, or 0.
func (c *cursor) name(names string) int {
	if !isLetter(c.peek(0)) || isLetter(c.peek(3)) {
		return 0
	}
	first, second, third := c.peek(0)|0x20, c.peek(1)|0x20, c.peek(2)|0x20
	for i := 0; i+2 < len(names); i += 3 {
		if names[i] == first && names[i+1] == second && names[i+2] == third {
			c.at += 3
			return i/3 + 1
		}
	}
	return 0
}

// Scan reads the time that a text starts with, and returns what follows. If there is none, the Form is None.
// It reads no name of a zone, which might be the next word; see TakeZone.
func (s *Stamp) Scan(text []byte) (rest []byte, ok bool) {
	*s = Stamp{}
	c := cursor{text: text}
	if isDigit(c.peek(0)) {
		ok = s.numeric(&c)
	} else {
		ok = s.worded(&c)
	}
	return s.end(&c, ok)
}

// ScanKlog is Scan for 0131 15:04:05.000000, with or without a year in front.
func (s *Stamp) ScanKlog(text []byte) (rest []byte, ok bool) {
	c := cursor{text: text}
	date, digits := c.number(8)
	if *s = (Stamp{Form: NoYear, year: date / 10000, month: date / 100 % 100, day: date % 100}); digits == 8 {
		s.Form = YearFirst
	}
	return s.end(&c, (digits == 4 || digits == 8) && c.skip(' ') && s.clock(&c))
}

func (s *Stamp) end(c *cursor, ok bool) ([]byte, bool) {
	if next := c.peek(0); !ok || isDigit(next) || isLetter(next) {
		s.Form = None
		return c.text, false
	}
	return c.text[c.at:], true
}

// worded reads a time that starts with the name of a day or a month.
func (s *Stamp) worded(c *cursor) bool {
	weekday := c.name(weekdays) > 0
	if weekday {
		if c.skip(','); !c.skip(' ') {
			return false
		} else if isDigit(c.peek(0)) {
			return s.numeric(c)
		}
	}
	if s.month = c.name(months); s.month == 0 || !c.skip(' ') {
		return false
	}
	c.skip(' ')
	s.Form = NoYear
	s.day, _ = c.number(2)
	if c.skip(','); s.day == 0 || !c.skip(' ') {
		return false
	}
	if ahead := *c; isDigit(c.peek(3)) && isDigit(c.peek(2)) && isDigit(c.peek(1)) {
		s.year, _ = ahead.number(4)
		ahead.skip(',')
		ahead.skip(' ')
		s.Form, *c = Named, ahead
	}
	if !s.clock(c) {
		return false
	}
	if weekday { // as in Sat Jan 31 15:04:05 UTC 2026
		c.at = len(c.text) - len(s.TakeYear(s.TakeZone(c.text[c.at:])))
	}
	return true
}

// TakeYear reads the year that follows a time without one, if it does, and returns the rest.
func (s *Stamp) TakeYear(text []byte) []byte {
	c := cursor{text: text}
	if s.Form == NoYear && c.skip(' ') {
		if year, _ := c.number(5); year >= 1970 && year < 2100 && bytes.IndexByte([]byte(" ]:\t\x00"), c.peek(0)) >= 0 && !endsAddress(text[c.at:]) {
			s.Form, s.year = Named, year
			return text[c.at:]
		}
	}
	return text
}

// endsAddress reports whether a text starts with the rest of an IPv6 address, as after the 2001 of 2001:db8::1.
func endsAddress(text []byte) bool {
	first, _, _ := bytes.Cut(text[:min(len(text), 40)], []byte(" "))
	return bytes.Count(first, []byte(":")) > 1 && len(bytes.Trim(first, "0123456789abcdefABCDEF:")) == 0
}

// numeric reads a time that starts with a digit.
func (s *Stamp) numeric(c *cursor) bool {
	start := c.at
	first, digits := c.number(14)
	switch s.separator = c.peek(0); {
	case digits == 10 && c.text[start] == '1', digits == 13 && c.text[start] == '1':
		s.Form, s.Weak = Epoch, true
		if c.peek(0) == '.' && isDigit(c.peek(1)) {
			c.at++
			_, decimals := c.number(9)
			s.Weak = decimals < 3
		}
		s.text = c.text[start:c.at]
		return true
	case digits == 8 || digits == 6:
		if s.Form, s.year, s.month, s.day = YearFirst, first/10000, first/100%100, first%100; digits == 6 {
			s.Form, s.year, s.Weak = ShortYear, fullYear(s.year), true
		}
		return s.year >= 1970 && s.year < 2100 && s.month <= 12 && s.gap(c) && (s.compactClock(c) || s.clock(c))
	case digits <= 2 && s.separator == ':':
		c.at = start
		ok := s.clock(c)
		s.Form, s.Weak, s.text = NoDate, true, c.text[start:c.at]
		return ok
	case digits > 4 || digits == 3 || bytes.IndexByte([]byte("-/. "), s.separator) < 0:
		return false
	}
	c.at++
	second, secondDigits := c.number(2)
	if secondDigits == 0 {
		second = c.name(months)
	}
	if second == 0 || secondDigits > 0 && s.separator == ' ' {
		return false
	} else if !c.skip(s.separator) {
		s.Form, s.Weak, s.month, s.day = NoYear, true, first, second
		return digits == 2 && secondDigits == 2 && s.separator == '-' && c.skip(' ') && s.clock(c)
	}
	switch third, thirdDigits := c.number(4); {
	case digits == 4 && (thirdDigits == 1 || thirdDigits == 2):
		s.Form, s.year, s.month, s.day = YearFirst, first, second, third
	case digits == 4 || thirdDigits != 2 && thirdDigits != 4:
		return false
	case secondDigits == 0:
		s.Form, s.year, s.month, s.day = Named, fullYear(third), second, first
	case thirdDigits == 4:
		s.Form, s.month, s.day, s.year = EitherWay, first, second, third
	default:
		s.Form, s.month, s.day, s.year = ThreeWays, first, second, third
	}
	return s.gap(c) && s.clock(c)
}

func fullYear(year int) int {
	if year < 100 {
		return 1970 + (year+30)%100
	}
	return year
}

// gap passes over what lies between a date and a time of day.
func (*Stamp) gap(c *cursor) bool {
	start := c.at
	for c.at < start+3 && bytes.IndexByte([]byte("T _:,-\t"), c.peek(0)) >= 0 {
		c.at++
	}
	return c.at > start
}
