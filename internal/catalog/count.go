package catalog

import (
	"slices"
	"time"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/schema"
)

// A Count is how many events one of a table's rules has dealt with, or its quota or its retention.
type Count struct {
	Rule     int   `json:"rule"` // its id, or schema.QuotaID or schema.RetentionID
	Matched  int64 `json:"matched,omitempty"`
	Dropped  int64 `json:"dropped,omitempty"`
	Redacted int64 `json:"redacted,omitempty"`
	Errors   int64 `json:"errors,omitempty"`
	// Last is when it last matched, in nanoseconds. The catalog sets it.
	Last int64 `json:"last,omitempty"`
}

// AddCounts adds to counts, which have each rule once.
func AddCounts(counts []Count, more ...Count) []Count {
	for _, c := range more {
		i := slices.IndexFunc(counts, func(other Count) bool { return other.Rule == c.Rule })
		if i < 0 {
			counts = append(counts, c)
			continue
		}
		sum := counts[i]
		counts[i] = Count{c.Rule, sum.Matched + c.Matched, sum.Dropped + c.Dropped, sum.Redacted + c.Redacted, sum.Errors + c.Errors, max(sum.Last, c.Last)}
	}
	return counts
}

// CountOf returns a rule's count.
func CountOf(counts []Count, rule int) Count {
	if i := slices.IndexFunc(counts, func(c Count) bool { return c.Rule == rule }); i >= 0 {
		return counts[i]
	}
	return Count{Rule: rule}
}

// A Use is what a table has taken under a quota in one day.
type Use struct{ Day, Events, Bytes int64 }

// DayOf numbers the days of UTC.
func DayOf(now time.Time) int64 { return column.FloorDiv(now.UnixNano(), column.Day) }

// On returns the use on a day.
func (u Use) On(day int64) Use {
	if u.Day != day {
		return Use{Day: day}
	}
	return u
}

// Of returns the use in a quota's unit.
func (u Use) Of(q schema.Quota) int64 {
	if q.Bytes > 0 {
		return u.Bytes
	}
	return u.Events
}
