package delta

import (
	"bytes"
	"context"
	"slices"
	"sort"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/schema"
)

// Split cuts some keys into ranges, in order, in each of which the fragments have about so many rows and bytes of values.
// It goes by their sparse indexes. A fragment that is sorted by other fields counts in none, and is read whole for each.
func Split(layout *schema.Aggregate, readers []*fragment.Reader, keys column.KeyRange, rows int, size int64) (ranges []column.KeyRange) {
	type block struct {
		first []byte
		share float64
	}
	var blocks []block
	for _, r := range readers {
		perRow := max(1/float64(rows), float64(r.Summary.RawSize)/float64(r.Summary.Rows)/float64(size))
		for i := 0; isSorted(layout, r) && i < len(r.Blocks); i++ {
			if r.Reached(i, keys) {
				blocks = append(blocks, block{r.Keys[i], perRow * float64(r.Blocks[i])})
			}
		}
	}
	slices.SortFunc(blocks, func(a, b block) int { return bytes.Compare(a.first, b.first) })
	share := 0.0
	for _, b := range blocks {
		if share >= 1 && bytes.Compare(b.first, keys.Low) > 0 {
			ranges, keys.Low, share = append(ranges, column.KeyRange{Low: keys.Low, High: b.first}), b.first, 0
		}
		share += b.share
	}
	return append(ranges, keys)
}

func isSorted(layout *schema.Aggregate, r *fragment.Reader) bool {
	return len(r.Keys) > 0 && slices.Equal(r.SortBy, layout.Keys)
}

// Read returns the rows that some fragments have in a range of keys, one fragment after another.
func Read(ctx context.Context, s *fragment.Scanner, layout *schema.Aggregate, readers []*fragment.Reader, keys column.KeyRange) (*Rows, error) {
	fields := fieldsOf(layout)
	kinds, sizes, n := make([]column.Kinds, len(fields)), make([]int, len(fields)), 0
	isWanted := func(r *fragment.Reader, block int) bool { return !isSorted(layout, r) || r.Reached(block, keys) }
	for _, r := range readers {
		rows := 0 // that are likely to be read
		for block, size := range r.Blocks {
			rows += size * int(column.Bit(isSorted(layout, r) && keys.Has(r.Keys[block])))
		}
		n += rows
		for i, field := range fields {
			for _, c := range r.Field(field) {
				kinds[i], sizes[i] = kinds[i]|c.Type.Kind(), sizes[i]+max(c.RawSize-8*c.Count, 0)/r.Summary.Rows*rows+rows
			}
		}
	}
	defer fragment.ReadAhead(ctx, readers, func(r *fragment.Reader, wants *fragment.Wants) {
		for block := range r.Blocks {
			for i := 0; i < len(r.Columns) && isWanted(r, block); i++ {
				wants.Page(&r.Columns[i], block)
			}
		}
	})()
	all := newRows(layout, kinds)
	for i, v := range all.Vectors {
		v.Reserve(n+n/16, sizes[i]*int(column.Bit(!v.Type.IsWord())))
	}
	for _, r := range readers {
		for block := range r.Blocks {
			if !isWanted(r, block) {
				continue
			} else if err := readBlock(ctx, all, s, r, fields, block, keys); err != nil {
				return nil, err
			}
		}
		s.Release()
	}
	return all, nil
}

func readBlock(ctx context.Context, all *Rows, s *fragment.Scanner, r *fragment.Reader, fields []string, block int, keys column.KeyRange) (err error) {
	s.Arena.Reset()
	read := func(i int, sel fragment.Selection) (*column.Vector, error) {
		return s.ReadField(ctx, r, fields[i], r.Field(fields[i]), all.Vectors[i].Type, sel)
	}
	sel, n := fragment.Selection{Block: block}, r.Blocks[block]
	some := &Rows{Batch: column.Batch{Vectors: make([]*column.Vector, len(all.layout.Keys))}, layout: all.layout}
	for i := range some.Vectors {
		if some.Vectors[i], err = read(i, sel); err != nil {
			return err
		}
	}
	var key []byte
	keyOf := func(row int) []byte { key = some.Key(key[:0], row); return key }
	if !isSorted(all.layout, r) {
		sel.Rows = slices.DeleteFunc(column.Sequence(s.Arena.Rows(n), 0), func(row uint32) bool { return !keys.Has(keyOf(int(row))) })
	} else if !keys.Has(keyOf(0)) || !keys.Has(keyOf(n-1)) {
		from := sort.Search(n, func(row int) bool { return bytes.Compare(keyOf(row), keys.Low) >= 0 })
		sel.Rows = column.Sequence(s.Arena.Rows(n), from)[:sort.Search(n-from, func(i int) bool { return !keys.Has(keyOf(from + i)) })]
	}
	if sel.Rows != nil && len(sel.Rows) == 0 {
		return nil
	}
	for i, into := range all.Vectors {
		if i < len(some.Vectors) && sel.Rows != nil {
			into.AppendRows(some.Vectors[i], sel.Rows)
		} else if i < len(some.Vectors) {
			into.AppendVector(some.Vectors[i])
		} else if v, err := read(i, sel); err != nil {
			return err
		} else {
			into.AppendVector(v)
		}
	}
	all.N += r.Len(sel)
	return ctx.Err()
}
