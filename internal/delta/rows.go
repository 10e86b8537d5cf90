// Package delta makes and merges the fragments of aggregate tables: rows sorted by key, with equal keys folded.
//
// All of it is one operation on rows in memory: gather, sort, fold. A merge
// of any size is that operation on one range of keys after another.
package delta

import (
	"math"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/schema"
)

// Rows are some rows of an aggregate table. Their vectors are flat: the keys, the values, the version, and the order in that.
type Rows struct {
	column.Batch
	layout *schema.Aggregate
}

// fieldsOf names the vectors of Rows.
func fieldsOf(layout *schema.Aggregate) []string {
	fields := slices.Clone(layout.Keys)
	for _, v := range layout.Values {
		fields = append(fields, v.Field)
	}
	return append(fields, column.VersionName, schema.OrderName)
}

// newRows returns no rows, for fields that hold these kinds. Those of a materialized view may have held several.
func newRows(layout *schema.Aggregate, kinds []column.Kinds) *Rows {
	r := &Rows{layout: layout}
	for _, held := range kinds {
		r.Vectors = append(r.Vectors, column.New(max(held, column.Int.Kind()*column.Kinds(column.Bit(held == 0))).Type()))
	}
	return r
}

func (r *Rows) keys() []*column.Vector   { return r.Vectors[:len(r.layout.Keys)] }
func (r *Rows) versions() *column.Vector { return r.Vectors[len(r.Vectors)-2] }
func (r *Rows) orders() *column.Vector   { return r.Vectors[len(r.Vectors)-1] }

// Key appends the key of a row.
func (r *Rows) Key(key []byte, row int) []byte {
	for _, v := range r.keys() {
		key = v.Value(row).AppendKey(key)
	}
	return key
}

// Gather returns the rows of some events, in their order.
func Gather(layout *schema.Aggregate, batches ...*column.Events) *Rows {
	fields := fieldsOf(layout)
	kinds, places := make([]column.Kinds, len(fields)), make(map[string]int, len(fields))
	for i, field := range fields {
		places[field] = i
	}
	n, sizes := 0, make([]int, len(fields))
	for _, events := range batches {
		n += len(events.Times)
		for _, c := range events.Columns {
			if i, wanted := places[c.Name]; wanted {
				kinds[i], sizes[i] = kinds[i]|c.Values.Type.Kind(), sizes[i]+len(c.Values.Data)
			}
		}
	}
	r := newRows(layout, kinds)
	for i, v := range r.Vectors {
		v.Reserve(n, sizes[i])
	}
	for _, events := range batches {
		r.N += len(events.Times)
		for _, c := range events.Columns {
			if i, wanted := places[c.Name]; wanted && len(c.Rows) == len(events.Times) && c.Values.Type == r.Vectors[i].Type {
				r.Vectors[i].AppendVector(c.Values)
			}
		}
		for i, v := range r.Vectors {
			if v.N < r.N && kinds[i] == 0 {
				v.AppendVector(new(column.Arena).Constant(v.Type, column.Value{}, r.N-v.N))
			} else if v.N < r.N {
				for _, value := range events.Values(fields[i]) {
					v.Append(value)
				}
			}
		}
	}
	return r
}

// Stamp gives all rows a version and an order in it. Either may be 0, for none.
func (r *Rows) Stamp(version, order int64) {
	for v, word := range map[*column.Vector]int64{r.versions(): version, r.orders(): order * column.Bit(r.layout.HasLast())} {
		if word != 0 {
			column.Fill(v.Reset(column.Int).SetWords(r.N), word)
		}
	}
}

// Events returns the rows as they are stored. A row's time is its first key, if that is one, so that retention applies to it.
func (r *Rows) Events() *column.Events {
	events := &column.Events{Times: make([]int64, r.N)}
	if keys := r.keys(); len(keys) > 0 && IsTime(keys[0].Type) {
		for row := range events.Times {
			events.Times[row] = TimeOf(keys[0].Value(row))
		}
	}
	all := column.Sequence(make([]uint32, r.N), 0)
	for i, field := range fieldsOf(r.layout) {
		events.Columns = appendSparse(events.Columns, field, r.Vectors[i], all)
	}
	return events
}

// IsTime reports whether a first key of this type gives rows their time.
func IsTime(t column.Type) bool { return t == column.Time || t == column.LocalTime || t == column.Date }

// TimeOf returns the time of a row with this first key.
func TimeOf(key column.Value) int64 {
	const lastDay = math.MaxInt64 / column.Day
	if key.IsNull() {
		return lastDay * column.Day
	} else if key.Type == column.Date {
		return min(max(key.Word, -lastDay), lastDay) * column.Day
	}
	return key.Word
}

// appendSparse appends a flat vector as one column for each type that it holds.
func appendSparse(columns []column.Sparse, name string, v *column.Vector, all []uint32) []column.Sparse {
	if v.Type != column.Mixed && !slices.Contains(v.Nulls, true) {
		v.Nulls = nil
		return append(columns, column.Sparse{Name: name, Rows: all, Values: v})
	} else if len(v.Nulls) > 0 && !slices.Contains(v.Nulls, false) {
		return columns
	}
	first := len(columns)
	for row := range v.N {
		value := v.Value(row)
		if value.IsNull() {
			continue
		}
		i := slices.IndexFunc(columns[first:], func(c column.Sparse) bool { return c.Values.Type == value.Type })
		if i < 0 {
			i, columns = len(columns)-first, append(columns, column.Sparse{Name: name, Values: column.New(value.Type)})
		}
		c := &columns[first+i]
		c.Rows = append(c.Rows, uint32(row))
		c.Values.Append(value)
	}
	return columns
}

// taken returns some rows of a vector, flat.
func taken(v *column.Vector, rows []uint32) *column.Vector {
	if v.Type.IsWord() && len(v.Nulls) == v.N && !slices.Contains(v.Nulls, false) { // as an order mostly is
		return &column.Vector{Type: v.Type, N: len(rows), Words: v.Words[:len(rows)], Nulls: v.Nulls[:len(rows)]}
	}
	out := column.New(v.Type)
	out.Reserve(len(rows), (len(v.Data)/max(v.N, 1)+1)*len(rows)+32)
	out.AppendRows(v, rows)
	return out
}
