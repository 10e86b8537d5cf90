package sql

import (
	"fmt"
	"math"
	"slices"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/schema"
)

// maxViewColumns leaves room for two states each.
const maxViewColumns = schema.MaxAggregateColumns / 4

// A View is the query of a materialized view, bound to its source as that is now. Its expressions read the Scan.
type View struct {
	Scan    *Scan
	Where   []*Expr
	Columns []ViewColumn
	// Keys are the places of the keys among the columns, in the order that sorts the deltas: a bucket of the event's time first.
	Keys []int
}

// A ViewColumn is a key, or else an aggregate. Its place names its fields, so those stay whatever the source's types become.
type ViewColumn struct {
	Name string

	Key   *Expr
	Field string

	Aggregate *Aggregate
	States    []State
}

// A State is what a delta stores of an aggregate.
type State struct {
	schema.Folded
	Aggregate *Aggregate // that makes it of the source's rows
}

// Layout returns how the view's rows are stored.
func (v *View) Layout() (layout schema.Aggregate) {
	for _, i := range v.Keys {
		layout.Keys = append(layout.Keys, v.Columns[i].Field)
	}
	for _, c := range v.Columns {
		for _, state := range c.States {
			layout.Values = append(layout.Values, state.Folded)
		}
	}
	return layout
}

func (v *View) reads(field string) bool {
	return slices.ContainsFunc(v.Scan.Columns, func(h column.Heading) bool { return h.Name == field })
}

// Step returns the step that makes a delta of the source's rows, whose outputs are the fields of the Layout. An expression that fails in a row is NULL there.
func (v *View) Step() *Step {
	try := func(exprs ...*Expr) (tried []*Expr) {
		for _, e := range exprs {
			if e.Op != Column && e.Op != Constant {
				e = finish(&Expr{Op: Try, Type: e.Type, Args: []*Expr{e}})
			}
			tried = append(tried, e)
		}
		return tried
	}
	step := &Step{Source: Source{Scan: new(*v.Scan)}, Where: v.Where, Kind: Group, Limit: NoLimit}
	for _, i := range v.Keys {
		step.Exprs = append(step.Exprs, try(v.Columns[i].Key)...)
	}
	for _, c := range v.Columns {
		for _, state := range c.States {
			a := state.Aggregate.clone()
			a.Args, a.Where = try(a.Args...), try(a.Where...)
			step.Aggregates = append(step.Aggregates, a)
		}
	}
	return step
}

// BindView binds a materialized view. If its source's fields have come to have types that do not suit it, it reads them as mixed ones.
func (e *Env) BindView(definition schema.Table) (view *View, err error) {
	statements, err := Parse(definition.Rollup.Query, budget.Limits{MaxSQLSize: math.MaxInt32, MaxNesting: math.MaxInt32}) // it was held to the limits when it was made
	if err != nil {
		return nil, err
	}
	for _, fields := range []func(schema.Table) (*schema.Fields, error){e.Fields, e.mixedFields, noFields} {
		err = attempt(func() {
			b := viewBinder(statements[0].source, e.Tables, fields)
			view = b.viewQuery(statements[0].node.GetSelectStmt(), b.sourceOf(definition, -1))
		})
		if !fault.Is(err, fault.Invalid) {
			break
		}
	}
	if err != nil {
		return nil, fault.At(fault.From(err).Kind.New(fault.From(err).Code, "in the materialized view %s: %v", definition.Name, err), -1)
	}
	return view, nil
}

// viewBinder returns a binder that knows nothing of any session.
func viewBinder(src *source, tables []schema.Table, fields func(schema.Table) (*schema.Fields, error)) *binder {
	return &binder{source: src, ofRollup: true, Env: Env{Tables: tables, Fields: fields, Version: Latest}}
}

func (e *Env) mixedFields(table schema.Table) (*schema.Fields, error) {
	fields, err := e.Fields(table)
	if err != nil {
		return nil, err
	}
	list := slices.Clone(fields.List)
	for i := range list {
		list[i].Perhaps |= column.Bool.Kind() | column.Text.Kind()
	}
	return schema.FieldsOf(list), nil
}

