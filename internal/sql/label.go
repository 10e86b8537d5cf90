package sql

import (
	"cmp"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"
)

// label returns the name that PostgreSQL gives to a column that has no alias.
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
		return joined(b.names(n.ColumnRef.Location, len(n.ColumnRef.Fields))).text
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
		if targets := n.SubLink.Subselect.GetSelectStmt().TargetList; n.SubLink.SubLinkType == ast.SubLinkType_EXPR_SUBLINK && len(targets) > 0 {
			return cmp.Or(targets[0].GetResTarget().Name, b.ownLabel(targets[0].GetResTarget().Val))
		}
		return map[ast.SubLinkType]string{ast.SubLinkType_EXISTS_SUBLINK: "exists", ast.SubLinkType_ARRAY_SUBLINK: "array"}[n.SubLink.SubLinkType]
	case *ast.Node_AExpr:
		if n.AExpr.Kind == ast.A_Expr_Kind_AEXPR_NULLIF {
			return "nullif"
		}
	}
	return ""
}
