// Package moment reads times as senders, spreadsheets and SQL literals spell them.
package moment

import (
	"bytes"
	"math"
	"strconv"
	"time"

	"github.com/varve-db/varve/internal/column"
)

// Order says how to read a date such as 01/02/2026.
type Order uint8

// With UnknownOrder, only dates that read one way can be read.
const (
	UnknownOrder Order = iota
	DayFirst
	MonthFirst
	YearFirst // of a year with two digits; one with four shows where it is
)

// A Parser reads times. The zero value reads them in UTC.
type Parser struct {
	Zone  *time.Location // of a time that names none
	Order Order
	Now   time.Time // gives the year of a time that has none

	// Ambiguous is set when a date was not read for want of an Order.
	Ambiguous bool
	// ZoneUnclear is set when a time was not read because several zones share its abbreviation.
	ZoneUnclear bool
	// Seen has bit 1<<order set for each Order that some date could only be read in.
	Seen uint8
}

// AskForZone ends the message about a time that was not read with ZoneUnclear.
const AskForZone = "several zones have that abbreviation; set timezone (--timezone) to the one that is meant"

// AskForOrder ends the message about a date that was Ambiguous.
func (p *Parser) AskForOrder() string {
	if p.Seen&(1<<YearFirst) != 0 {
		return "could have the year first or last; set date_order (--date-order) to ymd, dmy or mdy"
	}
	return "could have the day or the month first; set date_order (--date-order) to dmy or mdy"
}

// The seconds whose nanoseconds fit in a word: the years 1678 to 2262.
const minSeconds, maxSeconds = math.MinInt64/1_000_000_000 + 1, math.MaxInt64/1_000_000_000 - 1

// Nanos returns t in nanoseconds since 1970, or false if that does not fit in a word.
func Nanos(t time.Time) (int64, bool) {
	return t.UnixNano(), t.Unix() >= minSeconds && t.Unix() <= maxSeconds
}

// Value reads a text, or an epoch number, as nanoseconds since 1970.
func (p *Parser) Value(v column.Value) (int64, bool) {
	if v.Type == column.Text {
		if nanos, ok := p.Text(v.Bytes); ok {
			return nanos, true
		}
		return epoch(bytes.TrimSpace(v.Bytes))
	}
	var scratch [32]byte
	if v.Type == column.Float { // its shortest digits are what the sender wrote
		return epoch(strconv.AppendFloat(scratch[:0], v.Float(), 'f', -1, 64))
	}
	digits := v.Text(scratch[:0])
	if len(digits) == len("20060102") { // far more likely a date, if it is one, than seconds into 1970
		if nanos, ok := p.Text(digits); ok {
			return nanos, true
		}
	}
	return epoch(digits)
}

// epoch reads a number of seconds, milliseconds, microseconds or nanoseconds: whichever is
// coarsest and gives a year before about 5000. So each finer unit is read rightly from 1973 on.
func epoch(text []byte) (int64, bool) {
	text, negative := bytes.CutPrefix(text, []byte("-"))
	s := scanner{text: text}
	whole, digits := s.number(19)
	fraction := s.fraction()
	if digits == 0 || whole < 0 || !s.done() || text[len(text)-1]-'0' > 9 {
		return 0, false
	}
	unit := int64(1e9)
	for rest := whole; rest >= 1e11 && unit > 1; rest /= 1000 {
		unit /= 1000
	}
	if whole/(1e9/unit) > maxSeconds {
		return 0, false
	}
	nanos := whole*unit + fraction*unit/1e9
	if negative {
		return -nanos, true
	}
	return nanos, true
}

// Text reads a date, with or without a time of day and a zone, as nanoseconds since 1970.
func (p *Parser) Text(text []byte) (int64, bool) {
	c, ok := p.Civil(text)
	if !ok {
		return 0, false
	}
	return p.Instant(c)
}

// Instant returns a date and time as nanoseconds since 1970.
func (p *Parser) Instant(c Civil) (int64, bool) {
	if !c.HasOffset && p.Zone != nil && p.Zone != time.UTC {
		return Nanos(InZone(time.Unix(c.Seconds, c.Nanos), p.Zone))
	}
	seconds := c.Seconds - c.Offset
	return seconds*1e9 + c.Nanos, seconds >= minSeconds && seconds <= maxSeconds
}

// InZone returns the instant at which the clocks of a zone show what wall shows in UTC. As in
// PostgreSQL, a time that a clock change skips or repeats is read with the smaller offset.
func InZone(wall time.Time, zone *time.Location) time.Time {
	offset := func(t time.Time) time.Duration {
		_, seconds := t.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before, after := offset(wall.Add(-24*time.Hour)), offset(wall.Add(24*time.Hour))
	if t := wall.Add(-after); offset(t) == after {
		return t
	}
	return wall.Add(-before)
}

// FirstInZone is InZone for the start of a period: the first instant at which the clocks show that time, or have jumped past it.
func FirstInZone(wall time.Time, zone *time.Location) time.Time {
	t := InZone(wall, zone)
	changed, _ := t.In(zone).ZoneBounds()
	if !Wall(t, zone).Equal(wall) {
		return changed
	}
	_, before := changed.Add(-time.Second).Zone()
	if earlier := wall.Add(-time.Duration(before) * time.Second); earlier.Before(t) && Wall(earlier, zone).Equal(wall) {
		return earlier
	}
	return t
}

// Wall is the reverse of InZone.
func Wall(t time.Time, zone *time.Location) time.Time {
	_, seconds := t.In(zone).Zone()
	return t.Add(time.Duration(seconds) * time.Second).UTC()
}