// viewQuery binds a query of the one table that it names.
func (b *binder) viewQuery(stmt *ast.SelectStmt, source schema.Table) *View {
	from, s := stmt.FromClause[0].GetRangeVar(), new(scope)
	s.from = b.newRelation(s, source.Name, int(from.Location))
	if alias := from.Alias.GetAliasname(); alias != "" {
		s.from.alias = alias
	}
	s.from.table = b.openTable(source, s.from)
	outputs := b.targets(s, stmt.TargetList)
	v := &View{Scan: s.from.table.scan, Where: b.where(s, stmt.WhereClause)}
	b.forbid(v.Where, "WHERE", aggregateCall, windowCall, groupingCall, SetCall)
	sets := b.groupBy(s, stmt, outputs)
	b.refuse(len(sets) > 1, "a materialized view with grouping sets", b.at)
	keys := slices.Concat(sets...)
	if len(outputs) > maxViewColumns {
		b.fail(b.at, "too_many_columns", "a materialized view may have %d columns", maxViewColumns)
	}
	for i, out := range outputs {
		c := ViewColumn{Name: out.name, Field: fmt.Sprint("#", i+1)}
		switch e := out.expr; {
		case e.Op == aggregateCall:
			c.Aggregate, c.States = e.aggregate, b.states(e.aggregate, c.Field, e.at)
		case slices.ContainsFunc(keys, e.equals):
			c.Key, v.Keys = b.typed(e), append(v.Keys, i)
			b.forbid([]*Expr{e}, "a materialized view", SetCall)
			b.refuse(e.Type.IsArray(), "a key that is an array", e.at)
		default:
			b.fail(e.at, "invalid_definition", "each column of a materialized view is a key of its GROUP BY or one aggregate; compute %s in a plain view over it", fault.Quote(out.name))
		}
		v.Columns = append(v.Columns, c)
	}
	for _, key := range keys {
		if !slices.ContainsFunc(outputs, func(out output) bool { return out.expr.equals(key) }) {
			b.fail(key.at, "invalid_definition", "each key of a materialized view must also be one of its columns")
		}
	}
	if i := slices.IndexFunc(v.Keys, func(i int) bool { return v.isTime(v.Columns[i].Key) }); i > 0 {
		v.Keys = slices.Insert(slices.Delete(slices.Clone(v.Keys), i, i+1), 0, v.Keys[i])
	}
	return v
}

// isTime reports whether a key is a time that is made of the time of the source's rows.
func (v *View) isTime(key *Expr) bool {
	name := column.TimeName
	if a := v.Scan.Table.Aggregate; a != nil {
		name = a.Keys[0]
	}
	return isTimeType(key.Type) && key.Only >= 0 && v.Scan.Columns[key.Only].Name == name
}

// statesOf returns the aggregates whose results can be folded, and then give an aggregate's; or nil if there are none.
func (b *binder) statesOf(a *Aggregate) (states []State) {
	add := func(fold schema.Fold, state *Aggregate, where ...*Expr) {
		state.Where = slices.Concat(a.Where, where)
		states = append(states, State{schema.Folded{Fold: fold}, state})
	}
	of := func(name string, args ...*Expr) *Aggregate { return b.aggregateOf(name, args...).aggregate }
	name := a.Func.Name
	fold, isOwn := map[string]schema.Fold{
		function.CountName: schema.Sum, "sum": schema.Sum, function.MinName: schema.Min, function.MaxName: schema.Max,
		"bool_and": schema.Min, "every": schema.Min, "bool_or": schema.Max, "sketch": schema.SketchMerge, "sketch_merge": schema.SketchMerge,
		function.HLLName: schema.HLLMerge, function.HLLMergeName: schema.HLLMerge,
	}[name]
	switch {
	case a.Distinct && !a.Func.IgnoresRepeats || a.Type.IsArray():
	case isOwn:
		add(fold, a.clone())
	case name == "avg" && a.Type == column.Float:
		add(schema.Sum, of("sum", a.Args[0]))
		add(schema.Sum, of(function.CountName), b.negateIf(true, b.call(function.IsNull(), a.Args[0])))
	case name == "approx_percentile":
		add(schema.SketchMerge, of("sketch", a.Args[0]))
	case name == "approx_count_distinct":
		add(schema.HLLMerge, of(function.HLLName, a.Args[0]))
	}
	return states
}

func (b *binder) states(a *Aggregate, field string, at int) []State {
	states := b.statesOf(a)
	if states == nil {
		b.fail(at, "invalid_definition", "a materialized view cannot keep %s up to date; it takes count, sum, avg, min, max, bool_and, bool_or, "+
			"sketch, sketch_merge, approx_percentile, hll, hll_merge and approx_count_distinct", a.describe())
	}
	for i := range states {
		states[i].Field = field + [...]string{"", ".count"}[i]
	}
	return states
}
