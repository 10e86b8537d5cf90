package sql

import (
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
)

// These find what a join can be hashed by. Without that it tries every pair of rows.

// keysOf returns the two sides of an equality between some sources and others, in that order, or nil.
func keysOf(e *Expr, left, right uint64) []*Expr {
	for i := 0; i < 2 && e.Calls("="); i++ {
		if x, y := e.Args[i], e.Args[1-i]; x.sources != 0 && y.sources != 0 && x.sources&^left == 0 && y.sources&^right == 0 {
			return []*Expr{x, y}
		}
	}
	return nil
}

// nullSafeKeysOf is keysOf for IS NOT DISTINCT FROM. Some value stands in for NULL, so a match must still be tested.
func nullSafeKeysOf(e *Expr, left, right uint64) []*Expr {
	if !e.Calls(function.NotName) || !e.Args[0].Calls(function.IsDistinct().Name) {
		return nil
	}
	pair := keysOf(comparison("=", e.Args[0].Args[0], e.Args[0].Args[1]), left, right)
	for i, side := range pair {
		standIn := column.Value{Type: side.Type}
		switch side.Type {
		case column.Bool, column.Int, column.Float, column.Text, column.Date, column.LocalTime, column.Time:
		case column.Numeric, column.JSON:
			standIn.Bytes = []byte("0")
		case column.Mixed:
			standIn = column.IntValue(0)
		default:
			return nil
		}
		pair[i] = coalesce(side.Type, []*Expr{side, constant(side.Type, standIn)})
	}
	return pair
}

// factor splits (a AND b) OR (a AND c) into a, and b OR c. It returns nil for a condition that has no such part.
// The part is an equality of columns, which cannot fail where the rest would have kept it from being tried.
func factor(e *Expr) (shared, rest []*Expr) {
	if e.Op != Or {
		return nil, nil
	}
	shared = slices.DeleteFunc(conjuncts(e.Args[0]), func(c *Expr) bool {
		return !c.Calls("=") || c.Args[0].Op != Column || c.Args[1].Op != Column
	})
	among := func(all []*Expr, c *Expr) bool {
		return c.Calls("=") && slices.ContainsFunc(all, func(other *Expr) bool {
			return other.Calls("=") && within(c.Args, other.Args) && within(other.Args, c.Args)
		})
	}
	const most = 16
	shared = shared[:min(len(shared), most)]
	for _, arg := range e.Args[1:] {
		own := conjuncts(arg)
		shared = slices.DeleteFunc(shared, func(c *Expr) bool { return !among(own, c) })
	}
	if len(shared) == 0 {
		return nil, nil
	}
	for _, arg := range e.Args {
		own := slices.DeleteFunc(conjuncts(arg), func(c *Expr) bool { return among(shared, c) })
		if len(own) == 0 {
			return shared, nil
		}
		rest = append(rest, connect(And, own...))
	}
	return shared, []*Expr{connect(Or, rest...)}
}

// factored returns conditions with each split by factor.
func factored(conditions []*Expr) (all []*Expr) {
	for _, e := range conditions {
		if shared, rest := factor(e); shared != nil {
			all = append(append(all, shared...), rest...)
		} else {
			all = append(all, e)
		}
	}
	return all
}
