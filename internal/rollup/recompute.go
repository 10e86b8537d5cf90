package rollup

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/delta"
	"github.com/varve-db/varve/internal/schema"
)

// DeriveByVersion is Derive for rows that have their versions, which the rollup's rows then keep.
func (p *Plan) DeriveByVersion(ctx context.Context, events *column.Events) (Rows, error) {
	if p.step == nil {
		return p.Derive(ctx, events)
	}
	run := p.owner.engine.OverEvents(ctx, events, time.Time{})
	defer run.Close()
	layout := *p.Table.Aggregate
	layout.Keys = append(slices.Clone(layout.Keys), column.VersionName)
	out := NewGatherer(&layout)
	err := run.Execute(p.step.ByVersion(), column.Sequence(make([]uint32, len(events.Times)), 0), out.Add)
	rows := Rows{Table: p.Table, Events: out.Events()}
	fields := slices.DeleteFunc(slices.Clone(rows.Events.Columns), func(c column.Sparse) bool { return c.Name == column.VersionName })
	rows.Fields = p.Observe(&column.Events{Times: rows.Events.Times, Columns: fields})
	return rows, err
}

// Buckets returns, for each range of the source's times, a range that holds the times of the view's rows to which its rows count.
// That is everything if the view's first key does not rise with the source's time.
func (p *Plan) Buckets(ctx context.Context, times ...schema.Range) ([]schema.Range, error) {
	buckets := slices.Repeat([]schema.Range{schema.Everything()}, len(times))
	step, place, slack := p.step.Bucketing()
	if step == nil || len(times) == 0 {
		return buckets, nil
	}
	// Rows at the ends of time may have been clamped there, or have no bucket.
	const farthest = (math.MaxInt64/column.Day - 2) * column.Day
	heading, ends := step.Scan.Columns[place], new(column.Events)
	var values []column.Value
	for _, r := range times {
		for _, t := range []int64{min(max(r.Low, -farthest), farthest) - int64(slack), min(max(r.High, -farthest), farthest) + int64(slack)} {
			if ends.Times = append(ends.Times, t); heading.Type == column.Date {
				t = column.FloorDiv(t, column.Day)
			}
			values = append(values, column.Value{Type: heading.Type, Word: t})
		}
	}
	if heading.Name != column.TimeName {
		ends.Set(heading.Name, values)
	}
	run := p.owner.engine.OverEvents(ctx, ends, time.Time{})
	defer run.Close()
	var keys []column.Value
	err := run.Execute(step, column.Sequence(make([]uint32, len(values)), 0), func(batch *column.Batch) error {
		for row := range batch.N {
			keys = append(keys, batch.Vectors[0].Value(row))
		}
		return nil
	})
	for i := 0; i < len(times) && len(keys) == len(values); i++ {
		if low := keys[2*i]; !low.IsNull() && times[i].Low > -farthest {
			buckets[i].Low = delta.TimeOf(low)
		}
		if high := keys[2*i+1]; !high.IsNull() && times[i].High < farthest {
			buckets[i].High = delta.TimeOf(high)
		}
	}
	return buckets, err
}

// IntactFrom returns the time from which the view's rows are made of rows that the source still has as they came.
// It is the greatest integer if there is no such time.
func (p *Plan) IntactFrom(ctx context.Context) (int64, error) {
	intact := p.source.State.IntactFrom()
	if intact == math.MinInt64 {
		return intact, nil
	}
	eroded, err := p.Buckets(ctx, schema.Range{Low: intact - 1, High: intact - 1})
	return min(eroded[0].High, math.MaxInt64-1) + 1, err
}

// Retyped returns a field of the source that the view has read as another type than it does now, or "".
// Its rows may then rightly differ from what its query gives.
func (p *Plan) Retyped(own *schema.Fields) string {
	for i := 0; p.step != nil && i < len(p.step.Scan.Columns); i++ {
		c := p.step.Scan.Columns[i]
		if read := own.Find(schema.SourceTypeName(c.Name)); read != nil && read.Kinds != c.Type.Kind() {
			return c.Name
		} else if lacked, listed := own.Find(schema.LackedName(c.Name)), p.fields.Find(c.Name); lacked != nil && listed != nil && lacked.Kinds&(listed.Kinds|column.Unknown.Kind()) != 0 {
			return c.Name
		}
	}
	return ""
}
