package exec

import (
	"math"
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/sql"
)

const (
	// indexPerRow is the most memory that a joinTable takes besides its rows.
	indexPerRow = 3*8 + 4 + 4
	// maxTableRows keeps a table's rows within their 32-bit numbers.
	maxTableRows = 1<<31 - 1
)

// A joinTable is right rows of a join, hashed by their keys. Once it is indexed, only matched changes.
type joinTable struct {
	*heldRows
	join *sql.Join
	// slots has for each key the high half of its hash, and then its first row. next has the
	// next row with a row's key. Both hold the row plus one, or 0.
	slots   []uint64
	next    []uint32
	matched []atomic.Bool // if the join keeps the rows that are not
}

func newJoinTable(join *sql.Join) *joinTable {
	return &joinTable{heldRows: newHeldRows(join.Input.Types()), join: join}
}

// hasRoom reports whether more rows may be added, to this table and the like of it among some peers.
func (t *joinTable) hasRoom(r *Run, rows *column.Batch, peers int) bool {
	return t.N+rows.N <= maxTableRows && !r.isCrowded(t.Size()+flatSize(rows)+indexPerRow*(t.N+rows.N), t.held, peers)
}

// index follows the last add.
func (t *joinTable) index(w *worker) error {
	if err := w.run.Account.Resize(&t.held, t.Size()+indexPerRow*t.N); err != nil {
		return err
	}
	t.slots, t.next = make([]uint64, 1<<bits.Len(uint(t.N+t.N/2))), make([]uint32, t.N)
	if t.join.Kind.KeepsRight() {
		t.matched = make([]atomic.Bool, t.N)
	}
	keys := t.Vectors[:len(t.join.Keys)]
	hasNulls := slices.ContainsFunc(keys, (*column.Vector).MayHaveNulls)
	for end := t.N; end > 0 && w.ctx.Err() == nil; end -= fragment.BlockRows { // backward, so that a key's rows are chained in order
		from, mark := max(end-fragment.BlockRows, 0), w.Arena.Mark()
		for i, hash := range slices.Backward(w.hashes(keys, from, end-from)) {
			if row := from + i; !hasNulls || !slices.ContainsFunc(keys, func(v *column.Vector) bool { return v.IsNull(row) }) {
				slot := t.find(uint64(hash), keys, row)
				t.next[row], *slot = uint32(*slot), uint64(hash)>>32<<32|uint64(row+1)
			}
		}
		w.Arena.Rewind(mark)
	}
	for _, v := range t.Vectors {
		v.Lasting = true
	}
	return w.ctx.Err()
}

// find returns the slot of a row's keys, or the free one where they belong.
func (t *joinTable) find(hash uint64, keys []*column.Vector, row int) *uint64 {
	for at := hash; ; at++ {
		slot := &t.slots[at&uint64(len(t.slots)-1)]
		if *slot == 0 || *slot>>32 == hash>>32 && equalKeys(keys, row, t.Vectors, int(uint32(*slot)-1)) {
			return slot
		}
	}
}

// firstRows returns the first match of each of n rows, plus one. A lone key that has a dictionary is looked up by entry.
func (t *joinTable) firstRows(w *worker, keys []*column.Vector, n int) []uint32 {
	found := w.Arena.Rows(n)
	switch {
	case len(keys) == 1 && keys[0].Dict != nil && keys[0].Dict.N <= n:
		entries := t.firstRows(w, []*column.Vector{keys[0].Dict}, keys[0].Dict.N)
		column.Fill(found, entries[0])
		column.Gather(found, entries, keys[0].Codes)
	case len(keys) == 1 && keys[0].Type == t.Vectors[0].Type && keys[0].Type.IsWord() && keys[0].Type != column.Float:
		t.findWords(w, w.Arena.Flat(keys[0]), found)
	default:
		for row, hash := range w.hashes(keys, 0, n) {
			found[row] = uint32(*t.find(uint64(hash), keys, row))
		}
	}
	return found
}

// findWords is find for a lone key whose values are equal only if their words are.
func (t *joinTable) findWords(w *worker, key *column.Vector, found []uint32) {
	slots, own, mask := t.slots, t.Vectors[0].Words, uint64(len(t.slots)-1)
	for row, hash := range w.hashes([]*column.Vector{{Type: key.Type, N: key.N, Words: key.Words}}, 0, key.N) {
		for at := uint64(hash); ; at++ {
			if slot := slots[at&mask]; slot == 0 || slot>>32 == uint64(hash)>>32 && own[uint32(slot)-1] == key.Words[row] {
				found[row] = uint32(slot)
				break
			}
		}
	}
	for row, null := range key.Nulls {
		if null {
			found[row] = 0
		}
	}
}

// probe visits the pairs whose keys are equal. Where one match is enough, it moves on from a left row once matched has it.
func (t *joinTable) probe(w *worker, in input, keys []*column.Vector, matched []int64, visit func(*joined) error) error {
	most := min(fragment.BlockRows, maxCells/max(len(t.Vectors), 1))
	lefts, rights := w.Arena.Rows(most)[:0], w.Arena.Rows(most)[:0]
	flush := func() (err error) {
		if len(lefts) > 0 {
			err = visit(&joined{left: in, lefts: lefts, right: t.Vectors, rights: rights})
		}
		lefts, rights = lefts[:0], rights[:0]
		return err
	}
	// A match is known only once its pair has been visited, so each row then tries a few pairs, and twice as many in the next round.
	one, tries := t.join.Kind > sql.Full, math.MaxInt
	if one {
		tries = 2
	}
	nexts := t.firstRows(w, keys, in.len())
	for more := true; more; tries *= 2 {
		more = false
		for left, right := range nexts {
			for n := 0; right != 0 && n < tries && (!one || matched[left] == 0); right, n = t.next[right-1], n+1 {
				if one && len(t.join.On) == 0 {
					matched[left] = 1
				} else if lefts, rights = append(lefts, uint32(left)), append(rights, right-1); len(lefts) == most {
					if err := flush(); err != nil {
						return err
					}
				}
			}
			nexts[left], more = right, more || right != 0 && matched[left] == 0
		}
		if err := flush(); err != nil {
			return err
		}
	}
	return nil
}
