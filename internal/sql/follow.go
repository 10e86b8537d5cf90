package sql

import (
	"cmp"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

// A Condition is one expression that filters a table's rows. It is never spliced into other text.
type Condition struct {
	source *source
	where  *ast.Node
}

const conditionPrefix = "SELECT WHERE "

// NewCondition parses what could follow WHERE, but for subqueries. The positions of its errors count bytes of the text.
func NewCondition(text string, limits budget.Limits) (*Condition, error) {
	statements, err := Parse(conditionPrefix+text, limits)
	if err != nil {
		return nil, withinCondition(err)
	}
	s := statements[0]
	where, err := s.onlyWhere(s.node, 0, len(s.tokens))
	if err != nil {
		return nil, withinCondition(err)
	}
	return &Condition{s.source, where}, nil
}

func withinCondition(err error) error {
	problem := fault.From(err)
	problem.Position = max(problem.Position-len(conditionPrefix), 0)
	return problem
}

func noFields(schema.Table) (*schema.Fields, error) { return new(schema.Fields), nil }

// The columns of a Feed's queries. The last is there only if it is asked for.
const (
	FeedVersion = iota
	FeedTime
	FeedExcluded
	FeedEvent
)

// A Feed is the rows of a table that meet a condition, for queries that follow them by version.
type Feed struct {
	// Missing are the names in the condition that the table has no field for yet, each with any suggestion. They are NULL.
	Missing  map[string]string
	Warnings []string

	keys, events *Step
}

// Feed binds a condition, which may be nil, to a table. With loosely every field is read as a mixed one, which suits any use.
func (e Env) Feed(table schema.Table, c *Condition, loosely bool) (f *Feed, err error) {
	if c = cmp.Or(c, &Condition{source: new(source)}); loosely {
		e.Fields = noFields
	}
	alias, _ := table.ExcludedFrom()
	f = new(Feed)
	var b *binder
	if f.keys, _, err = e.rowsOf(table, c, alias, false); err == nil {
		f.events, b, err = e.rowsOf(table, c, alias, true)
	}
	if err != nil {
		return nil, withinCondition(err)
	}
	f.Missing, f.Warnings = b.missing, b.warnings
	return f, nil
}

// rowsOf returns the step that gives a Feed's columns, and its binder.
func (e Env) rowsOf(definition schema.Table, c *Condition, alias string, withEvent bool) (step *Step, b *binder, err error) {
	e.Progress = limitCondition
	b = &binder{source: c.source, Env: e, missing: map[string]string{}}
	err = attempt(func() {
		s := new(scope)
		s.from = b.newRelation(s, alias, -1)
		t := b.openTable(definition, s.from)
		s.from.table, s.from.Scan = t, t.scan
		_, excluded := definition.ExcludedFrom()
		outputs := []output{
			{"version", t.column(column.VersionName, column.Int, nil)}, {"time", t.column(column.TimeName, column.Time, nil)},
			{"excluded", literal(column.IntValue(column.Bit(excluded)))},
		}
		if withEvent {
			outputs = append(outputs, output{"event", t.field(column.EventName)})
		}
		step, _ = b.clauses(s, &ast.SelectStmt{WhereClause: c.where}, outputs)
		step = b.rewrite(step)
	})
	return step, b, err
}

func clipped(step *Step, versions, times schema.Range) *Step {
	bounded, scan := *step, *step.Scan
	scan.Versions, scan.Times, bounded.Scan = scan.Versions.Clip(versions), scan.Times.Clip(times), &scan
	return &bounded
}

// Keys returns the query for the rows within some bounds, in no order and without their events.
func (f *Feed) Keys(versions, times schema.Range) *Query {
	return &Query{Root: clipped(f.keys, versions, times)}
}

// SortedKeys is Keys for a part of them, by version and then time.
func (f *Feed) SortedKeys(versions, times schema.Range, descending bool, offset, limit int64) *Query {
	step := clipped(f.keys, versions, times)
	step.Kind, step.Offset, step.Limit = Sort, offset, limit
	step.Order = []SortKey{{Expr: step.Exprs[FeedVersion], Descending: descending}, {Expr: step.Exprs[FeedTime], Descending: descending}}
	if versions.Low == versions.High { // only a first key rules out blocks
		step.Order = step.Order[1:]
	}
	return &Query{Root: step}
}

// Merged returns the query for the events of some feeds within bounds, sorted by all
// their columns. Rows that tie are alike, so the order is the same however they are stored.
func Merged(feeds []*Feed, versions, times schema.Range) *Query {
	step := &Step{Kind: Sort, Limit: NoLimit}
	for _, f := range feeds {
		step.Union = append(step.Union, clipped(f.events, versions, times))
	}
	for i, t := range step.Union[0].Types() {
		e := finish(&Expr{Op: Column, Type: t, Index: i})
		step.Exprs, step.Order = append(step.Exprs, e), append(step.Order, SortKey{Expr: e})
	}
	return &Query{Root: step}
}
