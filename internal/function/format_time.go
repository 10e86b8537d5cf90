package function

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

// A reading is what a time or an interval shows. An interval has no t.
type reading struct {
	t                                      time.Time
	year, month, day, hour, minute, second int
	nanos                                  int
}

func readingOf(v column.Value, zone *time.Location) (r reading) {
	if v.Type == interval {
		s := column.SpanOf(v.Bytes)
		return reading{year: int(s.Months / 12), month: int(s.Months % 12), day: int(s.Days),
			hour: int(s.Nanos / 3600e9), minute: int(s.Nanos / 60e9 % 60), second: int(s.Nanos / 1e9 % 60), nanos: int(s.Nanos % 1e9)}
	}
	t := time.Unix(0, v.Word).In(orUTC(zone))
	r.hour, r.minute, r.second = t.Clock()
	r.t, r.year, r.month, r.day, r.nanos = t, t.Year(), int(t.Month()), t.Day(), t.Nanosecond()
	return r
}

// number returns the value of a field that intervals have too, and its width; or a width of 0.
func (r *reading) number(field string) (n, width int) {
	switch field {
	case "YYYY":
		return r.year, 4
	case "YYY", "YY", "Y":
		return r.year % int(powersOfTen[len(field)]), len(field)
	case "MM":
		return r.month, 2
	case "DD":
		return r.day, 2
	case "HH24":
		return r.hour, 2
	case "HH", "HH12":
		return cmp.Or(r.hour%12, 12), 2
	case "MI":
		return r.minute, 2
	case "SS":
		return r.second, 2
	case "SSSS", "SSSSS":
		return r.hour*3600 + r.minute*60 + r.second, 1
	}
	if digits := fractionDigits(field); digits > 0 {
		return r.nanos / int(powersOfTen[9-digits]), digits
	}
	return 0, 0
}

func fractionDigits(field string) int {
	switch {
	case field == "MS":
		return 3
	case field == "US":
		return 6
	case strings.HasPrefix(field, "FF"):
		return int(field[2] - '0')
	}
	return 0
}

// julianEpoch is the Julian day of 1 January 1970.
const julianEpoch = 2440588

// calendarNumber is number for the fields that only times have.
func (r *reading) calendarNumber(field string) (n, width int) {
	isoYear, week := r.t.ISOWeek()
	_, offset := r.t.Zone()
	isoDay := int(r.t.Weekday()+6)%7 + 1
	switch field {
	case "IYYY", "IYY", "IY", "I":
		return isoYear % int(powersOfTen[len(field)]), len(field)
	case "IW":
		return week, 2
	case "ID":
		return isoDay, 1
	case "IDDD":
		return 7*(week-1) + isoDay, 3
	case "D":
		return int(r.t.Weekday()) + 1, 1
	case "DDD":
		return r.t.YearDay(), 3
	case "W":
		return (r.day + 6) / 7, 1
	case "WW":
		return (r.t.YearDay() + 6) / 7, 2
	case "Q":
		return (r.month + 2) / 3, 1
	case "CC":
		return (r.year + 99) / 100, 2
	case "J":
		return int(column.FloorDiv(r.t.Unix()+int64(offset), 86400)) + julianEpoch, 1
	}
	return 0, 0
}

// word returns the text of a field that is not a plain number, and the width to pad it to.
func (r *reading) word(field string) (word string, width int) {
	switch field {
	case "MONTH":
		return r.t.Month().String(), 9
	case "MON":
		return r.t.Format("Jan"), 0
	case "DAY":
		return r.t.Weekday().String(), 9
	case "DY":
		return r.t.Format("Mon"), 0
	case "RM":
		return strings.Fields("I II III IV V VI VII VIII IX X XI XII")[r.month-1], 4
	case "AM", "PM":
		return r.t.Format("PM"), 0
	case "A.M.", "P.M.":
		return r.t.Format("PM")[:1] + ".M.", 0
	case "AD", "BC":
		return "AD", 0
	case "A.D.", "B.C.":
		return "A.D.", 0
	case "Y,YYY":
		return fmt.Sprintf("%d,%03d", r.year/1000, r.year%1000), 0
	case "TZH":
		return r.t.Format("-07"), 0
	case "TZM":
		return r.t.Format("-0700")[3:], 0
	case "OF":
		return strings.TrimSuffix(r.t.Format("-07:00"), ":00"), 0
	}
	return r.t.Format("MST"), 0
}

// cased gives a word, which has a capital first, the case that its field is spelled in.
func cased(word, spelled string) string {
	switch spelled {
	case strings.ToUpper(spelled):
		return strings.ToUpper(word)
	case strings.ToLower(spelled):
		return strings.ToLower(word)
	}
	return word
}

func (p *piece) appendNumber(dst []byte, n, width int) []byte {
	if p.trimmed && fractionDigits(p.field) == 0 {
		width = 0
	}
	if n < 0 {
		dst, n = append(dst, '-'), -n
	}
	for ; width > 1 && n < int(powersOfTen[width-1]); width-- {
		dst = append(dst, '0')
	}
	if dst = strconv.AppendInt(dst, int64(n), 10); p.ordinal == "" {
		return dst
	} else if n%10 > 3 || n%100/10 == 1 {
		n = 0
	}
	return append(dst, cased([...]string{"th", "st", "nd", "rd"}[n%10], p.ordinal)...)
}

func timeWriter(fixed []column.Value) (Kernel, error) {
	pieces, err := piecesOf(fixed[0].Bytes)
	return building(func(c Context, dst []byte, args []column.Value) ([]byte, error) {
		r := readingOf(args[0], c.Zone)
		for i := range pieces {
			p := &pieces[i]
			if p.field == "" {
				dst = append(dst, p.spelled...)
			} else if n, width := r.number(p.field); width > 0 {
				dst = p.appendNumber(dst, n, width)
			} else if args[0].Type == interval {
				return nil, badArgument("an interval has no field %s", fault.Quote(p.spelled))
			} else if n, width := r.calendarNumber(p.field); width > 0 {
				dst = p.appendNumber(dst, n, width)
			} else if word, width := r.word(p.field); p.field != "TZ" || args[0].Type == instant {
				if dst = append(dst, cased(word, p.spelled)...); !p.trimmed {
					dst = append(dst, bytes.Repeat([]byte(" "), max(width-len(word), 0))...)
				}
			}
		}
		return dst, nil
	}), err
}
