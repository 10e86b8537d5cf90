package exec

import (
	"cmp"
	"context"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/simd"
	"github.com/varve-db/varve/internal/sql"
)

// A joining is the joins of one step, which its sinks share.
type joining struct {
	step   *sql.Step
	types  map[int]column.Type // of the columns that the step reads
	tables []*joinTable        // nil for a lateral join
}

// prepareJoins hashes the right side of each join, and narrows the step by the keys of the small ones.
func (r *Run) prepareJoins(ctx context.Context, step *sql.Step) (*joining, error) {
	j := &joining{step: step, tables: make([]*joinTable, len(step.Joins))}
	for i, join := range step.Joins {
		if j.types == nil {
			j.types = step.Columns()
		}
		if join.Input == nil {
			continue
		}
		rows, err := r.collect(ctx, join.Input)
		if err == nil {
			j.tables[i], err = newJoinTable(r, join, rows)
		}
		if err != nil {
			return j, err
		}
		j.step = j.step.Narrowed(i, rows.Vectors[:len(join.Keys)])
	}
	return j, nil
}

func (j *joining) release(r *Run) {
	for _, t := range j.tables {
		if t != nil {
			t.release(r)
		}
	}
}

// joiner is the sink that passes rows through a step's joins, and on to the sink for its kind.
type joiner struct {
	*joining
	sink
}

func (j joiner) add(w *worker, in input) error { return j.through(w, 0, in) }

func (j joiner) merge(w *worker, other sink) error { return j.sink.merge(w, other.(joiner).sink) }

// finish first gives the right rows that no left row has matched.
func (j joiner) finish(w *worker) error {
	for i, t := range j.tables {
		for from := 0; t != nil && from < len(t.matched); from += fragment.BlockRows {
			w.Arena.Reset()
			rows := slices.DeleteFunc(column.Sequence(w.Arena.Rows(min(len(t.matched)-from, fragment.BlockRows)), from),
				func(row uint32) bool { return t.matched[row].Load() })
			if err := j.onward(w, i, &joined{absent{j.types, len(rows)}, nil, i + 1, t.Vectors, rows}); err != nil {
				return err
			}
		}
	}
	return j.sink.finish(w)
}

// through applies the joins from number i on.
func (j joiner) through(w *worker, i int, in input) error {
	switch {
	case in.len() == 0:
		return nil
	case i == len(j.tables):
		return j.sink.add(w, in)
	}
	join, matched := j.step.Joins[i], w.Arena.New(column.Bool).SetWords(in.len())
	clear(matched)
	visit := func(pairs *joined) error {
		mark := w.Arena.Mark()
		defer w.Arena.Rewind(mark)
		pairs.number, pairs.left = i+1, pairs.left.apart()
		kept, err := w.filter(pairs, join.On)
		if err != nil || kept.len() == 0 {
			return cmp.Or(err, w.ctx.Err())
		}
		pairs = kept.(*joined)
		for _, row := range pairs.lefts {
			matched[row] = 1
		}
		for k := 0; join.Kind.KeepsRight() && k < len(pairs.rights); k++ {
			j.tables[i].matched[pairs.rights[k]].Store(true)
		}
		if join.Kind > sql.Full {
			return nil
		}
		return j.onward(w, i, pairs)
	}
	var err error
	if t := j.tables[i]; t != nil {
		err = t.probe(w, in, matched, visit)
	} else {
		err = w.expand(join, in, visit)
	}
	if err != nil || join.Kind == sql.Inner || join.Kind == sql.Right {
		return err
	}
	wanted := column.Bit(join.Kind == sql.Semi)
	rest := w.narrow(in, simd.SelectRange(w.Arena.Rows(len(matched)), matched, wanted, wanted))
	return j.onward(w, i, &joined{left: rest, number: i + 1, right: absent{j.types, rest.len()}.vectors(i + 1)})
}

// onward filters what join number i gave, and passes it to the next.
func (j joiner) onward(w *worker, i int, rows input) error {
	rows, err := w.filter(rows, j.step.Joins[i].Where)
	if err == nil {
		err = j.through(w, i+1, rows)
	}
	if err != nil {
		return err
	}
	return w.account(j.size())
}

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
