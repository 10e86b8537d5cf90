package event

import (
	"cmp"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

// unreadable leaves an event for a later field or the clock, and keeps what it was sent with.
func (t *timer) unreadable(f *Field, row uint32, value column.Value, why string) error {
	if t.unread++; t.unread <= maxWarnings {
		line, text := t.LineOf(int(t.offsets[row])), fault.Quote(value.Text(nil))
		if t.Strict {
			return fault.Invalid.New("malformed", "line %d: cannot read %s in %s as a time%s", line, text, fault.Quote(f.Name), why)
		}
		t.Warn("line %d: cannot read %s in %s as a time%s; it is kept in %s", line, text, fault.Quote(f.Name), why, BadTimeName)
	}
	t.kept.Add(row, nil, value)
	return nil
}

// keepBadTimes writes the field BadTimeName anew, from what was sent under that name and what was kept.
// Where an event has several, they make an array, as for any name that is given twice.
func (t *timer) keepBadTimes() {
	if len(t.kept.Rows) == 0 {
		return
	}
	f := t.own(BadTimeName)
	f.each(func(row uint32, value column.Value) bool {
		t.kept.Add(row, nil, value)
		return true
	})
	clear(f.columns[:])
	order := column.Sequence(make([]uint32, len(t.kept.Rows)), 0)
	slices.SortStableFunc(order, func(a, b uint32) int { return cmp.Compare(t.kept.Rows[a], t.kept.Rows[b]) })
	for len(order) > 0 {
		row, value, n := t.kept.Rows[order[0]], t.kept.Value(int(order[0])), 1
		if len(order) > 1 && t.kept.Rows[order[1]] == row {
			array := value.AppendJSON([]byte("["))
			for ; n < len(order) && t.kept.Rows[order[n]] == row; n++ {
				array = t.kept.Value(int(order[n])).AppendJSON(append(array, ','))
			}
			value = column.Value{Type: column.JSON, Bytes: append(array, ']')}
		}
		c := t.column(f, value.Type)
		c.Rows, order = append(c.Rows, row), order[n:]
		c.Values.Append(value)
	}
}
