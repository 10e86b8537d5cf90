package maintain

import (
	"context"
	"fmt"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/delta"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/rollup"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/sql"
)

// To change a column's type is to copy the table's deltas at a pinned version, then those that have come or been merged since,
// and so on until few are left. For the last of them, jobs and this node's writes wait. One commit then swaps all, on
// condition that the table has not changed again. Until then nothing is in the catalog, so a failure leaves the table as it was.

const (
	// After so many passes jobs wait, since their merges make more to copy; after pausedFrom, writes do too.
	heldFrom, pausedFrom = 3, 8
	maxPasses            = 32
)

// A retyping is a change of types that is under way.
type retyping struct {
	*Worker
	*sql.Retype
	plans []*rollup.Plan // for the Rollups
	// copies has, by the name of a fragment, what it gives the table and then each rollup.
	copies map[string][]catalog.Change
}

// Retype returns the version that has the new types. The caller keeps an epoch pinned. Pause holds writes to the table back.
func (w *Worker) Retype(ctx context.Context, tenant string, c *sql.Retype, pause func() (resume func())) (version int64, err error) {
	t := &retyping{Worker: w, Retype: c, copies: map[string][]catalog.Change{}}
	held, paused, little := false, false, false
	for pass := range maxPasses {
		if !held && (little || pass == heldFrom) {
			hold, err := w.Hold(ctx, tenant, c.Table.ID)
			if err != nil {
				return 0, err
			}
			defer hold.Release()
			held, _ = true, hold.Use()
		} else if !paused && held && (little || pass == pausedFrom) {
			defer pause()()
			paused = true
		}
		if version, little, err = t.pass(ctx, tenant); version > 0 || err != nil {
			return version, err
		}
	}
	return 0, fault.Conflict.New("conflict", "%s changes faster than it can be copied, and was left as it is; try again", c.Table.Name)
}

// pass copies what a new snapshot has and the earlier ones had not, and tries the swap. It reports whether that was little.
func (t *retyping) pass(ctx context.Context, tenant string) (version int64, little bool, err error) {
	r, err := t.begin(ctx, tenant, t.Table.ID)
	if err != nil {
		return 0, false, err
	}
	defer r.Release()
	changes, err := t.swap(ctx, r)
	if err != nil {
		return 0, false, err
	}
	fragments, err := r.Fragments(ctx, r.table, schema.Everything())
	if err != nil {
		return 0, false, err
	}
	weight := 0.0
	for _, f := range fragments {
		if t.copies[f.Name] == nil {
			if err := t.inTurn(ctx, func() error { return t.copy(ctx, r, f) }); err != nil {
				return 0, false, err
			}
			weight += t.config.Target.weight(f)
		}
		changes[0].Remove = append(changes[0].Remove, f.Name)
		for i, part := range t.copies[f.Name] {
			if changes[2*i].Add = append(changes[2*i].Add, part.Add...); part.Fields != nil {
				changes[2*i].Fields.Merge(part.Fields)
			}
		}
	}
	if version, err = t.storage.Commit(ctx, &catalog.Commit{Tenant: tenant, Changes: changes}); fault.Is(err, fault.Conflict) {
		version, err = 0, nil
	}
	return version, weight <= 0.25, err
}

// swap returns the commit less its fragments: the table's change, and then a drop and a creation for each rollup.
// A rollup is made anew so that its fields list none of the old types.
func (t *retyping) swap(ctx context.Context, r *round) ([]catalog.Change, error) {
	redefined := fault.Conflict.New("conflict", "%s or one of its views has been redefined meanwhile, and no type was changed; try again", t.Table.Name)
	if r.table.ID != t.Table.ID || r.table.Defined != t.Table.Defined {
		return nil, redefined
	}
	changes := []catalog.Change{{TableID: r.table.ID, Defined: r.table.Defined, Define: t.Definition, Since: r.Version}}
	source := r.table
	source.Definition, t.plans = *t.Definition, nil
	for _, next := range t.Rollups {
		table, found := catalog.Find(r.tables, next.Table.Name, next.Table.ID)
		if !found || table.Defined != next.Table.Defined || !table.IsReadable() {
			return nil, redefined
		} else if err := t.CheckRecomputable(ctx, r.Snapshot, table); err != nil {
			return nil, err
		}
		plan, err := new(rollup.Deriver).Plan(ctx, r.Snapshot, source, table.Name, new(schema.Fields)) // apart from the plans for the types in force
		if err != nil {
			return nil, err
		}
		plan.Table.Definition, t.plans = *next.Definition, append(t.plans, plan)
		state := table.State
		state.Horizon, state.Damaged, state.Scrub = max(state.Horizon, source.State.Horizon), nil, schema.Scrub{}
		created := catalog.Change{TableName: table.Name, Define: next.Definition, State: &state}
		if table.Kind() == schema.Materialized {
			created.Fields = schema.Observe()
		}
		changes = append(changes, catalog.Change{TableID: table.ID, Defined: table.Defined, Depends: true, Drop: true}, created)
	}
	return changes, nil
}

func (t *retyping) copy(ctx context.Context, r *round, f *catalog.Fragment) error {
	rows, err := t.readDelta(ctx, t.Definition.Aggregate, f)
	for i := 0; i < len(t.Columns) && err == nil; i++ {
		if err = rows.Retype(t.Columns[i]); err != nil {
			err = fmt.Errorf("the column %s cannot become %s, and %s was left as it is: %w", fault.Quote(t.Columns[i].Name), t.Columns[i].Declaration(), t.Table.Name, err)
		}
	}
	if err == nil {
		rows, err = checkedFold(rows.Sort(), erasOf(r.table, f))
	}
	if err != nil {
		return err
	}
	made := make([]catalog.Change, 1+len(t.plans))
	err = t.putDelta(ctx, r.Snapshot, rows, encoding.Fast, placeOf(f), &made[0])
	events := rows.Events()
	keeping(func(e *column.Events, row int) bool { return e.Times[row] >= r.table.State.Earliest() })(events)
	for i := 0; i < len(t.plans) && f.Delta.Role != catalog.Cumulative && err == nil; i++ {
		d := &derivation{plan: t.plans[i], eras: erasOf(r.table, f), target: t.config.Target, emit: func(rows *delta.Rows) error {
			return t.putDelta(ctx, r.Snapshot, rows, encoding.Fast, catalog.Delta{Through: f.Through(), Horizon: f.Delta.Horizon}, &made[i+1])
		}}
		if err = d.add(ctx, events); err == nil {
			made[i+1].Fields, err = d.seen, d.flush()
		}
	}
	t.copies[f.Name] = made
	return err
}
