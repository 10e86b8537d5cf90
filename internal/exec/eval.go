package exec

import (
	"math"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/simd"
	"github.com/varve-db/varve/internal/sql"
)

// compose returns the given places of outer, where nil stands for 0, 1, 2 and so on.
func (w *worker) compose(outer, places []uint32) []uint32 {
	if outer == nil {
		return places
	}
	rows := w.Arena.Rows(len(places))
	column.Gather(rows, outer, places)
	return rows
}

// narrow returns the given rows of in.
func (w *worker) narrow(in input, rows []uint32) input {
	switch len(rows) {
	case in.len():
		return in
	case 0:
		return batchInput{new(column.Batch)}
	}
	return in.take(w, rows)
}

// filter returns the rows for which all conditions are true.
func (w *worker) filter(in input, conditions []*sql.Expr) (input, error) {
	for _, condition := range conditions {
		if in.len() == 0 {
			break
		}
		truth, err := w.eval(condition, in)
		if err != nil {
			return nil, err
		}
		in = w.narrow(in, w.trueRows(truth))
	}
	return in, nil
}

// trueRows returns the rows that are true. A NULL boolean holds the word 0.
func (w *worker) trueRows(v *column.Vector) []uint32 {
	switch {
	case v.Dict == nil:
		return simd.SelectRange(w.Arena.Rows(v.N), v.Words, 1, 1)
	case !v.IsConstant():
		return simd.SelectMarked(w.Arena.Rows(v.N), v.Codes, v.Dict.Words)
	case v.Word(0) == 0:
		return nil
	}
	return column.Sequence(w.Arena.Rows(v.N), 0)
}

func (w *worker) evalAll(exprs []*sql.Expr, in input) (*column.Batch, error) {
	batch := &column.Batch{N: in.len(), Vectors: make([]*column.Vector, len(exprs))}
	for i, e := range exprs {
		var err error
		if batch.Vectors[i], err = w.eval(e, in); err != nil {
			return nil, err
		}
	}
	return batch, nil
}

// eval returns the value of e for each row of in, which has at least one.
func (w *worker) eval(e *sql.Expr, in input) (*column.Vector, error) {
	switch e.Op {
	case sql.Column:
		return in.column(w, e.Index)
	case sql.Constant:
		return w.Arena.Constant(e.Type, e.Value, in.len()), w.Pace(len(e.Value.Bytes))
	}
	if v, err := in.shortcut(w, e); v != nil || err != nil {
		return v, err
	}
	if e.Only >= 0 && in.isCoded(e.Only) {
		if v, err := w.evalCoded(e, in); v != nil || err != nil {
			return v, err
		}
	}
	switch e.Op {
	case sql.And, sql.Or:
		return w.evalLogic(e, in)
	case sql.Case, sql.Coalesce:
		return w.evalChoice(e, in)
	case sql.Try:
		return w.evalTry(e, in)
	case sql.Subquery:
		return w.evalSubquery(e, in)
	}
	args, err := w.evalAll(e.Args, in)
	if err != nil {
		return nil, err
	}
	v, err := e.Func.Call(w.context(), args.Vectors)
	if err == nil && !e.Type.IsWord() { // text can take much time and memory within one batch
		err = w.account(w.holding)
	} else if err == nil { // and so can thousands of calls
		err = w.Pace(in.len())
	}
	return v, err
}

// evalCoded evaluates e once for each entry of its column's dictionary, if that is the smaller job.
func (w *worker) evalCoded(e *sql.Expr, in input) (*column.Vector, error) {
	v, err := in.column(w, e.Only)
	if err != nil || len(v.Codes) == 0 {
		return nil, err
	}
	results, known := w.overDictionary[dictionaryUse{e, v.Dict}]
	if v.Dict.Lasting && !known && v.Dict.N <= 256+32*v.N {
		results = w.evalDictionary(e, v.Dict)
	} else if !v.Dict.Lasting && v.Dict.N < v.N {
		if some, err := w.eval(e, loneInput(v.Dict)); err == nil {
			results = w.Arena.Flat(some)
		}
	}
	if results == nil {
		return nil, nil
	}
	return w.Arena.Coded(results, v.Codes), nil
}

// evalDictionary returns nil if e fails for some entry: that is no error unless a wanted row has it.
func (w *worker) evalDictionary(e *sql.Expr, dictionary *column.Vector) *column.Vector {
	results, err := w.eval(e, loneInput(dictionary))
	if err == nil && results.FlatSize() <= w.run.MaxSize {
		results = results.Clone()
		results.Lasting, w.remembered = true, w.remembered+results.Size()
	} else {
		results = nil
	}
	w.overDictionary[dictionaryUse{e, dictionary}] = results
	return results
}

