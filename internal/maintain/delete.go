package maintain

import (
	"context"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

// maxDeletedKeys bounds the memory for the keys that one DELETE takes from an aggregate table. Each counts keyOverhead more than its bytes.
const maxDeletedKeys, keyOverhead = 256 << 20, 24

// Matches are the rows that a DELETE's query has found.
type Matches struct {
	Table schema.Table
	// rows has a bit for each row, by the name of its fragment.
	rows map[string][]uint64
	// keys are those of an aggregate table's rows.
	keys []string
	size int
}

// Add takes the rows of a DELETE's query.
func (m *Matches) Add(batch *column.Batch) error {
	if m.Table.Aggregate != nil {
		return m.addKeys(batch)
	} else if m.rows == nil {
		m.rows = map[string][]uint64{}
	}
	names, rows := batch.Vectors[0], batch.Vectors[1]
	for i := range batch.N {
		row := int(rows.Word(i))
		words := m.rows[string(names.Bytes(i))]
		if row/64 >= len(words) {
			words = column.Extend(words, row/64+64)
			m.rows[string(names.Bytes(i))] = words
		}
		words[row/64] |= 1 << (row % 64)
	}
	return nil
}

func (m *Matches) addKeys(batch *column.Batch) error {
	var key []byte
	for row := range batch.N {
		key = key[:0]
		for _, v := range batch.Vectors {
			key = v.Value(row).AppendKey(key)
		}
		m.keys, m.size = append(m.keys, string(key)), m.size+len(key)+keyOverhead
	}
	if m.size > maxDeletedKeys {
		return fault.TooLarge.New("too_many_keys", "one DELETE can take %d MiB of keys from an aggregate table, which is about %d of these; delete in parts, by ranges of keys", maxDeletedKeys>>20, len(m.keys))
	}
	return nil
}

// A Replacement is what a DELETE does to one table.
type Replacement struct {
	Table schema.Table
	catalog.Change
}

// A deletion is a DELETE whose matches are known.
type deletion struct {
	*Worker
	*Matches
	snap *catalog.Snapshot
	// touched holds the times of the deleted rows.
	touched []schema.Range
}

// Delete stores a snapshot's fragments anew without some rows, and returns the swaps for the table and its rollups.
// The caller has a Hold on each, and keeps the snapshot's epoch pinned.
func (w *Worker) Delete(ctx context.Context, snap *catalog.Snapshot, matches *Matches) (all []Replacement, rows int64, err error) {
	tables, err := snap.Tables(ctx)
	source, _ := catalog.Find(tables, matches.Table.Name, matches.Table.ID)
	if err != nil || len(matches.rows)+len(matches.keys) == 0 {
		return nil, 0, err
	}
	d, own := &deletion{Worker: w, Matches: matches, snap: snap}, Replacement{Table: source.Table}
	fragments, err := snap.Fragments(ctx, source, schema.Everything())
	if err == nil && source.Aggregate == nil {
		rows, err = d.dropRows(ctx, fragments, &own.Change)
	} else if err == nil {
		slices.Sort(d.keys)
		d.keys = slices.Compact(d.keys)
		rows, err = int64(len(d.keys)), d.dropKeys(ctx, fragments, &own.Change)
	}
	all = append(all, own)
	for i := 0; i < len(source.Rollups) && err == nil; i++ {
		table, _ := catalog.Find(tables, source.Rollups[i], 0)
		// Its state is committed even if it stays the same, so that this cannot cross the start of a build.
		r := Replacement{table.Table, catalog.Change{State: new(table.State)}}
		var held []*catalog.Fragment
		if held, err = snap.Fragments(ctx, table, schema.Everything()); err == nil && table.Kind() == schema.Index {
			err = d.dropKeys(ctx, held, &r.Change)
		} else if err == nil {
			err = d.correct(ctx, table, held, d.remaining(fragments, own.Change), &r.Change)
		}
		all = append(all, r)
	}
	return all, rows, err
}

// dropRows reads neither a fragment that has no match, nor one that has nothing else.
func (d *deletion) dropRows(ctx context.Context, fragments []*catalog.Fragment, change *catalog.Change) (rows int64, err error) {
	for i := 0; i < len(fragments) && err == nil; i++ {
		f, words, n := fragments[i], d.rows[fragments[i].Name], 0
		for _, word := range words {
			n += bits.OnesCount64(word)
		}
		if rows += int64(n); n == f.Rows {
			change.Remove, d.touched = append(change.Remove, f.Name), append(d.touched, f.Times)
		} else if n > 0 {
			words = column.Extend(words, max(len(words), f.Rows/64+1))
			err = d.inTurn(ctx, func() error {
				dropped, err := d.rewrite(ctx, d.snap, f, d.Table.SortBy, func(events *column.Events) bool {
					return d.dropWhere(events, func(row int) bool { return words[row/64]>>(row%64)&1 == 1 })
				}, change)
				if err == nil && dropped != n {
					return fault.Internal.New("internal", "%d rows of %s matched, but %d would be deleted", n, f.Name, dropped)
				}
				return err
			})
		}
	}
	return rows, err
}

// dropKeys takes the keys out of deltas of the table or of an index, whatever their roles, and so out of the history too.
func (d *deletion) dropKeys(ctx context.Context, fragments []*catalog.Fragment, change *catalog.Change) error {
	fields := d.Table.Aggregate.Keys
	without := func(events *column.Events) bool {
		var values [][]column.Value
		for _, field := range fields {
			values = append(values, events.Values(field))
		}
		var key []byte
		return d.dropWhere(events, func(row int) bool {
			key = key[:0]
			for _, of := range values {
				key = of[row].AppendKey(key)
			}
			_, found := slices.BinarySearch(d.keys, column.View(key))
			return found
		})
	}
	for _, f := range fragments {
		next, _ := slices.BinarySearch(d.keys, string(f.Delta.First))
		if last := string(f.Delta.Last); slices.Equal(f.Delta.Key, fields) && (next == len(d.keys) || d.keys[next] > last && !strings.HasPrefix(d.keys[next], last)) {
			continue
		}
		if err := d.inTurn(ctx, func() error { _, err := d.rewrite(ctx, d.snap, f, nil, without, change); return err }); err != nil {
			return err
		}
	}
	return nil
}

// dropWhere is an edit that notes the times of the rows that it drops.
func (d *deletion) dropWhere(events *column.Events, goes func(row int) bool) bool {
	times, touched := timesOf(d.Table.Aggregate, events), schema.Range{Low: math.MaxInt64, High: math.MinInt64}
	changed := keeping(func(_ *column.Events, row int) bool {
		if !goes(row) {
			return true
		}
		touched = schema.Range{Low: min(touched.Low, times[row]), High: max(touched.High, times[row])}
		return false
	})(events)
	if changed {
		d.touched = append(d.touched, touched)
	}
	return changed
}

// remaining returns the fragments that hold each version of each row once, after a change.
func (d *deletion) remaining(fragments []*catalog.Fragment, change catalog.Change) []*catalog.Fragment {
	removed := map[string]bool{}
	for _, name := range change.Remove {
		removed[name] = true
	}
	left := slices.Clone(fragments)
	for _, f := range change.Add {
		if f = new(*f); f.Stage == catalog.Fresh {
			f.Summary = f.Committed(d.snap.Version + 1)
		}
		left = append(left, f)
	}
	return slices.DeleteFunc(left, func(f *catalog.Fragment) bool {
		return removed[f.Name] || f.Delta != nil && f.Delta.Role == catalog.Cumulative
	})
}
