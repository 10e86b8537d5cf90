package sql

import (
	"strings"

	"github.com/sqlc-dev/oliphant/ast"
)

// label returns the name that PostgreSQL gives to a column that has no alias. The node has been bound.
func (b *binder) label(node *ast.Node) string {
	if name := b.ownLabel(node); name != "" {
		return name
	}
	switch n := node.Node.(type) {
	case *ast.Node_TypeCast:
		return lastName(n.TypeCast.TypeName.Names)
	case *ast.Node_CollateClause:
		return b.label(n.CollateClause.Arg)
	case *ast.Node_CaseExpr:
		return "case"
	}
	return "?column?"
}

// ownLabel returns a name that a cast or a CASE around the node would keep, or "".
func (b *binder) ownLabel(node *ast.Node) string {
	switch n := node.GetNode().(type) {
	case *ast.Node_ColumnRef:
		return b.labels[n.ColumnRef]
	case *ast.Node_AIndirection:
		if field := lastName(n.AIndirection.Indirection); field != "" {
			return field
		}
		return b.ownLabel(n.AIndirection.Arg)
	case *ast.Node_AArrayExpr:
		return "array"
	case *ast.Node_FuncCall:
		return lastName(n.FuncCall.Funcname)
	case *ast.Node_TypeCast:
		return b.ownLabel(n.TypeCast.Arg)
	case *ast.Node_CollateClause:
		return b.ownLabel(n.CollateClause.Arg)
	case *ast.Node_CaseExpr:
		return b.ownLabel(n.CaseExpr.Defresult)
	case *ast.Node_CoalesceExpr, *ast.Node_MinMaxExpr, *ast.Node_SqlvalueFunction:
		return strings.ToLower(b.spelling(b.tokenAt(b.position(node))))
	case *ast.Node_GroupingFunc:
		return "grouping"
	case *ast.Node_SubLink:
		return b.labels[n.SubLink]
	case *ast.Node_AExpr:
		if n.AExpr.Kind == ast.A_Expr_Kind_AEXPR_NULLIF {
			return "nullif"
		}
	}
	return ""
}

// setLabel records the name of the column that a reference or a subquery turned out to give.
func (b *binder) setLabel(node any, name string) {
	if b.labels == nil {
		b.labels = map[any]string{}
	}
	b.labels[node] = name
}
