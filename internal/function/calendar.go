package function

import (
	"bytes"
	"math"
	"time"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/moment"
)

var timeManual = Topic{"Dates and times", "A `timestamptz` is read, shown as text, taken apart, truncated, and moved by days and months in the session's time zone.", []Entry{
	{"now(), current_timestamp, transaction_timestamp(), statement_timestamp(), localtimestamp, current_date", "When the statement began. The literals `'now'`, `'today'`, `'yesterday'` and `'tomorrow'` follow it.", "current_date - 'yesterday'::date", "1"},
	{"time + interval, time - interval, time - time, date + days, date - date, interval * x, interval / x", "Arithmetic. A day that the new month lacks becomes its last.", "timestamp '2026-01-31' + interval '1 month'", "2026-02-28 00:00:00"},
	{"extract(field FROM x), date_part(field, x)", "`epoch`, a unit from `millennium` to `microsecond`, `isoyear`, `doy`, `dow`, `isodow`, `timezone`, `timezone_hour` or `timezone_minute`.", "extract(dow FROM date '2026-03-01')", "0"},
	{"date_trunc(unit, x [, zone])", "The start of the unit that holds a time; or an interval without its smaller parts.", "date_trunc('month', timestamp '2026-03-15 10:00')", "2026-03-01 00:00:00"},
	{"time_bucket(width, time [, zone or origin])", "The start of the bucket that holds a time: in UTC unless a zone is named, with weeks from Monday.", "time_bucket('5 minutes', timestamp) FROM logs", "2026-03-01 10:05:00+00"},
	{"date_bin(width, time, origin)", "The same, counted from an origin.", "date_bin('1 hour', timestamp '2026-03-01 10:10', '2026-01-01 00:30')", "2026-03-01 09:30:00"},
	{"time AT TIME ZONE zone, timezone(zone, time)", "What a zone's clocks show at an instant, or the reverse. The zone is a name or an interval east of UTC.", "timestamptz '2026-07-01 12:00Z' AT TIME ZONE 'Asia/Tokyo'", "2026-07-01 21:00:00"},
	{"to_timestamp(seconds)", "The time this long after 1970 began.", "to_timestamp(86400.5)", "1970-01-02 00:00:00.5+00"},
	{"date(time)", "The date.", "date(timestamp) FROM logs", "2026-03-01"},
}}

func calendar() []*Scalar {
	list := []*Scalar{
		define("to_timestamp", instant, eachWord(fromEpoch), double),
		prepared("timezone", local, []int{0}, inZone(moment.Wall), text, instant),
		prepared("timezone", instant, []int{0}, inZone(moment.InZone), text, local),
		prepared("timezone", local, []int{0}, inZone(moment.Wall), interval, instant),
		prepared("timezone", instant, []int{0}, inZone(moment.InZone), interval, local),
		zoned(define("date", date, Cast(instant, date, Fail).Kernel, instant)),
		define("date", date, Cast(local, date, Fail).Kernel, local),
	}
	for _, name := range []string{"date_part", "extract"} {
		list = append(list, zoned(prepared(name, double, []int{0}, timePart, text, instant)), prepared(name, double, []int{0}, timePart, text, local),
			prepared(name, double, []int{0}, timePart, text, date), prepared(name, double, []int{0}, intervalPartOf, text, interval))
	}
	return append(list, buckets()...)
}

func fromEpoch(word int64) (int64, error) {
	seconds, fraction := math.Modf(floatOf(word))
	if !(math.Abs(seconds) < 1e12) {
		return 0, timeRange(false)
	}
	nanos, ok := moment.Nanos(time.Unix(int64(seconds), int64(math.Round(fraction*1e6))*1e3))
	return nanos, timeRange(ok)
}

// ofLast applies a kernel of one argument to the last.
func ofLast(kernel Kernel) Kernel {
	return func(c Context, args []*column.Vector, out *column.Vector) error {
		return kernel(c, args[len(args)-1:], out)
	}
}

func inZone(convert func(time.Time, *time.Location) time.Time) func([]column.Value) (Kernel, error) {
	return func(fixed []column.Value) (Kernel, error) {
		zone, err := sqlZone(fixed[0])
		return ofLast(eachWord(func(word int64) (int64, error) {
			nanos, ok := moment.Nanos(convert(time.Unix(0, word), zone))
			return nanos, timeRange(ok)
		})), err
	}
}

// sqlZone refuses a bare offset, which PostgreSQL reads as west of UTC and most people as east.
func sqlZone(name column.Value) (*time.Location, error) {
	if name.Type == interval {
		span := column.SpanOf(name.Bytes)
		if span.Months != 0 || span.Days != 0 || max(span.Nanos, -span.Nanos) >= column.Day {
			return nil, badArgument("the offset of a time zone is less than a day")
		}
		return time.FixedZone("", int(span.Nanos/1e9)), nil
	}
	zone, err := moment.Zone(string(name.Bytes))
	if err == nil && zone != time.UTC && bytes.ContainsAny(name.Bytes, "+-") && !bytes.Contains(name.Bytes, []byte("/")) {
		return nil, badArgument("name the time zone, such as Europe/Berlin, in place of the offset %s", name.Bytes)
	}
	return zone, err
}

