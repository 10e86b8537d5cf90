package exec

import (
	"cmp"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/simd"
)

// A groupTable numbers the distinct rows of some key columns, one column after another:
// the number of the first two together is paired with that of the third, and so on.
type groupTable struct {
	keys  []*keyTable
	pairs []pairTable
	// With one key a group's number is its key's, and 0 is a group only if some key was NULL.
	sawNull bool

	// A lone key of many small integers, such as ids, needs no table: those below own are their own
	// numbers, and the set says which were seen. The other values are numbered from own on.
	own  int
	seen smallSet
	// mostOwn is how large own may be made, when the first rows come.
	mostOwn int
}

func newGroupTable(types ...column.Type) *groupTable {
	g := &groupTable{pairs: make([]pairTable, max(len(types)-1, 0))}
	for _, t := range types {
		g.keys = append(g.keys, newKeyTable(t))
	}
	return g
}

// bounds returns the first number that the tables gave to a group, and one past the last. Without keys there is always one group.
func (g *groupTable) bounds() (first, limit int) {
	switch len(g.keys) {
	case 0:
		return 0, 1
	case 1:
		return g.own + int(column.Bit(!g.sawNull)), g.own + g.keys[0].limit()
	}
	return 0, len(g.pairs[len(g.pairs)-1].words)
}

// number returns the group of each row.
func (g *groupTable) number(w *worker, keys *column.Batch) function.Groups {
	if len(g.keys) == 0 {
		return function.Groups{Rows: keys.N}
	}
	if groups, ok := g.numberOwn(w, keys.Vectors[0]); ok {
		return groups
	}
	groups := g.numberFirst(w, keys.Vectors[0])
	for i := range g.pairs {
		key, pairs := g.keys[i+1], &g.pairs[i]
		next := key.number(w, keys.Vectors[i+1])
		if groups.IDs == nil && next.IDs == nil {
			one := []uint32{groups.One}
			pairs.number(w, one, []uint32{next.One}, key.limit())
			groups.One = one[0]
			continue
		}
		if groups.IDs == nil {
			groups.Ends = next.Ends
		} else if next.IDs != nil {
			groups.Ends = nil
		}
		groups.IDs = w.idsOf(groups)
		pairs.number(w, groups.IDs, w.idsOf(next), key.limit())
	}
	return groups
}

func (g *groupTable) numberFirst(w *worker, v *column.Vector) function.Groups {
	groups := g.keys[0].number(w, v)
	if len(g.keys) == 1 && !g.sawNull && v.MayHaveNulls() {
		g.sawNull = groups.Of(0) == 0 || slices.Contains(groups.IDs, 0)
	}
	return groups
}

// numberOwn reports false if integers are not their own numbers here.
func (g *groupTable) numberOwn(w *worker, v *column.Vector) (function.Groups, bool) {
	const fewest = 1 << 16 // a table of fewer stays in the processor's cache
	if g.own == 0 && g.mostOwn < fewest {
		return function.Groups{}, false
	}
	v, ids := w.Arena.Flat(v), w.Arena.Rows(v.N)
	simd.Offsets(ids, v.Words, 0)
	if largest := int(simd.Max(ids)); g.own == 0 && largest >= fewest && largest < g.mostOwn {
		g.own = largest + largest/64
	}
	if g.mostOwn = 0; g.own == 0 {
		return function.Groups{}, false
	}
	for row, null := range v.Nulls {
		ids[row] |= -uint32(column.Bit(null))
	}
	owned := ids
	if int(simd.Max(ids)) >= g.own {
		others := simd.SelectCodes(w.Arena.Rows(v.N), ids, uint32(g.own), 1<<32-1)
		owned = w.compose(ids, simd.SelectCodes(w.Arena.Rows(v.N), ids, 0, uint32(g.own-1)))
		for i, id := range g.numberFirst(w, w.Arena.Take(v, others)).IDs {
			ids[others[i]] = uint32(g.own) + id
		}
	}
	g.seen.insert(owned)
	return function.Groups{Rows: v.N, IDs: ids}, true
}

func (w *worker) idsOf(groups function.Groups) []uint32 {
	if groups.IDs != nil {
		return groups.IDs
	}
	ids := w.Arena.Rows(groups.Rows)
	column.Fill(ids, groups.One)
	return ids
}

// each visits the groups a batch at a time, with their keys. It does not change the table.
func (g *groupTable) each(w *worker, visit func(groups []uint32, keys *column.Batch) error) error {
	err := g.seen.each(w, func(v *column.Vector) error {
		groups := w.Arena.Rows(v.N)
		simd.Offsets(groups, v.Words, 0)
		return cmp.Or(w.ctx.Err(), visit(groups, &column.Batch{N: v.N, Vectors: []*column.Vector{v}}))
	})
	if err != nil {
		return err
	}
	first, limit := g.bounds()
	for from := first; from < limit; from += fragment.BlockRows {
		mark := w.Arena.Mark()
		groups := column.Sequence(w.Arena.Rows(min(limit-from, fragment.BlockRows)), from)
		keys, ids := &column.Batch{N: len(groups), Vectors: make([]*column.Vector, len(g.keys))}, column.Sequence(w.Arena.Rows(len(groups)), from-g.own)
		for i := len(g.pairs) - 1; i >= 0; i-- {
			firsts, seconds := w.Arena.Rows(len(ids)), w.Arena.Rows(len(ids))
			for j, id := range ids {
				firsts[j], seconds[j] = g.pairs[i].pair(id)
			}
			keys.Vectors[i+1], ids = g.keys[i+1].values(w, seconds), firsts
		}
		if len(g.keys) > 0 {
			keys.Vectors[0] = g.keys[0].values(w, ids)
		}
		if err := cmp.Or(w.ctx.Err(), visit(groups, keys)); err != nil {
			return err
		}
		w.Arena.Rewind(mark)
	}
	return nil
}

// shed drops what only speeds up numbering.
func (g *groupTable) shed() {
	for _, k := range g.keys {
		k.translations = nil
		k.words.forget()
	}
	for i := range g.pairs {
		g.pairs[i].forget()
	}
}

func (g *groupTable) size() int {
	size := 8 * cap(g.seen.words)
	for _, k := range g.keys {
		size += k.size()
	}
	for i := range g.pairs {
		size += g.pairs[i].size()
	}
	return size
}
