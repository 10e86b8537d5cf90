package exec

import (
	"context"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/sql"
)

// runsBeforeKeyed is how often a subquery is run for single values before it is run once for all, or its rows are indexed.
const runsBeforeKeyed = 8

// A subquery remembers what a Subplan gave for each value of its parameters.
type subquery struct {
	latch   latch
	params  *column.Interner
	values  *column.Vector // by the number of the parameters
	tooMany map[uint32]bool
	lists   []*list // in place of values, for In and AllRows
	size    int     // of the lists
	held    int

	runs, runsBeforeIndex int
	spent                 time.Duration // on the runs
	indexed               *indexed
	// complete says that parameters which are not listed give otherwise.
	complete  bool
	otherwise column.Value
}

type list struct {
	rows    column.Batch
	keys    *column.Interner
	hasNull bool
}

func tooManyRows() error {
	return fault.Invalid.New("too_many_rows", "a subquery that stands for a value gave more than one row")
}

// resolve gives a step the values of the subqueries that depend on no row. One that fails is left to fail if it is needed.
func (r *Run) resolve(ctx context.Context, step *sql.Step) *sql.Step {
	return step.Resolved(func(e *sql.Expr) (column.Value, bool) {
		w := r.worker(ctx)
		defer w.release()
		v, err := w.eval(e, batchInput{&column.Batch{N: 1}})
		if err != nil {
			return column.Value{}, false
		}
		return v.Clone().Value(0), true
	})
}

func (w *worker) evalSubquery(e *sql.Expr, in input) (*column.Vector, error) {
	args, err := w.evalAll(e.Args, in)
	if err != nil {
		return nil, err
	}
	q, out := stateOf[subquery](w.run, e.Sub), w.Arena.New(e.Type)
	if err := q.latch.lock(w.ctx); err != nil {
		return nil, err
	}
	defer q.latch.unlock()
	var key []byte
	for row := range in.len() {
		id, known, err := q.find(w, e, args, row, &key)
		switch {
		case err != nil:
			return nil, err
		case !known:
			out.Append(q.otherwise)
		case q.tooMany[id]:
			return nil, tooManyRows()
		case e.Sub.Kind == sql.In:
			out.Append(q.lists[id].has(args.Vectors[len(e.Sub.Params)].Value(row)))
		default:
			out.Append(q.values.Value(int(id)))
		}
	}
	return out, nil
}

// lateralRows returns what a subquery gives for one row of its arguments.
func (w *worker) lateralRows(e *sql.Expr, args *column.Batch, row int) (*column.Batch, error) {
	q := stateOf[subquery](w.run, e.Sub)
	if err := q.latch.lock(w.ctx); err != nil {
		return nil, err
	}
	defer q.latch.unlock()
	id, _, err := q.find(w, e, args, row, new([]byte))
	if err != nil {
		return nil, err
	}
	return &q.lists[id].rows, nil
}

func (l *list) has(value column.Value) column.Value {
	if l.keys.Values.N == 0 && !l.hasNull {
		return column.BoolValue(false)
	} else if value.IsNull() {
		return value
	}
	var scratch [32]byte
	if _, found := l.keys.Find(function.KeyBytes(value, scratch[:0])); found || !l.hasNull {
		return column.BoolValue(found)
	}
	return column.Value{}
}

func (q *subquery) reset(t column.Type) {
	q.params, q.values, q.tooMany, q.lists, q.size = column.NewInterner(column.Text), column.New(t), map[uint32]bool{}, nil, 0
}

func (q *subquery) account(w *worker) error {
	return w.run.Account.Resize(&q.held, q.params.Size()+q.values.Size()+q.size)
}

