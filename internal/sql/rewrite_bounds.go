package sql

import (
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/schema"
)

// extractBounds moves the conditions on time and version into the scan, where the catalog can prune by them.
func extractBounds(step *Step) {
	if step.Scan == nil {
		return
	}
	bounds := map[string]*schema.Range{column.TimeName: &step.Scan.Times, column.VersionName: &step.Scan.Versions}
	step.Where = slices.DeleteFunc(step.Where, func(e *Expr) bool {
		if !e.IsBound() || e.Args[0].Op != Column {
			return false
		}
		bound := bounds[step.Scan.Columns[e.Only].Name]
		if bound != nil {
			*bound = bound.Clip(Between(e.Func.Name, e.Args[1].Value.Word, e.Args[1].Value.Word))
		}
		return bound != nil
	})
}

// IsBound reports whether e holds something to one range, by comparing it with a constant.
func (e *Expr) IsBound() bool {
	return e.Op == Call && function.IsComparison(e.Func.Name) && e.Func.Name != "<>" && e.Args[1].Op == Constant && !e.Args[1].Value.IsNull()
}

// Between returns the integers that stand in a relation to a number, given that number rounded down and up.
func Between(operator string, floor, ceiling int64) schema.Range {
	r := schema.Everything()
	switch {
	case operator == "=":
		return schema.Range{Low: ceiling, High: floor}
	case operator == "<=":
		r.High = floor
	case operator == ">=":
		r.Low = ceiling
	case operator == "<" && ceiling > r.Low:
		r.High = ceiling - 1
	case operator == ">" && floor < r.High:
		r.Low = floor + 1
	default:
		return schema.Range{Low: 1}
	}
	return r
}
