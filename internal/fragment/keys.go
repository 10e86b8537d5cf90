package fragment

import (
	"slices"

	"github.com/varve-db/varve/internal/column"
)

// maxKeySize is how much of a key the sparse index keeps.
const maxKeySize = 256

// Reached reports whether a block may have keys in a range. The keys must be those of the fields in SortBy.
func (f *Footer) Reached(block int, keys column.KeyRange) bool {
	return len(f.Keys) == 0 || keys.Reaches(f.Keys[block], f.Keys[block+1])
}

// indexKeys gives each output the key of each block's first row, and then that of its last row. The rows are in key order.
func (w *Writer) indexKeys() {
	keyAt := func(position int) []byte {
		row, key := w.order[position], []byte{}
		for _, name := range w.Key {
			key = w.valueAt(name, row).AppendKey(key)
		}
		return key[:min(len(key), maxKeySize)]
	}
	for _, out := range w.outputs {
		first := out.first
		for _, rows := range out.footer.Blocks {
			out.footer.Keys, first = append(out.footer.Keys, keyAt(first)), first+rows
		}
		out.footer.Keys, out.footer.SortBy = append(out.footer.Keys, keyAt(first-1)), w.Key
		out.Key, out.FirstKey, out.LastKey = w.Key, out.footer.Keys[0], out.footer.Keys[len(out.footer.Blocks)]
	}
}

// valueAt returns a value of the one input, which is in memory.
func (w *Writer) valueAt(name string, row uint32) column.Value {
	for t := column.Bool; t.Valid(); t++ {
		for _, p := range w.parts[columnKey{name, t}] {
			c := &p.source.(*columnSource).columns[p.index]
			if i, found := slices.BinarySearch(c.Rows, row); found {
				return c.Values.Value(i)
			}
		}
	}
	return column.Value{}
}
