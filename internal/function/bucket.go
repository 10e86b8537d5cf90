package function

import (
	"cmp"
	"time"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/moment"
	"github.com/varve-db/varve/internal/simd"
)

// monday is TimescaleDB's origin for buckets, 3 January 2000, so that weeks start on a Monday.
const monday = 946857600e9

func buckets() (list []*Scalar) {
	for _, t := range []column.Type{instant, local} {
		list = append(list,
			zoned(prepared("date_trunc", t, []int{0}, truncation, text, t)),
			prepared("time_bucket", t, []int{0}, bucketing, interval, t))
	}
	return append(list,
		prepared("date_trunc", interval, []int{0}, truncateSpan, text, interval),
		prepared("date_trunc", instant, []int{0, 2}, truncation, text, instant, text),
		prepared("time_bucket", instant, []int{0, 2}, bucketing, interval, instant, text),
		prepared("time_bucket", instant, []int{0, 2}, bucketing, interval, instant, instant),
		prepared("date_bin", instant, []int{0, 2}, bucketing, interval, instant, instant),
		prepared("date_bin", local, []int{0, 2}, bucketing, interval, local, local))
}

func truncation(fixed []column.Value) (Kernel, error) {
	g, err := truncationGrid(fixed)
	return g.kernel, err
}

func truncationGrid(fixed []column.Value) (grid, error) {
	width, ok := units[unitName(string(fixed[0].Bytes))]
	if !ok {
		return grid{}, unknownUnit(fixed[0])
	}
	g, err := gridOf(append([]column.Value{spanValue(width)}, fixed[1:]...))
	if width.Months >= 1200 { // a century starts with its year 1
		g.firstMonth = 12
	}
	return g, err
}

// A grid cuts time into buckets of some months, or of some nanoseconds from an origin.
type grid struct {
	months, width, origin int64
	firstMonth            int64          // of some bucket, counted from January 2000
	zone                  *time.Location // nil for UTC
}

func bucketing(fixed []column.Value) (Kernel, error) {
	g, err := gridOf(fixed)
	return g.kernel, err
}

// gridOf takes a width, and perhaps a zone or an origin.
func gridOf(fixed []column.Value) (_ grid, err error) {
	span := column.SpanOf(fixed[0].Bytes)
	g := grid{months: int64(span.Months), origin: monday}
	if g.width, err = multiplyInts(int64(span.Days), column.Day); err == nil {
		g.width, err = addInts(g.width, span.Nanos)
	}
	switch {
	case err != nil || g.months < 0 || g.width < 0 || (g.months == 0) == (g.width == 0):
		return g, badArgument("a bucket's width is a positive number of months, or of days and less")
	case len(fixed) == 1:
	case fixed[1].Type == text:
		g.zone, err = sqlZone(fixed[1])
	case g.months > 0:
		return g, badArgument("buckets of months cannot have an origin")
	default:
		g.origin = fixed[1].Word
	}
	if g.width > 0 {
		g.origin -= column.FloorDiv(g.origin, g.width) * g.width
	}
	return g, err
}

// kernel works out a bucket once for each run of times that share it. In sorted rows the runs are long.
func (g grid) kernel(c Context, args []*column.Vector, out *column.Vector) error {
	g.zone = cmp.Or(g.zone, c.Zone)
	times, starts, ends := c.words(args[1]), c.New(out.Type), c.Rows(args[1].N)[:0]
	for i := 0; i < len(times); {
		start, from, length := g.bucket(times[i])
		if start > times[i] {
			return timeRange(false)
		}
		if i++; i < len(times) && uint64(times[i]-from) < length {
			i += simd.Leading(times[i:], from, from+int64(length-1))
		}
		starts.AppendWord(start)
		ends = append(ends, uint32(i))
	}
	simd.FillRuns(out.SetCodes(starts, len(times)), ends, column.Sequence(c.Rows(len(ends)), 0))
	out.Ends = ends
	return nil
}

// bucket returns the start of the bucket that holds t, and a stretch of time around t that is all in it.
func (g grid) bucket(t int64) (start, from int64, length uint64) {
	if g.zone == nil {
		start, length = g.wallBucket(t)
		return start, start, length
	}
	moved := time.Unix(0, t).In(g.zone)
	_, seconds := moved.Zone()
	offset := int64(seconds) * 1e9
	wall, length := g.wallBucket(t + offset)
	// A bucket of less than a day keeps the offset of its rows, so a repeated hour is two buckets.
	if start = wall - offset; g.months > 0 || g.width >= column.Day {
		start = moment.FirstInZone(time.Unix(0, wall), g.zone).UnixNano()
	}
	from, end := wall-offset, wall-offset+int64(length)
	began, ends := moved.ZoneBounds()
	if nanos, ok := moment.Nanos(began); ok {
		from = max(from, nanos)
	}
	if nanos, ok := moment.Nanos(ends); ok {
		end = min(end, nanos)
	}
	return start, from, uint64(end - from)
}

func (g grid) wallBucket(t int64) (start int64, length uint64) {
	if g.months == 0 {
		past := t % g.width
		past += past>>63&g.width - g.origin
		return t - past - past>>63&g.width, uint64(g.width)
	}
	year, month, _ := time.Unix(0, t).UTC().Date()
	first := column.FloorDiv(int64(year-2000)*12+int64(month-1)-g.firstMonth, g.months)*g.months + g.firstMonth
	begins := time.Date(2000, time.Month(first+1), 1, 0, 0, 0, 0, time.UTC)
	if nanos, ok := moment.Nanos(begins); ok {
		return nanos, uint64(begins.AddDate(0, int(g.months), 0).Sub(begins))
	}
	return t + 1, 0
}
