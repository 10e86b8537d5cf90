package fragment

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/varve-db/varve/internal/column"
)

// A run is the values that one column has in one output.
type run struct {
	values  *column.Vector
	members []uint32 // which of the values, as they came
	order   []uint32 // places in members, in the order of the output's rows
	rows    []uint32 // those rows
}

// value returns member i.
func (r *run) value(i uint32) []byte { return r.values.Bytes(int(r.members[i])) }

// eachPage visits the blocks in which the run has values, with each one's first row and its share of the order.
func (r *run) eachPage(blocks []int, visit func(block, first, from, to int)) {
	first, from := 0, 0
	for block, rows := range blocks {
		n, _ := slices.BinarySearch(r.rows[from:], uint32(first+rows))
		if n > 0 {
			visit(block, first, from, from+n)
		}
		first, from = first+rows, from+n
	}
}

// runOf returns the share of a column that goes to one output.
func (w *Writer) runOf(c *column.Sparse, index int) *run {
	r := &w.run
	if len(c.Rows) < w.rows || !slices.IsSorted(c.Rows) {
		w.fillRun(r, c, index)
	} else if w.dense = column.Extend(w.dense, index+1); w.dense[index] != nil {
		r = w.dense[index]
	} else {
		r = new(run)
		w.dense[index] = r
		w.fillRun(r, c, index)
	}
	r.values = c.Values
	return r
}

func (w *Writer) fillRun(r *run, c *column.Sparse, index int) {
	out := w.outputs[index]
	if len(w.outputs) == 1 {
		r.members = column.Sequence(column.Resize(r.members, len(c.Rows)), 0)
	} else {
		r.members = r.members[:0]
		for i, row := range c.Rows {
			if int(w.outputOf[row]) == index {
				r.members = append(r.members, uint32(i))
			}
		}
	}
	r.order, r.rows = column.Resize(r.order, len(r.members)), column.Resize(r.rows, len(r.members))
	if w.inOrder && slices.IsSorted(c.Rows) {
		copy(r.order, r.members)
		copy(r.rows, c.Rows)
		return
	}
	// A member's place in the order is the number of the column's rows before its own: a sort in linear time.
	w.bitmap, w.ranks = column.Resize(w.bitmap, out.Rows/64+1), column.Resize(w.ranks, out.Rows/64+1)
	clear(w.bitmap)
	for _, member := range r.members {
		row := w.position[c.Rows[member]] - uint32(out.first)
		w.bitmap[row/64] |= 1 << (row % 64)
	}
	before := 0
	for i, word := range w.bitmap {
		w.ranks[i] = uint32(before)
		before += bits.OnesCount64(word)
	}
	for i, member := range r.members {
		row := w.position[c.Rows[member]] - uint32(out.first)
		rank := int(w.ranks[row/64]) + bits.OnesCount64(w.bitmap[row/64]&(1<<(row%64)-1))
		r.order[rank], r.rows[rank] = uint32(i), row
	}
}

// textSize returns the bytes of the run's texts.
func (r *run) textSize() (size int) {
	v := r.values
	if v.Dict == nil && len(r.members) == v.N {
		return len(v.Data)
	}
	offsets := cmp.Or(v.Dict, v).Offsets
	for _, at := range r.members {
		if v.Dict != nil {
			at = v.Codes[at]
		}
		size += offsets[at+1] - offsets[at]
	}
	return size
}
