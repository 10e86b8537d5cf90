package sql

// rewrite improves a plan without changing its result. Each rewrite has a file.
func rewrite(root *Step) *Step {
	root.eachStep(func(step *Step) {
		for mergeProjection(step) {
			continue
		}
		pushConditions(step)
		dropUnusedOutputs(step)
		extractBounds(step)
		extractKeys(step)
	})
	return root
}
