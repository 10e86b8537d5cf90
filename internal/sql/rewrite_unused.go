package sql

// dropUnusedOutputs puts NULL in place of each output of the step before that this one does not read.
func dropUnusedOutputs(step *Step) {
	inner := step.Input
	if inner == nil || inner.Kind == Group { // its keys decide its rows
		return
	}
	used := map[int]bool{}
	step.transform(func(e *Expr) *Expr {
		if e.Op == Column {
			used[e.Index] = true
		}
		return nil
	})
	for i, e := range inner.Exprs {
		if !used[i] {
			inner.Exprs[i] = null(e.Type)
		}
	}
}
