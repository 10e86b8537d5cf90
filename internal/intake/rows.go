package intake

import (
	"fmt"
	"time"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/intake/event"
)

// eventsAsRows reads a log for a declared table: each field that its events would have goes to the column of that name.
func (p *Parser) eventsAsRows(text []byte, options Options, now time.Time, rows event.Rows) (warnings []string, err error) {
	options.Strict = true
	batch, err := p.Parse(text, options, now)
	if err != nil {
		return nil, err
	}
	defer batch.Release()
	set := func(name []byte, value column.Value) error {
		i, form := rows.Find(name), event.String
		if i < 0 {
			return fmt.Errorf("%w; this was read as %s, and the format text would keep each line whole", rows.Unknown(name), batch.Format)
		} else if value.Type != column.Text {
			form = event.JSON
		}
		return rows.Set(i, form, value.Text(nil))
	}
	next, loose := make([]int, len(batch.Columns)), 0
	for row, nanos := range batch.Times {
		if nanos != now.UnixNano() { // else the line had no time, and the column keeps its default
			err = set([]byte(column.TimeName), column.TextValue(time.Unix(0, nanos).UTC().Format(time.RFC3339Nano)))
		}
		for i, c := range batch.Columns {
			if at := next[i]; err == nil && at < len(c.Rows) && int(c.Rows[at]) == row {
				next[i], err = at+1, set([]byte(c.Name), c.Values.Value(at))
			}
		}
		for ; err == nil && loose < len(batch.Loose.Rows) && int(batch.Loose.Rows[loose]) == row; loose++ {
			err = set(batch.Loose.Name(loose), batch.Loose.Value(loose))
		}
		if err == nil {
			err = rows.End()
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", lineOf(text, batch.builder.Offset(row), options.FirstLine), err)
		}
	}
	return batch.Warnings, nil
}
