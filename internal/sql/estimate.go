package sql

import "github.com/varve-db/varve/internal/column"

// Estimates are rough: they only tell a table of events from a look-up table.

// isLarger reports whether one relation is so much larger than another that the order of a join should change.
func (b *binder) isLarger(r, other *relation) bool {
	const small = 10_000
	return b.estimateRelation(r) > max(2*b.estimateRelation(other), small)
}

func (b *binder) estimateRelation(r *relation) float64 {
	switch {
	case r.left == nil:
		return b.estimate(&Step{Source: r.Source, Where: r.where, Joins: []*Join{{Calls: r.calls}}, Limit: NoLimit})
	case r.kind > Full:
		return b.estimateRelation(r.left)
	}
	return max(b.estimateRelation(r.left), b.estimateRelation(r.right))
}

func (b *binder) estimate(s *Step) float64 {
	b.spend(stepsPerPart, b.at)
	rows := 1.0
	if s.Scan != nil {
		rows = float64(b.Rows(s.Scan.Table))
	} else if s.Shared != nil {
		rows = b.estimate(s.Shared)
	}
	s.eachInput(func(input *Step) { rows += b.estimate(input) })
	for _, j := range s.Joins {
		for _, call := range j.Calls {
			if call.Set.Name == "generate_series" && call.Type == column.Int {
				rows = max(rows, call.Args[1].Value.Float()-call.Args[0].Value.Float())
			}
		}
	}
	switch {
	case s.Kind == Group && len(s.Exprs) == 0:
		return 1
	case s.Kind == Group || len(s.Where) > 0:
		rows /= 4
	}
	if s.Limit != NoLimit {
		return min(rows, float64(s.Limit))
	}
	return rows
}
