package maintain

import (
	"context"
	"math"
	"slices"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/sql"
)

const outlivedCode = "outlives_source"

// CheckRecomputable fails if a rollup shows rows that its source could not give again.
func (w *Worker) CheckRecomputable(ctx context.Context, snap *catalog.Snapshot, table catalog.Table) error {
	if table.Kind() == schema.Index || !table.IsReadable() {
		return nil
	}
	plan, _, err := w.planOf(ctx, snap, table)
	if err != nil {
		return err
	}
	intact, err := plan.IntactFrom(ctx)
	if err != nil || intact == math.MinInt64 {
		return err
	}
	held, err := snap.Fragments(ctx, table, schema.Everything())
	lost := schema.Range{Low: table.State.Earliest(), High: intact - 1}
	if slices.ContainsFunc(held, func(f *catalog.Fragment) bool { return extentOf(table, f).Overlaps(lost) }) {
		return fault.Invalid.New(outlivedCode, "the view %s would have to be computed anew, but it counts rows that %s has lost to retention, downsampling or damage; "+
			"to do without those, DROP MATERIALIZED VIEW %s, and create it again", table.Name, table.Rollup.Source, sql.Spell(table.Name))
	}
	return err
}

// Refill returns the change after which the build job fills a rollup again. That leaves it no earlier version, named or not.
func Refill(table schema.Table) catalog.Change {
	change := catalog.Change{TableID: table.ID, Defined: table.Defined, Stated: table.Stated, State: new(table.State)}
	if change.State.Built, change.State.Build = false, nil; len(table.Aggregate.Named) > 0 {
		change.Define = new(table.WithNamed(nil))
	}
	return change
}

// followLoss returns the changes that keep rollups true to their source when a table gives up a fragment. A rollup is filled
// again where that loses nothing more. Otherwise the fragment's times are no longer intact, so nothing takes the two to agree there.
func (w *Worker) followLoss(ctx context.Context, r *round, lost *catalog.Fragment, own *catalog.Change) (others []catalog.Change, err error) {
	affected := r.table.Rollups
	if r.table.Rollup != nil {
		affected = []string{r.table.Name}
	}
	for _, name := range affected {
		table, _ := catalog.Find(r.tables, name, 0)
		if err := w.CheckRecomputable(ctx, r.Snapshot, table); err != nil && fault.From(err).Code != outlivedCode {
			return nil, err
		} else if err != nil {
			*own.State = own.State.Erode(min(extentOf(r.table, lost).High, math.MaxInt64-1) + 1)
		} else if table.ID != r.table.ID {
			others = append(others, Refill(table.Table))
		} else {
			own.Define, own.State.Built, own.State.Build = Refill(table.Table).Define, false, nil
		}
	}
	return others, nil
}
