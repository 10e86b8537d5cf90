package sql

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
)

// largeList is about the most rows of a subquery that IN keeps as a list. More are joined, which can spill.
const largeList = 1 << 20

// params lists the Indexes of the Outers in a plan.
func params(plan *Step) (indexes []int) {
	plan.eachStep(func(s *Step) {
		s.visit(func(e *Expr) {
			if e.Op == Outer && !slices.Contains(indexes, e.Index) {
				indexes = append(indexes, e.Index)
			}
		})
	})
	return indexes
}

// subquery returns the expression, in a scope, for a plan inside it.
func (b *binder) subquery(s *scope, kind SubplanKind, t column.Type, plan *Step, subject ...*Expr) *Expr {
	plan.eachStep(func(*Step) { b.spend(stepsPerSelect, b.at) })
	sub := &Subplan{Kind: kind, Plan: rewrite(plan)}
	sub.Params = params(sub.Plan)
	sub.Keyed = keyed(sub)
	b.serial++
	e := &Expr{Op: Subquery, Type: t, Index: b.serial, Sub: sub}
	for _, index := range sub.Params {
		arg := b.captures[index].expr
		if b.captures[index].owner != s {
			arg = outerValue(index, arg)
		}
		e.Args = append(e.Args, arg)
	}
	e.Args = append(e.Args, subject...)
	return finish(e)
}

func (b *binder) subLink(s *scope, n *ast.SubLink, at int) *Expr {
	plan, outputs := b.selectStmt(n.Subselect.GetSelectStmt(), s)
	b.settle(plan, outputs)
	switch n.SubLinkType {
	case ast.SubLinkType_EXISTS_SUBLINK:
		return b.subquery(s, Exists, column.Bool, project(Source{Input: plan}, nil))
	case ast.SubLinkType_ANY_SUBLINK, ast.SubLinkType_ALL_SUBLINK:
		return b.quantified(s, n, plan, outputs, at)
	}
	if len(outputs) != 1 {
		b.fail(at, "syntax_error", "a subquery that stands for a value must have one column, not %d", len(outputs))
	}
	if n.SubLinkType == ast.SubLinkType_ARRAY_SUBLINK {
		return b.arrayOfRows(s, plan, columnsOf(outputs)[0], at)
	}
	e := b.subquery(s, OneValue, outputs[0].expr.Type, plan)
	e.field = outputs[0].expr.field
	return e
}

// subjects binds what ANY or ALL compares with the rows of a subquery.
func (b *binder) subjects(s *scope, n *ast.SubLink, width, at int) (operator string, subjects []*Expr) {
	nodes := []*ast.Node{n.Testexpr}
	if row := n.Testexpr.GetRowExpr(); row != nil {
		nodes = row.Args
	}
	if len(nodes) != width {
		b.fail(at, "syntax_error", "the subquery has %d columns, where %d are compared with it", width, len(nodes))
	}
	if operator = "="; len(n.OperName) > 0 {
		operator = lastName(n.OperName)
	}
	return operator, b.exprs(s, nodes)
}

// matching returns the conditions, inside a subquery, that its row stands in a relation to some values of the scope.
func (b *binder) matching(s *scope, operator string, subjects, columns []*Expr, at int) (conditions []*Expr) {
	for i, subject := range subjects {
		if subject = b.capture(s, subject); function.IsComparison(operator) {
			conditions = append(conditions, b.compare(operator, subject, columns[i], at))
		} else {
			positive, negated := strings.CutPrefix(operator, "!")
			conditions = append(conditions, b.negateIf(negated, b.coerce(b.operator(positive, at, subject, columns[i]), column.Bool)))
		}
	}
	return conditions
}

// quantified binds ANY, and ALL as the negation of ANY of the opposite.
func (b *binder) quantified(s *scope, n *ast.SubLink, plan *Step, outputs []output, at int) *Expr {
	operator, subjects := b.subjects(s, n, len(outputs), at)
	all, columns := n.SubLinkType == ast.SubLinkType_ALL_SUBLINK, columnsOf(outputs)
	opposite := all && operator != "<>"
	if all && !opposite {
		operator = "="
	}
	b.refuse(len(subjects) > 1 && (operator != "=" || opposite), "this comparison of several columns with a subquery", at)
	if len(subjects) == 1 && operator == "=" && !opposite {
		t := b.comparedAs(operator, subjects[0], columns[0], at)
		plan = project(Source{Input: plan}, []*Expr{b.operand(columns[0], t)})
		return b.negateIf(all, b.subquery(s, In, column.Bool, plan, b.operand(subjects[0], t)))
	}
	source := Source{Input: plan}
	if len(params(plan)) == 0 {
		source = Source{Shared: rewrite(plan)}
	}
	test := b.negateIf(opposite, connect(And, b.matching(s, operator, subjects, columns, at)...))
	exists := func(condition *Expr) *Expr {
		step := (&Step{Source: source, Where: conjuncts(condition), Limit: NoLimit}).clone()
		return b.subquery(s, Exists, column.Bool, step)
	}
	truth := func(is bool) *Expr { return literal(column.BoolValue(is)) }
	return b.negateIf(all, finish(&Expr{Op: Case, Type: column.Bool,
		Args: []*Expr{exists(test), truth(true), exists(b.call(function.IsNull(), test)), null(column.Bool), truth(false)}}))
}

// where binds the conditions of a WHERE clause. There NULL is as good as false, so IN can be EXISTS, and then a join.
func (b *binder) where(s *scope, node *ast.Node) (conditions []*Expr) {
	if node == nil {
		return nil
	} else if all := node.GetBoolExpr(); all != nil && all.Boolop == ast.BoolExprType_AND_EXPR {
		for _, arg := range all.Args {
			conditions = append(conditions, b.where(s, arg)...)
		}
		return conditions
	}
	n := node.GetSubLink()
	if n == nil || n.SubLinkType != ast.SubLinkType_ANY_SUBLINK || len(n.OperName) > 0 && lastName(n.OperName) != "=" {
		return conjuncts(b.plain(b.condition(s, node), "WHERE"))
	}
	at := int(n.Location)
	plan, outputs := b.selectStmt(n.Subselect.GetSelectStmt(), s)
	if b.settle(plan, outputs); len(outputs) == 1 && len(params(plan)) == 0 && b.estimate(plan) < largeList {
		return []*Expr{b.plain(b.quantified(s, n, plan, outputs, at), "WHERE")}
	}
	operator, subjects := b.subjects(s, n, len(outputs), at)
	step := after(plan)
	step.Where = b.matching(s, operator, subjects, columnsOf(outputs), at)
	return []*Expr{b.plain(b.subquery(s, Exists, column.Bool, step), "WHERE")}
}
