package exec

import (
	"errors"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/sql"
)

// An indexed holds the rows that a subquery looks up by its parameters.
type indexed struct {
	*sql.Indexed
	tables []*lookupTable
	held   int
	arena  column.Arena // has the rows of one run
}

// A lookupTable chains the rows that have the same key, from the last back. A link is a row's number plus one.
type lookupTable struct {
	rows         *column.Batch
	keys         *column.Interner
	last, before []uint32 // by key, and by row
}

var (
	errNoRoom   = errors.New("the rows to look up do not fit")
	errNotWorth = errors.New("the rows to look up take longer to load than the runs so far")
)

// index loads the rows that the subquery looks up. If they fail or do not fit, it goes on being run as it is.
//
// A few runs that each prune may cost far less than reading everything. So loading may take
// only as long as they have, and is tried again once there have been twice as many.
func (q *subquery) index(w *worker, sub *sql.Subplan) {
	const least = 20 * time.Millisecond
	x := &indexed{Indexed: sub.Indexed()}
	if x.Indexed == nil {
		return
	}
	for _, lookup := range x.Lookups {
		if err := x.load(w, lookup, max(q.spent, least)); err != nil {
			if w.run.giveBack(&x.held); errors.Is(err, errNotWorth) {
				q.runsBeforeIndex = 2 * q.runs
			}
			return
		}
	}
	q.indexed = x
}

func (x *indexed) load(w *worker, lookup *sql.Lookup, allowed time.Duration) error {
	n, others := len(lookup.Keys), x.held
	t := &lookupTable{rows: &newHeldRows(lookup.Rows.Types()[n:]).Batch, keys: column.NewInterner(column.Text)}
	x.tables = append(x.tables, t)
	var key []byte
	var start time.Time // of the first rows, as what it took to make those is spent either way
	return w.run.Execute(w.ctx, lookup.Rows, func(rows *column.Batch) error {
		size := others + t.rows.Size() + flatSize(rows) + t.keys.Size() + 4*(cap(t.last)+cap(t.before))
		if w.run.isCrowded(size, x.held, 1) {
			return errNoRoom
		} else if start.IsZero() {
			start = time.Now()
		} else if time.Since(start) > allowed {
			return errNotWorth
		}
		for row := range rows.N {
			key = appendKey(key[:0], rows.Vectors[:n], row)
			id := t.keys.Intern(key)
			t.last = column.Extend(t.last, int(id)+1)
			t.before = append(t.before, t.last[id])
			t.last[id] = uint32(len(t.before))
		}
		t.rows.Append(&column.Batch{N: rows.N, Vectors: rows.Vectors[n:]})
		return w.run.Account.Resize(&x.held, size)
	})
}

// given returns the plan for one row of the parameters, or nil if a key cannot be worked out.
func (x *indexed) given(w *worker, params []column.Value, in input) *sql.Step {
	mark := w.Arena.Mark()
	defer w.Arena.Rewind(mark)
	x.arena.Reset()
	found := make([]*column.Batch, len(x.tables))
	for i, t := range x.tables {
		keys, err := w.evalAll(x.Lookups[i].Keys, in)
		if err != nil {
			return nil
		}
		var rows []uint32
		id, known := t.keys.Find(appendKey(nil, keys.Vectors, 0))
		if known && !slices.ContainsFunc(keys.Vectors, func(v *column.Vector) bool { return v.IsNull(0) }) {
			for link := t.last[id]; link > 0; link = t.before[link-1] {
				rows = append(rows, link-1)
			}
			slices.Reverse(rows)
		}
		found[i] = t.rows.Take(&x.arena, rows)
	}
	return x.Given(params, found)
}
