package function

import (
	"cmp"
	"math"
	"time"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/moment"
)

var makingManual = Topic{"Making times and intervals", "", []Entry{
	{"make_date(year, month, day)", "A date.", "make_date(2026, 2, 28)", "2026-02-28"},
	{"make_timestamp(year, month, day, hour, minute, seconds), make_timestamptz(… [, zone])", "A time.", "make_timestamptz(2026, 7, 1, 12, 0, 0.5, 'Europe/Berlin')", "2026-07-01 10:00:00.5+00"},
	{"make_interval(years, months, weeks, days, hours, mins, secs)", "An interval. Each argument is optional, and may be named.", "make_interval(days => 2, mins => 5)", "2 days 00:05:00"},
	{"age(later, earlier), age(earlier)", "The difference in years, months and days. With one argument, from today's midnight.", "age(date '2026-03-01', date '2024-12-31')", "1 year 2 mons 1 day"},
	{"justify_hours(i), justify_days(i), justify_interval(i)", "Turns 24 hours into a day, 30 days into a month, or both.", "justify_hours('30 hours')", "1 day 06:00:00"},
	{"isfinite(x)", "True: no date, time or interval here is infinite.", "isfinite(now())", "true"},
}}

// IntervalArguments names the arguments of make_interval.
var IntervalArguments = []string{"years", "months", "weeks", "days", "hours", "mins", "secs"}

func makers() []*Scalar {
	clock := []column.Type{bigint, bigint, bigint, bigint, bigint, double}
	justifying := func(name string, hours, days bool) *Scalar {
		return define(name, interval, toSpan(func(args []column.Value) (column.Span, bool) {
			return justify(column.SpanOf(args[0].Bytes), hours, days)
		}), interval)
	}
	list := []*Scalar{
		define("make_date", date, eachRow(makeTime), clock[:3]...), define("make_timestamp", local, eachRow(makeTime), clock...),
		zoned(define("make_timestamptz", instant, eachRow(makeTime), clock...)),
		prepared("make_timestamptz", instant, []int{6}, func(fixed []column.Value) (Kernel, error) {
			zone, err := moment.Zone(string(fixed[0].Bytes))
			return eachRow(func(c Context, args []column.Value, out *column.Vector) error {
				c.Zone = zone
				return makeTime(c, args, out)
			}), err
		}, bigint, bigint, bigint, bigint, bigint, double, text),
		define("make_interval", interval, toSpan(makeInterval), bigint, bigint, bigint, bigint, bigint, bigint, double),
		justifying("justify_hours", true, false), justifying("justify_days", false, true), justifying("justify_interval", true, true),
	}
	for _, t := range []column.Type{instant, local} {
		list = append(list, zoned(define("age", interval, building(age), t, t)))
	}
	for _, t := range []column.Type{instant, local, date, interval} {
		list = append(list, define("isfinite", boolean, toBool(func([]column.Value) bool { return true }), t))
	}
	return list
}

// civil returns midnight of a date, and whether there is such a date.
func civil(year, month, day int64) (time.Time, bool) {
	t := time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC)
	return t, year >= 1 && year <= 9999 && int64(t.Month()) == month && int64(t.Day()) == day
}

// fromWall returns what the clocks of a zone show as a date, a timestamp or a timestamptz.
func fromWall(wall time.Time, t column.Type, zone *time.Location) (column.Value, bool) {
	if t == date {
		return column.Value{Type: t, Word: column.FloorDiv(wall.Unix(), 86400)}, true
	} else if zone != nil {
		wall = moment.InZone(wall, zone)
	}
	nanos, ok := moment.Nanos(wall)
	return column.Value{Type: t, Word: nanos}, ok
}

func makeTime(c Context, args []column.Value, out *column.Vector) error {
	wall, ok := civil(args[0].Word, args[1].Word, args[2].Word)
	if len(args) > 3 {
		hour, minute, seconds := args[3].Word, args[4].Word, args[5].Float()
		since := time.Duration(hour*3600e9 + minute*60e9 + int64(math.Round(seconds*1e9)))
		wall, ok = wall.Add(since), ok && uint64(hour) <= 24 && uint64(minute) < 60 && seconds >= 0 && seconds <= 60 && since <= 24*time.Hour
	}
	if !ok {
		return badArgument("there is no such date or time")
	}
	value, ok := fromWall(wall, out.Type, c.Zone)
	out.Append(value)
	return timeRange(ok)
}

func makeInterval(args []column.Value) (column.Span, bool) {
	whole, fits := spanOf(12*args[0].Float()+args[1].Float(), 7*args[2].Float()+args[3].Float(), math.Round(args[6].Float()*1e9))
	minutes := 60*args[4].Float() + args[5].Float()
	sum, sumFits := addSpans(whole, column.Span{Nanos: int64(minutes) * 60e9})
	return sum, fits && sumFits && math.Abs(minutes) < math.MaxInt64/60e9-1
}

// justify carries upward, and then borrows back so that the parts have one sign.
func justify(s column.Span, hours, days bool) (column.Span, bool) {
	m, d, n := int64(s.Months), int64(s.Days), s.Nanos
	if hours {
		d, n = d+n/column.Day, n%column.Day
	}
	if days {
		m, d = m+d/30, d%30
		if sign := int64(cmp.Compare(m, 0)); sign*d < 0 || hours && d == 0 && sign*n < 0 {
			m, d = m-sign, d+30*sign
		}
	}
	if sign := int64(cmp.Compare(d, 0)); hours && sign*n < 0 {
		d, n = d-sign, n+column.Day*sign
	}
	result, ok := spanOf(float64(m), float64(d), 0)
	result.Nanos = n
	return result, ok
}

// age subtracts field by field. A borrowed month has as many days as that of the earlier time.
func age(c Context, dst []byte, args []column.Value) ([]byte, error) {
	backward := args[0].Word < args[1].Word
	wall := func(nanos int64) time.Time { return moment.Wall(time.Unix(0, nanos), orUTC(c.Zone)) }
	later, earlier := wall(max(args[0].Word, args[1].Word)), wall(min(args[0].Word, args[1].Word))
	sinceMidnight := func(t time.Time) int64 { return int64(t.Sub(t.Truncate(24 * time.Hour))) }
	s := column.Span{Months: int32(12*(later.Year()-earlier.Year()) + int(later.Month()-earlier.Month())),
		Days: int32(later.Day() - earlier.Day()), Nanos: sinceMidnight(later) - sinceMidnight(earlier)}
	if s.Nanos < 0 {
		s.Days, s.Nanos = s.Days-1, s.Nanos+column.Day
	}
	if s.Days < 0 {
		s.Months, s.Days = s.Months-1, s.Days+int32(time.Date(earlier.Year(), earlier.Month()+1, 0, 0, 0, 0, 0, time.UTC).Day())
	}
	if backward {
		s, _ = negated(s) // it is a few centuries at most
	}
	return s.Append(dst), nil
}

func truncateSpan(fixed []column.Value) (Kernel, error) {
	unit, ok := units[unitName(string(fixed[0].Bytes))]
	if !ok || unit.Days > 1 {
		return nil, unknownUnit(fixed[0])
	}
	return toSpan(func(args []column.Value) (column.Span, bool) {
		s := column.SpanOf(args[1].Bytes)
		if unit.Months > 0 {
			return column.Span{Months: s.Months - s.Months%unit.Months}, true
		} else if unit.Days > 0 {
			return column.Span{Months: s.Months, Days: s.Days}, true
		}
		s.Nanos -= s.Nanos % unit.Nanos
		return s, true
	}), nil
}
