package exec

import (
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/sql"
)

// joined is the input of pairs of rows.
type joined struct {
	left   input
	lefts  []uint32 // do not descend; nil for all
	number int      // of the right side, as a source
	right  []*column.Vector
	rights []uint32 // nil if the right side is the constants in right
}

func (j *joined) len() int {
	if j.lefts == nil {
		return j.left.len()
	}
	return len(j.lefts)
}

func (j *joined) column(w *worker, index int) (*column.Vector, error) {
	if sql.SourceOf(index) == j.number {
		if v := j.right[sql.PlaceOf(index)]; j.rights != nil {
			return w.Arena.Coded(v, j.rights), nil
		}
		return w.Arena.Repeat(j.right[sql.PlaceOf(index)], j.len()), nil
	} else if j.lefts == nil {
		return j.left.column(w, index)
	}
	// Only the left rows that are in a pair are read, and each once.
	distinct, places := w.Arena.Rows(len(j.lefts))[:0], w.Arena.Rows(len(j.lefts))
	for i, row := range j.lefts {
		if i == 0 || row != j.lefts[i-1] {
			distinct = append(distinct, row)
		}
		places[i] = uint32(len(distinct) - 1)
	}
	v, err := w.narrow(j.left, distinct).column(w, index)
	switch {
	case err != nil || len(distinct) == len(places):
		return v, err
	case v.Dict == nil:
		return w.Arena.Coded(v, places), nil
	}
	return w.Arena.Take(v, places), nil
}

func (j *joined) take(w *worker, rows []uint32) input {
	some := *j
	if some.lefts = w.compose(j.lefts, rows); j.rights != nil {
		some.rights = w.compose(j.rights, rows)
	}
	return &some
}

func (j *joined) apart() input {
	return &joined{j.left.apart(), j.lefts, j.number, j.right, j.rights}
}

func (j *joined) isCoded(index int) bool {
	return sql.SourceOf(index) == j.number || j.left.isCoded(index)
}

func (*joined) shortcut(*worker, *sql.Expr) (*column.Vector, error) { return nil, nil }

// absent is the input of rows that are all NULL.
type absent struct {
	types map[int]column.Type
	n     int
}

func (a absent) len() int { return a.n }
func (a absent) column(w *worker, index int) (*column.Vector, error) {
	return w.Arena.Constant(a.types[index], column.Value{}, a.n), nil
}
func (a absent) take(_ *worker, rows []uint32) input               { return absent{a.types, len(rows)} }
func (a absent) apart() input                                      { return a }
func (absent) isCoded(int) bool                                    { return false }
func (absent) shortcut(*worker, *sql.Expr) (*column.Vector, error) { return nil, nil }

// vectors returns one NULL for each column of a source that is read.
func (a absent) vectors(source int) (vectors []*column.Vector) {
	for index, t := range a.types {
		if sql.SourceOf(index) == source {
			vectors = column.Extend(vectors, sql.PlaceOf(index)+1)
			vectors[sql.PlaceOf(index)] = column.Of(t, column.Value{})
		}
	}
	return vectors
}

// placed is the input of a batch that has some of a step's columns.
type placed struct {
	batchInput
	places map[int]int // by index
}

func (p placed) column(_ *worker, index int) (*column.Vector, error) {
	return p.Vectors[p.places[index]], nil
}
func (p placed) apart() input                        { return p }
func (p placed) take(_ *worker, rows []uint32) input { return subset{p, rows} }
