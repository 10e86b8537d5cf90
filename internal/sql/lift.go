package sql

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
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

func (b *binder) distinct(step, last *Step) {
	step.Kind = Group
	columns := places{}
	columns.addAll(step, slices.DeleteFunc(slices.Clone(last.Exprs), func(e *Expr) bool { return e.Op == Constant }))
	if len(step.Exprs) == 0 { // without a key, even no rows would make a group
		step.Exprs = []*Expr{literal(column.BoolValue(true))}
	}
	last.eachExpr(func(e *Expr) *Expr {
		place, selected := columns[e.ID]
		if e.Op == Constant {
			return e
		} else if !selected {
			b.fail(e.at, "not_grouped", "with SELECT DISTINCT, each term of ORDER BY must be in the select list")
		}
		return reference(place, e)
	})
}

// pass makes step output the largest parts of last's expressions that have no call of one kind.
func pass(step, last *Step, op Op) {
	columns := places{}
	last.transform(func(e *Expr) *Expr {
		switch {
		case e.contains(op):
			return nil
		case e.Op == Constant, !e.contains(Column) && !e.contains(volatileCall) && (e.contains(Subquery) || e.contains(Outer)):
			return e // which is a constant by the time that it runs
		}
		columns.addAll(step, []*Expr{e})
		return reference(columns[e.ID], e)
	})
}

// expandSets joins the rows that the SetCalls of last give. Calls inside others come first, and those of one depth run side by side.
func (b *binder) expandSets(step, last *Step) *Step {
	for last.contains(SetCall) {
		pass(step, last, SetCall)
		step = after(step)
		join, starts := new(Join), map[xxh3.Uint128]int{}
		last.transform(func(e *Expr) *Expr {
			if e.Op != SetCall || slices.ContainsFunc(e.Args, func(arg *Expr) bool { return arg.contains(SetCall) }) {
				return nil
			}
			b.refuse(len(e.Set.Columns) > 1, e.Set.Name+" outside FROM, as it gives several columns,", e.at)
			if _, known := starts[e.ID]; !known {
				starts[e.ID], join.Calls = len(join.Calls), append(join.Calls, e)
			}
			return reference(IndexOf(1, starts[e.ID]), e)
		})
		step.Joins = []*Join{join}
	}
	return step
}

// ranking returns a row's rank in last's order. So many of its first terms are the partition.
func ranking(name string, last *Step, partitions int) *Expr {
	return (&windowUse{order: last.Order, partitions: partitions, WindowFunc: WindowFunc{Type: column.Int, Func: function.WindowOf(name)}}).call(nil)
}

// keep keeps the rows that meet conditions on their ranks.
func (b *binder) keep(step, last *Step, conditions ...*Expr) *Step {
	last.Where = conditions
	step = b.windows(step, last)
	step.Where, last.Where = last.Where, nil
	return step
}
