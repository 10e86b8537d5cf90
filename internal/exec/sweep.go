package exec

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sort"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/delta"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/match"
	"github.com/varve-db/varve/internal/sql"
)

// sweepRows is about the most rows of deltas in one range of a sweep. Ranges that a limit may make needless start smaller, and grow to it.
const sweepRows = 64 * fragment.BlockRows

// sweep runs a step on one range of keys after another.
func (r *Run) sweep(ctx context.Context, step *sql.Step, emit Emit) error {
	ahead := r.readAhead(ctx, new(scan))
	defer ahead.close()
	scan, enough := step.Scanning().Scan, errors.New("enough rows")
	readers, rows, err := r.sparseIndexes(ctx, scan, step.Sweep)
	if err != nil {
		return err
	}
	left := step.Limit
	if left != sql.NoLimit {
		left = max(left+step.Offset, left)
		rows = max(rows, int(min(left, sweepRows)))
	}
	emit = r.limited(ctx, step, enough, emit)
	run := func(keys column.KeyRange) error {
		return r.Execute(ctx, step.Within(keys, left), func(batch *column.Batch) error {
			if left != sql.NoLimit {
				left -= int64(batch.N)
			}
			return emit(batch)
		})
	}
	for rest, more := (column.KeyRange{}), true; more && err == nil; rows = min(4*rows, sweepRows) {
		cuts := cutsOf(delta.Split(scan.Table.Aggregate, readers, scan.Keys.Clip(rest), rows, int64(max(r.MaxSize/4, 1))), scan, step.Sweep, rest)
		if more = rows < sweepRows && len(cuts) > 0; more {
			cuts = cuts[:1]
		}
		if !more && len(cuts) > 0 {
			ahead.sweep(step, readers, scan.Keys.Clip(rest), maxAhead)
		} else if more && !rest.IsEverything() { // the first range was not enough, but a few more may be
			ahead.sweep(step, readers, scan.Keys.Clip(rest), firstStretch)
		}
		for i := 0; i < len(cuts) && err == nil; i++ {
			keys := rest
			if step.Sweep.Descending {
				keys.Low, rest.High = cuts[i], cuts[i]
			} else {
				keys.High, rest.Low = cuts[i], cuts[i]
			}
			err = run(keys)
		}
		if !more && err == nil {
			err = run(rest)
		}
	}
	if errors.Is(err, enough) {
		return nil
	}
	return err
}

// sparseIndexes opens the fragments of a scan, and says how many rows the first range should have.
func (r *Run) sparseIndexes(ctx context.Context, scan *sql.Scan, sweep *sql.Sweep) (readers []*fragment.Reader, rows int, err error) {
	fragments, _, err := r.Source.Fragments(ctx, scan)
	if err != nil {
		return nil, 0, err
	}
	readers, err = r.openAll(ctx, slices.DeleteFunc(fragments, func(f *catalog.Fragment) bool {
		return scan.Table.State.IsDamaged(f.Name) // the ranges that need it will say so
	}))
	if err != nil {
		return nil, 0, err
	}
	rows = 1
	for _, reader := range readers {
		rows = max(rows, reader.Blocks[0])
	}
	if !sweep.Limited {
		rows = sweepRows
	}
	return readers, rows, nil
}

// cutsOf returns the bounds between some ranges, in the order of a sweep, and moved back to where they part no rows that must stay together.
func cutsOf(ranges []column.KeyRange, scan *sql.Scan, sweep *sql.Sweep, within column.KeyRange) (cuts [][]byte) {
	within = within.Clip(scan.Keys)
	for _, r := range ranges[1:] {
		cut := r.Low
		if len(sweep.Keys) < len(scan.Table.Aggregate.Keys) {
			cut = cut[:max(column.KeyLength(cut, len(sweep.Keys)), 0)]
		}
		if bytes.Compare(cut, within.Low) > 0 && within.Has(cut) {
			cuts, within.Low = append(cuts, cut), cut
		}
	}
	if sweep.Descending {
		slices.Reverse(cuts)
	}
	return cuts
}

// narrowByKeys rules out the blocks of a delta by its sparse index, and holds the others to the scan's cut.
func (t *task) narrowByKeys() {
	scan, keys := t.scan.step.Scan, t.reader.Keys
	sorted := len(keys) > 0 && slices.Equal(t.reader.SortBy, scan.Table.Aggregate.Keys)
	if sorted && (!scan.Keys.IsEverything() || len(scan.Seek) > 0) {
		t.blocks = slices.DeleteFunc(t.blocks, func(block int) bool {
			return !t.reader.Reached(block, scan.Keys) || !scan.Seek.Reaches(keys[block], keys[block+1])
		})
	}
	cut := scan.Cut
	if cut == nil {
		return
	}
	t.require(&test{
		needs: func(_ int, visit func(*fragment.Column)) { t.columnsIn(cut.Keys, visit) },
		verdict: func(block int) match.Verdict {
			// The last key may be cut short, and the block's own be greater.
			if sorted && cut.Range.Has(keys[block]) && cut.Range.Has(keys[block+1]) && !bytes.HasPrefix(cut.Range.High, keys[block+1]) {
				return match.Yes
			}
			return match.Maybe
		},
		rows: func(w *worker, b *block) ([]uint32, error) {
			parts, err := w.evalAll(cut.Keys, b)
			if err != nil {
				return nil, err
			}
			var key []byte
			keyOf := func(row int) []byte {
				key = key[:0]
				for _, v := range parts.Vectors {
					key = v.Value(row).AppendKey(key)
				}
				return key
			}
			rows := column.Sequence(w.Arena.Rows(parts.N), 0)
			if !sorted {
				return slices.DeleteFunc(rows, func(row uint32) bool { return !cut.Range.Has(keyOf(int(row))) }), nil
			}
			from := sort.Search(parts.N, func(row int) bool { return bytes.Compare(keyOf(row), cut.Range.Low) >= 0 })
			return rows[from:][:sort.Search(parts.N-from, func(i int) bool { return !cut.Range.Has(keyOf(from + i)) })], nil
		},
	})
}
