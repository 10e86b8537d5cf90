package sql

import "slices"

// partsToPush returns about how many parts of expressions pushConditions may make.
func partsToPush(step *Step) (parts int) {
	for _, e := range step.Where {
		parts += e.size
	}
	if step.Input != nil {
		return min(parts, maxInlinedParts)
	}
	return parts * len(step.Union)
}

// pushConditions moves a step's conditions into the steps that it reads, where they can prune.
func pushConditions(step *Step) {
	inputs := step.Union
	if step.Input != nil {
		inputs = []*Step{step.Input}
	}
	if inputs == nil || step.Kind == Window {
		return
	}
	var kept []*Expr
	for _, condition := range step.Where {
		for _, e := range conjuncts(condition) {
			// A condition that can fail stays behind the ones that were written before it.
			// One that reads an enclosing query waits for its values, so that the steps before can run once for all.
			if len(kept) > 0 && !e.IsBound() || e.contains(Outer) || slices.ContainsFunc(inputs, func(inner *Step) bool { return !inner.mayFilterFirst(e) }) {
				kept = append(kept, e)
				continue
			}
			for _, inner := range inputs {
				inner.filter(e.transform(inline(inner)))
			}
		}
	}
	step.Where = kept
}

// mayFilterFirst reports whether a condition on the step's output may be applied to its rows instead.
func (s *Step) mayFilterFirst(e *Expr) bool {
	may := !e.contains(volatileCall) && !s.isLimited() && s.Kind != Window && (s.Kind != Group || len(s.Exprs) > 0) && isCheapToInline(&Step{Where: []*Expr{e}}, s)
	if s.Kind == Group {
		return may && s.dependsOnKeys(e)
	}
	e.each(func(part *Expr) { may = may && (part.Op != Column || part.Index < len(s.Exprs)) })
	return may
}
