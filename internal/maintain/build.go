package maintain

import (
	"context"
	"math"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/delta"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/rollup"
	"github.com/varve-db/varve/internal/schema"
)

// From the commit that creates a rollup, each write to its source adds to it. To fill it is to pin a version, take out all
// that the rollup holds as of that, and add what each of the source's fragments then gives. So a build can start again at any time.

// A building is the filling of one rollup.
type building struct {
	*catalog.Snapshot
	plan     *rollup.Plan
	earliest int64 // the source's first time that has not expired
	source   *walk
	left     []*catalog.Fragment // of the source's current page
	rows     int64               // in those and the later pages
}

// turnPage goes on to the next of the source's fragments, if there are more and the last have been used up.
func (b *building) turnPage(ctx context.Context) (err error) {
	for len(b.left) == 0 && !b.source.ended && err == nil {
		b.left, err = b.source.next(ctx)
		b.left = catalog.Cover(b.left, b.Version)
	}
	return err
}

func buildJob() duty {
	due := func(r *round) bool { return !r.table.IsReadable() }
	return duty{"build", due, alone(func(_ *Worker, _ context.Context, r *round) (bool, error) { return due(r), nil }, (*Worker).build)}
}

// Build returns when a rollup has been filled, with a version at which it can be read. If ctx ends first, that goes on in the background.
func (w *Worker) Build(ctx context.Context, tenant, name string) (version int64, err error) {
	r, err := w.begin(ctx, tenant, 0)
	if err != nil {
		return 0, err
	}
	r.Release()
	if table, found := catalog.Find(r.tables, name, 0); found {
		if err := w.finish(ctx, buildJob(), tenant, table.ID, nil); err != nil {
			return 0, err
		}
	}
	head, err := w.storage.Catalog.Head(ctx, tenant)
	return head.Version, err
}

func (w *Worker) build(ctx context.Context, r *round) (more bool, err error) {
	state := r.table.State
	b, _ := w.ongoing(r).(*building)
	switch {
	case r.table.IsReadable():
		w.setOngoing(r, nil)
		return false, nil
	case b == nil || state.Build == nil || state.Build.Version != b.Version || state.Build.Total-state.Build.Rows != b.rows:
		return true, w.beginBuild(ctx, r)
	}
	if err := b.turnPage(ctx); err != nil {
		return false, err
	}
	left := b.left
	err = w.decide(ctx, r, func(ctx context.Context, change *catalog.Change) error {
		var some []*catalog.Fragment
		for weight := 0.0; len(left) > 0 && len(some) < maxInputs && (some == nil || weight+w.config.Target.weight(left[0]) <= 1); left = left[1:] {
			some, weight = append(some, left[0]), weight+w.config.Target.weight(left[0])
		}
		if state.Build = (&schema.Build{Version: b.Version, Rows: state.Build.Rows + rowsOf(some), Total: state.Build.Total}); len(left) == 0 && b.source.ended {
			state.Build, state.Built = nil, true
		}
		change.State = &state
		return w.derive(ctx, b, some, change)
	})
	if err == nil {
		b.left, b.rows = left, b.rows-rowsOf(b.left[:len(b.left)-len(left)])
	}
	return true, err
}

func rowsOf(fragments []*catalog.Fragment) (rows int64) {
	for _, f := range fragments {
		rows += int64(f.Rows)
	}
	return rows
}

func (w *Worker) beginBuild(ctx context.Context, r *round) error {
	source, _ := catalog.Find(r.tables, r.table.Rollup.Source, 0)
	b := &building{earliest: source.State.Earliest()}
	fields, err := r.Fields(ctx, source)
	if err == nil {
		b.plan, err = w.deriver.Plan(ctx, r.Snapshot, source, r.table.Name, fields)
	}
	kept := schema.Range{Low: b.earliest, High: math.MaxInt64}
	if err == nil {
		err = w.walk(r.Snapshot, source, kept).each(ctx, func(fragments []*catalog.Fragment) error {
			b.rows += rowsOf(catalog.Cover(fragments, r.Version))
			return nil
		})
	}
	if err != nil {
		return err
	}
	err = w.decide(ctx, r, func(ctx context.Context, change *catalog.Change) error {
		held, err := r.Fragments(ctx, r.table, schema.Everything())
		for _, f := range held {
			change.Remove = append(change.Remove, f.Name)
		}
		change.State = &schema.State{Horizon: r.Version, Build: &schema.Build{Version: r.Version, Total: b.rows}}
		return err
	})
	if err == nil {
		b.Snapshot = r.Again()
		b.source = w.walk(b.Snapshot, source, kept)
		w.setOngoing(r, b)
	}
	return err
}

// derive adds to a change the delta that some of the source's fragments give.
func (w *Worker) derive(ctx context.Context, b *building, fragments []*catalog.Fragment, change *catalog.Change) error {
	var batches []*column.Events
	var scanner fragment.Scanner
	table := b.plan.Table
	if table.Kind() == schema.Materialized {
		change.Fields = schema.Observe()
	}
	for _, f := range fragments {
		r, err := w.storage.Open(ctx, &scanner, f, nil)
		if err != nil {
			return err
		}
		events, err := scanner.SomeFields(ctx, r, b.plan.Reads)
		if err != nil {
			return err
		} else if f.Times.Low < b.earliest {
			events.Keep(rowsWhere(events, func(row int) bool { return events.Times[row] >= b.earliest }))
		}
		if len(events.Times) == 0 {
			continue
		}
		rows, err := b.plan.Derive(ctx, events)
		if err != nil {
			return err
		} else if batches = append(batches, rows.Events); rows.Fields != nil {
			change.Fields.Merge(rows.Fields)
		}
	}
	rows := delta.Gather(table.Aggregate, batches...)
	if table.Kind() == schema.Materialized { // an index keeps its source's versions, which say what is last
		rows.Stamp(b.Version, 0)
	}
	rows, err := rows.Fold(delta.Latest())
	if err != nil {
		return err
	}
	return w.putDelta(ctx, b.Snapshot, rows, encoding.Fast, catalog.Delta{Through: b.Version, Horizon: b.Version}, change)
}
