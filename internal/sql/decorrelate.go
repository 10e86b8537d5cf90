package sql

import (
	"slices"
	"strings"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
)

// A subquery that reads the row of an enclosing query can always be run once for each distinct value
// that it reads. These find the ways to run it just once.

// detach takes the conditions that read an enclosing query out of a step, if no join of it comes in between.
func detach(step *Step) (conditions []*Expr) {
	if step.nullsSource() {
		return nil
	}
	take := func(e *Expr) bool {
		if e.contains(Outer) && !readsAnyField(e) && !e.contains(volatileCall) {
			conditions = append(conditions, e)
			return true
		}
		return false
	}
	step.Where = slices.DeleteFunc(step.Where, take)
	for _, j := range step.Joins {
		if j.Kind == Inner {
			j.On = slices.DeleteFunc(j.On, take)
		}
		j.Where = slices.DeleteFunc(j.Where, take)
	}
	return conditions
}

func (s *Step) isLimited() bool { return s.Limit != NoLimit || s.Offset > 0 }

// keyed returns the plan for Subplan.Keyed if the subquery only compares each parameter for equality, and otherwise nil.
func keyed(sub *Subplan) *Step {
	if len(sub.Params) == 0 || sub.Volatile || sub.Kind != OneValue && sub.Kind != Exists {
		return nil
	}
	last := sub.Plan.clone()
	first := last
	if last.Input != nil && last.Input.Kind == Group && len(last.Input.Exprs) == 0 && len(last.Where)+len(last.Joins) == 0 {
		first = last.Input
	}
	if last.Kind != Project || last.isLimited() || first.isLimited() {
		return nil
	}
	keys := make([]*Expr, len(sub.Params))
	for _, e := range detach(first) {
		if !e.Calls("=") || e.Args[1].Op != Outer || e.Args[0].contains(Outer) || keys[slices.Index(sub.Params, e.Args[1].Index)] != nil {
			return nil
		}
		keys[slices.Index(sub.Params, e.Args[1].Index)] = e.Args[0]
	}
	if len(params(last)) > 0 {
		return nil
	}
	if first != last { // an aggregate of all rows becomes one for each key
		last.transform(func(e *Expr) *Expr {
			if e.Op == Column {
				return reference(len(keys)+e.Index, e)
			}
			return nil
		})
		first.Exprs = slices.Clone(keys)
		for i, key := range keys {
			keys[i] = reference(i, key)
		}
	}
	if last.Exprs = append(keys, last.Exprs...); sub.Kind == Exists {
		last.Kind = Group
	}
	return last
}

// semiJoin turns a condition into a join, if it is [NOT] EXISTS of a subquery that filters by equality with the scope's row.
func (b *binder) semiJoin(s *scope, condition *Expr) bool {
	e, kind := condition, Semi
	if e.Calls(function.NotName) {
		e, kind = e.Args[0], Anti
	}
	if e.Op != Subquery || e.Sub.Kind != Exists || e.sources == 0 || e.Sub.Volatile || e.Sub.Plan.Kind != Project || e.Sub.Plan.isLimited() || s.sources+1 >= maxSources {
		return false
	}
	step := e.Sub.Plan.clone()
	on := detach(step)
	if len(params(step)) > 0 || !slices.ContainsFunc(on, func(c *Expr) bool {
		own, _ := correlation(c)
		return own != nil
	}) {
		return false
	}
	r, columns := b.newRelation(s, "", e.at), places{}
	r.Input = step
	s.from = join(kind, s.from, r)
	for _, c := range on {
		s.from.on = append(s.from.on, c.transform(func(part *Expr) *Expr {
			switch part.Op {
			case Outer:
				return e.Args[slices.Index(e.Sub.Params, part.Index)]
			case Column:
				columns.addAll(step, []*Expr{part})
				return reference(IndexOf(r.number, columns[part.ID]), part)
			}
			return nil
		}))
	}
	return true
}

func readsAnyField(e *Expr) bool {
	return e.anyPart(func(part *Expr) bool {
		return part.Op == Column && strings.HasSuffix(part.name, quoted(AnyField)) && part.Type == column.Text
	})
}

// inlineRows returns the rows of a subquery that only computes them from the scope's row, such as
// (SELECT a + b) or (VALUES (a), (b)), one after another as expressions of the scope. For any other it returns nil.
func inlineRows(sub *Expr) (values []*Expr) {
	computes := func(s *Step) bool { return s.Kind == Project && !s.isLimited() && len(s.Where)+len(s.Joins) == 0 }
	plan := sub.Sub.Plan
	rows := plan.Union
	if rows == nil {
		rows = []*Step{project(plan.Source, nil)}
	}
	if !computes(plan) || slices.ContainsFunc(rows, func(s *Step) bool { return !computes(s) || !s.isOneRow() }) {
		return nil
	}
	for _, row := range rows {
		if !isCheapToInline(plan, row) {
			return nil
		}
		for _, e := range plan.Exprs {
			values = append(values, e.transform(inline(row)).transform(func(part *Expr) *Expr {
				if part.Op == Outer {
					return sub.Args[slices.Index(sub.Sub.Params, part.Index)]
				}
				return nil
			}))
		}
	}
	return values
}

func (s Source) isOneRow() bool {
	return s.Scan == nil && s.Input == nil && s.Union == nil && s.Rows == nil && s.Virtual == nil && s.Shared == nil && s.Recursion == nil && s.Working == 0
}
