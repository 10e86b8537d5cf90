package sql

import (
	"cmp"
	"math"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/schema"
)

// maxViewsInTurn bounds the views that serve one grouping: each after the first takes what it can of the edges that the last has left.
const maxViewsInTurn = 3

// useView answers a grouping from the smallest materialized view that gives the same answer, and reports whether there is one.
// taken names the views that have left this step's rows over.
func (p *planner) useView(step *Step, taken []string) bool {
	if step.folds || len(taken) == maxViewsInTurn {
		return false
	}
	views := slices.DeleteFunc(p.rollupsOf(step.Scan.Table, schema.Materialized), func(t schema.Table) bool { return slices.Contains(taken, t.Name) })
	slices.SortStableFunc(views, func(a, b schema.Table) int { return cmp.Compare(p.Rows(a), p.Rows(b)) })
	var chosen *substitution
	for _, view := range views {
		reason := p.unusable(view, step.Scan)
		if reason == "" && chosen != nil {
			reason = "it is no smaller than " + quoted(chosen.definition.Name)
		} else if reason == "" {
			chosen, reason = p.match(step, view)
		}
		if reason != "" && taken == nil {
			step.note("Rollup not used: %s: %s", quoted(view.Name), reason)
		}
	}
	if chosen == nil {
		return false
	}
	chosen.deltas.notes = nil
	chosen.deltas.note("Rollup: %s, in place of %s", quoted(chosen.definition.Name), quoted(step.Scan.Table.Name))
	chosen.deltas.notes = append(chosen.deltas.notes, step.notes...)
	*step = *chosen.answer(append(slices.Clip(taken), chosen.definition.Name))
	return true
}

// answer returns the step that gives what the grouping does.
func (m *substitution) answer(taken []string) *Step {
	query, edges := m.query, m.edges()
	if len(edges) == 0 {
		return m.finished(m.deltas, func(_ int, t term) *Aggregate { return t.stored })
	}
	// The view and each edge give groups with their states. The values that an aggregate of keys takes are further keys there.
	raw, merge := &Step{Kind: Group, Where: query.Where, Exprs: slices.Clone(query.Exprs), Limit: NoLimit}, &Step{Kind: Group, Limit: NoLimit}
	for i, key := range query.Exprs {
		merge.Exprs = append(merge.Exprs, reference(i, key))
	}
	places := make([]int, len(m.terms))
	for i, t := range m.terms {
		if t.fold == "" {
			places[i], raw.Exprs, m.deltas.Exprs = len(raw.Exprs), append(raw.Exprs, t.raw.filtered()), append(m.deltas.Exprs, t.stored.filtered())
		}
	}
	whole := after(m.deltas)
	for i, key := range m.deltas.Exprs {
		whole.Exprs = append(whole.Exprs, reference(i, key))
	}
	for i, t := range m.terms {
		if t.fold != "" {
			places[i], raw.Aggregates, m.deltas.Aggregates = len(whole.Exprs), append(raw.Aggregates, t.raw), append(m.deltas.Aggregates, t.stored)
			whole.Exprs = append(whole.Exprs, m.as(t.stored.result(places[i]), t.raw.Type))
		}
	}
	merge.Union = []*Step{whole}
	for _, times := range edges {
		raw.Scan = query.Scan
		edge := raw.copy()
		if edge.Scan.Times = times; !m.useView(edge, taken) {
			edge.note("Edge: not in whole, intact buckets of %s", quoted(m.definition.Name))
		}
		merge.Union = append(merge.Union, edge)
	}
	return m.finished(merge, func(i int, t term) *Aggregate {
		if t.fold != "" {
			return m.folding(t.fold, t.raw.result(places[i]), t.raw.Func.Name == function.CountName).aggregate
		}
		a := t.raw.clone()
		a.Args, a.Where = []*Expr{reference(places[i], a.Args[0])}, nil
		return a
	})
}

// finished gives a grouping an aggregate for each term, and returns the step that makes the query's aggregates of them.
func (m *substitution) finished(group *Step, aggregate func(int, term) *Aggregate) *Step {
	last, results := after(group), make([][]*Expr, len(m.query.Aggregates))
	last.Offset, last.Limit = m.query.Offset, m.query.Limit
	for i, key := range m.query.Exprs {
		last.Exprs = append(last.Exprs, reference(i, key))
	}
	places := map[string]int{} // several percentiles share one sketch
	for i, t := range m.terms {
		a := aggregate(i, t)
		key := string(a.appendKey(nil))
		if _, known := places[key]; !known {
			places[key], group.Aggregates = len(group.Exprs)+len(group.Aggregates), append(group.Aggregates, a)
		}
		if results[t.of] = append(results[t.of], a.result(places[key])); t.fold == "" {
			last.Exprs = append(last.Exprs, results[t.of][0])
		} else if i+1 == len(m.terms) || m.terms[i+1].of != t.of {
			last.Exprs = append(last.Exprs, m.finishStates(m.query.Aggregates[t.of], results[t.of]))
		}
	}
	for i, e := range last.Exprs { // so that a client is told the same types whatever the plan
		if e.Type == column.Mixed && (numberOutputs{}).givesNumbers(m.query, i) {
			last.Exprs[i] = new(*e)
			last.Exprs[i].onlyNumbers = true
		}
	}
	return last
}

// edges returns the times that the query wants, and the view does not give.
func (m *substitution) edges() (edges []schema.Range) {
	if m.whole.Low > m.wanted.Low {
		edges = append(edges, schema.Range{Low: m.wanted.Low, High: m.whole.Low - 1})
	}
	if m.whole.High < m.wanted.High {
		edges = append(edges, schema.Range{Low: m.whole.High + 1, High: m.wanted.High})
	}
	return edges
}

// wholeBuckets returns the times of the buckets that lie within a range.
func wholeBuckets(g function.Grid, r schema.Range) schema.Range {
	const margin = 1 << 55 // about a year, within which of the ends of time a bucket may have no start
	none := schema.Range{Low: 1}
	if low := r.Low; low != math.MinInt64 {
		if r.Low = g.Ceiling(max(low, math.MinInt64+margin)); r.Low < low || g.Floor(r.Low) != r.Low {
			return none
		}
	}
	if high := r.High; high != math.MaxInt64 {
		if r.High = g.Floor(high+1) - 1; r.High > high {
			return none
		}
	}
	return r
}

func (m *substitution) as(e *Expr, t column.Type) *Expr {
	if e.Type == t {
		return e
	}
	return m.call(function.Cast(e.Type, t, function.GiveNull), e)
}

// result returns the column that holds what the aggregate gave in an earlier step.
func (a *Aggregate) result(place int) *Expr {
	return reference(place, finish(&Expr{Op: aggregateCall, Type: a.Type, aggregate: a}))
}

// filtered returns the aggregate's value, or NULL in a row that its FILTER leaves out.
func (a *Aggregate) filtered() *Expr {
	value := a.Args[0]
	if len(a.Where) == 0 {
		return value
	}
	return finish(&Expr{Op: Case, Type: value.Type, Args: []*Expr{connect(And, a.Where...), value, null(value.Type)}})
}
