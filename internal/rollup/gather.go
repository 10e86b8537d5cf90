package rollup

import (
	"slices"
	"strconv"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/schema"
)

// A Gatherer turns what the step of a view gives into rows to be stored.
type Gatherer struct {
	layout  *schema.Aggregate
	fields  []string
	rows    int
	columns []map[column.Type]*column.Sparse // by field
}

// NewGatherer returns one that has no rows.
func NewGatherer(layout *schema.Aggregate) *Gatherer {
	g := &Gatherer{layout: layout, fields: slices.Clone(layout.Keys)}
	for _, v := range layout.Values {
		g.fields = append(g.fields, v.Field)
	}
	for range g.fields {
		g.columns = append(g.columns, map[column.Type]*column.Sparse{})
	}
	return g
}

// Add takes some of the step's rows.
func (g *Gatherer) Add(batch *column.Batch) error {
	for i, v := range batch.Vectors {
		var into *column.Sparse
		isSum := g.layout.FoldOf(g.fields[i]) == schema.Sum
		for row := range batch.N {
			value := v.Value(row)
			// A sum of integers comes as digits, and is stored as an integer unless it is beyond one.
			if isSum && (value.Type == column.Numeric || value.Type == column.JSON) {
				if value.Type = column.Numeric; !slices.Contains(value.Bytes, '.') {
					if n, err := strconv.ParseInt(column.View(value.Bytes), 10, 64); err == nil {
						value = column.IntValue(n)
					}
				}
			}
			into = g.set(into, i, g.rows+row, value)
		}
	}
	g.rows += batch.N
	return nil
}

// set gives a row a value, and returns the column that took it, which is likely to take the next.
func (g *Gatherer) set(into *column.Sparse, field, row int, value column.Value) *column.Sparse {
	if value.IsNull() {
		return into
	} else if into == nil || into.Values.Type != value.Type {
		if into = g.columns[field][value.Type]; into == nil {
			into = &column.Sparse{Name: g.fields[field], Values: column.New(value.Type)}
			g.columns[field][value.Type] = into
		}
	}
	into.Rows = append(into.Rows, uint32(row))
	into.Values.Append(value)
	return into
}

// Rows returns how many it holds.
func (g *Gatherer) Rows() int { return g.rows }

// Events returns the rows.
func (g *Gatherer) Events() *column.Events {
	events := &column.Events{Times: make([]int64, g.rows)}
	for _, byType := range g.columns {
		for t := column.Bool; t.Valid(); t++ {
			if c := byType[t]; c != nil {
				events.Columns = append(events.Columns, *c)
			}
		}
	}
	return events
}
