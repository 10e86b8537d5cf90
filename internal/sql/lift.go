package sql

import (
	"slices"

	"github.com/zeebo/xxh3"
)

// These split a SELECT into steps. Each sets up a step that computes part of what
// last needs, and rewrites last to read that step's output.

// places numbers distinct expressions.
type places map[xxh3.Uint128]int

// add returns the place of e, and whether it is new.
func (p places) add(e *Expr) (int, bool) {
	place, known := p[e.ID]
	if !known {
		place = len(p)
		p[e.ID] = place
	}
	return place, !known
}

func (p places) addAll(step *Step, exprs []*Expr) {
	for _, e := range exprs {
		if _, isNew := p.add(e); isNew {
			step.Exprs = append(step.Exprs, e)
		}
	}
}

func (s *Step) transform(replace func(*Expr) *Expr) {
	s.eachExpr(func(e *Expr) *Expr { return e.transform(replace) })
}

func (b *binder) group(step *Step, keys []*Expr, last *Step) {
	step.Kind = Group
	columns := places{}
	columns.addAll(step, keys)
	last.transform(func(e *Expr) *Expr {
		if _, known := columns[e.ID]; known && e.Op != Constant || e.Op == aggregateCall {
			place, isNew := columns.add(e)
			if isNew {
				step.Aggregates = append(step.Aggregates, e.aggregate)
			}
			return reference(place, e)
		}
		if e.Op == Column {
			b.fail(e.at, "not_grouped", "%s must be in GROUP BY, or inside an aggregate function such as max", e.name)
		}
		return nil
	})
}

func (b *binder) window(step, last *Step) {
	step.Kind = Window
	columns := places{}
	passed := func(e *Expr) bool { return !e.contains(rankingCall) && e.Op != Constant }
	last.transform(func(e *Expr) *Expr {
		if passed(e) {
			columns.addAll(step, []*Expr{e})
		} else if e.Op != rankingCall {
			return nil
		}
		return e
	})
	last.transform(func(e *Expr) *Expr {
		if !passed(e) && e.Op != rankingCall {
			return nil
		}
		place, isNew := columns.add(e)
		if isNew {
			ranking := *e.ranking
			ranking.Order = slices.Clone(ranking.Order)
			for i, arg := range e.Args { // grouping may have rewritten these
				ranking.Order[i].Expr = arg
			}
			step.Windows = append(step.Windows, &ranking)
		}
		return reference(place, e)
	})
}

func (b *binder) distinct(step, last *Step) {
	step.Kind = Group
	columns := places{}
	columns.addAll(step, last.Exprs)
	last.eachExpr(func(e *Expr) *Expr {
		place, selected := columns[e.ID]
		if !selected {
			b.fail(e.at, "not_grouped", "with SELECT DISTINCT, each term of ORDER BY must be in the select list")
		}
		return reference(place, e)
	})
}
