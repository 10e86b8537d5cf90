package sql

import (
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
)

// TypeNumbers makes numeric of the mixed outputs that can only be numbers, such as the sum of a mixed
// field. A client that takes a mixed column as text would otherwise lose them to one stray value.
func (q *Query) TypeNumbers() {
	last, changed, known := after(q.Root), false, numberOutputs{}
	for i, h := range q.Headings {
		e := finish(&Expr{Op: Column, Type: h.Type, Index: i, name: quoted(h.Name)})
		if h.Type == column.Mixed && known.givesNumbers(q.Root, i) {
			e = finish(&Expr{Op: Call, Type: column.Numeric, Func: function.Cast(h.Type, column.Numeric, function.GiveNull), Args: []*Expr{e}})
			q.Headings[i].Type, changed = e.Type, true
		}
		last.Exprs = append(last.Exprs, e)
	}
	if changed {
		q.Root = last
	}
}

// numberOutputs remembers what givesNumbers has found. An output may be read twice by each of a hundred steps.
type numberOutputs map[stepOutput]bool

type stepOutput struct {
	step  *Step
	place int
}

// givesNumbers reports whether an output of a step is known to hold nothing else.
func (known numberOutputs) givesNumbers(s *Step, place int) bool {
	gives, ok := known[stepOutput{s, place}]
	if !ok {
		inputs := s.inputsOf(place)
		gives = len(inputs) > 0 && !slices.ContainsFunc(inputs, func(e *Expr) bool { return !known.isNumber(s, e) })
		known[stepOutput{s, place}] = gives
	}
	return gives
}

// inputsOf returns the expressions that an output of the step is made of.
func (s *Step) inputsOf(place int) []*Expr {
	if place < len(s.Exprs) {
		return s.Exprs[place : place+1]
	}
	switch place -= len(s.Exprs); {
	case s.Kind == Group:
		return s.Aggregates[place].Args
	case s.Windows[place].Aggregate != nil:
		return s.Windows[place].Aggregate.Args
	}
	return s.Windows[place].Args
}

func (known numberOutputs) isNumber(s *Step, e *Expr) bool {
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
		return input != nil && known.givesNumbers(input, PlaceOf(e.Index))
	}
	for i, arg := range e.Args {
		if isCondition := e.Op == Case && i%2 == 0 && i+1 < len(e.Args); !isCondition && !known.isNumber(s, arg) {
			return false
		}
	}
	return e.Op == Call || e.Op == Case || e.Op == Coalesce
}
