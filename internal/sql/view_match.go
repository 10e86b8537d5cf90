package sql

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/schema"
)

// A substitution is a grouping of a table, put in the terms of one of its materialized views.
type substitution struct {
	*planner
	query      *Step
	definition schema.Table
	view       *View
	folder     *folder
	// columns are the query's, and then those that only the view reads. own has the view's expressions over them.
	columns []column.Heading
	own     map[*Expr]*Expr

	// time is the source's column of time, and bucket the view's key that is the start of a bucket of the grid. Either may be nil.
	time, bucket *Expr
	grid         function.Grid
	// wanted are the times that the query reads, and whole those of them that the view is to give.
	wanted, whole schema.Range

	deltas *Step // groups the view's rows by the query's keys
	terms  []term
	reason string // the first why it fails
}

// A term is a state of one of the query's aggregates, or without a fold the aggregate itself, which takes only keys.
type term struct {
	of          int
	fold        schema.Fold
	raw, stored *Aggregate // over the source's rows, and over the view's
}

func (m *substitution) reject(format string, args ...any) {
	if m.reason == "" {
		m.reason = fmt.Sprintf(format, args...)
	}
}

// match returns how a view answers a step, or why it cannot.
func (p *planner) match(step *Step, definition schema.Table) (_ *substitution, reason string) {
	switch {
	case step.Kind != Group:
		return nil, "the query does not group"
	case len(step.Joins) > 0:
		return nil, "the query joins before it groups"
	case step.contains(volatileCall) || step.contains(Outer):
		return nil, "the query depends on more than the table's rows"
	}
	m := &substitution{planner: p, query: step, definition: definition, view: p.bound[definition.Name], columns: slices.Clone(step.Scan.Columns), own: map[*Expr]*Expr{}}
	if m.view == nil {
		view, err := p.BindView(definition)
		if err != nil {
			return nil, err.Error()
		}
		m.view, p.bound[definition.Name] = view, view
	}
	if m.run(); m.reason != "" {
		return nil, m.reason
	}
	return m, ""
}

func (m *substitution) run() {
	m.folder = m.newFolder(m.definition, m.at)
	m.deltas = m.folder.step
	m.deltas.folds, m.deltas.Scan.Versions = false, m.query.Scan.Versions
	where := m.findTimes()
	for _, e := range m.view.Where {
		if m.checkTypes(e, false); !slices.ContainsFunc(m.query.Where, m.translated(e).equals) && !m.spansQuery(e) {
			m.reject("it has only the rows where %s", e.describe())
		}
	}
	m.deltas.Where = m.conditions(where, nil)
	for _, key := range m.query.Exprs {
		m.deltas.Exprs = append(m.deltas.Exprs, m.fromKeys(key, true))
	}
	for i, a := range m.query.Aggregates {
		m.addTerms(i, a)
	}
	if m.reason != "" {
		return
	}
	m.settleTimes()
	extractKeys(m.deltas)
	if scan := m.query.Scan; scan.Table.Aggregate != nil && scan.score > m.deltas.Scan.score && m.Rows(scan.Table)>>(2*(scan.score-m.deltas.Scan.score)) < m.Rows(m.definition)/smallTable*smallTable {
		m.reject("the table's own keys narrow the query more")
	}
}

// smallTable is how many rows are as quick to read as none.
const smallTable = 8192

// translated returns an expression of the view as the query would have it.
func (m *substitution) translated(e *Expr) *Expr {
	if m.own[e] == nil {
		m.own[e] = e.transform(func(part *Expr) *Expr {
			if part.Op != Column {
				return nil
			}
			moved, heading := *part, m.view.Scan.Columns[part.Index]
			if moved.Index = slices.Index(m.columns, heading); moved.Index < 0 {
				moved.Index, m.columns = len(m.columns), append(m.columns, heading)
			}
			return finish(&moved)
		})
	}
	return m.own[e]
}

