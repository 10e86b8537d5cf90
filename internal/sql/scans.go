package sql

// Scans returns those of a step and of all that it reads, with its subqueries, each once.
func (s *Step) Scans() (scans []*Scan) {
	seen := map[*Step]bool{}
	var walk func(root *Step)
	walk = func(root *Step) {
		if root == nil || seen[root] {
			return
		}
		seen[root] = true
		root.eachStep(func(step *Step) {
			if walk(step.Shared); step.Scan != nil {
				scans = append(scans, step.Scan)
			}
			step.visit(func(e *Expr) {
				if e.Op == Subquery {
					walk(e.Sub.Plan)
				}
			})
		})
	}
	walk(s)
	return scans
}
