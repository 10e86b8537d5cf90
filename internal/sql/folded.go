package sql

import (
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/delta"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/schema"
)

// To read an aggregate table is to group the rows of its deltas by its keys. So conditions on keys reach
// the scan as they do under any grouping, and a version is a filter, as it is for events.

// A folder builds the step that groups an aggregate table's deltas.
type folder struct {
	*table
	step *Step
}

func (b *binder) newFolder(definition schema.Table, at int) *folder {
	switch {
	case !definition.IsReadable():
		b.fail(at, "not_ready", "%s is still being filled; varve.rollups shows how far that is", definition.Name)
	case b.Version != Latest && !definition.HasVersion(b.Version):
		b.fail(at, "version_gone", "%s can be read from version %d on, and at its named versions; version %d is before its history", definition.Name, definition.State.Horizon, b.Version)
	}
	t := b.openTable(definition, b.newRelation(new(scope), "", at))
	return &folder{t, &Step{Source: Source{Scan: t.scan}, Kind: Group, Limit: NoLimit, folds: true}}
}

// stored reads a field of the deltas, under the name that EXPLAIN is to show.
func (f *folder) stored(field, name string, t column.Type) *Expr {
	return f.columnAt(f.place(field, t), name, t, nil)
}

// key adds a key. All must be added before any value.
func (f *folder) key(e *Expr) *Expr {
	f.step.Exprs = append(f.step.Exprs, e)
	return reference(len(f.step.Exprs)-1, e)
}

// value adds the fold of some stored values. With whole, a sum of integers is a bigint.
func (f *folder) value(fold schema.Fold, e *Expr, whole bool) *Expr {
	if fold == schema.Last {
		stamped := f.b.call(function.Stamp(e.Type), e, f.column(column.VersionName, column.Int, nil), f.column(schema.OrderName, column.Int, nil))
		return f.b.call(function.Unstamp(e.Type), f.value(schema.Max, stamped, false))
	}
	call := f.b.folding(fold, e, whole)
	f.step.Aggregates = append(f.step.Aggregates, call.aggregate)
	return reference(len(f.step.Exprs)+len(f.step.Aggregates)-1, call)
}

// folding returns the call of a fold's aggregate.
func (b *binder) folding(fold schema.Fold, e *Expr, whole bool) *Expr {
	call := b.aggregateOf(string(fold), e)
	if a := call.aggregate; whole && fold == schema.Sum && e.Type == column.Int {
		a.Func, a.Type, call.Type = function.Total(), column.Int, column.Int
	}
	return finish(call)
}

// aggregateOf returns the call of an aggregate that has no parameters.
func (b *binder) aggregateOf(name string, args ...*Expr) *Expr {
	a := new(Aggregate)
	if b.chooseAggregate(a, name, args, b.at); len(args) > 0 {
		a.Args, a.Call.Type = args, args[0].Type
	}
	if a.Type == function.Any {
		a.Type = a.Call.Type
	}
	return finish(&Expr{Op: aggregateCall, Type: a.Type, aggregate: a})
}

// finish returns the source that gives some outputs of the groups.
func (f *folder) finish(outputs []output) (Source, []output) {
	project := after(f.step)
	for _, out := range outputs {
		project.Exprs = append(project.Exprs, out.expr)
	}
	return Source{Input: project}, outputs
}

// folded returns the rows of an aggregate table or a rollup.
func (b *binder) folded(definition schema.Table, at int) (Source, []output) {
	if definition.Kind() == schema.Materialized {
		return b.materialized(definition, at)
	}
	f, columns := b.newFolder(definition, at), definition.Columns
	if definition.Kind() == schema.Index {
		source := b.sourceOf(definition, at)
		columns = source.Columns
		f.hideExpired(source)
	}
	outputs := make([]output, len(columns))
	for _, field := range definition.Aggregate.Keys {
		i := slices.IndexFunc(columns, func(c schema.Column) bool { return c.Field == field })
		outputs[i] = output{columns[i].Name, f.key(f.stored(field, columns[i].Name, columns[i].Type))}
	}
	for i, c := range columns {
		if fold := definition.Aggregate.FoldOf(c.Field); fold != "" {
			outputs[i] = output{c.Name, f.value(fold, f.stored(c.Field, c.Name, c.Type), true)}
		}
	}
	return f.finish(outputs)
}

