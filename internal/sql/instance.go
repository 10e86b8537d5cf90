package sql

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
)

// These fill in what is known only while a query runs. Each returns a copy, which prunes by the new constants.

// Given returns the plan for some values of its parameters.
func (p *Subplan) Given(values []column.Value) *Step {
	return p.Plan.instance(func(s *Step) { p.give(s, values) })
}

func (p *Subplan) give(s *Step, values []column.Value) {
	s.fill(func(e *Expr) (column.Value, bool) {
		if e.Op != Outer {
			return column.Value{}, false
		}
		return values[slices.Index(p.Params, e.Index)], true
	})
	pushConditions(s)
}

// Resolved returns the step with the values of the subqueries that depend on no row, as far as value gives them.
func (s *Step) Resolved(value func(*Expr) (column.Value, bool)) *Step {
	if !s.contains(Subquery) {
		return s
	}
	c := s.copy()
	c.Origin = cmp.Or(s.Origin, s)
	c.fill(func(e *Expr) (column.Value, bool) {
		if e.Op != Subquery || e.contains(Column) || e.Sub.Kind == AllRows {
			return column.Value{}, false
		}
		return value(e)
	})
	return c
}

func (s *Step) instance(change func(*Step)) *Step {
	var origins []*Step
	s.eachStep(func(step *Step) { origins = append(origins, cmp.Or(step.Origin, step)) })
	c := s.clone()
	c.eachStep(func(step *Step) {
		step.Origin, origins = origins[0], origins[1:]
		change(step)
	})
	return c
}

// fill puts constants in place of the expressions whose value is known, and works out what follows from them.
func (s *Step) fill(known func(*Expr) (column.Value, bool)) {
	var fill func(e *Expr) *Expr
	fill = func(e *Expr) *Expr {
		if !e.contains(Outer) && !e.contains(Subquery) {
			return e
		} else if value, ok := known(e); ok {
			value.Bytes = bytes.Clone(value.Bytes)
			return constant(e.Type, value)
		}
		changed := *e
		changed.Args = slices.Clone(e.Args)
		for i, arg := range e.Args {
			changed.Args[i] = fill(arg)
		}
		switch {
		case e.Op == Coalesce:
			return coalesce(e.Type, changed.Args)
		case e.Op != Call || e.Func.Volatile:
			return finish(&changed)
		case function.IsComparison(e.Func.Name):
			return comparison(e.Func.Name, changed.Args[0], changed.Args[1])
		}
		return fold(&changed)
	}
	s.eachExpr(fill)
	extractBounds(s)
	extractKeys(s)
	limitNumbered(s)
}

// Narrowed returns the step with a condition that its source's rows have one of a join's few keys, by which it can prune.
func (s *Step) Narrowed(join int, keys []*column.Vector) *Step {
	const few = 1024
	j := s.Joins[join]
	if s.Scan == nil || s.nullsSource() || j.Kind != Inner && j.Kind != Semi || len(keys) == 0 || keys[0].N > few {
		return s
	}
	c := s.copy()
	c.Origin = cmp.Or(s.Origin, s)
	for i, key := range j.Keys {
		if key.Op != Column || key.sources != 1 {
			continue
		}
		var list []column.Value
		for row := range keys[i].N {
			if !keys[i].IsNull(row) {
				list = append(list, keys[i].Value(row))
			}
		}
		c.Where = append(c.Where, finish(&Expr{Op: Call, Type: column.Bool, Func: function.In(list), List: list, Args: []*Expr{key}}))
	}
	return c
}
