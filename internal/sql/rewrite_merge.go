package sql

import "slices"

// mergeProjection folds into a step the one before it, if that only filters, joins and projects. So the
// conditions and aggregates of an outer query reach the table under a simple subquery.
func mergeProjection(step *Step) bool {
	inner := step.Input
	if inner == nil || inner.Kind != Project || inner.isLimited() || step.Kind == Window || len(step.Joins) > 0 && len(inner.Joins) > 0 ||
		!isCheapToInline(step, inner) {
		return false
	}
	// Past a join, a search of every field cannot be answered, and NULL may stand in for the whole row.
	if len(step.Joins) > 0 && slices.ContainsFunc(inner.Exprs, func(e *Expr) bool { return readsAnyField(e) || e.Op != Column && step.nullsSource() }) {
		return false
	}
	step.transform(inline(inner))
	conditions := step.Where
	step.Source, step.Where, step.Joins = inner.Source, inner.Where, append(inner.Joins, step.Joins...)
	for _, condition := range conditions {
		for _, e := range conjuncts(condition) {
			if len(inner.Joins) == 0 {
				step.Where = append(step.Where, e)
			} else {
				step.filter(e)
			}
		}
	}
	return true
}

// nullsSource reports whether a join may give rows in which the step's source has no part.
func (s *Step) nullsSource() bool {
	return slices.ContainsFunc(s.Joins, func(j *Join) bool { return j.Kind.KeepsRight() })
}

// filter adds a condition on what the step's joins give, as early as it can.
func (s *Step) filter(e *Expr) {
	if len(s.Joins) == 0 || e.sources <= 1 && !s.nullsSource() && !e.contains(volatileCall) {
		s.Where = append(s.Where, e)
	} else {
		last := s.Joins[len(s.Joins)-1]
		last.Where = append(last.Where, e)
	}
}

// inline returns the replacement that puts the outputs of a step in place of the columns that read them.
func inline(inner *Step) func(*Expr) *Expr {
	return func(e *Expr) *Expr {
		if e.Op == Column && SourceOf(e.Index) == 0 {
			return inner.Exprs[e.Index]
		}
		return nil
	}
}

// maxInlinedParts bounds the expressions that the outputs of a step are put into.
const maxInlinedParts = 30_000

// An output that is used twice is then computed twice, which level upon level would explode.
// And each merge rebuilds the whole step, which is too slow for a huge one.
func isCheapToInline(step, inner *Step) bool {
	const maxCopied = 2000
	copied, parts := 0, 0
	step.visit(func(e *Expr) {
		if parts++; e.Op == Column && e.Index < len(inner.Exprs) {
			copied += inner.Exprs[e.Index].size - 1
		}
	})
	return copied <= maxCopied && parts <= maxInlinedParts && !slices.ContainsFunc(inner.Exprs, func(e *Expr) bool { return e.contains(volatileCall) })
}
