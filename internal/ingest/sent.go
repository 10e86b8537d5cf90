package ingest

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/intake"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/moment"
	"github.com/varve-db/varve/internal/schema"
)

// writeDeclared stores a request's rows in a declared table, unless any is wrong.
func (w *Writer) writeDeclared(ctx context.Context, snap *catalog.Snapshot, table schema.Table, options intake.Options, data []byte, receipt *catalog.Receipt) (*Reply, error) {
	rules, err := options.TimeRules(w.config.Now())
	if err != nil {
		return nil, err
	} else if options.TimeField != "" {
		return nil, fault.Invalid.New("invalid_option", "time_field does not apply to %s, whose columns are declared", table.Name)
	}
	tx := w.Begin(snap.Tenant)
	defer tx.Close()
	rows := &sentRows{parser: rules.Parser, byName: make(map[string]int, len(table.Columns))}
	if rows.declaredRows, err = tx.declaredRows(ctx, table, rules.Now, rules.Zone); err != nil {
		return nil, err
	}
	for i := range table.Columns {
		rows.byName[table.Columns[i].Name] = i
	}
	format, warnings, err := w.parser.ParseRows(data, options, rules.Now, rows)
	if err == nil {
		err = rows.flush()
	}
	if err != nil {
		return nil, err
	}
	reply := &Reply{Accepted: rows.rows, Version: snap.Version, Warnings: append([]string{}, warnings...), Format: format, Declared: true}
	if reply.Accepted == 0 {
		return reply, nil
	} else if receipt != nil {
		if receipt.Reply, err = json.Marshal(reply); err != nil {
			return nil, err
		}
	}
	if reply.Version, err = tx.commit(ctx, receipt, len(data)); err != nil {
		return nil, err
	}
	return reply, nil
}

// sentRows implements event.Rows.
type sentRows struct {
	*declaredRows
	byName  map[string]int
	parser  moment.Parser
	scratch []byte
}

// Find takes a name as it is spelled, or else as the only one that differs from it by case.
func (r *sentRows) Find(name []byte) int {
	index, known := r.byName[string(name)]
	if known {
		return index
	}
	index = -1
	for i := range r.table.Columns {
		if strings.EqualFold(r.table.Columns[i].Name, column.View(name)) {
			if index >= 0 {
				return -1
			}
			index = i
		}
	}
	if len(r.byName) < 4*schema.MaxColumns { // prefixes come in every row too
		r.byName[string(name)] = index
	}
	return index
}

func (r *sentRows) Unknown(name []byte) error {
	return fault.Invalid.New("unknown_field", "%s has no column %s; its columns are %.300s", r.table.Name, fault.Quote(name), strings.Join(r.table.ColumnNames(), ", "))
}

func (r *sentRows) Set(index int, form event.Form, text []byte) error {
	c := &r.table.Columns[index]
	if form == event.Null || form == event.Bare && c.Type != column.Text && len(bytes.TrimSpace(text)) == 0 {
		return r.set(index, column.Value{})
	}
	value, err := r.read(c.Type, form, text)
	if err != nil {
		return inColumn(c, err)
	}
	return r.set(index, value)
}

// read deals with the spellings that senders have and SQL lacks. It leaves the rest as text, to be read as a literal is.
func (r *sentRows) read(t column.Type, form event.Form, text []byte) (column.Value, error) {
	value := column.Value{Type: column.Text, Bytes: text}
	r.parser.Ambiguous = false
	switch t {
	case column.JSON:
		if form == event.String {
			r.scratch = column.AppendJSONString(r.scratch[:0], text)
			value.Bytes = r.scratch
		}
	case column.Int, column.Float:
		if found, word, size := event.Number(text); size == len(text) && (found == t || found == column.Int) {
			return column.Value{Type: found, Word: word}, nil
		} else if t == column.Int && size == len(text) && size > 0 { // 1.0 and 1e3 are whole, but 1.5 is not rounded
			if number, err := function.Convert(value, column.Numeric); err == nil && !bytes.Contains(column.TrimDecimal(number.Bytes), []byte(".")) {
				return number, nil
			}
		}
	case column.Time:
		if nanos, ok := r.parser.Value(value); ok {
			return column.Value{Type: t, Word: nanos}, nil
		}
	case column.Date, column.LocalTime:
		civil, ok := r.parser.Civil(text)
		if ok && t == column.Date {
			return column.Value{Type: t, Word: column.FloorDiv(civil.Seconds, 86400)}, nil
		} else if nanos, inRange := moment.Nanos(time.Unix(civil.Seconds, civil.Nanos)); ok && inRange {
			return column.Value{Type: t, Word: nanos}, nil
		}
	}
	if r.parser.Ambiguous {
		return value, fault.Invalid.New("ambiguous_date", "%s could have the day or the month first; set date_order (--date-order) to dmy or mdy", fault.Quote(text))
	}
	return value, nil
}
