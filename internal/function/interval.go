package function

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/moment"
)

// units gives the length of each unit of time, under its full singular name.
var units = map[string]column.Span{
	"nanosecond": {Nanos: 1}, "microsecond": {Nanos: 1e3}, "millisecond": {Nanos: 1e6}, "second": {Nanos: 1e9},
	"minute": {Nanos: 60e9}, "hour": {Nanos: 3600e9}, "day": {Days: 1}, "week": {Days: 7},
	"month": {Months: 1}, "quarter": {Months: 3}, "year": {Months: 12}, "decade": {Months: 120}, "century": {Months: 1200}, "millennium": {Months: 12000},
}

var unitAliases = map[string]string{
	"ns": "nanosecond", "us": "microsecond", "usec": "microsecond", "ms": "millisecond", "msec": "millisecond", "s": "second", "sec": "second",
	"m": "minute", "min": "minute", "h": "hour", "hr": "hour", "d": "day", "w": "week", "mon": "month", "y": "year", "yr": "year",
	"centurie": "century", "millennia": "millennium",
}

// unitName returns the full singular name for any spelling of a unit.
func unitName(word string) string {
	word = strings.ToLower(word)
	if len(word) > 2 {
		word = strings.TrimSuffix(word, "s")
	}
	return cmp.Or(unitAliases[word], word)
}

var (
	intervalPart = regexp.MustCompile(`^[\s,@]*([+-]?)\s*(?:(\d+):(\d\d)(?::(\d\d(?:\.\d*)?))?|(\d+\.?\d*|\.\d+)\s*([a-z]*))`)
	isoInterval  = regexp.MustCompile(`^p((?:[\d.]+[ymwd])*)(?:t((?:[\d.]+[hms])+))?$`)
)

// parseInterval reads forms such as "1 day 2 hours", "90s", "01:30:00", "3 days ago" and "PT5M".
func parseInterval(s string) (total column.Span, ok bool) {
	s, ago := strings.CutSuffix(strings.ToLower(s), " ago")
	if iso := isoInterval.FindStringSubmatch(s); iso != nil {
		s = strings.ReplaceAll(iso[1], "m", "mon") + iso[2]
	}
	for ok = s != ""; ok && s != ""; {
		part := intervalPart.FindStringSubmatch(s)
		if part == nil {
			return total, false
		}
		// A number without a unit is seconds at the end, days before a time of day, and otherwise a mistake, such as a date.
		if s = s[len(part[0]):]; part[5] != "" && part[6] == "" && s != "" {
			next := intervalPart.FindStringSubmatch(s)
			part[6], ok = "day", next != nil && next[2] != "" && strings.HasSuffix(part[0], " ")
		}
		for i, unit := range [...]string{"hour", "minute", "second", cmp.Or(unitName(part[6]), "second")} {
			if number := part[2+i]; number != "" {
				count, _ := strconv.ParseFloat(part[1]+number, 64)
				length, known := units[unit]
				if length.Months >= 12 { // a fraction of a year is whole months
					length, count = units["month"], math.RoundToEven(count*float64(length.Months))
				}
				scaled, fits := scaleSpan(length, count*float64(1-2*column.Bit(ago)))
				sum, sumFits := addSpans(total, scaled)
				total, ok = sum, ok && known && fits && sumFits
			}
		}
	}
	return total, ok
}

func spanValue(s column.Span) column.Value { return column.Value{Type: interval, Bytes: s.Append(nil)} }

func spanOf(months, days, nanos float64) (column.Span, bool) {
	fits := min(months, days) >= math.MinInt32 && max(months, days) <= math.MaxInt32 && nanos >= -(1<<63) && nanos < 1<<63
	return column.Span{Months: int32(months), Days: int32(days), Nanos: int64(nanos)}, fits
}

func addSpans(a, b column.Span) (column.Span, bool) {
	sum, ok := spanOf(float64(a.Months)+float64(b.Months), float64(a.Days)+float64(b.Days), 0)
	var err error
	sum.Nanos, err = addInts(a.Nanos, b.Nanos)
	return sum, ok && err == nil
}

// scaleSpan multiplies each part, carrying a fraction of a month into days, and of a day into hours.
func scaleSpan(s column.Span, factor float64) (column.Span, bool) {
	return carried(float64(s.Months)*factor, float64(s.Days)*factor, float64(s.Nanos)*factor)
}

func carried(months, days, nanos float64) (column.Span, bool) {
	months, monthPart := math.Modf(months)
	days, dayPart := math.Modf(days)
	moreDays, part := math.Modf(math.Round(30*monthPart*1e9) / 1e9)
	lastDay, part := math.Modf(math.Round((dayPart+part)*86400e6) / 86400e6)
	return spanOf(months, days+moreDays+lastDay, math.Round(nanos+math.Round(part*86400e6)*1e3))
}

func negated(s column.Span) (column.Span, bool) {
	return column.Span{Months: -s.Months, Days: -s.Days, Nanos: -s.Nanos}, min(s.Months, s.Days) > math.MinInt32 && s.Nanos > math.MinInt64
}

