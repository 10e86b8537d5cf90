package ingest

import (
	"context"
	"math"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/ingest/rules"
	"github.com/varve-db/varve/internal/schema"
)

// screen applies the rules, the retention and the quota of an event table. Unless its events are then committed, the result must be canceled.
func (w *Writer) screen(ctx context.Context, batch rules.Batch) (*rules.Result, error) {
	if batch.IsPlain() {
		return &rules.Result{Outlets: []*rules.Outlet{{Table: batch.Table, Events: batch.Events}}}, nil
	}
	result, err := w.rules.Apply(ctx, batch)
	if err != nil {
		return nil, err
	}
	for _, o := range result.Outlets {
		if _, excluded := o.Table.ExcludedFrom(); o.Events != nil && !excluded {
			if err := w.checkWritable(o.Table); err != nil {
				result.Cancel()
				return nil, err
			}
		}
	}
	return result, nil
}

func usesOf(claims ...*rules.Claim) (uses []catalog.Use) {
	for _, c := range claims {
		if c != nil && c.Events > 0 {
			uses = append(uses, c.Use)
		}
	}
	return uses
}

// screen is buffer for the rows of an event table. It counts the duplicates among them.
func (t *Transaction) screen(ctx context.Context, batch rules.Batch, report *rules.Report) (duplicates int, _ error) {
	sifted, err := sift(ctx, t.ids, t.view, &batch)
	if err != nil {
		return 0, err
	}
	err = t.applyRules(ctx, batch, report)
	if len(sifted.claims)+sifted.count > 0 {
		t.add(&part{table: batch.Table.Table, ids: sifted.claims, duplicates: sifted.count})
	}
	return sifted.count, err
}

func (t *Transaction) applyRules(ctx context.Context, batch rules.Batch, report *rules.Report) error {
	if len(batch.Events.Times) == 0 {
		return t.buffer(ctx, batch.Table.Table, batch.Events)
	}
	batch.Uncommitted = &t.quotas
	result, err := t.w.screen(ctx, batch)
	if err != nil {
		return err
	}
	report.Add(result.Report)
	for i, o := range result.Outlets {
		p := &part{table: o.Table.Table, counts: o.Counts, indirect: i > 0}
		if _, excluded := o.Table.ExcludedFrom(); excluded {
			if p.excluded = true; p.table.ID == 0 { // its commit will make it, or find it made
				p.table.ID = math.MinInt64/2 + result.Outlets[i-1].Table.ID
			}
		}
		if o.Claim != nil {
			p.claims = []*rules.Claim{o.Claim}
		}
		if i == 0 || o.Events != nil || o.Counts != nil {
			if err := t.bufferAs(ctx, p, o.Events); err != nil {
				result.Cancel()
				return err
			}
		}
	}
	return nil
}

// expired is buffer for the rows that a declared table drops.
func (t *Transaction) expired(table schema.Table, rows int) {
	if rows > 0 {
		t.add(&part{table: table, counts: []catalog.Count{{Rule: schema.RetentionID, Matched: int64(rows), Dropped: int64(rows)}}})
	}
}

// unexpired takes the rows from before a time out of some events, and counts them.
func unexpired(events *column.Events, floor int64) (dropped int) {
	if floor == math.MinInt64 {
		return 0
	}
	var rows []uint32
	for row, time := range events.Times {
		if time >= floor {
			rows = append(rows, uint32(row))
		}
	}
	dropped = len(events.Times) - len(rows)
	events.Keep(rows)
	return dropped
}

func droppedIn(counts []catalog.Count) (events int) {
	for _, c := range counts {
		events += int(c.Dropped)
	}
	return events
}
