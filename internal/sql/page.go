package sql

import (
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
)

// A Position is how far the pages of a result have got.
type Position struct {
	// Key is the first sort key of the last row given, or the text of several, and Ties how many of the rows given have that key.
	// Without a key, which is before the first page and where it is too large to carry, Ties is all the rows given.
	Key  *column.Value
	Ties int64
	Rows int64
	// Carried is how many sort keys Key is the text of, or 0 if it is the first itself. Page sets it.
	Carried int
}

// Page makes a query give at most so many rows after a position, each followed by its first sort key.
//
// The order is made total: ties are broken by the version that added a row, and then by its content. Rows that still tie
// are alike, so that counting them is enough. So the pages of one version are the same however its rows are stored.
func (q *Query) Page(from *Position, rows int64) error {
	step := q.Root
	if step.Kind != Sort {
		return fault.Invalid.New("invalid_paging", "paging needs a query that ends in ORDER BY")
	}
	carried := step.carried()
	if from.Rows > 0 && from.Carried != len(carried) {
		return fault.Invalid.New("invalid_cursor", "the type of a sort key has changed; start again without a cursor")
	}
	from.Carried = len(carried)
	first, sortedBy, order := step.Order[0], order(carried), step.Order
	key := first.Expr
	if len(carried) > 0 {
		key = finish(&Expr{Op: Call, Type: column.Text, Func: function.Position(), Args: sortedBy})
	}
	if scan := step.Scan; scan != nil {
		place := slices.IndexFunc(scan.Columns, func(h column.Heading) bool { return h.Name == column.VersionName })
		if place < 0 {
			place, scan.Columns = len(scan.Columns), append(slices.Clip(scan.Columns), column.Heading{Name: column.VersionName, Type: column.Int})
		}
		order = append(order, SortKey{Expr: finish(&Expr{Op: Column, Type: column.Int, Index: place, name: column.VersionName})})
	}
	for _, e := range step.Exprs {
		order = append(order, SortKey{Expr: e})
	}
	step.Order, step.Exprs = order, append(step.Exprs, key)
	if step.Limit != NoLimit {
		rows = min(rows, max(step.Limit-from.Rows, 0))
	}
	if step.Limit = rows; from.Key == nil || step.Offset > 0 {
		step.Offset += from.Rows
		return nil
	} else if step.Offset = from.Ties; len(carried) > 0 {
		return step.resume(carried, *from.Key)
	} else if key := *from.Key; !key.IsNull() && key.Type != first.Expr.Type && first.Expr.Type != column.Mixed {
		return fault.Invalid.New("invalid_cursor", "the type of the first sort key has changed; start again without a cursor")
	}
	if e := first.Expr; step.Scan != nil && len(step.Joins) == 0 && e.Op == Column && step.Scan.Columns[e.Index].Name == column.TimeName {
		first.NullsFirst = true // it has none, and a plain comparison prunes
	}
	if e := first.from(*from.Key); e != nil {
		step.filter(e)
	}
	extractBounds(step)
	return nil
}

// from returns the condition that a key does not come before a value, or nil if none does.
func (k SortKey) from(value column.Value) *Expr {
	isNull := finish(&Expr{Op: Call, Type: column.Bool, Func: function.IsNull(), Args: []*Expr{k.Expr}})
	switch {
	case value.IsNull() && k.NullsFirst:
		return nil
	case value.IsNull():
		return isNull
	}
	e := comparison(map[bool]string{true: "<=", false: ">="}[k.Descending], k.Expr, constant(k.Expr.Type, value))
	if k.NullsFirst {
		return e
	}
	return connect(Or, e, isNull)
}
