// Package rollup makes, of some rows of a table, the rows that they add to its materialized views and indexes.
package rollup

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/exec"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/sql"
)

// maxPlans bounds the views that are kept bound.
const maxPlans = 1024

// A Deriver is safe for concurrent use. The zero value is ready.
type Deriver struct {
	engine exec.Engine

	mu    sync.Mutex
	plans map[planKey]*Plan
}

type planKey struct{ tenant, view string }

// A Plan derives the rows of one rollup from rows of its source that have certain types.
type Plan struct {
	Table catalog.Table

	owner  *Deriver
	step   *sql.Step // nil for an index
	source catalog.Table
	fields *schema.Fields
}

// Rows are what a rollup gets.
type Rows struct {
	Table  catalog.Table
	Events *column.Events
	Fields *schema.Sighting // nil for an index
}

// Derive returns what some new rows of a table add to each of its rollups.
func (d *Deriver) Derive(ctx context.Context, snap *catalog.Snapshot, source catalog.Table, events *column.Events) (all []Rows, err error) {
	if len(source.Rollups) == 0 || len(events.Times) == 0 {
		return nil, nil
	}
	fields, err := snap.Fields(ctx, source)
	if err != nil {
		return nil, err
	} else if source.Kind() == schema.Events && !fields.Covers(events) {
		fields = fields.With(schema.Observe(events), 0)
	}
	for _, name := range source.Rollups {
		p, err := d.Plan(ctx, snap, source, name, fields)
		if err != nil {
			return nil, err
		}
		rows, err := p.Derive(ctx, events)
		if err != nil {
			return nil, err
		}
		all = append(all, rows)
	}
	return all, nil
}

// Plan returns the plan for one of a table's rollups, for rows that have no fields but these.
func (d *Deriver) Plan(ctx context.Context, snap *catalog.Snapshot, source catalog.Table, name string, fields *schema.Fields) (*Plan, error) {
	tables, err := snap.Tables(ctx)
	table, found := catalog.Find(tables, name, 0)
	if err != nil {
		return nil, err
	} else if !found || table.Rollup == nil {
		return nil, fault.Conflict.New("conflict", "the rollup %s has been dropped meanwhile; nothing was stored, so try again", name)
	}
	p := &Plan{Table: table, owner: d, source: source, fields: fields}
	if table.Kind() == schema.Index {
		return p, nil
	}
	key := planKey{snap.Tenant, name}
	d.mu.Lock()
	known := d.plans[key]
	d.mu.Unlock()
	if known != nil && known.serves(p) {
		p.step = known.step
		return p, nil
	}
	env := sql.Env{Tables: []schema.Table{source.Table}, Fields: func(schema.Table) (*schema.Fields, error) { return fields, nil }}
	view, err := env.BindView(table.Table)
	if err != nil {
		return nil, err
	}
	p.step = view.Step()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.plans == nil || len(d.plans) == maxPlans {
		d.plans = map[planKey]*Plan{}
	}
	d.plans[key] = p
	return p, nil
}

// serves reports whether a plan was bound to what another is for. What a transaction has defined has no version to tell by.
func (p *Plan) serves(other *Plan) bool {
	sameField := func(a, b schema.Field) bool { return a.Name == b.Name && a.Kinds == b.Kinds && a.Perhaps == b.Perhaps }
	return p.Table.ID == other.Table.ID && p.source.Defined == other.source.Defined && p.source.Defined != catalog.ThisCommit &&
		(p.fields == other.fields || slices.EqualFunc(p.fields.List, other.fields.List, sameField))
}

// Reads reports whether the plan needs a field of the source's fragments.
func (p *Plan) Reads(field string) bool {
	return p.step == nil || slices.ContainsFunc(p.step.Scan.Columns, func(c column.Heading) bool {
		return c.Name == field || c.Name == sql.AnyField || c.Name == column.EventName
	})
}

// Derive returns the rollup's rows for some of the source's. Those of an index are the source's own.
func (p *Plan) Derive(ctx context.Context, events *column.Events) (Rows, error) {
	if p.step == nil {
		return Rows{Table: p.Table, Events: events}, nil
	}
	run := p.owner.engine.OverEvents(ctx, events, time.Time{})
	defer run.Close()
	out := NewGatherer(p.Table.Aggregate)
	err := run.Execute(p.step, column.Sequence(make([]uint32, len(events.Times)), 0), out.Add)
	rows := Rows{Table: p.Table, Events: out.Events()}
	rows.Fields = p.Observe(rows.Events)
	return rows, err
}

// numberKinds are those that decide how an expression of a mixed field is bound.
const numberKinds column.Kinds = 1<<column.Int | 1<<column.Float

// Observe returns the fields of some rows of a materialized view, and the types under which they were made of its source's.
func (p *Plan) Observe(events *column.Events) *schema.Sighting {
	seen := schema.Observe(events)
	for _, c := range p.step.Scan.Columns {
		switch listed := p.fields.Find(c.Name); {
		case listed != nil:
			if seen.Note(schema.SourceTypeName(c.Name), c.Type.Kind()); c.Type == column.Mixed {
				seen.Note(schema.LackedName(c.Name), numberKinds&^listed.Kinds)
			}
		case c.Type == column.Mixed:
			seen.Note(schema.LackedName(c.Name), column.Unknown.Kind())
		}
	}
	return seen
}
