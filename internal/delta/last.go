package delta

import (
	"bytes"

	"github.com/varve-db/varve/internal/column"
)

// lastOf returns the last value of each group. Stored rows that had different keys until one was dropped can have
// the same version and order. A query then takes the value with the greatest bytes, and so must this.
func (f *folding) lastOf(v *column.Vector, versions, orders []int64) *column.Vector {
	picks, from := make([]uint32, len(f.ends)), uint32(0)
	var a, b []byte
	for g, end := range f.ends {
		pick := f.last[g]
		for _, row := range f.order[from:end] {
			if row != pick && versions[row] > 0 && versions[row] == versions[pick] && orders[row] == orders[pick] {
				if a, b = v.Value(int(row)).AppendTagged(a[:0]), v.Value(int(pick)).AppendTagged(b[:0]); bytes.Compare(a, b) > 0 {
					pick = row
				}
			}
		}
		picks[g], from = pick, end
	}
	return taken(v, picks)
}