// hideExpired leaves out the rows of an index that are before its table's cutoff.
func (f *folder) hideExpired(source schema.Table) {
	if source.State.Cutoff == nil {
		return
	}
	key := source.Columns[slices.IndexFunc(source.Columns, func(c schema.Column) bool { return c.Field == source.Aggregate.Keys[0] })]
	first := column.Value{Type: key.Type, Word: *source.State.Cutoff}
	if key.Type == column.Date {
		first.Word = -column.FloorDiv(-first.Word, column.Day)
	}
	f.step.Where = append(f.step.Where, f.b.binary(">=", f.stored(key.Field, key.Name, key.Type), literal(first), f.b.at))
}

func (b *binder) sourceOf(rollup schema.Table, at int) schema.Table {
	source, err := b.findTable([]name{{rollup.Rollup.Source, true}})
	b.check(err, at)
	return source
}

// materialized is folded for a materialized view. Its columns have the types that its query has now, which may be wider than what is stored.
func (b *binder) materialized(definition schema.Table, at int) (Source, []output) {
	view, err := b.BindView(definition)
	b.check(err, at)
	f := b.newFolder(definition, at)
	outputs := make([]output, len(view.Columns))
	for _, i := range view.Keys {
		c := view.Columns[i]
		outputs[i] = output{c.Name, f.key(f.viewKey(c))}
	}
	for i, c := range view.Columns {
		if c.Key == nil {
			var states []*Expr
			for _, state := range c.States {
				states = append(states, f.value(state.Fold, f.viewState(c, state), state.Aggregate.Func.Name == function.CountName))
			}
			outputs[i] = output{c.Name, b.finishStates(c.Aggregate, states)}
		}
	}
	return f.finish(outputs)
}

// viewKey reads a key of a materialized view's deltas.
func (f *folder) viewKey(c ViewColumn) *Expr {
	e := f.storedAs(c.Field, c.Name, c.Key.Type)
	if e.Op == Column {
		e.field = c.Key.field
	}
	return e
}

// viewState reads a value of a materialized view's deltas, for its fold.
func (f *folder) viewState(c ViewColumn, state State) *Expr {
	t := state.Aggregate.Type
	if listed := f.fields.Find(state.Field); listed != nil {
		t = delta.StateType(listed.Kinds, state.Fold)
	}
	return f.storedAs(state.Field, c.Name, t)
}

func (f *folder) storedAs(field, name string, t column.Type) *Expr {
	if listed := f.fields.Find(field); listed != nil && listed.Type() != t && t != column.Mixed && (listed.Type() != column.Int || t != column.Float) {
		return f.b.call(function.Cast(listed.Type(), t, function.GiveNull), f.stored(field, name, listed.Type()))
	}
	return f.stored(field, name, t)
}

// finishStates returns the value of an aggregate, given the folds of its states.
func (b *binder) finishStates(a *Aggregate, states []*Expr) (e *Expr) {
	zero := literal(column.IntValue(0))
	switch e = states[0]; a.Func.Name {
	case function.CountName:
		e = finish(&Expr{Op: Coalesce, Type: column.Int, Args: []*Expr{e, zero}, counts: true})
	case "avg": // a sum is NULL where the count is 0
		e = b.binary("/", b.convert(e, column.Float), b.convert(states[1], column.Float), b.at)
	case "approx_percentile":
		e = b.scalar("sketch_percentile", []*Expr{e, constant(column.Float, a.Call.Params[0])}, b.at)
	case "approx_count_distinct":
		e = coalesce(column.Int, []*Expr{b.scalar(function.HLLCountName, []*Expr{e}, b.at), zero})
	}
	if e.Type != a.Type {
		e = b.call(function.Cast(e.Type, a.Type, function.GiveNull), e)
	}
	finished := *e
	finished.fractional = (&Expr{aggregate: a}).hasFractionalParts()
	return &finished
}

func isTimeType(t column.Type) bool { return delta.IsTime(t) }
