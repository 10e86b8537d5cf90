package sql

// dropUnusedOutputs puts NULL in place of each output of the steps before that this one does not read.
func dropUnusedOutputs(step *Step) {
	if step.Input == nil && step.Union == nil {
		return
	}
	used := step.Columns()
	step.eachInput(func(inner *Step) {
		for i, e := range inner.Exprs {
			if _, isUsed := used[i]; !isUsed && inner.Kind != Group { // whose keys decide its rows
				inner.Exprs[i] = null(e.Type)
			}
		}
	})
}
