package sql

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

// maxBindings is how many steps an EventQuery remembers.
const maxBindings = 32

// An EventQuery is one step over events of a table that are in memory. Those have no list of fields to bind to, so it is
// bound to each set of events, and remembers its steps by the kinds of the fields that it reads. It is safe for concurrent use.
//
// What it gives for an event should not depend on which others came with it. So a name that the events lack is NULL, an
// unquoted one reads all its spellings, and a field whose kind does not suit the query is read as a mixed one.
type EventQuery struct {
	source *source
	env    Env // for its parameters and time zone
	table  schema.Table
	build  func(*binder, *scope) *Step
	// bare is the step for events that have none of the names, which it reads as mixed fields.
	bare *Step
	asks *asking

	mu    sync.Mutex
	steps map[string]*Step
}

// An asking is the names that a query over events in memory has looked for.
type asking struct {
	names []string
	all   bool
	// absent are the names that it did not find.
	absent []string
}

// covers reports whether a field could be one of the names, or lie under one.
func (a *asking) covers(field string) bool {
	return a.all || slices.ContainsFunc(a.names, func(name string) bool {
		return strings.EqualFold(field, name) || len(field) > len(name) && field[len(name)] == '.' && strings.EqualFold(field[:len(name)], name)
	})
}

func (a *asking) note(name string) {
	if a != nil && !slices.Contains(a.names, name) {
		a.names = append(a.names, name)
	}
}

// ParseCondition reads what could follow WHERE in a query of one event table, but for subqueries.
// Its steps give the numbers of the rows that match. The table need have only a name.
func ParseCondition(table schema.Table, text string, limits budget.Limits) (*EventQuery, error) {
	c, err := NewCondition(text, limits)
	if err != nil {
		return nil, err
	}
	q, err := newCondition(c.source, table, c.where)
	if err != nil {
		return nil, withinCondition(err)
	}
	return q, nil
}

// onlyWhere returns the condition of a SELECT that was parsed from some tokens, and that must have nothing else.
func (s *source) onlyWhere(node *ast.Node, from, to int) (*ast.Node, error) {
	b := &binder{source: s}
	for _, kind := range []ast.Token{ast.Token_ASCII_59, ast.Token_HAVING, ast.Token_WINDOW, ast.Token_UNION, ast.Token_INTERSECT,
		ast.Token_EXCEPT, ast.Token_ORDER, ast.Token_LIMIT, ast.Token_OFFSET, ast.Token_FETCH, ast.Token_FOR, ast.Token_GROUP_P} {
		for i := b.seek(from, kind); i < to; i = b.seek(i+1, kind) {
			if !s.isLabel(i) && s.tokens[i-1].Token != ast.Token_WITHIN {
				return nil, fault.At(fault.Invalid.New("syntax_error", "only a condition can stand here, without %s", strings.ToUpper(s.spelling(i))), int(s.tokens[i].Start))
			}
		}
	}
	return node.GetSelectStmt().WhereClause, nil
}

func newCondition(src *source, table schema.Table, where *ast.Node) (*EventQuery, error) {
	return newConditionIn(Env{}, src, table, where)
}

func newConditionIn(env Env, src *source, table schema.Table, where *ast.Node) (*EventQuery, error) {
	return newEventQuery(env, src, table, func(b *binder, s *scope) *Step {
		e := b.plain(b.condition(s, where), "WHERE")
		if e.Only == NoColumn || !e.contains(Case) && !e.contains(Coalesce) {
			b.check(e.failure, e.at)
		}
		return &Step{Where: conjuncts(e), Exprs: []*Expr{s.from.table.column(RowNumber, column.Int, nil)}, Limit: NoLimit}
	})
}

func newEventQuery(env Env, src *source, table schema.Table, build func(*binder, *scope) *Step) (q *EventQuery, err error) {
	q = &EventQuery{source: src, env: env, table: table, build: build, asks: new(asking), steps: map[string]*Step{}}
	q.bare, err = q.bind(nil, q.asks)
	return q, err
}

