package ingest

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/delta"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/ingest/rules"
	"github.com/varve-db/varve/internal/schema"
)

// declaredRows checks the rows of a declared table, and passes them to a transaction a piece at a time.
type declaredRows struct {
	ctx      context.Context
	tx       *Transaction
	table    schema.Table
	assigner function.Assigner

	// needed are the columns that cannot just be left out, and defaults their values.
	needed   []int
	defaults []column.Value
	takesAll []bool // whether a column takes any value of its type as it is

	// The rows from before floor are dropped.
	floor   int64
	timeKey int // the column that gives an aggregate table's rows their time, or -1
	dropped int

	rows  int   // that are complete
	setIn []int // for each column, the last row that had it, from 1
	time  int64 // of the current row

	times   []int64
	columns []column.Sparse
	before  []column.Sparse // those of the last piece, whose sizes the next will have
	size    int
}

func (t *Transaction) declaredRows(ctx context.Context, table schema.Table, floor int64, now time.Time, zone *time.Location) (*declaredRows, error) {
	n := len(table.Columns)
	r := &declaredRows{
		ctx: ctx, tx: t, table: table, assigner: function.Assigner{Zone: zone}, time: now.UnixNano(), floor: floor,
		setIn: make([]int, n), columns: make([]column.Sparse, n), before: make([]column.Sparse, n), takesAll: make([]bool, n),
	}
	r.timeKey = slices.IndexFunc(table.Columns, func(c schema.Column) bool {
		return table.Aggregate != nil && c.Field == table.Aggregate.Keys[0] && delta.IsTime(c.Type)
	})
	for i := range table.Columns {
		c := &table.Columns[i]
		if r.takesAll[i] = c.TypeName == "int8" || c.TypeName == "text" || c.TypeName == "float8"; c.NotNull || c.Default != nil {
			value, err := function.DefaultOf(c, now, zone)
			if err != nil {
				return nil, err
			}
			r.needed, r.defaults = append(r.needed, i), append(r.defaults, value)
		}
	}
	return r, nil
}

// expect makes room for about this many rows, before the first.
func (r *declaredRows) expect(rows int) {
	r.times = make([]int64, 0, min(rows, pieceSize/(8+12*len(r.columns))+1))
}

// set gives the current row a value, or NULL, in place of the column's default.
func (r *declaredRows) set(index int, value column.Value) (err error) {
	c := &r.table.Columns[index]
	if r.setIn[index] > r.rows {
		return fault.Invalid.New("duplicate_column", "column %s is given twice", fault.Quote(c.Name))
	}
	switch r.setIn[index] = r.rows + 1; {
	case !value.IsNull():
	case c.IsTime():
		return fault.Invalid.New("not_null_violation", "column %s cannot be NULL: a timestamptz of that name is the table's event time", fault.Quote(c.Name))
	case c.NotNull:
		return fault.Invalid.New("not_null_violation", "column %s cannot be NULL", fault.Quote(c.Name))
	default:
		return nil
	}
	if value.Type != c.Type || !r.takesAll[index] {
		if value, err = r.assigner.Assign(value, &c.SQLType); err != nil {
			return inColumn(c, err)
		}
	}
	if c.Type == column.Time && c.IsTime() {
		r.time = value.Word
		return nil
	} else if index == r.timeKey {
		r.time = delta.TimeOf(value)
	}
	stored := &r.columns[index]
	if stored.Values == nil {
		stored.Name, stored.Values = c.Field, column.New(c.Type)
		if like := r.before[index]; like.Values != nil {
			stored.Rows = make([]uint32, 0, cap(like.Rows))
			stored.Values.Reserve(cap(like.Rows), cap(like.Values.Data))
		} else if len(r.times) == 0 { // a column that the first row lacks may be rare
			stored.Rows = make([]uint32, 0, cap(r.times))
			stored.Values.Reserve(cap(r.times), 0)
		}
	}
	stored.Rows, r.size = append(stored.Rows, uint32(len(r.times))), r.size+12+len(value.Bytes)
	if c.Type.IsWord() {
		stored.Values.AppendWord(value.Word)
	} else {
		stored.Values.Data = column.AppendShort(stored.Values.Data, value.Bytes)
		stored.Values.EndBytes()
	}
	return nil
}

func inColumn(c *schema.Column, err error) error {
	return fmt.Errorf("column %s: %w", fault.Quote(c.Name), err)
}

// End completes the row.
func (r *declaredRows) End() error {
	for i, index := range r.needed {
		if r.setIn[index] <= r.rows {
			if err := r.set(index, r.defaults[i]); err != nil {
				return err
			}
		}
	}
	r.times, r.rows, r.size = append(r.times, r.time), r.rows+1, r.size+8
	if r.size >= pieceSize {
		return r.flush()
	}
	return nil
}

func (r *declaredRows) report() *rules.Report {
	report := new(rules.Report)
	report.Expired(r.table.Name, r.dropped)
	return report
}

func (r *declaredRows) flush() error {
	events := &column.Events{Times: r.times}
	for _, c := range r.columns {
		if c.Values != nil {
			events.Columns = append(events.Columns, c)
		}
	}
	copy(r.before, r.columns)
	clear(r.columns)
	r.times, r.size = make([]int64, 0, cap(r.times)*int(column.Bit(r.size >= pieceSize))), 0
	dropped := unexpired(events, r.floor)
	r.tx.expired(r.table, dropped)
	r.dropped += dropped
	return r.tx.buffer(r.ctx, r.table, events)
}
