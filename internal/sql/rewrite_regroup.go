package sql

import (
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
)

// regroup makes a grouping of an aggregate table's rows group its deltas instead, if it only applies their own functions again.
func (p *planner) regroup(step *Step) bool {
	fold := step.Input
	if step.Kind != Group || len(step.Joins) > 0 || len(fold.Exprs) == 0 || fold.isLimited() || step.contains(volatileCall) {
		return false
	}
	onKeys := func(exprs ...*Expr) bool {
		return !slices.ContainsFunc(exprs, func(e *Expr) bool { return !fold.dependsOnKeys(e) })
	}
	if !onKeys(step.Where...) || slices.ContainsFunc(step.Exprs, func(e *Expr) bool { return !onKeys(e) && (e.Op != Column || e.Index >= len(fold.Exprs)) }) {
		return false
	}
	merged, folded := step.copy(), map[int]*Aggregate{}
	for i, a := range merged.Aggregates {
		if !onKeys(a.Where...) {
			return false
		} else if a.ignoresRepeats() && onKeys(a.Args...) {
			continue
		} else if folded[i] = p.refold(a, fold); folded[i] == nil {
			return false
		}
		a.Args = nil
	}
	merged.transform(inline(fold))
	for i, a := range folded {
		a.Where, merged.Aggregates[i] = merged.Aggregates[i].Where, a
	}
	merged.Source, merged.Where = fold.Source, slices.Concat(fold.Where, merged.Where)
	*step = *merged
	extractKeys(step)
	return true
}

// refold returns the aggregate of the deltas that equals one of a folded value, or nil.
func (p *planner) refold(a *Aggregate, fold *Step) *Aggregate {
	if len(a.Args) != 1 || a.Distinct {
		return nil
	}
	arg := a.Args[0]
	if arg.Op == Coalesce && arg.counts { // which no delta lacks
		arg = arg.Args[0]
	}
	if arg.Op != Column || arg.Index < len(fold.Exprs) {
		return nil
	}
	own := fold.Aggregates[arg.Index-len(fold.Exprs)]
	if name := own.Func.Name; name != a.Func.Name && (name != function.TotalName || a.Func.Name != "sum") {
		return nil
	} else if again := p.aggregateOf(a.Func.Name, own.Args[0]).aggregate; again.Type == a.Type {
		return again
	}
	return nil
}

// ignoresRepeats reports whether the result depends only on which values there are.
func (a *Aggregate) ignoresRepeats() bool {
	return !a.Func.Packed && (a.Distinct || a.Func.IgnoresRepeats ||
		slices.Contains([]string{function.MinName, function.MaxName, "any_value", "bool_and", "every", "bool_or", "bit_and", "bit_or"}, a.Func.Name))
}

// dependsOnKeys reports whether an expression of a Group's output is the same for each row of a group.
func (s *Step) dependsOnKeys(e *Expr) bool {
	switch {
	case e.Op == Column: // a group's key may stand for several spellings, such as 1.0 and 1.00
		return e.Index < len(s.Exprs) && !e.Type.HasSpellings() && e.Type != column.Float
	case e.ignoresSpelling() && e.Args[0].Op == Column && e.Args[0].Type.IsNumber():
		return e.Args[0].Index < len(s.Exprs)
	}
	return !slices.ContainsFunc(e.Args, func(arg *Expr) bool { return !s.dependsOnKeys(arg) })
}

// ignoresSpelling reports whether e is a test of its first argument alone, that is the same for values that are equal.
func (e *Expr) ignoresSpelling() bool {
	return e.Calls(function.InName) || e.Calls(function.IsNullName) || e.Op == Call && function.IsComparison(e.Func.Name) && e.Args[1].Op == Constant
}

// dropUnusedValues leaves out of an aggregate table's folding the values that the step after it does not read.
func dropUnusedValues(step *Step) {
	fold, used, places := step.Input, step.Columns(), map[int]int{}
	var kept []*Aggregate
	for i, a := range fold.Aggregates {
		if _, isUsed := used[len(fold.Exprs)+i]; isUsed || len(fold.Exprs) == 0 {
			places[len(fold.Exprs)+i], kept = len(fold.Exprs)+len(kept), append(kept, a)
		}
	}
	if len(kept) == len(fold.Aggregates) {
		return
	}
	fold.Aggregates = kept
	step.transform(func(e *Expr) *Expr {
		if place, isValue := places[e.Index]; isValue && e.Op == Column {
			moved := *e
			moved.Index = place
			return finish(&moved)
		}
		return nil
	})
}
