package logtime

import (
	"bytes"
	"time"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/moment"
)

// A Setter gives events their time, as text in the field timestamp. So the builder applies the same rules as for
// any format: to zones, to the order of day and month, and to a time that cannot be. It lasts for one batch.
type Setter struct {
	Field *event.Field

	b      *event.Builder
	text   []byte
	warned [Epoch + 1]bool
	zone   *time.Location // the last that a line named
	// day is the last date that had no year, with the one that it was given.
	day struct{ year, month, day int }
}

// NewSetter returns a Setter for a builder.
func NewSetter(b *event.Builder) *Setter { return &Setter{Field: b.Named(column.TimeName), b: b} }

// YearComesFirst settles a date of three short numbers, for a layout that is known to write it so.
func (s *Stamp) YearComesFirst() {
	if s.Form == ThreeWays && s.day <= 12 && s.year <= 31 {
		s.Form, s.year, s.month, s.day = ShortYear, fullYear(s.month), s.day, s.year
	}
}

// Set gives the current event a time, found at an offset of the input. It warns of what it had to assume.
func (t *Setter) Set(stamp *Stamp, offset int) error {
	s, rules := *stamp, &t.b.Rules
	switch s.Form {
	case None:
		return nil
	case Epoch, NoDate:
		t.b.AddBytes(t.Field, column.Text, s.text)
		return nil
	case NoYear:
		if rules.Year != 0 {
			s.Form, s.year = Named, rules.Year
		} else {
			t.warn(NoYear, "the times have no year, and were taken to lie between eleven months ago and one month ahead; for an older log, set year (--year)")
			t.findYear(&s)
		}
	case ShortYear:
		t.warn(ShortYear, "dates such as 26/01/31 and 260131 were read as year, month and day")
	case ThreeWays:
		if rules.Order == moment.UnknownOrder {
			t.warn(ThreeWays, "dates of three short numbers, such as 31/01/26, were read with the year last")
		}
	}
	if s.text != nil {
		if err := t.findZone(&s, offset); err != nil {
			return err
		}
	}
	s.HasOffset = s.HasOffset || rules.Zone == nil // with Z, moment reads it fastest
	t.text = s.appendZone(s.appendClock(s.appendDate(t.text[:0])))
	t.b.AddBytes(t.Field, column.Text, t.text)
	return nil
}

func (t *Setter) warn(form Form, warning string) {
	if !t.warned[form] {
		t.warned[form] = true
		t.b.Warn("%s", warning)
	}
}

// findYear asks moment once for each date, and not for each line. It leaves a date that cannot be as it is.
func (t *Setter) findYear(s *Stamp) {
	if t.day.year == 0 || t.day.month != s.month || t.day.day != s.day {
		t.text = append(s.appendDate(t.text[:0]), "00:00:00"...)
		midnight, ok := t.b.Rules.Civil(t.text)
		if !ok {
			return
		}
		t.day.year, t.day.month, t.day.day = time.Unix(midnight.Seconds, 0).UTC().Year(), s.month, s.day
	}
	s.Form, s.year = Named, t.day.year
}

// findZone deals with a zone whose name alone gives no offset.
func (t *Setter) findZone(s *Stamp, offset int) (err error) {
	if bytes.IndexByte(s.text, '/') > 0 && (s.Form == Named || s.Form == YearFirst) {
		if t.zone == nil || t.zone.String() != string(s.text) {
			t.zone, err = moment.Zone(string(s.text))
		}
		if err == nil {
			wall := time.Date(s.year, time.Month(s.month), s.day, s.hour, s.minute, s.second, 0, time.UTC)
			s.HasOffset, s.offset = true, int(wall.Sub(moment.InZone(wall, t.zone))/time.Minute)
			return nil
		}
	}
	if t.b.Rules.Zone != nil {
		return nil
	}
	return fault.Invalid.New("ambiguous_zone", "line %d: %s does not say which time zone is meant; set timezone (--timezone) to a name such as Asia/Kolkata",
		t.b.LineOf(offset), fault.Quote(s.text))
}

func pair(dst []byte, n int) []byte { return append(dst, '0'+byte(n/10%10), '0'+byte(n%10)) }

func (s *Stamp) appendDate(dst []byte) []byte {
	switch {
	case s.Form == NoYear && s.month >= 1 && s.month <= 12:
		return append(pair(append(append(dst, months[3*s.month-3:3*s.month]...), ' '), s.day), ' ')
	case s.Form == NoYear:
		return append(pair(append(pair(dst, s.month), '-'), s.day), ' ')
	case s.Form == EitherWay || s.Form == ThreeWays:
		year := fullYear(s.year)
		dst = append(pair(append(pair(dst, s.month), s.separator), s.day), s.separator)
		return append(pair(pair(dst, year/100), year), ' ')
	}
	dst = append(pair(pair(dst, s.year/100), s.year), '-')
	return append(pair(append(pair(dst, s.month), '-'), s.day), 'T')
}

func (s *Stamp) appendClock(dst []byte) []byte {
	dst = pair(append(pair(append(pair(dst, s.hour), ':'), s.minute), ':'), s.second)
	if s.nanos > 0 {
		dst = append(dst, '.')
	}
	for rest := s.nanos; rest > 0; rest = rest % 1e8 * 10 {
		dst = append(dst, '0'+byte(rest/1e8))
	}
	return dst
}

func (s *Stamp) appendZone(dst []byte) []byte {
	switch {
	case !s.HasOffset:
		return dst
	case s.offset == 0:
		return append(dst, 'Z')
	case s.offset < 0:
		return pair(pair(append(dst, '-'), -s.offset/60), -s.offset%60)
	}
	return pair(pair(append(dst, '+'), s.offset/60), s.offset%60)
}
