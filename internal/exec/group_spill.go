package exec

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/sql"
)

// The states of aggregates are never written to disk. A grouping that outgrows its memory has emitted nothing yet, so
// it is thrown away and its step starts again. This time the keys and arguments of all rows are split by the keys,
// and each part is grouped on its own; a part that does not fit is split in turn. So a group's rows all reach one
// state, in their order. Where there is only one group, the values of its DISTINCT aggregates are split instead.

// overflow is the error with which a step gives up a way of working that it has no memory for.
type overflow struct{ step *sql.Step }

func (overflow) Error() string { return "the rows do not fit in memory" }

func (g *grouping) spill(*worker) error {
	if g.whole || len(g.step.Exprs) == 0 && !slices.ContainsFunc(g.step.Aggregates, isDistinct) {
		return nil
	}
	return overflow{g.step}
}

func isDistinct(a *sql.Aggregate) bool { return a.Distinct }

// spillingSinks is kindSinks for a Group step that has overflowed.
func (x *execution) spillingSinks() func() sink {
	r := x.run
	if len(x.step.Exprs) == 0 {
		values := r.newValueSplits(x.step, r.cores())
		x.atEnd(values.clear)
		return func() sink { return values.newGrouping(x.step, x.emit) }
	}
	s := newScattering(x.step, x.emit)
	s.rows = r.newSplit(r.splitting(maxParts, len(x.step.Exprs)+len(s.columns), r.cores()))
	x.atEnd(s.rows.clear)
	return func() sink { return s }
}

// scattering is the sink that splits the rows of a Group step. All cores share one.
type scattering struct {
	step *sql.Step
	emit Emit
	rows *split
	// columns follow the keys in the rows; and stored is the step that groups those.
	columns []argument
	stored  *sql.Step
}

// An argument is an expression in the rows that pass a FILTER, and NULL in the others. Without one it is true in the former.
type argument struct {
	where []*sql.Expr
	expr  *sql.Expr
}

func columnOf(index int, t column.Type) *sql.Expr {
	return &sql.Expr{Op: sql.Column, Type: t, Index: index, Only: index}
}

func newScattering(step *sql.Step, emit Emit) *scattering {
	s := &scattering{step: step, emit: emit, stored: &sql.Step{Kind: sql.Group}}
	places := map[xxh3.Uint128]int{} // of what is stored for all rows
	for i, key := range step.Exprs {
		s.stored.Exprs, places[key.ID] = append(s.stored.Exprs, columnOf(i, key.Type)), i
	}
	add := func(a argument) int {
		s.columns = append(s.columns, a)
		return len(step.Exprs) + len(s.columns) - 1
	}
	for _, a := range step.Aggregates {
		stored := *a
		if stored.Args = nil; len(a.Where) > 0 {
			stored.Where = []*sql.Expr{columnOf(add(argument{where: a.Where}), column.Bool)}
		}
		for _, e := range a.Args {
			place, known := places[e.ID]
			if !known {
				if place = add(argument{a.Where, e}); len(a.Where) == 0 {
					places[e.ID] = place
				}
			}
			stored.Args = append(stored.Args, columnOf(place, e.Type))
		}
		s.stored.Aggregates = append(s.stored.Aggregates, &stored)
	}
	return s
}

func (s *scattering) add(w *worker, in input) error {
	batch, err := w.evalAll(s.step.Exprs, in)
	if err != nil {
		return err
	}
	var passing []uint32 // the last FILTER, which comes just before the arguments that it guards
	for _, a := range s.columns {
		var v *column.Vector
		switch {
		case a.expr == nil:
			if passing, err = w.passing(in, a.where); err == nil {
				v = w.padded(w.Arena.Constant(column.Bool, column.BoolValue(true), len(passing)), passing, in.len())
			}
		case len(a.where) == 0:
			v, err = w.eval(a.expr, in)
		case len(passing) == 0:
			v = w.Arena.Constant(a.expr.Type, column.Value{}, in.len())
		default:
			if v, err = w.eval(a.expr, w.narrow(in, passing)); err == nil {
				v = w.padded(v, passing, in.len())
			}
		}
		if err != nil {
			return err
		}
		batch.Vectors = append(batch.Vectors, v)
	}
	return s.rows.add(w, batch, len(s.step.Exprs))
}

// passing returns the places of the rows for which all conditions are true.
func (w *worker) passing(in input, conditions []*sql.Expr) (rows []uint32, err error) {
	for _, condition := range conditions {
		truth, err := w.eval(condition, in)
		if err != nil {
			return nil, err
		}
		some := w.trueRows(truth)
		if len(some) == 0 {
			return nil, nil
		}
		rows, in = w.compose(rows, some), w.narrow(in, some)
	}
	return rows, nil
}

// padded returns n rows, of which the given ones hold the values of v, and the others NULL.
func (w *worker) padded(v *column.Vector, rows []uint32, n int) *column.Vector {
	values, codes := w.Arena.New(v.Type), w.Arena.Rows(n)
	values.AppendNull()
	clear(codes)
	choose(values, codes, rows, v)
	return w.Arena.Coded(values, codes)
}

func (*scattering) merge(*worker, sink) error { return nil }
func (*scattering) size() int                 { return 0 }
func (s *scattering) finish(w *worker) error  { return w.groupParts(s.stored, s.rows, s.emit) }
