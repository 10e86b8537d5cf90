package sql

import (
	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
)

// arrayOf binds ARRAY[...]. t is the type of its elements, if a cast gives one.
func (b *binder) arrayOf(s *scope, n *ast.A_ArrayExpr, t column.Type) *Expr {
	elements, at := b.exprs(s, n.Elements), int(n.Location)
	for i, e := range elements {
		if b.refuse(e.Type.IsArray(), "an array of arrays", at); t != column.Unknown {
			elements[i] = b.cast(e, t)
		}
	}
	if len(elements) > 0 {
		return b.call(function.MakeArray(b.unify(elements, "ARRAY")), elements...)
	} else if t == column.Unknown {
		b.fail(at, "type_mismatch", "an empty array needs a type, as in ARRAY[]::text[]")
	}
	return literal(column.ArrayOf(t))
}

// arrayOfRows binds ARRAY(subquery). The value is the one column of the plan.
func (b *binder) arrayOfRows(_ *scope, _ *Step, _ *Expr, at int) *Expr {
	b.refuse(true, "ARRAY", at)
	return nil
}
