package maintain

import (
	"cmp"
	"context"
	"slices"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/delta"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/rollup"
	"github.com/varve-db/varve/internal/schema"
)

// A derivation computes a rollup's rows anew from its source's, with their versions, and gives them folded in pieces of bounded size.
type derivation struct {
	plan   *rollup.Plan
	eras   delta.Eras
	target Target
	// narrow, if it is set, drops the derived rows that are not wanted.
	narrow edit
	emit   func(*delta.Rows) error

	seen       *schema.Sighting // nil for an index
	batches    []*column.Events
	rows, size int
}

func (d *derivation) add(ctx context.Context, events *column.Events) error {
	if len(events.Times) == 0 {
		return nil
	}
	derived, err := d.plan.DeriveByVersion(ctx, events)
	if err != nil {
		return err
	} else if d.seen == nil {
		d.seen = derived.Fields
	} else {
		d.seen.Merge(derived.Fields)
	}
	if d.narrow != nil {
		d.narrow(derived.Events)
	}
	d.batches, d.rows = append(d.batches, derived.Events), d.rows+len(derived.Events.Times)
	for _, c := range derived.Events.Columns {
		d.size += c.Values.Size()
	}
	if d.rows < d.target.Rows/2 && int64(d.size) < d.target.RawSize/8 {
		return nil
	}
	return d.flush()
}

func (d *derivation) flush() error {
	rows, err := delta.Gather(d.plan.Table.Aggregate, d.batches...).Fold(d.eras)
	if d.batches, d.rows, d.size = nil, 0, 0; err != nil || rows.N == 0 {
		return err
	}
	return d.emit(rows)
}

// deriveFrom takes a derivation through some of the source's fragments, each in its turn among the jobs.
func (w *Worker) deriveFrom(ctx context.Context, d *derivation, fragments []*catalog.Fragment) error {
	for _, f := range fragments {
		err := w.inTurn(ctx, func() error {
			var scanner fragment.Scanner
			r, err := w.storage.Open(ctx, &scanner, f, nil)
			if err != nil {
				return err
			}
			events, err := scanner.SomeFields(ctx, r, func(field string) bool { return field == column.VersionName || d.plan.Reads(field) })
			if err != nil {
				return err
			}
			return d.add(ctx, events)
		})
		if err != nil {
			return err
		}
	}
	return w.inTurn(ctx, d.flush)
}

// planOf returns the plan of a rollup, and its source.
func (w *Worker) planOf(ctx context.Context, snap *catalog.Snapshot, table catalog.Table) (*rollup.Plan, catalog.Table, error) {
	tables, err := snap.Tables(ctx)
	source, _ := catalog.Find(tables, table.Rollup.Source, 0)
	if err != nil {
		return nil, source, err
	}
	fields, err := snap.Fields(ctx, source)
	if err != nil {
		return nil, source, err
	}
	plan, err := w.deriver.Plan(ctx, snap, source, table.Name, fields)
	return plan, source, err
}

// feeding returns those of the source's fragments that may count towards a view's rows of some times.
func feeding(ctx context.Context, plan *rollup.Plan, source catalog.Table, fragments []*catalog.Fragment, wanted spans) (found []*catalog.Fragment, err error) {
	times := make([]schema.Range, len(fragments))
	for i, f := range fragments {
		times[i] = extentOf(source, f)
	}
	buckets, err := plan.Buckets(ctx, times...)
	for i, f := range fragments {
		if wanted.overlaps(buckets[i]) {
			found = append(found, f)
		}
	}
	return found, err
}

// extentOf returns the times of a fragment's rows. Those on record mean nothing if its table's first key has since become another.
func extentOf(table catalog.Table, f *catalog.Fragment) schema.Range {
	if f.Delta != nil && len(f.Delta.Key) > 0 && f.Delta.Key[0] != table.Aggregate.Keys[0] {
		return schema.Everything()
	}
	return f.Times
}

// timesOf returns the time of each of a table's rows: in an aggregate table, that of the first key.
func timesOf(layout *schema.Aggregate, events *column.Events) []int64 {
	if layout == nil || len(layout.Keys) == 0 {
		return events.Times
	}
	times := make([]int64, len(events.Times))
	for row, key := range events.Values(layout.Keys[0]) {
		if key.IsNull() || delta.IsTime(key.Type) {
			times[row] = delta.TimeOf(key)
		}
	}
	return times
}

// keepingTimes returns the edit that leaves a table's rows of some times.
func keepingTimes(layout *schema.Aggregate, keep func(time int64) bool) edit {
	return func(events *column.Events) bool {
		times := timesOf(layout, events)
		return keeping(func(_ *column.Events, row int) bool { return keep(times[row]) })(events)
	}
}

// spans are ranges of time that ascend, and do not overlap.
type spans []schema.Range

func spansOf(ranges []schema.Range) (s spans) {
	slices.SortFunc(ranges, func(a, b schema.Range) int { return cmp.Compare(a.Low, b.Low) })
	for _, r := range ranges {
		if last := len(s) - 1; last >= 0 && s[last].Overlaps(r) {
			s[last].High = max(s[last].High, r.High)
		} else if !r.IsEmpty() {
			s = append(s, r)
		}
	}
	return s
}

// from returns the first span that does not end before a time, or an empty range.
func (s spans) from(time int64) schema.Range {
	if i, _ := slices.BinarySearchFunc(s, time, func(r schema.Range, t int64) int { return cmp.Compare(r.High, t) }); i < len(s) {
		return s[i]
	}
	return schema.Range{Low: 1}
}

func (s spans) overlaps(r schema.Range) bool { return s.from(r.Low).Overlaps(r) }
func (s spans) covers(r schema.Range) bool   { return s.from(r.Low).Covers(r) }
func (s spans) has(time int64) bool          { return s.covers(schema.Range{Low: time, High: time}) }
