package exec

import (
	"errors"
	"slices"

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

// newIndexed returns nil if the subquery looks nothing up, or its rows fail or do not fit. It can still be run as it is.
func newIndexed(w *worker, sub *sql.Subplan) *indexed {
	x := &indexed{Indexed: sub.Indexed()}
	if x.Indexed == nil {
		return nil
	}
	for _, lookup := range x.Lookups {
		if x.load(w, lookup) != nil {
			w.run.giveBack(&x.held)
			return nil
		}
	}
	return x
}

func (x *indexed) load(w *worker, lookup *sql.Lookup) error {
	n, others := len(lookup.Keys), x.held
	t := &lookupTable{rows: &newHeldRows(lookup.Rows.Types()[n:]).Batch, keys: column.NewInterner(column.Text)}
	x.tables = append(x.tables, t)
	var key []byte
	return w.run.Execute(w.ctx, lookup.Rows, func(rows *column.Batch) error {
		size := others + t.rows.Size() + flatSize(rows) + t.keys.Size() + 4*(cap(t.last)+cap(t.before))
		if w.run.isCrowded(size, x.held, 1) {
			return errors.New("no room")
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
