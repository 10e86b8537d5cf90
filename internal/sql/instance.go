package sql

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
)

// These fill in what is known only while a query runs. Each returns a copy, which prunes by the new constants.

// Given returns the plan for some values of its parameters.
func (p *Subplan) Given(values []column.Value) *Step {
	return p.Plan.instance(p.giving(values))
}

// maxPushedLate bounds the parts of expressions that a plan gains when its parameters are given, since no account sees them.
const maxPushedLate = 1 << 16

// giving returns the change that gives the parameters their values in each step of one instance.
func (p *Subplan) giving(values []column.Value) func(*Step) {
	pushed := 0
	known := constants(func(e *Expr) (column.Value, bool) {
		if e.Op != Outer {
			return column.Value{}, false
		}
		return values[slices.Index(p.Params, e.Index)], true
	})
	return func(s *Step) {
		s.fill(known)
		if pushed += partsToPush(s); pushed <= maxPushedLate {
			pushConditions(s)
		}
	}
}

// constants returns the function that gives the constant for an expression whose value is known, or nil.
// It copies each value once, however often a plan uses it.
func constants(known func(*Expr) (column.Value, bool)) func(*Expr) *Expr {
	made := map[xxh3.Uint128]*Expr{}
	return func(e *Expr) *Expr {
		if c := made[e.ID]; c != nil {
			return c
		} else if value, ok := known(e); ok {
			value.Bytes = bytes.Clone(value.Bytes)
			made[e.ID] = constant(e.Type, value)
		}
		return made[e.ID]
	}
}

// Resolved returns the step with the values of the subqueries that depend on no row, as far as value gives them.
func (s *Step) Resolved(value func(*Expr) (column.Value, bool)) *Step {
	if !s.contains(Subquery) {
		return s
	}
	c := s.copy()
	c.Origin = cmp.Or(s.Origin, s)
	c.fill(constants(func(e *Expr) (column.Value, bool) {
		if e.Op != Subquery || e.contains(Column) || e.Sub.Kind == AllRows {
			return column.Value{}, false
		}
		return value(e)
	}))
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
func (s *Step) fill(known func(*Expr) *Expr) {
	var fill func(e *Expr) *Expr
	fill = func(e *Expr) *Expr {
		if !e.contains(Outer) && !e.contains(Subquery) {
			return e
		} else if c := known(e); c != nil {
			return c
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
