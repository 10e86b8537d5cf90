package moment

import (
	"bytes"
	"math"
	"strconv"
	"time"

	"github.com/varve-db/varve/internal/column"
)

// A spreadsheet counts days from the end of 1899. Only the counts for the years 1954 to 2119 are taken for dates.
const firstSerial, lastSerial, serialOf1970 = 20_000, 80_000, 25_569

// Serial reads a number as a spreadsheet's count of days.
func Serial(v column.Value) (c Civil, ok bool) {
	if v.Type != column.Int && v.Type != column.Float || !(v.Float() >= firstSerial && v.Float() < lastSerial) {
		return c, false
	}
	clock := partOfDay(v.Float())
	return Civil{Seconds: (int64(v.Float())-serialOf1970)*86400 + int64(clock/time.Second), Nanos: int64(clock % time.Second)}, true
}

// partOfDay returns the time that the fraction of a count of days stands for. Few times have an exact
// fraction, so it is the whole second that the decimals could have been rounded from, or else the nearest millisecond.
func partOfDay(days float64) time.Duration {
	var scratch [32]byte
	_, decimals, _ := bytes.Cut(strconv.AppendFloat(scratch[:0], days, 'f', -1, 64), []byte("."))
	seconds := (days - math.Floor(days)) * 86400
	if whole := math.Round(seconds); math.Abs(seconds-whole) <= 86400*math.Pow10(-len(decimals))/2 {
		return time.Duration(whole) * time.Second
	}
	return time.Duration(math.Round(seconds*1e3)) * time.Millisecond
}

// AppendClock appends the text of a value that looks like a time of day with no date. With fractions, 0.75 is 18:00.
func AppendClock(dst []byte, v column.Value, fractions bool) (text []byte, ok bool) {
	if fractions && v.Type.IsNumber() && v.Float() >= 0 && v.Float() < 1 {
		return time.Time{}.Add(min(partOfDay(v.Float()), 24*time.Hour-time.Millisecond)).AppendFormat(dst, "15:04:05.999"), true
	}
	s := scanner{text: v.Bytes}
	if _, digits := s.number(2); v.Type != column.Text || digits == 0 {
		return dst, false
	}
	s.skip(" ")
	return append(dst, v.Bytes...), s.peek() == ':' || s.meridiem() > 0
}
