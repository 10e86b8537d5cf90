package logtime

import "bytes"

// clock reads a time of day and a numeric zone.
func (s *Stamp) clock(c *cursor) bool {
	var hourDigits, digits int
	if s.hour, hourDigits = c.number(2); hourDigits == 0 || !c.skip(':') {
		return false
	}
	if s.minute, digits = c.number(2); digits == 0 {
		return false
	}
	if c.peek(0) == ':' && isDigit(c.peek(1)) {
		c.at++
		s.second, _ = c.number(2)
		s.fraction(c)
	} else if s.Weak = true; digits < 2 {
		return false
	}
	if half := c.peek(1) | 0x20; c.peek(0) == ' ' && (half == 'a' || half == 'p') && c.peek(2)|0x20 == 'm' && c.endsWord(3) && s.hour <= 12 {
		if s.hour, s.Meridiem, c.at = s.hour%12, true, c.at+3; half == 'p' {
			s.hour += 12
		}
	}
	s.numericZone(c)
	return true
}

// compactClock reads one without colons, and stays where it is if there is none.
func (s *Stamp) compactClock(c *cursor) bool {
	ahead := *c
	clock, digits := ahead.number(7)
	if digits != 6 {
		return false
	}
	*c, s.hour, s.minute, s.second = ahead, clock/10000, clock/100%100, clock%100
	s.fraction(c)
	s.numericZone(c)
	return true
}

func (s *Stamp) fraction(c *cursor) {
	mark, ahead := c.peek(0), cursor{c.text, c.at + 1}
	value, digits := ahead.number(9)
	switch {
	case digits == 0:
		return
	case mark == ':' && digits <= 3: // a count of milliseconds, which some do not pad
		digits = 3
	case mark != '.' && (mark != ',' && mark != ':' || digits%3 != 0):
		return
	}
	for ; digits < 9; digits++ {
		value *= 10
	}
	for isDigit(ahead.peek(0)) {
		ahead.at++
	}
	*c, s.nanos = ahead, value
}

// numericZone reads Z or an offset. After a space, only what no message would start with is one.
func (s *Stamp) numericZone(c *cursor) {
	if c.skip('Z') {
		s.HasOffset = true
		return
	}
	ahead := *c
	apart := ahead.skip(' ')
	west := ahead.skip('-')
	if !west && !ahead.skip('+') {
		return
	}
	hours, digits := ahead.number(2)
	if ahead.peek(0) == ':' && isDigit(ahead.peek(1)) {
		ahead.at++
	}
	minutes, more := ahead.number(3)
	if digits != 2 || hours > 14 || minutes%15 != 0 || minutes > 45 || more != 2 && (more != 0 || apart && ahead.peek(1) != '[' && ahead.peek(0) != ']') {
		return
	}
	if *c, s.HasOffset, s.offset = ahead, true, hours*60+minutes; west {
		s.offset = -s.offset
	}
}

// unclear marks an abbreviation that several zones share, or that has meant several offsets.
const unclear = 1

// zones are minutes east of UTC.
var zones = map[string]int{
	"UTC": 0, "GMT": 0, "WET": 0, "WEST": 60, "CET": 60, "CEST": 120, "MET": 60, "MEST": 120, "EET": 120, "EEST": 180, "MSK": 180,
	"SAST": 120, "PKT": 300, "WIB": 420, "HKT": 480, "SGT": 480, "AWST": 480, "JST": 540, "KST": 540,
	"ACST": 570, "ACDT": 630, "AEST": 600, "AEDT": 660, "NZST": 720, "NZDT": 780, "BRT": -180,
	"EST": -300, "EDT": -240, "CDT": -300, "MST": -420, "MDT": -360, "PST": -480, "PDT": -420, "AKST": -540, "AKDT": -480, "HST": -600,
	"CST": unclear, "IST": unclear, "IDT": unclear, "BST": unclear, "AST": unclear, "ADT": unclear, "NST": unclear, "NDT": unclear,
	"SST": unclear, "ICT": unclear, "WAT": unclear, "CAT": unclear, "EAT": unclear, "WITA": unclear, "WIT": unclear,
}

var regions = map[string]bool{
	"Africa": true, "America": true, "Asia": true, "Atlantic": true, "Australia": true, "Europe": true, "Indian": true, "Pacific": true, "US": true, "Etc": true,
}

// TakeZone reads the name of a zone, if one follows the time after a space, and returns the rest.
func (s *Stamp) TakeZone(text []byte) []byte {
	if len(text) < 4 || text[0] != ' ' || text[1]-'A' >= 26 || s.Form == Epoch {
		return text
	}
	c := cursor{text, 1}
	for isLetter(c.peek(0)) {
		c.at++
	}
	name := text[1:c.at]
	if end := bytes.IndexByte(text[:min(len(text), 40)], ']'); c.peek(0) == '/' && end > 0 && regions[string(name)] { // as PHP writes it
		s.text = text[1:end]
		return text[end:]
	}
	offset, known := zones[string(name)]
	switch {
	case !known || !c.endsWord(0) && (offset != 0 || c.peek(0) != '-' || !isDigit(c.peek(1))):
		return text
	case s.HasOffset || s.Form == NoDate: // Go writes both
	case offset == unclear:
		s.text = name
	default:
		if s.HasOffset, s.offset = true, offset; offset == 0 { // as in GMT+0100
			s.numericZone(&c)
		}
	}
	return text[c.at:]
}
