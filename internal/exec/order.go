package exec

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/sql"
)

// An order compares rows by their sort keys, which are the first columns of a batch.
type order []sql.SortKey

func (o order) exprs() (exprs []*sql.Expr) {
	for _, key := range o {
		exprs = append(exprs, key.Expr)
	}
	return exprs
}

// compare orders row i of a and row j of b.
func (o order) compare(a *column.Batch, i int, b *column.Batch, j int) int {
	for k, key := range o {
		x, y := a.Vectors[k].Value(i), b.Vectors[k].Value(j)
		c, flipped := int(column.Bit(x.IsNull())-column.Bit(y.IsNull())), key.NullsFirst
		if !x.IsNull() && !y.IsNull() {
			c, flipped = column.Compare(x, y), key.Descending
		}
		if c != 0 {
			return c * int(1-2*column.Bit(flipped))
		}
	}
	return 0
}

// A rank is an integer for the value of the first sort key. A row with a lower rank comes first;
// equal ranks decide nothing. Most of sorting, and all of pruning, is done on ranks.

func (o order) flip() int64 { return -column.Bit(o[0].Descending) }

func (o order) nullRank() int64 {
	if o[0].NullsFirst {
		return math.MinInt64
	}
	return math.MaxInt64
}

func (o order) ranks(w *worker, v *column.Vector) []int64 {
	ranks, flip := w.Arena.New(column.Int).SetWords(v.N), o.flip()
	if v.Type.IsWord() && v.Type != column.Float {
		for i, word := range w.Arena.Flat(v).Words[:len(ranks)] {
			ranks[i] = word ^ flip
		}
	} else if v.Type == column.Text {
		for i := range ranks {
			ranks[i] = column.PrefixKey(v.Bytes(i)) ^ flip
		}
	} else {
		for i := range ranks {
			ranks[i] = rankOf(v.Value(i), v.Type) ^ flip
		}
	}
	for i := 0; v.MayHaveNulls() && i < len(ranks); i++ {
		if v.IsNull(i) {
			ranks[i] = o.nullRank()
		}
	}
	return ranks
}

func rankOf(v column.Value, t column.Type) int64 {
	switch {
	case v.Type == column.Numeric:
		f, _ := strconv.ParseFloat(column.View(v.Bytes), 64) // out of range it gives an infinity, which ranks rightly
		return column.FloatKey(column.FloatValue(f).Word)
	case v.Type.IsNumber():
		return column.FloatKey(column.FloatValue(v.Float()).Word)
	case t == column.JSON:
		return column.PrefixKey(v.Bytes)
	}
	return math.MaxInt64
}

// sort returns the rows of a batch in order. Rows that tie keep theirs.
func (o order) sort(w *worker, keys *column.Batch) ([]uint32, error) {
	rows := column.Sequence(make([]uint32, keys.N), 0)
	if len(o) == 0 || keys.N < 2 {
		return rows, nil
	}
	entries := make([]entry, keys.N)
	for from := 0; from < keys.N; from += fragment.BlockRows {
		mark := w.Arena.Mark()
		o.enter(w, entries[from:], w.view(&column.Batch{Vectors: keys.Vectors[:min(len(o), 2)]}, rows[from:min(from+fragment.BlockRows, keys.N)]), from)
		w.Arena.Rewind(mark)
	}
	entries = sortEntries(w.ctx, entries)
	calls, err := 0, w.ctx.Err()
	compare := func(a, b uint32) int {
		// Once the query is canceled every row ties, which ends the sort quickly.
		if calls++; calls%(1<<16) == 0 {
			err = w.ctx.Err()
		}
		if err != nil {
			return 0
		}
		return cmp.Or(o.compare(keys, int(a), keys, int(b)), cmp.Compare(a, b))
	}
	for from, i := 0, 0; i < len(rows); i++ {
		if rows[i] = entries[i].row; i+1 == len(rows) || entries[i].before(&entries[i+1]) {
			slices.SortFunc(rows[from:i+1], compare)
			from = i + 1
		}
	}
	return rows, err
}

// enter sets an entry for each row of a batch. They are numbered from first.
func (o order) enter(w *worker, entries []entry, keys *column.Batch, first int) {
	for i, rank := range o.ranks(w, keys.Vectors[0]) {
		entries[i] = entry{rank: rank, row: uint32(first + i)}
	}
	if len(o) > 1 && keys.Vectors[0].Type.IsWord() {
		for i, next := range o[1:].ranks(w, keys.Vectors[1]) {
			if e := &entries[i]; e.rank != o.nullRank() {
				e.next = next
			}
		}
	}
}

// An entry is a row and its rank. Where that stands for just one value, next is the rank of the second key.
type entry struct {
	rank, next int64
	row        uint32
}

func (a *entry) before(b *entry) bool {
	return column.Bit(a.rank < b.rank)|column.Bit(a.rank == b.rank)&column.Bit(a.next < b.next) != 0
}

// sortEntries is a stable merge sort with no call or branch for each comparison, which makes it several times quicker
// than slices.SortFunc. It starts from the runs that are in order already, as times mostly are. It gives up if ctx ends.
func sortEntries(ctx context.Context, from []entry) []entry {
	var ends []uint32
	for i := range from {
		if i+1 == len(from) || from[i+1].before(&from[i]) {
			ends = append(ends, uint32(i+1))
		}
	}
	var to []entry
	for ; len(ends) > 1 && ctx.Err() == nil; from, to = to, from {
		to = column.Resize(to, len(from))
		for run, at := 0, 0; run < len(ends); run += 2 {
			middle, end := int(ends[run]), int(ends[min(run+1, len(ends)-1)])
			i, j := at, middle
			for ; i < middle && j < end; at++ {
				right := int(column.Bit(from[j].before(&from[i])))
				to[at] = from[i+(j-i)&-right]
				i, j = i+1-right, j+right
			}
			copy(to[at+copy(to[at:], from[i:middle]):], from[j:end])
			at, ends[run/2] = end, uint32(end)
		}
		ends = ends[:(len(ends)+1)/2]
	}
	return from
}

// hold adds rows to those that a sink keeps, if the query has the memory for them.
func (w *worker) hold(kept, rows *column.Batch) error {
	if err := w.account(kept.Size() + flatSize(rows)); err != nil {
		return err
	}
	kept.Append(rows)
	return nil
}

// view returns some rows of a batch without copying their values.
func (w *worker) view(batch *column.Batch, rows []uint32) *column.Batch {
	out := &column.Batch{N: len(rows), Vectors: make([]*column.Vector, len(batch.Vectors))}
	for i, v := range batch.Vectors {
		if v.Dict == nil {
			out.Vectors[i] = w.Arena.Coded(v, rows)
		} else {
			out.Vectors[i] = w.Arena.Take(v, rows)
		}
	}
	return out
}

// emitRows emits some rows of a batch, a block's worth at a time.
func (w *worker) emitRows(batch *column.Batch, rows []uint32, emit Emit) error {
	for some := range slices.Chunk(rows, min(fragment.BlockRows, maxCells/max(len(batch.Vectors), 1))) {
		mark := w.Arena.Mark()
		if err := cmp.Or(w.ctx.Err(), emit(w.view(batch, some))); err != nil {
			return err
		}
		w.Arena.Rewind(mark)
	}
	return nil
}
