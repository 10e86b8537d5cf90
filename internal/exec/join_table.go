package exec

import (
	"slices"
	"sync/atomic"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/sql"
)

// A joinTable is the right side of a join, hashed by its keys. Once it is made, only matched changes.
type joinTable struct {
	*heldRows
	join *sql.Join
	keys *column.Interner
	// first has the first row of each key, and next the next row with a row's key; both plus one, or 0.
	first, next []uint32
	matched     []atomic.Bool // if the join keeps the rows that are not
}

// newJoinTable takes over the rows.
func newJoinTable(r *Run, join *sql.Join, rows *heldRows) (*joinTable, error) {
	t := &joinTable{heldRows: rows, join: join, keys: column.NewInterner(column.Text), next: make([]uint32, rows.N)}
	if join.Kind.KeepsRight() {
		t.matched = make([]atomic.Bool, rows.N)
	}
	keys := rows.Vectors[:len(join.Keys)]
	var key []byte
	for row := rows.N - 1; row >= 0; row-- {
		if row%fragment.BlockRows == 0 {
			if err := r.Account.Resize(&t.held, rows.Size()+t.keys.Size()+4*cap(t.first)+8*rows.N); err != nil {
				return t, err
			}
		}
		if slices.ContainsFunc(keys, func(v *column.Vector) bool { return v.IsNull(row) }) {
			continue
		}
		key = appendKey(key[:0], keys, row)
		id := t.keys.Intern(key)
		t.first = column.Extend(t.first, int(id)+1)
		t.next[row], t.first[id] = t.first[id], uint32(row+1)
	}
	for _, v := range rows.Vectors {
		v.Lasting = true
	}
	return t, nil
}

// firstRows returns the first match of each of n rows, plus one. A lone key that has a dictionary is looked up by entry.
func (t *joinTable) firstRows(w *worker, keys []*column.Vector, n int) []uint32 {
	found := w.Arena.Rows(n)
	if len(keys) == 1 && keys[0].Dict != nil && keys[0].Dict.N <= n {
		entries := t.firstRows(w, []*column.Vector{keys[0].Dict}, keys[0].Dict.N)
		column.Fill(found, entries[0])
		column.Gather(found, entries, keys[0].Codes)
		return found
	}
	var key []byte
	for row := range found {
		key, found[row] = appendKey(key[:0], keys, row), 0
		if id, ok := t.keys.Find(key); ok {
			found[row] = t.first[id]
		}
	}
	return found
}

// probe visits the pairs whose keys are equal. Where one match is enough, it moves on from a left row once matched has it.
func (t *joinTable) probe(w *worker, in input, matched []int64, visit func(*joined) error) error {
	keys, err := w.evalAll(t.join.Keys, in)
	if err != nil {
		return err
	}
	most := min(fragment.BlockRows, maxCells/max(len(t.Vectors), 1))
	lefts, rights := w.Arena.Rows(most)[:0], w.Arena.Rows(most)[:0]
	one := t.join.Kind > sql.Full
	for left, right := range t.firstRows(w, keys.Vectors, in.len()) {
		for ; right != 0 && (!one || matched[left] == 0); right = t.next[right-1] {
			if one && len(t.join.On) == 0 {
				matched[left] = 1
			} else if lefts, rights = append(lefts, uint32(left)), append(rights, right-1); len(lefts) == most {
				if err := visit(&joined{left: in, lefts: lefts, right: t.Vectors, rights: rights}); err != nil {
					return err
				}
				lefts, rights = lefts[:0], rights[:0]
			}
		}
	}
	if len(lefts) == 0 {
		return nil
	}
	return visit(&joined{left: in, lefts: lefts, right: t.Vectors, rights: rights})
}
