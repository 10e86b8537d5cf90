package sql

import (
	"fmt"
	"slices"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/function"
)

// A row such as (a, b) is no value here. It can be compared, tested for NULL, counted, and made into JSON.

// rowOperation binds an operator whose left side is a row.
func (b *binder) rowOperation(s *scope, n *ast.A_Expr, operator string, at int) *Expr {
	left := b.exprs(s, n.Lexpr.GetRowExpr().Args)
	other := func(node *ast.Node) []*Expr {
		if sub := node.GetSubLink(); sub != nil && sub.SubLinkType == ast.SubLinkType_EXPR_SUBLINK {
			return b.rowOf(s, sub, len(left), at)
		}
		row := node.GetRowExpr()
		if b.refuse(row == nil, "comparing a row with anything but a list of values or a subquery", at); len(row.Args) != len(left) || len(left) == 0 {
			b.fail(at, "syntax_error", "a row of %d values cannot be compared with one of %d", len(left), len(row.Args))
		}
		return b.exprs(s, row.Args)
	}
	switch n.Kind {
	case ast.A_Expr_Kind_AEXPR_IN:
		var tests []*Expr
		for _, item := range n.Rexpr.GetList().Items {
			tests = append(tests, b.compareRows("=", left, other(item), at))
		}
		return b.negateIf(operator == "<>", connect(Or, tests...))
	case ast.A_Expr_Kind_AEXPR_DISTINCT, ast.A_Expr_Kind_AEXPR_NOT_DISTINCT:
		tests := other(n.Rexpr)
		for i, right := range tests {
			tests[i] = b.isDistinct(left[i], right, at)
		}
		return b.negateIf(n.Kind == ast.A_Expr_Kind_AEXPR_NOT_DISTINCT, connect(Or, tests...))
	}
	b.refuse(n.Kind != ast.A_Expr_Kind_AEXPR_OP || !function.IsComparison(operator), "this operator on rows", at)
	return b.compareRows(operator, left, other(n.Rexpr), at)
}

// maxOrderedRow bounds the rows that < and the like compare, since each value nests the test deeper.
const maxOrderedRow = 64

func (b *binder) compareRows(operator string, left, right []*Expr, at int) *Expr {
	tests := make([]*Expr, len(left))
	for i := range tests {
		tests[i] = b.compare(operator, left[i], right[i], at)
	}
	if operator == "=" || operator == "<>" || len(tests) == 1 {
		return connect(map[bool]Op{true: And, false: Or}[operator == "="], tests...)
	} else if len(tests) > maxOrderedRow {
		b.fail(at, "too_deep", "rows that are compared with %s may have %d values", operator, maxOrderedRow)
	}
	// The first pair that is not equal decides. The first is also bounded apart, so that a scan can prune by it.
	e := tests[len(tests)-1]
	for i, test := range slices.Backward(tests[:len(tests)-1]) {
		e = finish(&Expr{Op: Case, Type: e.Type, Args: []*Expr{b.compare("=", left[i], right[i], at), e, test}})
	}
	return connect(And, b.compare(operator[:1]+"=", left[0], right[0], at), e)
}

// nullTest binds IS NULL and IS NOT NULL, which hold for a row if they do for all its values.
func (b *binder) nullTest(s *scope, n *ast.NullTest) *Expr {
	nodes := []*ast.Node{n.Arg}
	if row := n.Arg.GetRowExpr(); row != nil && len(row.Args) > 0 {
		nodes = row.Args
	}
	tests := b.exprs(s, nodes)
	for i, e := range tests {
		if e.Op != Constant { // a parameter gets no type from this
			e = b.typed(e)
		}
		tests[i] = b.negateIf(n.Nulltesttype == ast.NullTestType_IS_NOT_NULL, b.call(function.IsNull(), e))
	}
	return connect(And, tests...)
}

// arguments binds those of a function. Where that is count or makes JSON, they may be rows.
func (b *binder) arguments(s *scope, name string, nodes []*ast.Node) []*Expr {
	args := make([]*Expr, len(nodes))
	for i, node := range nodes {
		row := node.GetRowExpr()
		if row == nil || len(row.Args) == 0 || name != function.CountName && !slices.Contains(takeRecords, name) {
			args[i] = b.expr(s, node)
			continue
		}
		values, keys := b.exprs(s, row.Args), make([]string, len(row.Args))
		for i := range values {
			values[i], keys[i] = b.typed(values[i]), fmt.Sprint("f", i+1)
		}
		if name == function.CountName {
			args[i] = b.call(function.Row(), values...)
		} else {
			args[i] = b.call(function.Record(keys), values...)
		}
	}
	return args
}

var takeRecords = []string{"row_to_json", "to_json", "to_jsonb", "json_agg", "jsonb_agg"}
