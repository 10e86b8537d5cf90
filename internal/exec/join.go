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

// A rightSide is that of one join: in memory, on disk, or for a lateral join neither.
type rightSide struct {
	table   *joinTable
	spilled *spilledJoin
}

// prepareJoins hashes the right side of each join, and narrows the step by the keys of the small ones.
func (x *execution) prepareJoins(ctx context.Context) error {
	if len(x.step.Joins) == 0 {
		return nil
	}
	x.types, x.sides = x.step.Columns(), make([]rightSide, len(x.step.Joins))
	x.atEnd(x.releaseSides)
	w := x.run.worker(ctx)
	defer w.release()
	for i, join := range x.step.Joins {
		if x.barren && !slices.ContainsFunc(x.step.Joins[i:], func(j *sql.Join) bool { return j.Kind.KeepsRight() }) {
			break // no row will come to the rest
		} else if join.Input == nil {
			continue
		}
		if err := x.prepareSide(w, i); err != nil {
			return err
		}
		if t := x.sides[i].table; t != nil {
			x.barren = x.barren || t.N == 0 && !givesUnpaired(join.Kind)
			x.step = x.step.Narrowed(i, t.Vectors[:len(join.Keys)])
		}
	}
	return nil
}

// givesUnpaired reports whether a join gives the left rows that have no match.
func givesUnpaired(kind sql.JoinKind) bool { return kind.KeepsLeft() || kind == sql.Anti }

func (x *execution) prepareSide(w *worker, i int) error {
	join, side := x.step.Joins[i], &x.sides[i]
	side.table = newJoinTable(join)
	err := x.run.Execute(w.ctx, join.Input, func(rows *column.Batch) error {
		if t := side.table; t != nil && t.hasRoom(x.run, rows, 1) {
			return t.add(x.run, rows)
		} else if t != nil {
			side.spilled = x.newSpilledJoin(i)
			err := side.spilled.rights.add(w, &t.Batch, len(join.Keys))
			if side.dropTable(x.run); err != nil {
				return err
			}
		}
		return cmp.Or(side.spilled.rights.add(w, rows, len(join.Keys)), w.account(0))
	})
	switch {
	case err != nil:
		return err
	case side.table == nil:
		return side.spilled.rights.flush(w)
	}
	return side.table.index(w)
}

func (s *rightSide) dropTable(r *Run) {
	if s.table != nil {
		r.giveBack(&s.table.held)
		s.table = nil
	}
}

func (x *execution) releaseSides() {
	for i := range x.sides {
		if x.sides[i].dropTable(x.run); x.sides[i].spilled != nil {
			x.sides[i].spilled.clear()
		}
	}
}

// finishJoins gives the sinks what each join in turn has held back, once the source has ended.
func (x *execution) finishJoins(ctx context.Context, workers []*worker, sinks []sink) (err error) {
	for i := 0; i < len(x.sides) && err == nil; i++ {
		workers[0].ctx = ctx
		if side := &x.sides[i]; side.table != nil {
			err = sinks[0].(joiner).unpairedRights(workers[0], i, side.table)
			side.dropTable(x.run)
		} else if side.spilled != nil {
			err = side.spilled.finish(ctx, workers, sinks)
		}
		for _, w := range workers {
			w.forget() // the table's columns, as dictionaries
		}
	}
	return err
}

// joiner is the sink that passes rows through a step's joins, and on to the sink for its kind.
type joiner struct {
	*execution
	sink
}

func (j joiner) add(w *worker, in input) error { return j.through(w, 0, in) }

func (j joiner) merge(w *worker, other sink) error { return j.sink.merge(w, other.(joiner).sink) }

func (j joiner) spill(w *worker) error {
	if s, ok := j.sink.(spiller); ok {
		return s.spill(w)
	}
	return nil
}

// through applies the joins from number i on.
func (j joiner) through(w *worker, i int, in input) error {
	switch {
	case in.len() == 0:
		return nil
	case i == len(j.sides):
		return j.sink.add(w, in)
	}
	join, side := j.step.Joins[i], j.sides[i]
	keys, err := w.evalAll(join.Keys, in)
	if err != nil {
		return err
	} else if side.spilled != nil {
		return side.spilled.putAside(w, in, keys)
	}
	matched := w.Arena.New(column.Bool).SetWords(in.len())
	clear(matched)
	if visit := j.visitor(w, i, side.table, matched); side.table != nil {
		err = side.table.probe(w, in, keys.Vectors, matched, visit)
	} else {
		err = w.expand(join, in, visit)
	}
	if err != nil {
		return err
	}
	return j.lefts(w, i, in, matched)
}

// visitor returns what takes the pairs of join number i whose keys are equal. It marks the rows of those that match.
func (j joiner) visitor(w *worker, i int, t *joinTable, matched []int64) func(*joined) error {
	join := j.step.Joins[i]
	return func(pairs *joined) error {
		defer w.Arena.Rewind(w.Arena.Mark())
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
			if flag := &t.matched[pairs.rights[k]]; !flag.Load() {
				flag.Store(true)
			}
		}
		if join.Kind > sql.Full {
			return nil
		}
		return j.onward(w, i, pairs)
	}
}

// lefts passes on the left rows that join number i gives on their own, once they have met all right rows.
func (j joiner) lefts(w *worker, i int, in input, matched []int64) error {
	kind := j.step.Joins[i].Kind
	if kind == sql.Inner || kind == sql.Right {
		return nil
	}
	wanted := column.Bit(kind == sql.Semi)
	rest := w.narrow(in, simd.SelectRange(w.Arena.Rows(len(matched)), matched, wanted, wanted))
	return j.onward(w, i, &joined{left: rest, number: i + 1, right: absent{j.types, rest.len()}.vectors(i + 1)})
}

// unpairedRights passes on the rows of a table that no left row has matched, if its join keeps them.
func (j joiner) unpairedRights(w *worker, i int, t *joinTable) error {
	for from := 0; from < len(t.matched); from += fragment.BlockRows {
		w.Arena.Reset()
		rows := slices.DeleteFunc(column.Sequence(w.Arena.Rows(min(len(t.matched)-from, fragment.BlockRows)), from),
			func(row uint32) bool { return t.matched[row].Load() })
		if err := j.onward(w, i, &joined{absent{j.types, len(rows)}, nil, i + 1, t.Vectors, rows}); err != nil {
			return err
		}
	}
	return nil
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
	return w.settle(j, 0)
}
