package sql

import (
	"fmt"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"
)

func lastName(names []*ast.Node) string { return names[len(names)-1].GetString_().GetSval() }

// position returns the offset of a node in the text, or of the nearest thing that has one.
func (b *binder) position(node *ast.Node) int {
	switch n := node.GetNode().(type) {
	case *ast.Node_ColumnRef:
		return int(n.ColumnRef.Location)
	case *ast.Node_AConst:
		return int(n.AConst.Location)
	case *ast.Node_AExpr:
		return int(n.AExpr.Location)
	case *ast.Node_FuncCall:
		return int(n.FuncCall.Location)
	case *ast.Node_TypeCast:
		return b.position(n.TypeCast.Arg)
	case *ast.Node_AIndirection:
		return b.position(n.AIndirection.Arg)
	case *ast.Node_JoinExpr:
		return b.position(n.JoinExpr.Rarg)
	case *ast.Node_RangeSubselect:
		return b.position(n.RangeSubselect.Subquery)
	case *ast.Node_SelectStmt:
		if targets := n.SelectStmt.TargetList; len(targets) > 0 {
			return b.position(targets[0])
		}
	case *ast.Node_RangeFunction:
		return b.position(n.RangeFunction.Functions[0].GetList().GetItems()[0])
	}
	// The other kinds are rare enough to find theirs by reflection.
	if message := node.ProtoReflect(); node.GetNode() != nil {
		inner := message.Get(message.WhichOneof(message.Descriptor().Oneofs().Get(0))).Message().Interface()
		if located, ok := inner.(interface{ GetLocation() int32 }); ok {
			return int(located.GetLocation())
		}
	}
	return b.at
}

// keywordAt returns the offset of the statement's first use of the first word of a phrase.
func (b *binder) keywordAt(phrase string) int {
	word, _, _ := strings.Cut(phrase, " ")
	for i := b.tokenAt(b.at); i < len(b.tokens); i++ {
		if b.spend(1, b.at); strings.EqualFold(b.spelling(i), word) {
			return int(b.tokens[i].Start)
		}
	}
	return b.at
}

// featureName names, for a refusal, the part of SQL that a node is.
func featureName(node *ast.Node) string {
	switch node.Node.(type) {
	case *ast.Node_RangeTableSample:
		return "TABLESAMPLE"
	case *ast.Node_RowExpr:
		return "a ROW as a value"
	case *ast.Node_NamedArgExpr:
		return "a named argument"
	}
	return strings.TrimPrefix(fmt.Sprintf("%T", node.Node), "*ast.Node_")
}
