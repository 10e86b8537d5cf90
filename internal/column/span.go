package column

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"time"
)

// Day is the nanoseconds in 24 hours.
const Day = int64(24 * time.Hour)

// A Span is an interval. As in PostgreSQL its three parts stay apart, since months and days vary in length.
type Span struct {
	Months, Days int32
	Nanos        int64
}

// SpanOf reads the bytes of an Interval.
func SpanOf(b []byte) Span {
	le := binary.LittleEndian
	return Span{int32(le.Uint32(b)), int32(le.Uint32(b[4:])), int64(le.Uint64(b[8:]))}
}

// Append appends the bytes of an Interval.
func (s Span) Append(dst []byte) []byte {
	le := binary.LittleEndian
	return le.AppendUint64(le.AppendUint32(le.AppendUint32(dst, uint32(s.Months)), uint32(s.Days)), uint64(s.Nanos))
}

// FloorDiv divides by a positive b, rounding down.
func FloorDiv(a, b int64) int64 { return a/b + (a%b)>>63 }

// Length returns the span as whole days and the nanoseconds beyond them, taking a month as 30 days.
func (s Span) Length() (days, nanos int64) {
	whole := FloorDiv(s.Nanos, Day)
	return int64(s.Months)*30 + int64(s.Days) + whole, s.Nanos - whole*Day
}

func (s Span) compare(t Span) int {
	days, nanos := s.Length()
	otherDays, otherNanos := t.Length()
	return cmp.Or(cmp.Compare(days, otherDays), cmp.Compare(nanos, otherNanos))
}

// appendText writes PostgreSQL's default style: 1 year 2 mons 3 days 04:05:06.
func (s Span) appendText(dst []byte) []byte {
	start, afterNegative := len(dst), false
	begin := func(negative bool) {
		if len(dst) > start {
			dst = append(dst, ' ')
		}
		if afterNegative && !negative {
			dst = append(dst, '+')
		}
		afterNegative = negative
	}
	for i, n := range [...]int32{s.Months / 12, s.Months % 12, s.Days} {
		if n != 0 {
			begin(n < 0)
			dst = fmt.Appendf(dst, "%d %s", n, [...]string{"year", "mon", "day"}[i])
			if n != 1 {
				dst = append(dst, 's')
			}
		}
	}
	if s.Nanos == 0 && len(dst) > start {
		return dst
	}
	begin(s.Nanos < 0)
	nanos := uint64(s.Nanos)
	if s.Nanos < 0 {
		dst, nanos = append(dst, '-'), -nanos
	}
	seconds := nanos / 1e9
	dst = fmt.Appendf(dst, "%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
	if nanos%1e9 != 0 {
		dst = bytes.TrimRight(fmt.Appendf(dst, ".%09d", nanos%1e9), "0")
	}
	return dst
}