func secondsOf(t time.Time) float64 { return float64(t.Second()*1e9+t.Nanosecond()) / 1e9 }

var timeParts = map[string]func(time.Time) float64{
	"epoch":           func(t time.Time) float64 { return float64(t.Unix()) + float64(t.Nanosecond())/1e9 },
	"millennium":      func(t time.Time) float64 { return float64((t.Year() + 999) / 1000) },
	"century":         func(t time.Time) float64 { return float64((t.Year() + 99) / 100) },
	"timezone":        func(t time.Time) float64 { _, offset := t.Zone(); return float64(offset) },
	"timezone_hour":   func(t time.Time) float64 { _, offset := t.Zone(); return float64(offset / 3600) },
	"timezone_minute": func(t time.Time) float64 { _, offset := t.Zone(); return float64(offset / 60 % 60) },
	"decade":          func(t time.Time) float64 { return float64(t.Year() / 10) },
	"year":            func(t time.Time) float64 { return float64(t.Year()) },
	"isoyear":         func(t time.Time) float64 { year, _ := t.ISOWeek(); return float64(year) },
	"quarter":         func(t time.Time) float64 { return float64((t.Month() + 2) / 3) },
	"month":           func(t time.Time) float64 { return float64(t.Month()) },
	"week":            func(t time.Time) float64 { _, week := t.ISOWeek(); return float64(week) },
	"day":             func(t time.Time) float64 { return float64(t.Day()) },
	"doy":             func(t time.Time) float64 { return float64(t.YearDay()) },
	"dow":             func(t time.Time) float64 { return float64(t.Weekday()) },
	"isodow":          func(t time.Time) float64 { return float64((t.Weekday()+6)%7 + 1) },
	"hour":            func(t time.Time) float64 { return float64(t.Hour()) },
	"minute":          func(t time.Time) float64 { return float64(t.Minute()) },
	"second":          secondsOf,
	"millisecond":     func(t time.Time) float64 { return float64(t.Second()*1e9+t.Nanosecond()) / 1e6 },
	"microsecond":     func(t time.Time) float64 { return float64(t.Second()*1e9+t.Nanosecond()) / 1e3 },
}

func unknownUnit(name column.Value) error {
	return badArgument("%s is not a unit of time that can be used here", fault.Quote(name.Bytes))
}

func timePart(fixed []column.Value) (Kernel, error) {
	part := timeParts[unitName(string(fixed[0].Bytes))]
	if part == nil {
		return nil, unknownUnit(fixed[0])
	}
	return func(c Context, args []*column.Vector, out *column.Vector) error {
		results, zone := column.Floats(out.SetWords(args[1].N)), orUTC(c.Zone)
		for i, word := range c.words(args[1]) {
			if args[1].Type == date {
				results[i] = part(time.Unix(word*86400, 0).UTC())
			} else {
				results[i] = part(time.Unix(0, word).In(zone))
			}
		}
		return nil
	}, nil
}

var spanParts = map[string]func(column.Span) float64{
	"epoch": func(s column.Span) float64 {
		return (365.25*float64(s.Months/12)+30*float64(s.Months%12)+float64(s.Days))*86400 + float64(s.Nanos)/1e9
	},
	"decade":      func(s column.Span) float64 { return float64(s.Months / 120) },
	"microsecond": func(s column.Span) float64 { return float64(s.Nanos%60e9) / 1e3 },
	"year":        func(s column.Span) float64 { return float64(s.Months / 12) },
	"month":       func(s column.Span) float64 { return float64(s.Months % 12) },
	"day":         func(s column.Span) float64 { return float64(s.Days) },
	"hour":        func(s column.Span) float64 { return float64(s.Nanos / 3600e9) },
	"minute":      func(s column.Span) float64 { return float64(s.Nanos / 60e9 % 60) },
	"second":      func(s column.Span) float64 { return float64(s.Nanos%60e9) / 1e9 },
	"millisecond": func(s column.Span) float64 { return float64(s.Nanos%60e9) / 1e6 },
}

func intervalPartOf(fixed []column.Value) (Kernel, error) {
	part := spanParts[unitName(string(fixed[0].Bytes))]
	if part == nil {
		return nil, unknownUnit(fixed[0])
	}
	return eachValue(func(args []column.Value) (column.Value, error) {
		return column.FloatValue(part(column.SpanOf(args[1].Bytes))), nil
	}), nil
}
