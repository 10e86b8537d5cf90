package sql

// rewrite improves a plan without changing its result. Each rewrite has a file.
func (b *binder) rewrite(root *Step) *Step {
	root.eachStep(func(step *Step) {
		for merged := true; merged; merged = mergeProjection(step) {
			_, parts := step.measure()
			b.spend(parts*stepsPerVisit, b.at)
		}
		b.build(partsToPush(step), b.at)
		pushConditions(step)
		dropUnusedOutputs(step)
		extractBounds(step)
		extractKeys(step)
	})
	return root
}
