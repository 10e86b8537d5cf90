package function

import (
	"math"
	"time"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/moment"
)

// A Grid is the buckets within which a function of a time is constant. The planner compares them.
type Grid struct{ grid }

// EvenGrid returns the buckets of some nanoseconds from the epoch, on the clocks of a zone, which is nil for UTC.
func EvenGrid(width int64, zone *time.Location) Grid { return Grid{grid{width: width, zone: zone}} }

// partUnits has, for a part of a time, the unit within which it stays the same.
var partUnits = map[string]string{
	"minute": "minute", "hour": "hour", "day": "day", "dow": "day", "isodow": "day", "doy": "day", "week": "day", "isoyear": "day",
	"month": "month", "quarter": "month", "year": "month", "decade": "month", "century": "month", "millennium": "month",
}

// GridOf returns the grid of a function whose second argument is a time, given the others, and whether its result is the start of a bucket.
func GridOf(name string, fixed []column.Value, zone *time.Location) (_ Grid, starts, ok bool) {
	var g grid
	var err error
	switch name {
	case "time_bucket", "date_bin":
		g, err = gridOf(fixed)
	case "date_trunc":
		g, err = truncationGrid(fixed)
	case "extract", "date_part":
		g, err = truncationGrid([]column.Value{column.TextValue(partUnits[unitName(string(fixed[0].Bytes))])})
	default:
		return Grid{}, false, false
	}
	if g.zone == nil {
		g.zone = zone
	}
	if g.zone != nil && g.zone.String() == "UTC" {
		g.zone = nil
	}
	return Grid{g}, name != "extract" && name != "date_part", err == nil
}

// IsOrderly reports whether each bucket is one stretch of time, from its start. A short one may be cut by a change of its zone's offset.
func (g Grid) IsOrderly() bool {
	return g.zone == nil || g.months > 0 || g.width%column.Day == 0
}

// StartsAtMidnight reports whether each bucket does, in UTC.
func (g Grid) StartsAtMidnight() bool {
	return g.zone == nil && g.width%column.Day == 0 && (g.months > 0 || g.origin%column.Day == 0)
}

// Refines reports whether each of the grid's buckets lies within one of another's, among those that start from the time that it returns up to last.
func (g Grid) Refines(coarse Grid, first, last int64) (from int64, ok bool) {
	switch {
	case g.months > 0:
		ok = coarse.months > 0 && coarse.months%g.months == 0 && (coarse.firstMonth-g.firstMonth)%g.months == 0
	case coarse.months > 0:
		ok = column.Day%g.width == 0 && g.origin == 0
	default:
		ok = coarse.width%g.width == 0 && (coarse.origin-g.origin)%g.width == 0
	}
	switch {
	case !ok || g.zone != nil:
		return first, ok && coarse.zone != nil && coarse.zone.String() == g.zone.String()
	case coarse.zone == nil:
		return first, true
	case g.months > 0:
		return first, false
	}
	return g.inStepWith(coarse.zone, first, last)
}

// inStepWith returns the time from which a zone's offsets, and their changes, all fall on the grid.
func (g Grid) inStepWith(zone *time.Location, first, last int64) (from int64, ok bool) {
	from = max(first, 0) // before 1970 few offsets are round
	for t, before := from, int64(0); ; {
		moved := time.Unix(0, t).In(zone)
		_, seconds := moved.Zone()
		_, ends := moved.ZoneBounds()
		offset := int64(seconds) * 1e9
		if t > from && offset != before && g.Floor(t) != t {
			from = t + 1
		}
		next, changes := moment.Nanos(ends)
		if changes && next <= t { // as on the last day of a leap year, beyond the zone's table
			next, changes = t+column.Day, t < math.MaxInt64-column.Day
		}
		if !changes || ends.IsZero() || next > last {
			return from, offset%g.width == 0
		} else if offset%g.width != 0 {
			from = next
		}
		t, before = next, offset
	}
}

// Floor returns the start of the bucket that holds a time.
func (g Grid) Floor(t int64) int64 {
	start, _, _ := g.bucket(t)
	return start
}

// Ceiling returns the first start of a bucket that is not before a time. Near the ends of time it may return a lesser one.
func (g Grid) Ceiling(t int64) int64 {
	for {
		start, from, length := g.bucket(t)
		next := from + int64(length)
		if start == t || next <= t {
			return start
		}
		t = next
	}
}
