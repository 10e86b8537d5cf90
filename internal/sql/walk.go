package sql

import (
	"slices"

	"github.com/varve-db/varve/internal/column"
)

// eachExpr replaces each expression that reads the step's source or its joins.
func (s *Step) eachExpr(replace func(*Expr) *Expr) {
	list := func(lists ...[]*Expr) {
		for _, exprs := range lists {
			for i, e := range exprs {
				exprs[i] = replace(e)
			}
		}
	}
	optional := func(places ...**Expr) {
		for _, place := range places {
			if *place != nil {
				*place = replace(*place)
			}
		}
	}
	list(s.Where)
	for _, j := range s.Joins {
		optional(&j.Lateral)
		list(j.Calls, j.Keys, j.On, j.Where)
	}
	list(s.Exprs)
	for i := range s.Order {
		optional(&s.Order[i].Expr)
	}
	for _, a := range s.Aggregates {
		list(a.Args, a.Where)
	}
	for _, w := range s.Windows {
		if list(w.Args); w.Aggregate != nil {
			list(w.Aggregate.Args, w.Aggregate.Where)
		}
		optional(&w.Frame.Start.Value, &w.Frame.Start.Key, &w.Frame.End.Value, &w.Frame.End.Key)
	}
}

func (s *Step) transform(replace func(*Expr) *Expr) {
	s.eachExpr(func(e *Expr) *Expr { return e.transform(replace) })
}

// visit sees every part of the step's expressions. It changes nothing, so several may visit a step at once.
func (s *Step) visit(see func(*Expr)) {
	s.copy().eachExpr(func(e *Expr) *Expr {
		e.each(see)
		return e
	})
}

// Columns returns the type of each column that the step reads, by its index.
func (s *Step) Columns() map[int]column.Type {
	types := map[int]column.Type{}
	s.visit(func(e *Expr) {
		if e.Op == Column {
			types[e.Index] = e.Type
		}
	})
	return types
}

func (s *Step) contains(op Op) (found bool) {
	s.copy().eachExpr(func(e *Expr) *Expr {
		found = found || e.contains(op)
		return e
	})
	return found
}

// IsSelfContained reports whether what the step makes of some rows depends on those rows alone.
func (s *Step) IsSelfContained() bool {
	return len(s.Joins) == 0 && !s.contains(Subquery) && !s.contains(volatileCall)
}

// eachInput visits the steps of the source that are this step's alone.
func (s *Step) eachInput(visit func(*Step)) {
	switch {
	case s.Input != nil:
		visit(s.Input)
	case s.Recursion != nil:
		visit(s.Recursion.Seed)
		visit(s.Recursion.Next)
	}
	for _, member := range s.Union {
		visit(member)
	}
}

// eachStep visits the step, and then all that it reads but for shared steps and subqueries.
func (s *Step) eachStep(visit func(*Step)) {
	visit(s)
	s.eachInput(func(input *Step) { input.eachStep(visit) })
	for _, j := range s.Joins {
		if j.Input != nil {
			j.Input.eachStep(visit)
		}
	}
}

// copy returns a step that can be changed without changing this one. They read the same steps.
func (s *Step) copy() *Step {
	c := *s
	c.Where, c.Exprs, c.Order = slices.Clone(s.Where), slices.Clone(s.Exprs), slices.Clone(s.Order)
	c.Joins = cloneEach(s.Joins, func(j Join) *Join {
		j.Calls, j.Keys, j.On, j.Where = slices.Clone(j.Calls), slices.Clone(j.Keys), slices.Clone(j.On), slices.Clone(j.Where)
		return &j
	})
	c.Aggregates = cloneEach(s.Aggregates, Aggregate.clone)
	c.Windows = cloneEach(s.Windows, WindowFunc.clone)
	if s.Scan != nil {
		c.Scan = new(*s.Scan)
	}
	return &c
}

// clone is copy for a step and all that eachStep visits.
func (s *Step) clone() *Step {
	c := s.copy()
	if s.Input != nil {
		c.Input = s.Input.clone()
	} else if r := s.Recursion; r != nil {
		c.Recursion = &Recursion{r.ID, r.Seed.clone(), r.Next.clone(), r.Distinct}
	}
	c.Union = cloneEach(s.Union, func(member Step) *Step { return member.clone() })
	for _, j := range c.Joins {
		if j.Input != nil {
			j.Input = j.Input.clone()
		}
	}
	return c
}

func (a Aggregate) clone() *Aggregate {
	a.Args, a.Where = slices.Clone(a.Args), slices.Clone(a.Where)
	return &a
}

func (w WindowFunc) clone() *WindowFunc {
	if w.Args = slices.Clone(w.Args); w.Aggregate != nil {
		w.Aggregate = w.Aggregate.clone()
	}
	return &w
}

func cloneEach[T any](items []*T, clone func(T) *T) (clones []*T) {
	for _, item := range items {
		clones = append(clones, clone(*item))
	}
	return clones
}
