package event

import (
	"regexp"
	"slices"
	"strings"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/moment"
)

// FromSheet says that the events are the rows of a spreadsheet, which may give a
// date as a count of days. The order is what the dates in all its columns show, if any.
func (b *Builder) FromSheet(order moment.Order) { b.sheet, b.sheetOrder = true, order }

// speaksOfDate is stricter than speaksOfTime: 46000 in response_time or updates is no date.
var speaksOfDate = regexp.MustCompile(`(?i:(^|[^a-z])(date|datum|fecha|timestamp)|date$|^day$|[_ ](at|on)$)|[a-z](Date|At$)`)

// countsDays reports whether all of a field's numbers are a spreadsheet's dates.
func (t *timer) countsDays(f *Field) bool {
	if !t.sheet || !t.isNamed(f) && !IsTimeName(f.Name) && !speaksOfDate.MatchString(f.Name) {
		return false
	}
	numbers := false
	return f.each(func(_ uint32, value column.Value) bool {
		_, ok := moment.Serial(value)
		numbers = numbers || ok
		return ok || !value.Type.IsNumber()
	}) && numbers
}

// halves are the words that tell the column of dates from that of the times of day, as in "Start date" and "Start time".
var halves = [][2]string{{"date", "time"}, {"datum", "uhrzeit"}, {"datum", "zeit"}, {"date", "heure"}, {"fecha", "hora"}}

// pairOf returns the fields of the date and of the time of day, if this is one of such a pair.
func (t *timer) pairOf(f *Field) (date, clock *Field) {
	name := strings.ToLower(f.Name)
	for _, words := range halves {
		for half, word := range words {
			at := strings.LastIndex(name, word)
			if at < 0 {
				continue
			}
			other := name[:at] + words[1-half] + name[at+len(word):]
			i := slices.IndexFunc(t.used, func(f *Field) bool { return strings.EqualFold(f.Name, other) && f.count() > 0 })
			if i >= 0 && half == 0 {
				return f, t.used[i]
			} else if i >= 0 {
				return t.used[i], f
			}
		}
	}
	return nil, nil
}

// A timeReader reads the value that a row has in one field.
type timeReader func(parser *moment.Parser, row uint32, value column.Value) (int64, bool)

// readerOf returns the timeReader for a field, which may hold counts of days, or half of a time.
func (t *timer) readerOf(f *Field) timeReader {
	days := t.countsDays(f)
	alone := func(parser *moment.Parser, _ uint32, value column.Value) (int64, bool) {
		if days && value.Type.IsNumber() {
			c, _ := moment.Serial(value)
			return parser.Instant(c)
		}
		return parser.Value(value)
	}
	date, clock := t.pairOf(f)
	if date == nil {
		t.noteDays(f, days)
		return alone
	}
	dateDays := t.countsDays(date)
	t.noteDays(date, dateDays)
	var joined []byte
	return func(parser *moment.Parser, row uint32, value column.Value) (int64, bool) {
		var ofDay bool
		if joined, ofDay = moment.AppendClock(joined[:0], clock.at(row), dateDays); ofDay {
			var scratch [32]byte
			day := date.at(row)
			if c, ok := moment.Serial(day); ok && dateDays {
				day = column.Value{Type: column.Date, Word: c.Seconds / 86400}
			}
			joined = slices.Insert(slices.Insert(joined, 0, ' '), 0, day.Text(scratch[:0])...)
			if nanos, ok := parser.Text(joined); ok || parser.Ambiguous {
				return nanos, ok
			}
		}
		return alone(parser, row, value)
	}
}

func (t *timer) noteDays(f *Field, days bool) {
	if days && !t.notedDays {
		t.notedDays = true
		t.Warn("the numbers in %q were read as a spreadsheet's dates, which count days from 1900", f.Name)
	}
}

// at returns the value that a row has in a field, or NULL.
func (f *Field) at(row uint32) column.Value {
	for _, c := range f.columns {
		if c == nil {
			continue
		} else if int(row) < len(c.Rows) && c.Rows[row] == row { // as when every row has one
			return c.Values.Value(int(row))
		} else if i, found := slices.BinarySearch(c.Rows, row); found {
			return c.Values.Value(i)
		}
	}
	return column.Value{}
}
