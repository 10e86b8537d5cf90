package ingest

import (
	"bytes"
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/varve-db/varve/internal/budget/turns"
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
	tx := w.Begin(snap.Tenant)
	defer tx.Close()
	parsing, done := turns.Compute(ctx)
	defer done()
	rows, err := tx.sentRows(parsing, snap, table, options, bytes.Count(data, []byte("\n")))
	if err != nil {
		return nil, err
	}
	format, warnings, err := w.parser.ParseRows(data, options, snap.Now, rows)
	if done(); err == nil {
		err = rows.flush()
	}
	if err != nil {
		return nil, err
	}
	reply := &Reply{Accepted: rows.rows, Version: snap.Version, Warnings: append([]string{}, warnings...), Format: format, Declared: true}
	if reply.report(rows.report()); rows.rows == 0 {
		return reply, nil
	} else if receipt != nil {
		if receipt.Reply, err = reply.stored(); err != nil {
			return nil, err
		}
	}
	if reply.Version, err = tx.commit(ctx, receipt, len(data)); err != nil {
		return nil, err
	}
	return reply, nil
}

// sentRows readies a transaction for about so many rows, whose bytes have been counted against the tenant's rate.
func (t *Transaction) sentRows(ctx context.Context, snap *catalog.Snapshot, table schema.Table, options intake.Options, expected int) (*sentRows, error) {
	rules, err := options.TimeRules(snap.Now)
	if err != nil {
		return nil, err
	} else if options.TimeField != "" {
		return nil, fault.Invalid.New("invalid_option", "time_field does not apply to %s, whose columns are declared", table.Name)
	}
	t.view, t.paid = snap, true
	rows := &sentRows{parser: rules.Parser, byName: make(map[string]int, len(table.Columns))}
	if rows.declaredRows, err = t.declaredRows(ctx, table, table.Floor(snap.Now), rules.Now, rules.Zone); err != nil {
		return nil, err
	}
	rows.expect(expected)
	for i := range table.Columns {
		rows.byName[table.Columns[i].Name] = i
	}
	return rows, nil
}

// sentRows implements event.Rows.
type sentRows struct {
	*declaredRows
	byName  map[string]int
	parser  moment.Parser
	sheet   bool
	scratch []byte
}

func (r *sentRows) Columns() int { return len(r.table.Columns) }

func (r *sentRows) Type(index int) column.Type { return r.table.Columns[index].Type }

func (r *sentRows) FromSheet(order moment.Order) {
	r.sheet, r.parser.Order = true, cmp.Or(r.parser.Order, order)
}

// civil reads a date, which a spreadsheet may give as a count of days.
func (r *sentRows) civil(text []byte) (moment.Civil, bool) {
	if r.sheet {
		if c, ok := moment.Serial(event.Cell(text)); ok {
			return c, true
		}
	}
	return r.parser.Civil(text)
}

// Find takes a name as it is spelled, or else as the only one that differs from it by case, or by spaces for underscores.
func (r *sentRows) Find(name []byte) int {
	index, known := r.byName[string(name)]
	if known {
		return index
	}
	index = -1
	joined := strings.ReplaceAll(column.View(name), " ", "_")
	for i := range r.table.Columns {
		if own := r.table.Columns[i].Name; strings.EqualFold(own, column.View(name)) || strings.EqualFold(own, joined) {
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
	if form == event.Null || form == event.Bare && c.Type != column.Text && (len(text) == 0 || text[0] <= ' ' || text[0] > '~') && len(bytes.TrimSpace(text)) == 0 {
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
	r.parser.Ambiguous, r.parser.ZoneUnclear = false, false
	switch t {
	case column.JSON:
		if form == event.String {
			r.scratch = column.AppendJSONString(r.scratch[:0], text)
			value.Bytes = r.scratch
		}
	case column.HLL: // a number counts as the same number in SQL does
		if form != event.String {
			return event.Cell(text), nil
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
		if civil, ok := r.civil(text); ok {
			if nanos, inRange := r.parser.Instant(civil); inRange {
				return column.Value{Type: t, Word: nanos}, nil
			}
		} else if nanos, ok := r.parser.Value(value); ok {
			return column.Value{Type: t, Word: nanos}, nil
		}
	case column.Date, column.LocalTime:
		civil, ok := r.civil(text)
		if ok && t == column.Date {
			return column.Value{Type: t, Word: column.FloorDiv(civil.Seconds, 86400)}, nil
		} else if nanos, inRange := moment.Nanos(time.Unix(civil.Seconds, civil.Nanos)); ok && inRange {
			return column.Value{Type: t, Word: nanos}, nil
		}
	}
	if r.parser.Ambiguous {
		return value, fault.Invalid.New("ambiguous_date", "%s %s", fault.Quote(text), r.parser.AskForOrder())
	} else if r.parser.ZoneUnclear {
		return value, fault.Invalid.New("ambiguous_date", "cannot read %s: %s", fault.Quote(text), moment.AskForZone)
	}
	return value, nil
}
