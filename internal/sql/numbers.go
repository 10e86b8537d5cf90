package sql

import (
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
)

// TypeNumbers makes numeric of the mixed outputs that can only be numbers, such as the sum of a mixed
// field. A client that takes a mixed column as text would otherwise lose them to one stray value.
func (q *Query) TypeNumbers() {
	last, changed := after(q.Root), false
	for i, h := range q.Headings {
		e := finish(&Expr{Op: Column, Type: h.Type, Index: i, name: quoted(h.Name)})
		if h.Type == column.Mixed && q.Root.givesNumbers(i) {
			e = finish(&Expr{Op: Call, Type: column.Numeric, Func: function.Cast(h.Type, column.Numeric, function.GiveNull), Args: []*Expr{e}})
			q.Headings[i].Type, changed = e.Type, true
		}
		last.Exprs = append(last.Exprs, e)
	}
	if changed {
		q.Root = last
	}
}

// givesNumbers reports whether an output of the step is known to hold nothing else.
func (s *Step) givesNumbers(place int) bool {
	if place < len(s.Exprs) {
		return s.isNumber(s.Exprs[place])
	}
	var args []*Expr
	switch place -= len(s.Exprs); {
	case s.Kind == Group:
		args = s.Aggregates[place].Args
	case s.Windows[place].Aggregate != nil:
		args = s.Windows[place].Aggregate.Args
	default:
		args = s.Windows[place].Args
	}
	return len(args) > 0 && !slices.ContainsFunc(args, func(arg *Expr) bool { return !s.isNumber(arg) })
}

func (s *Step) isNumber(e *Expr) bool {
	switch {
	case e.Type.IsNumber() || e.Calls(function.NumberName) || e.onlyNumbers:
		return true
	case e.Op == Constant:
		return e.Value.IsNull() || e.Value.Type.IsNumber()
	case e.Op == Column:
		input := s.Input
		if source := SourceOf(e.Index); source > 0 {
			input = s.Joins[source-1].Input
		}
		return input != nil && input.givesNumbers(PlaceOf(e.Index))
	}
	for i, arg := range e.Args {
		if isCondition := e.Op == Case && i%2 == 0 && i+1 < len(e.Args); !isCondition && !s.isNumber(arg) {
			return false
		}
	}
	return e.Op == Call || e.Op == Case || e.Op == Coalesce
}