// evalTry finds the rows that fail by halving, which costs nothing while there are none.
func (w *worker) evalTry(e *sql.Expr, in input) (*column.Vector, error) {
	v, err := w.eval(e.Args[0], in)
	if err == nil || !fault.Is(err, fault.Invalid) {
		return v, err
	} else if in.len() == 1 {
		return w.Arena.Constant(e.Type, column.Value{}, 1), nil
	}
	out, rows := w.Arena.New(e.Type), column.Sequence(w.Arena.Rows(in.len()), 0)
	for _, half := range [][]uint32{rows[:len(rows)/2], rows[len(rows)/2:]} {
		mark := w.Arena.Mark()
		if v, err = w.evalTry(e, in.take(w, half).apart()); err != nil {
			return nil, err
		}
		out.AppendVector(v)
		w.Arena.Rewind(mark)
	}
	return out, nil
}

// evalLogic gives each argument only the rows that the earlier ones left undecided.
func (w *worker) evalLogic(e *sql.Expr, in input) (*column.Vector, error) {
	decisive := column.Bit(e.Op == sql.Or)
	out, open := w.Arena.New(column.Bool), column.Sequence(w.Arena.Rows(in.len()), 0)
	column.Fill(out.SetWords(in.len()), 1-decisive)
	for _, arg := range e.Args {
		mark := w.Arena.Mark()
		v, err := w.eval(arg, w.narrow(in, open).apart())
		if err != nil {
			return nil, err
		}
		v, kept := w.Arena.Flat(v), 0
		for i, row := range open {
			open[kept] = row
			switch {
			case len(v.Nulls) > 0 && v.Nulls[i]:
				out.SetNull(int(row))
				out.Words[row] = 0
				kept++
			case v.Words[i] != decisive:
				kept++
			default:
				if out.Words[row] = decisive; len(out.Nulls) > 0 {
					out.Nulls[row] = false
				}
			}
		}
		w.Arena.Rewind(mark)
		if open = open[:kept]; kept == 0 {
			break
		}
		if err := w.ctx.Err(); err != nil {
			return nil, err
		}
	}
	return out, nil
}

// evalChoice evaluates CASE and COALESCE. The results of all branches make a dictionary, and each row gets a code.
func (w *worker) evalChoice(e *sql.Expr, in input) (*column.Vector, error) {
	results, codes := w.Arena.New(e.Type), w.Arena.Rows(in.len())
	open := column.Sequence(w.Arena.Rows(in.len()), 0)
	const undecided = math.MaxUint32
	column.Fill(codes, undecided)
	for args := e.Args; len(open) > 0; args = args[1:] {
		mark, rows := w.Arena.Mark(), open
		if e.Op == sql.Case && len(args) > 1 {
			truth, err := w.eval(args[0], w.narrow(in, open).apart())
			if err != nil {
				return nil, err
			}
			rows, args = w.compose(open, w.trueRows(truth)), args[1:]
		}
		if len(rows) > 0 {
			v, err := w.eval(args[0], w.narrow(in, rows).apart())
			if err != nil {
				return nil, err
			}
			if e.Op == sql.Coalesce && len(args) > 1 {
				present := w.Arena.Present(v.N, v)
				rows, v = w.compose(rows, present), w.Arena.Take(v, present)
			}
			choose(results, codes, rows, v)
			open = slices.DeleteFunc(open, func(row uint32) bool { return codes[row] != undecided })
		}
		w.Arena.Rewind(mark)
	}
	return w.Arena.Coded(results, codes), w.ctx.Err()
}

// choose adds the values of v to results, and points the given rows at them.
func choose(results *column.Vector, codes, rows []uint32, v *column.Vector) {
	first := uint32(results.N)
	switch {
	case len(rows) == 0:
	case v.IsConstant():
		results.AppendRows(v.Dict, []uint32{0})
		for _, row := range rows {
			codes[row] = first
		}
	case v.Dict != nil && v.Dict.N < v.N:
		results.AppendVector(v.Dict)
		for i, row := range rows {
			codes[row] = first + v.Codes[i]
		}
	default:
		results.AppendVector(v)
		for i, row := range rows {
			codes[row] = first + uint32(i)
		}
	}
}
