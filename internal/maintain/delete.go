package maintain

import (
	"context"
	"math/bits"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

// Matches has a bit for each row that is to be deleted, by the name of its fragment.
type Matches map[string][]uint64

// Add takes the rows of a DELETE's query.
func (m Matches) Add(batch *column.Batch) error {
	names, rows := batch.Vectors[0], batch.Vectors[1]
	for i := range batch.N {
		row := int(rows.Word(i))
		words := m[string(names.Bytes(i))]
		if row/64 >= len(words) {
			words = column.Extend(words, row/64+64)
			m[string(names.Bytes(i))] = words
		}
		words[row/64] |= 1 << (row % 64)
	}
	return nil
}

// Delete stores a snapshot's fragments anew without some rows, and returns the change that swaps them. It reads
// neither a fragment that has no match, nor one that has nothing else. The caller has a Hold, and keeps the snapshot's epoch pinned.
func (w *Worker) Delete(ctx context.Context, snap *catalog.Snapshot, table schema.Table, matches Matches) (change catalog.Change, rows int64, err error) {
	tables, err := snap.Tables(ctx)
	stored, _ := catalog.Find(tables, table.Name, table.ID)
	if err != nil || len(matches) == 0 {
		return change, 0, err
	}
	fragments, err := snap.Fragments(ctx, stored, schema.Everything())
	for i := 0; i < len(fragments) && err == nil; i++ {
		f, words, n := fragments[i], matches[fragments[i].Name], 0
		for _, word := range words {
			n += bits.OnesCount64(word)
		}
		if rows += int64(n); n == f.Rows {
			change.Remove = append(change.Remove, f.Name)
		} else if n > 0 {
			words = column.Extend(words, max(len(words), f.Rows/64+1))
			err = w.inTurn(ctx, func() error {
				dropped, err := w.rewrite(ctx, snap, f, table.SortBy, keeping(func(_ *column.Events, row int) bool { return words[row/64]>>(row%64)&1 == 0 }), &change)
				if err == nil && dropped != n {
					return fault.Internal.New("internal", "%d rows of %s matched, but %d would be deleted", n, f.Name, dropped)
				}
				return err
			})
		}
	}
	return change, rows, err
}
