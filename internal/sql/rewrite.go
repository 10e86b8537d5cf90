package sql

// rewrite improves a plan without changing its result. Each rewrite has a file.
func rewrite(root *Step) *Step {
	for step := root; step != nil; step = step.Input {
		for mergeProjection(step) {
			continue
		}
		dropUnusedOutputs(step)
		extractBounds(step)
	}
	return root
}
