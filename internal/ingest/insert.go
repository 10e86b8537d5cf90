package ingest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/ingest/rules"
	"github.com/varve-db/varve/internal/intake"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/sql"
)

// Insert adds the rows that read gives to a table, and counts those that it takes. They need last only until emit returns.
func (t *Transaction) Insert(ctx context.Context, snap *catalog.Snapshot, table catalog.Table, insert *sql.Insert, read func(emit func(*column.Batch) error) error) (rows int, warnings []string, err error) {
	t.view = snap
	if err := t.w.checkWritable(table); err != nil {
		return 0, nil, err
	}
	// A row without a time must not be past retention just because this node's clock is behind the catalog's.
	now, floor := insert.Now, table.Floor(snap.Now)
	if table.Retention.Age.IsSet() && snap.Now.Sub(now) > min(time.Minute, table.Retention.Age.Length()/10) {
		now = snap.Now
	}
	if table.Kind() == schema.Events {
		e := &eventRows{ctx: ctx, tx: t, Insert: insert, now: now, batch: rules.Batch{Tenant: t.tenant, Table: table, Now: snap.Now}}
		if e.batch.Tables, err = snap.Tables(ctx); err != nil {
			return 0, nil, err
		} else if err = read(e.add); err == nil {
			err = e.flush()
		}
		dropped, _ := e.report.Dropped()
		warnings, _ = e.report.Warnings(e.warnings)
		if e.duplicates > 0 {
			warnings = append(warnings, duplicatesWarning(e.duplicates))
		}
		return e.rows - dropped - e.duplicates, warnings, err
	}
	r, err := t.declaredRows(ctx, table.Table, floor, now, insert.Zone)
	if err != nil {
		return 0, nil, err
	}
	places, names := make([]int, len(insert.Columns)), table.ColumnNames()
	for i, name := range insert.Columns {
		places[i] = slices.Index(names, name)
	}
	err = read(func(batch *column.Batch) error {
		for row := range batch.N {
			if err := r.addRow(places, batch, row); fault.Is(err, fault.Invalid) {
				return fmt.Errorf("row %d: %w", r.rows+1, err)
			} else if err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		err = r.flush()
	}
	warnings, _ = r.report().Warnings(nil)
	return r.rows - r.dropped, warnings, err
}

func (r *declaredRows) addRow(places []int, batch *column.Batch, row int) error {
	for i, place := range places {
		v := batch.Vectors[i]
		value := v.Value(row)
		if v.Type == column.Mixed && r.table.Columns[place].Type == column.JSON && !value.IsNull() { // its text is a string, not JSON to be read
			value = column.Value{Type: column.JSON, Bytes: value.AppendJSON(nil)}
		}
		if err := r.set(place, value); err != nil {
			return err
		}
	}
	return r.End()
}

// eventRows spells rows as JSON and parses that, so that every rule for events holds for them too.
type eventRows struct {
	*sql.Insert
	ctx    context.Context
	tx     *Transaction
	now    time.Time
	batch  rules.Batch
	report rules.Report

	rows, flushed int
	duplicates    int
	text          []byte
	warnings      []string
	assigner      function.Assigner
}

// cell gives some text the type of its field, if it can be read as that, so that the field stays of one type.
func (e *eventRows) cell(text column.Value, t column.Type) column.Value {
	switch t {
	case column.Text, column.Time, column.Date:
		return text
	case column.Int, column.Float:
		if kind, word, size := event.Number(text.Bytes); size == len(text.Bytes) && kind.IsWord() { // a cast would round a long integer
			return column.Value{Type: kind, Word: word}
		}
		fallthrough
	case column.Bool, column.JSON, column.Sketch:
		if value, err := e.assigner.Assign(text, &schema.SQLType{Type: t}); err == nil {
			return value
		}
	}
	return event.Cell(text.Bytes)
}

func (e *eventRows) add(batch *column.Batch) error {
	for row := range batch.N {
		e.text = append(e.text, '{')
		for i, name := range e.Columns {
			value := batch.Vectors[i].Value(row)
			if value.Type == column.Text && e.Cells != nil && len(value.Bytes) > 0 {
				value = e.cell(value, e.Cells[i])
			}
			if value.IsNull() {
				continue
			} else if e.text[len(e.text)-1] != '{' {
				e.text = append(e.text, ',')
			}
			e.text = function.AppendSent(append(column.AppendJSONString(e.text, name), ':'), value)
		}
		if e.text, e.rows = append(e.text, "}\n"...), e.rows+1; len(e.text) >= pieceSize {
			if err := e.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *eventRows) flush() error {
	const maxWarnings = 20
	asRow := func(message string) string {
		if rest, ok := strings.CutPrefix(message, "line "); ok {
			return "row " + rest
		}
		return message
	}
	batch, err := e.tx.w.parser.Parse(e.text, intake.Options{Format: "ndjson", Strict: true, FirstLine: e.flushed + 1, Zone: e.Zone}, e.now)
	if err != nil {
		problem := fault.From(err)
		problem.Message = asRow(problem.Message)
		return problem
	}
	defer batch.Release()
	for _, warning := range batch.Warnings {
		if warning = asRow(warning); len(e.warnings) < maxWarnings && !slices.Contains(e.warnings, warning) {
			e.warnings = append(e.warnings, warning)
		}
	}
	events := &column.Events{Times: batch.Times, Loose: batch.Loose} // of these, only the columns are the parser's to reuse
	for _, c := range batch.Columns {
		values := column.New(c.Values.Type)
		values.AppendVector(c.Values)
		events.Columns = append(events.Columns, column.Sparse{Name: c.Name, Rows: slices.Clone(c.Rows), Values: values})
	}
	e.text, e.flushed, e.batch.Events = e.text[:0], e.rows, events
	duplicates, err := e.tx.screen(e.ctx, e.batch, &e.report)
	e.duplicates += duplicates
	return err
}
