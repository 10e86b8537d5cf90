package sql

import (
	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
)

// setCall binds a call of a function that gives rows.
func (b *binder) setCall(s *scope, n *ast.FuncCall, name string, at int) *Expr {
	if n.Over != nil || n.AggStar || n.AggDistinct || n.AggFilter != nil || len(n.AggOrder) > 0 {
		b.fail(at, "syntax_error", "%s is not an aggregate or window function", name)
	}
	return b.set(name, b.exprs(s, n.Args), at)
}

func (b *binder) set(name string, args []*Expr, at int) *Expr {
	f := choose(b, name, function.Sets(name), args, at, func(f *function.Set) []column.Type { return f.Args }).In(b.zone())
	return finish(&Expr{Op: SetCall, Type: f.Columns[0].Type, Set: f, Args: args, at: at})
}