func orUTC(zone *time.Location) *time.Location { return cmp.Or(zone, time.UTC) }

// shift adds an interval to a time, counting months and days on the clocks of a zone, where nil is UTC.
// A day that the new month lacks becomes its last.
func shift(nanos int64, s column.Span, zone *time.Location) (int64, error) {
	t := time.Unix(0, nanos).UTC()
	onWall := func(move func(time.Time) time.Time) time.Time {
		if zone == nil {
			return move(t)
		}
		return moment.InZone(move(moment.Wall(t, zone)), zone).UTC()
	}
	if s.Months != 0 {
		t = onWall(func(t time.Time) time.Time {
			first := t.AddDate(0, 0, 1-t.Day()).AddDate(0, int(s.Months), 0)
			return first.AddDate(0, 0, min(t.Day(), first.AddDate(0, 1, -1).Day())-1)
		})
	}
	if s.Days != 0 {
		t = onWall(func(t time.Time) time.Time { return time.Unix(t.Unix()+int64(s.Days)*86400, int64(t.Nanosecond())) })
	}
	nanos, ok := moment.Nanos(t.Add(time.Duration(s.Nanos)))
	return nanos, timeRange(ok)
}

func toSpan(f func(args []column.Value) (column.Span, bool)) Kernel {
	return eachRow(func(_ Context, args []column.Value, out *column.Vector) error {
		span, ok := f(args)
		if !ok {
			return outOfRange(interval)
		}
		out.Data = span.Append(out.Data)
		out.EndBytes()
		return nil
	})
}

// shifts defines adding an interval to a value of type t, and subtracting one from it.
func shifts(t, result column.Type) []*Scalar {
	shifting := func(at int, direct func(column.Span) (column.Span, bool)) Kernel {
		return eachRow(func(c Context, args []column.Value, out *column.Vector) error {
			span, ok := direct(column.SpanOf(args[1-at].Bytes))
			if !ok {
				return outOfRange(interval)
			}
			v, err := convert(args[at], result, nil, nil)
			if err == nil {
				v.Word, err = shift(v.Word, span, c.Zone)
			}
			out.Append(v)
			return err
		})
	}
	forward := func(s column.Span) (column.Span, bool) { return s, true }
	return []*Scalar{
		zoned(define("+", result, shifting(0, forward), t, interval)), zoned(define("+", result, shifting(1, forward), interval, t)),
		zoned(define("-", result, shifting(0, negated), t, interval)),
	}
}

func intervals() (list []*Scalar) {
	span := func(v column.Value) column.Span { return column.SpanOf(v.Bytes) }
	for _, t := range []column.Type{instant, local} {
		list = append(list,
			define("-", interval, toSpan(func(args []column.Value) (column.Span, bool) {
				nanos, err := subtractInts(args[0].Word, args[1].Word)
				return column.Span{Days: int32(nanos / column.Day), Nanos: nanos % column.Day}, err == nil
			}), t, t))
		list = append(list, shifts(t, t)...)
	}
	shiftDays := func(sign int64) Kernel {
		return eachPair(func(a, b int64) (int64, error) {
			const first, last = -719_162, 2_932_896 // the years 1 to 9999, whose dates can be read back from text
			if day := a + sign*b; min(a, b) < first-last || max(a, b) > last-first || day < first || day > last {
				return 0, outOfRange(date)
			}
			return a + sign*b, nil
		})
	}
	divide := toSpan(func(a []column.Value) (column.Span, bool) { return scaleSpan(span(a[0]), 1/a[1].Float()) })
	list = append(list,
		define("-", bigint, eachPair(subtractInts), date, date),
		define("+", date, shiftDays(1), date, bigint), define("+", date, shiftDays(1), bigint, date), define("-", date, shiftDays(-1), date, bigint),
		define("+", interval, toSpan(func(a []column.Value) (column.Span, bool) { return addSpans(span(a[0]), span(a[1])) }), interval, interval),
		define("-", interval, toSpan(func(a []column.Value) (column.Span, bool) {
			opposite, ok := negated(span(a[1]))
			difference, fits := addSpans(span(a[0]), opposite)
			return difference, ok && fits
		}), interval, interval),
		define("-", interval, toSpan(func(a []column.Value) (column.Span, bool) { return negated(span(a[0])) }), interval),
		define("*", interval, toSpan(func(a []column.Value) (column.Span, bool) { return scaleSpan(span(a[0]), a[1].Float()) }), interval, double),
		define("*", interval, toSpan(func(a []column.Value) (column.Span, bool) { return scaleSpan(span(a[1]), a[0].Float()) }), double, interval),
		define("/", interval, func(c Context, args []*column.Vector, out *column.Vector) error {
			if slices.Contains(column.Floats(c.words(args[1])), 0) {
				return divisionByZero()
			}
			return divide(c, args, out)
		}, interval, double))
	return append(list, shifts(date, local)...)
}
