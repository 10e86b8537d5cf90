package sql

import "slices"

// mergeProjection folds into a step the one before it, if that only filters and projects. So the
// conditions and aggregates of an outer query reach the table under a simple subquery.
func mergeProjection(step *Step) bool {
	inner := step.Input
	if inner == nil || inner.Kind != Project || inner.Limit != NoLimit || inner.Offset > 0 {
		return false
	}
	// An output that is used twice is then computed twice, which level upon level would explode.
	// And each merge rebuilds the whole step, which is too slow for a huge one.
	const maxCopied, maxParts = 2000, 30_000
	copied, parts := 0, 0
	step.transform(func(e *Expr) *Expr {
		if parts++; e.Op == Column {
			copied += inner.Exprs[e.Index].size - 1
		}
		return nil
	})
	if copied > maxCopied || parts > maxParts {
		return false
	}
	step.transform(func(e *Expr) *Expr {
		if e.Op == Column {
			return inner.Exprs[e.Index]
		}
		return nil
	})
	where := slices.Clone(inner.Where)
	for _, condition := range step.Where {
		where = append(where, conjuncts(condition)...)
	}
	step.Scan, step.Input, step.Where = inner.Scan, inner.Input, where
	return true
}
