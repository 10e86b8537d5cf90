package function

import (
	"bytes"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

// readWidths gives the usual digits of each number that a template can read. They are all that is read if another number follows at once.
var readWidths = map[string]int{
	"YYYY": 4, "YYY": 3, "YY": 2, "Y": 1, "MM": 2, "DDD": 3, "DD": 2, "D": 1, "J": 7, "HH24": 2, "HH12": 2, "HH": 2, "MI": 2, "SS": 2, "SSSS": 5, "SSSSS": 5,
	"MS": 3, "US": 6, "FF1": 1, "FF2": 2, "FF3": 3, "FF4": 4, "FF5": 5, "FF6": 6, "TZM": 2,
}

func timeReader(t column.Type) func(column.Value) (reader, error) {
	return func(template column.Value) (reader, error) {
		pieces, err := piecesOf(template.Bytes)
		for _, p := range pieces {
			if p.field != "" && readWidths[p.field] == 0 && !strings.Contains(" MONTH MON DAY DY AM PM A.M. P.M. TZ TZH OF ", " "+p.field+" ") {
				return nil, badArgument("the field %s can be written, but not read", fault.Quote(p.spelled))
			}
		}
		return func(c Context, b []byte) (column.Value, bool) {
			s := timeScanner{rest: b, year: 1, month: 1, day: 1}
			for i, p := range pieces {
				if len(s.rest) > 0 && !s.read(p, i+1 < len(pieces) && readWidths[pieces[i+1].field] > 0 && !p.trimmed && p.ordinal == "") {
					return column.Value{}, false
				}
			}
			return s.value(t, c.Zone)
		}, err
	}
}

type timeScanner struct {
	rest                                   []byte
	year, month, day, dayOfYear            int64
	hour, minute, second, ofDay, nanos     int64
	afternoon, twelveHours, zoned, western bool
	offset, east                           int64 // minutes, and their sign
}

func isAlphanumeric(c byte) bool { return c-'0' <= 9 || c|0x20-'a' < 26 || c >= utf8.RuneSelf }

func (s *timeScanner) number(most int) (n int64, digits int) {
	for ; digits < most && len(s.rest) > 0 && s.rest[0]-'0' <= 9; digits++ {
		n, s.rest = 10*n+int64(s.rest[0]-'0'), s.rest[1:]
	}
	return n, digits
}

func (s *timeScanner) skip(word string) bool {
	found := len(word) <= len(s.rest) && strings.EqualFold(word, string(s.rest[:len(word)]))
	if found {
		s.rest = s.rest[len(word):]
	}
	return found
}

func (s *timeScanner) read(p piece, abuts bool) bool {
	if p.field == "" {
		// A separator stands for any or none, and other text for as many characters. A minus that it stands for may be the zone's.
		for _, r := range p.spelled {
			if r >= utf8.RuneSelf || isAlphanumeric(byte(r)) || len(s.rest) > 0 && !isAlphanumeric(s.rest[0]) {
				s.western = len(s.rest) > 0 && s.rest[0] == '-' && r != '-'
				s.rest = s.rest[skipChars(s.rest, 1):]
			}
		}
		return true
	}
	s.rest = bytes.TrimLeft(s.rest, " ")
	width := readWidths[p.field]
	if width == 0 {
		return s.readWord(p.field)
	} else if !abuts {
		width = 9
	}
	n, digits := s.number(width)
	if p.ordinal != "" {
		s.rest = s.rest[skipChars(s.rest, 2):]
	}
	s.set(p.field, n, digits)
	return digits > 0
}

func (s *timeScanner) set(field string, n int64, digits int) {
	switch field {
	case "YYYY":
		s.year = n
	case "YYY", "YY", "Y": // the year nearest to 2020
		switch s.year = n; {
		case digits >= 4:
		case n < 70 || n >= 100 && n < 520:
			s.year += 2000
		case n < 100:
			s.year += 1900
		default:
			s.year += 1000
		}
	case "MM":
		s.month = n
	case "DD":
		s.day = n
	case "DDD":
		s.dayOfYear = n
	case "J":
		t := time.Unix((n-julianEpoch)*86400, 0).UTC()
		s.year, s.month, s.day = int64(t.Year()), int64(t.Month()), int64(t.Day())
	case "HH24", "HH12", "HH":
		s.hour, s.twelveHours = n, s.twelveHours || field != "HH24"
	case "MI":
		s.minute = n
	case "SS":
		s.second = n
	case "SSSS", "SSSSS":
		s.ofDay = n
	case "TZM":
		s.offset, s.zoned = s.offset+n, true
	case "D":
	default:
		s.nanos += n * int64(powersOfTen[9-digits])
	}
}

func (s *timeScanner) readWord(field string) bool {
	switch field {
	case "MONTH", "MON":
		for s.month = 12; s.month > 0; s.month-- {
			if name := time.Month(s.month).String(); field == "MONTH" && s.skip(name) || field == "MON" && s.skip(name[:3]) {
				return true
			}
		}
		return false
	case "DAY", "DY":
		for day := range time.Weekday(7) {
			if name := day.String(); field == "DAY" && s.skip(name) || field == "DY" && s.skip(name[:3]) {
				return true
			}
		}
		return false
	case "TZ", "TZH", "OF":
		if s.zoned = true; field == "TZ" && (s.skip("UTC") || s.skip("GMT") || s.skip("Z")) {
			return true
		}
		s.western = s.skip("-") || !s.skip("+") && s.western
		hours, digits := s.number(2)
		if s.offset += 60 * hours; field != "TZH" {
			s.skip(":")
			minutes, _ := s.number(2)
			s.offset += minutes
		}
		s.east = 1 - 2*column.Bit(s.western)
		return digits > 0
	}
	s.afternoon, s.twelveHours = s.skip("P"+field[1:]), true
	return s.afternoon || s.skip("A"+field[1:])
}

func (s *timeScanner) value(t column.Type, zone *time.Location) (column.Value, bool) {
	wall, ok := civil(s.year, s.month, s.day)
	if s.dayOfYear > 0 {
		wall = time.Date(wall.Year(), 1, int(s.dayOfYear), 0, 0, 0, 0, time.UTC)
		ok = ok && int64(wall.Year()) == s.year
	}
	if s.twelveHours {
		s.hour, ok = s.hour%12+12*column.Bit(s.afternoon), ok && s.hour >= 1 && s.hour <= 12
	}
	ok = ok && s.hour < 24 && s.minute < 60 && s.second < 60 && s.ofDay < 86400 && s.offset < 16*60
	if s.zoned && t == instant {
		s.minute, zone = s.minute-s.east*s.offset, nil
	}
	value, fits := fromWall(wall.Add(time.Duration((s.hour*3600+s.minute*60+s.second+s.ofDay)*1e9+s.nanos)), t, zone)
	return value, ok && fits
}
