package sql

import (
	"maps"
	"slices"

	"github.com/varve-db/varve/internal/column"
)

// An Indexed is a subquery that is still run for each value of its parameters, but that looks
// its rows up by them, where it would otherwise read and filter all of a source each time.
type Indexed struct {
	Lookups []*Lookup

	sub  *Subplan
	plan *Step
}

// A Lookup stands for the source of one step.
type Lookup struct {
	// Rows gives all that the step could read. It wants those whose first outputs equal Keys, whose columns are the parameters.
	Rows *Step
	Keys []*Expr

	place *column.Batch // which the step has as its source meanwhile
}

// Indexed returns nil if no step of the subquery has an equality to look its rows up by.
func (p *Subplan) Indexed() *Indexed {
	x := &Indexed{sub: p, plan: p.Plan.instance(func(*Step) {})}
	x.plan.eachStep(func(s *Step) {
		if l := p.lookup(s); l != nil {
			x.Lookups = append(x.Lookups, l)
		}
	})
	if x.Lookups == nil {
		return nil
	}
	return x
}

// Given is Subplan.Given, with the rows that each of the Lookups has for these values, less their keys.
func (x *Indexed) Given(values []column.Value, found []*column.Batch) *Step {
	give := x.sub.giving(values)
	return x.plan.instance(func(s *Step) {
		if i := slices.IndexFunc(x.Lookups, func(l *Lookup) bool { return l.place == s.Rows }); i >= 0 {
			s.Rows = found[i]
		}
		give(s)
	})
}

// isFixed reports whether a step gives the same rows whenever it is run.
func (s *Step) isFixed() bool {
	fixed := true
	s.eachStep(func(step *Step) { fixed = fixed && !step.contains(Outer) && !step.contains(volatileCall) })
	return fixed && !s.readsOuterRecursion()
}

// readsOuterRecursion reports whether a step reads the last round of a recursion that is not inside it.
func (s *Step) readsOuterRecursion() (reads bool) {
	own := []int{0}
	s.eachStep(func(step *Step) {
		if step.Recursion != nil {
			own = append(own, step.Recursion.ID)
		}
		reads = reads || !slices.Contains(own, step.Working)
	})
	return reads
}

// lookup takes a step's source, and the conditions that choose among its rows, away from it. If it cannot, it returns nil.
func (p *Subplan) lookup(s *Step) *Lookup {
	l := &Lookup{Rows: project(s.Source, nil), place: new(column.Batch)}
	rest := s.copy()
	rest.Where = nil
	for _, e := range s.Where {
		if own, outer := correlation(e); own != nil {
			l.Rows.Exprs, l.Keys = append(l.Rows.Exprs, own), append(l.Keys, outer.transform(p.asColumn))
		} else if !e.contains(Outer) && !e.contains(volatileCall) {
			l.Rows.Where = append(l.Rows.Where, e)
		} else {
			rest.Where = append(rest.Where, e)
		}
	}
	columns := map[int]*Expr{}
	rest.visit(func(e *Expr) {
		if e.Op == Column && SourceOf(e.Index) == 0 {
			columns[e.Index] = e
		}
	})
	order := slices.Sorted(maps.Keys(columns))
	for _, index := range order {
		l.Rows.Exprs = append(l.Rows.Exprs, columns[index])
	}
	if l.Keys == nil || !l.Rows.isFixed() || slices.ContainsFunc(l.Rows.Exprs, readsAnyField) {
		return nil
	}
	rest.transform(func(e *Expr) *Expr {
		if place, own := slices.BinarySearch(order, e.Index); own && e.Op == Column {
			return reference(place, e)
		}
		return nil
	})
	rest.Source = Source{Rows: l.place}
	*s = *rest
	return l
}

// correlation returns the sides of an equality between what a step reads and what enclosing queries do, or nil.
func correlation(e *Expr) (own, outer *Expr) {
	for i := 0; i < 2 && e.Calls("=") && !e.contains(volatileCall); i++ {
		if own, outer = e.Args[i], e.Args[1-i]; own.sources != 0 && !own.contains(Outer) && outer.sources == 0 && outer.contains(Outer) {
			return own, outer
		}
	}
	return nil, nil
}

// asColumn is the replacement that makes an expression read a batch of the parameters' values.
func (p *Subplan) asColumn(e *Expr) *Expr {
	if e.Op == Outer {
		return reference(slices.Index(p.Params, e.Index), e)
	}
	return nil
}