// among reports whether one of the view's conditions is one of the query's.
func (m *substitution) among(conditions []*Expr, e *Expr) bool {
	return slices.ContainsFunc(conditions, func(own *Expr) bool { return m.translated(own).equals(e) })
}

// conditions returns, over the view's keys, those that the view has not applied itself.
func (m *substitution) conditions(wanted, applied []*Expr) (rest []*Expr) {
	for _, e := range wanted {
		if !m.among(m.view.Where, e) && !m.among(applied, e) {
			rest = append(rest, m.fromKeys(e, true))
		}
	}
	return rest
}

// fromKeys returns an expression of the source's rows as one of the view's keys. With equal, any value that equals the right one will do.
func (m *substitution) fromKeys(e *Expr, equal bool) *Expr {
	if !e.contains(Column) {
		return e
	}
	for _, i := range m.view.Keys {
		if c := m.view.Columns[i]; m.translated(c.Key).equals(e) {
			if m.checkTypes(c.Key, c.Key.Op == Column && !m.readFloats(c.Key)); !equal && m.hasSpellings(c) {
				m.reject("it keeps one spelling of the equal values of %s", e.describe())
			}
			return m.folder.viewKey(c)
		}
	}
	if coarser := m.fromBucket(e); coarser != nil {
		return coarser
	} else if e.Op == Column {
		m.reject("%s is not among its keys", e.describe())
		return e
	}
	changed := *e
	changed.Args = slices.Clone(e.Args)
	for i, arg := range e.Args {
		changed.Args[i] = m.fromKeys(arg, e.ignoresSpelling() || equal && e.Calls(function.NumberName))
	}
	return finish(&changed)
}

// hasSpellings reports whether a key may stand for values that an expression can tell apart, such as 1 and 1.0.
func (m *substitution) hasSpellings(c ViewColumn) bool {
	field := c.Key.field
	return c.Key.Type.HasSpellings() || c.Key.Type == column.Mixed && (field == nil || field.Kinds.Has(column.Float) && field.Kinds.Has(column.Int))
}

// addTerms finds one of the query's aggregates in the view.
func (m *substitution) addTerms(of int, a *Aggregate) {
	if m.reason != "" {
		return
	}
	var terms []term
	states := m.statesOf(a)
	for _, state := range states {
		if stored := m.findState(state); stored != nil {
			terms = append(terms, term{of, state.Fold, state.Aggregate, stored})
		}
	}
	if len(states) > 0 && len(terms) == len(states) {
		m.terms, m.reason = append(m.terms, terms...), ""
		return
	}
	why := cmp.Or(m.reason, "it does not keep "+a.describe())
	if m.reason = ""; a.ignoresRepeats() && len(a.Args) == 1 {
		stored := a.clone()
		if stored.Args[0], stored.Where = m.fromKeys(a.Args[0], true), m.conditions(a.Where, nil); m.reason == "" {
			m.terms = append(m.terms, term{of: of, raw: a, stored: stored})
			return
		}
	}
	m.reason = why
}

// findState returns the fold of the view's values that gives a state, or nil. It may leave the reason why one that is alike does not serve.
func (m *substitution) findState(wanted State) *Aggregate {
	a, why := wanted.Aggregate, m.reason
	for _, c := range m.view.Columns {
		for _, state := range c.States {
			own := state.Aggregate
			if own.Func.Name != a.Func.Name || !slices.EqualFunc(own.Args, a.Args, func(e, arg *Expr) bool { return m.translated(e).equals(arg) }) ||
				slices.ContainsFunc(own.Where, func(e *Expr) bool { return !slices.ContainsFunc(a.Where, m.translated(e).equals) }) {
				continue
			}
			m.reason = ""
			m.checkState(state)
			if where := m.conditions(a.Where, own.Where); m.reason == "" {
				stored := m.folding(state.Fold, m.folder.viewState(c, state), a.Func.Name == function.CountName).aggregate
				stored.Where, m.reason = where, why
				return stored
			}
			why = m.reason
		}
	}
	return nil
}
