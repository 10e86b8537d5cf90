package exec

import (
	"cmp"
	"iter"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/sql"
)

// pairs gathers the rows that a lateral join makes, and hands them on a batch at a time.
type pairs struct {
	joined
	w     *worker
	visit func(*joined) error
	err   error
}

// add takes one right row for a left one, and reports whether more are wanted.
func (p *pairs) add(left int, row []column.Value) bool {
	size := 0
	for i, value := range row {
		p.right[i].Append(value)
		size += len(p.right[i].Data)
	}
	if p.lefts = append(p.lefts, uint32(left)); len(p.lefts) == fragment.BlockRows || size > p.w.run.MaxSize/8 {
		p.flush()
	}
	return p.err == nil
}

func (p *pairs) flush() {
	if batch := p.joined; p.err == nil && len(p.lefts) > 0 {
		batch.rights = column.Sequence(p.rights[:len(p.lefts)], 0)
		p.err = p.visit(&batch)
	}
	p.lefts = p.lefts[:0]
	for _, v := range p.right {
		v.Reset(v.Type)
	}
}

// expand visits the rows that a join's subquery or functions give for each row of in.
func (w *worker) expand(join *sql.Join, in input, visit func(*joined) error) (err error) {
	p := &pairs{w: w, visit: visit, joined: joined{left: in, lefts: w.Arena.Rows(fragment.BlockRows)[:0], rights: w.Arena.Rows(fragment.BlockRows)}}
	for _, t := range join.Types() {
		p.right = append(p.right, w.Arena.New(t))
	}
	calls := join.Calls
	if join.Lateral != nil {
		calls = []*sql.Expr{join.Lateral}
	}
	args := make([]*column.Batch, len(calls))
	for i := 0; i < len(calls) && err == nil; i++ {
		args[i], err = w.evalAll(calls[i].Args, in)
	}
	row := make([]column.Value, len(p.right))
	single := len(join.Calls) == 1
	if single && err == nil {
		err = p.addCall(calls[0], args[0], row)
	}
	for left := 0; !single && left < in.len() && err == nil && p.err == nil; left++ {
		if join.Lateral == nil {
			err = p.addCalls(calls, args, left, row)
			continue
		}
		var rows *column.Batch
		rows, err = w.lateralRows(join.Lateral, args[0], left)
		for i := 0; err == nil && i < rows.N && p.add(left, valuesAt(row, rows, i)); i++ {
			continue
		}
	}
	if err == nil {
		p.flush()
	}
	return cmp.Or(p.err, err)
}

func valuesAt(values []column.Value, batch *column.Batch, row int) []column.Value {
	values = column.Resize(values, len(batch.Vectors))
	for i, v := range batch.Vectors {
		values[i] = v.Value(row)
	}
	return values
}

// each passes the rows of a call to yield.
func (p *pairs) each(call *sql.Expr, args []column.Value, yield func([]column.Value) bool) error {
	if !call.Set.TakesNulls && slices.ContainsFunc(args, column.Value.IsNull) {
		return nil
	}
	return call.Set.Each(p.w, args, yield)
}

// addCall adds the rows of a single call for each left row, and numbers them.
func (p *pairs) addCall(call *sql.Expr, args *column.Batch, row []column.Value) (err error) {
	var left int
	var values []column.Value
	number := &row[len(row)-1]
	add := func(given []column.Value) bool {
		copy(row, given)
		number.Word++
		return p.add(left, row)
	}
	for ; left < args.N && err == nil && p.err == nil; left++ {
		*number, values = column.IntValue(0), valuesAt(values, args, left)
		err = p.each(call, values, add)
	}
	return err
}

// addCalls puts the rows of the calls side by side, with NULLs for those that end early, and numbers them.
func (p *pairs) addCalls(calls []*sql.Expr, args []*column.Batch, left int, row []column.Value) (err error) {
	pulls := make([]func() ([]column.Value, bool), len(calls))
	for i, call := range calls {
		next, stop := iter.Pull(func(yield func([]column.Value) bool) {
			err = cmp.Or(p.each(call, valuesAt(nil, args[i], left), yield), err)
		})
		defer stop()
		pulls[i] = next
	}
	number := &row[len(row)-1]
	for *number = column.IntValue(0); ; {
		clear(row[:len(row)-1])
		more, at := false, 0
		for i, next := range pulls {
			values, ok := next()
			copy(row[at:], values)
			more, at = more || ok, at+len(calls[i].Set.Columns)
		}
		if number.Word++; !more || err != nil || !p.add(left, row) {
			return err
		}
	}
}
