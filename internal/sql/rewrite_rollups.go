package sql

// useRollups is the rewrite that follows the others, once each condition has reached its scan. It decides how aggregate
// tables are read, and where views and indexes stand in for their sources. It changes steps in place, since several may read one.
func (b *binder) useRollups(root *Step) *Step {
	if b.hasRollups {
		p := &planner{binder: b, seen: map[*Step]bool{}, bound: map[string]*View{}}
		p.plan(root, nil)
	}
	return root
}

type planner struct {
	*binder
	seen  map[*Step]bool
	bound map[string]*View
}

// plan takes a step, and the one whose Input it is, if any.
func (p *planner) plan(step, reader *Step) {
	if step == nil || p.seen[step] {
		return
	}
	p.seen[step] = true
	step.visit(func(e *Expr) {
		if e.Op == Subquery {
			p.plan(e.Sub.Plan, nil)
			p.plan(e.Sub.Keyed, nil)
		}
	})
	for _, j := range step.Joins {
		p.plan(j.Input, nil)
	}
	if step.Input != nil && step.Input.folds && !p.regroup(step) {
		dropUnusedValues(step)
	}
	if step.Scan != nil {
		if !p.useView(step, nil) {
			p.useIndex(step, reader)
			sweepGroups(step, reader)
		}
		return
	}
	p.plan(step.Shared, nil)
	if step.Input == nil {
		step.eachInput(func(input *Step) { p.plan(input, nil) })
		return
	}
	wasGroup := step.Input.Kind == Group
	if p.plan(step.Input, step); wasGroup && step.Kind != Group && len(step.Joins) == 0 {
		mergeProjection(step) // which finishes the aggregates of a view
	}
	sweepSort(step)
}