// find returns the number under which the result for a row's parameters is, running the plan if need be.
func (q *subquery) find(w *worker, e *sql.Expr, args *column.Batch, row int, key *[]byte) (id uint32, known bool, err error) {
	if q.params == nil {
		q.reset(e.Type)
	}
	params := make([]column.Value, 0, 4)
	for _, v := range args.Vectors[:len(e.Sub.Params)] {
		params = append(params, v.Value(row))
	}
	if *key = appendKey((*key)[:0], args.Vectors[:len(params)], row); e.Sub.Keyed == nil { // equal values may be spelled differently
		for _, value := range params {
			*key = append(*key, value.Bytes...)
		}
	}
	if e.Sub.Volatile && len(params) > 0 { // each row has a run of its own
		q.reset(e.Type)
	}
	if id, known = q.params.Find(*key); known || q.complete {
		return id, known, nil
	}
	if q.runs++; q.runs == runsBeforeKeyed && e.Sub.Keyed != nil {
		// It may fail for values that no row has, or need too much memory; then the runs go on.
		if q.complete = q.runKeyed(w, e) == nil; !q.complete {
			q.reset(e.Type)
		}
		return q.find(w, e, args, row, key)
	}
	if q.runs == max(q.runsBeforeIndex, runsBeforeKeyed+1) {
		q.index(w, e.Sub)
	}
	var plan *sql.Step
	if q.indexed != nil {
		plan = q.indexed.given(w, params, subset{batchInput{args}, []uint32{uint32(row)}})
	}
	if plan == nil {
		plan = e.Sub.Given(params)
	}
	if q.held > w.run.MaxSize/2 {
		q.reset(e.Type)
	}
	start := time.Now()
	if err := q.run(w, e.Sub, plan); err != nil {
		return 0, false, err
	}
	q.spent += time.Since(start)
	return q.params.Intern(*key), true, q.account(w)
}

// run adds what a plan gives to the values or the lists.
func (q *subquery) run(w *worker, sub *sql.Subplan, plan *sql.Step) error {
	if sub.Kind == sql.In {
		return q.runIn(w, plan)
	}
	if most := 2 - column.Bit(sub.Kind == sql.Exists); sub.Kind <= sql.Exists && (plan.Limit == sql.NoLimit || plan.Limit > most) {
		plan.Limit = most
	}
	rows, err := w.run.collect(w.ctx, plan)
	defer rows.release(w.run)
	switch {
	case err != nil:
		return err
	case sub.Kind == sql.Exists:
		q.values.Append(column.BoolValue(rows.N > 0))
	case sub.Kind == sql.OneValue && rows.N == 0:
		q.values.AppendNull()
	case sub.Kind == sql.OneValue:
		if q.values.Append(rows.Vectors[0].Value(0)); rows.N > 1 {
			q.tooMany[uint32(q.values.N-1)] = true
		}
	default:
		q.lists, q.size = append(q.lists, &list{rows: rows.Batch}), q.size+rows.Size()+64
	}
	return nil
}

// runIn adds the list of the distinct values that a plan gives.
func (q *subquery) runIn(w *worker, plan *sql.Step) error {
	l, before := &list{keys: column.NewInterner(column.Text)}, q.size
	var scratch [32]byte
	err := w.run.Execute(w.ctx, plan, func(rows *column.Batch) error {
		for i := range rows.N {
			if value := rows.Vectors[0].Value(i); value.IsNull() {
				l.hasNull = true
			} else {
				l.keys.Intern(function.KeyBytes(value, scratch[:0]))
			}
		}
		q.size = before + l.keys.Size()
		return q.account(w)
	})
	if err == nil {
		q.lists = append(q.lists, l)
	}
	return err
}

func (q *subquery) runKeyed(w *worker, e *sql.Expr) error {
	n := len(e.Sub.Params)
	q.reset(e.Type)
	if err := q.run(w, e.Sub, e.Sub.Given(make([]column.Value, n))); err != nil {
		return err
	}
	q.otherwise = q.values.Value(0)
	q.reset(e.Type)
	var key []byte
	return w.run.Execute(w.ctx, e.Sub.Keyed, func(rows *column.Batch) error {
		for row := range rows.N {
			if slices.ContainsFunc(rows.Vectors[:n], func(v *column.Vector) bool { return v.IsNull(row) }) {
				continue
			}
			key = appendKey(key[:0], rows.Vectors[:n], row)
			if id := q.params.Intern(key); int(id) < q.values.N {
				if e.Sub.Kind == sql.OneValue {
					q.tooMany[id] = true
				}
			} else if e.Sub.Kind == sql.Exists {
				q.values.Append(column.BoolValue(true))
			} else {
				q.values.Append(rows.Vectors[n].Value(row))
			}
		}
		return q.account(w)
	})
}