func (q *EventQuery) bind(fields []schema.Field, asks *asking) (step *Step, err error) {
	listed := schema.FieldsOf(fields)
	b := &binder{source: q.source, asks: asks, Env: Env{Version: Latest, Progress: limitCondition, Fields: func(schema.Table) (*schema.Fields, error) { return listed, nil }}}
	b.Params, b.ParamTypes, b.Zone, b.Now = q.env.Params, q.env.ParamTypes, q.env.Zone, q.env.Now
	err = attempt(func() {
		s := new(scope)
		s.from = b.newRelation(s, q.table.Name, -1)
		s.from.table = b.openTable(q.table, s.from)
		b.events = s.from.table
		step = q.build(b, s)
		step.Scan = s.from.table.scan
	})
	return step, err
}

// For returns the step for some events. Its scan lists the columns that it reads, and its bounds mean nothing.
func (q *EventQuery) For(events *column.Events) *Step {
	kinds := map[string]column.Kinds{}
	for _, c := range events.Columns {
		if len(c.Rows) > 0 && q.asks.covers(c.Name) {
			kinds[c.Name] |= c.Values.Type.Kind()
		}
	}
	for i := range events.Loose.Rows {
		if name := column.View(events.Loose.Name(i)); q.asks.covers(name) {
			kinds[strings.Clone(name)] |= events.Loose.Value(i).Type.Kind()
		}
	}
	var key []byte
	fields := make([]schema.Field, 0, len(kinds))
	for _, name := range slices.Sorted(maps.Keys(kinds)) {
		key = append(binary.AppendUvarint(binary.AppendUvarint(key, uint64(kinds[name])), uint64(len(name))), name...)
		fields = append(fields, schema.Field{Name: name, Kinds: kinds[name]})
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	step := q.steps[string(key)]
	if step == nil {
		if len(q.steps) == maxBindings {
			clear(q.steps)
		}
		step = q.bindAnyhow(fields)
		q.steps[string(key)] = step
	}
	return step
}

func (q *EventQuery) bindAnyhow(fields []schema.Field) *Step {
	for range 2 {
		if step, err := q.bind(fields, new(asking)); err == nil {
			return step
		}
		fields = slices.Clone(fields)
		for i := range fields {
			fields[i].Perhaps = column.Bool.Kind() | column.Text.Kind()
		}
	}
	return q.bare
}

// lookUpAny is lookUp for events in memory. Each event gives the spelling that it has, the exact one first.
func (t *table) lookUpAny(n name) []output {
	var spellings []*Expr
	t.b.asks.note(n.text)
	for _, own := range append([]string{column.TimeName}, hiddenNames...) {
		if n.text == own || !n.quoted && strings.EqualFold(n.text, own) && t.fields.Find(n.text) == nil {
			return []output{{own, t.field(own)}}
		}
	}
	if t.fields.Find(n.text) != nil || t.fixed[n.text] != nil {
		spellings = append(spellings, t.field(n.text))
	}
	for i := 0; !n.quoted && i < len(t.fields.List); i++ {
		if other := t.fields.List[i].Name; other != n.text && strings.EqualFold(other, n.text) {
			spellings = append(spellings, t.field(other))
		}
	}
	switch len(spellings) {
	case 0:
		return nil
	case 1:
		return []output{{n.text, spellings[0]}}
	}
	return []output{{n.text, coalesce(t.b.unify(spellings, n.text), spellings)}}
}

// absent returns a field that none of the events has.
func (b *binder) absent(s *scope, parts []name, at int) output {
	_, rest := qualifier(s.from, parts)
	text := cmp.Or(joined(rest).text, joined(parts).text)
	if b.asks != nil {
		b.asks.absent = append(b.asks.absent, text)
	}
	located := *s.from.table.field(text)
	located.at = at
	return output{text, &located}
}
