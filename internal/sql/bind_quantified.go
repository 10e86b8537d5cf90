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
func (b *binder) quantified(s *scope, operator string, all bool, subjects []*Expr, plan *Step, outputs []output, at int) *Expr {
	b.comparedWidth(outputs, len(subjects), at)
	columns, opposite := columnsOf(outputs), all && operator != "<>"
	if all && !opposite {
		operator = "="
	}
	equality := operator == "=" && !opposite
	b.refuse(len(subjects) > 1 && !equality, "this comparison of several columns with a subquery", at)
	if len(subjects) == 1 && equality {
		t := b.comparedAs(operator, subjects[0], columns[0], at)
		plan = project(Source{Input: plan}, []*Expr{b.operand(columns[0], t)})
		return b.negateIf(all, b.subquery(s, In, column.Bool, plan, b.operand(subjects[0], t)))
	}
	source := b.reusable(plan)
	exists := func(source Source, conditions ...*Expr) *Expr {
		return b.subquery(s, Exists, column.Bool, b.clone(&Step{Source: source, Where: conditions, Limit: NoLimit}))
	}
	anyNull := func(exprs []*Expr) *Expr {
		var tests []*Expr
		for _, e := range exprs {
			tests = append(tests, b.call(function.IsNull(), b.typed(e)))
		}
		return connect(Or, tests...)
	}
	test := b.negateIf(opposite, connect(And, b.matching(s, operator, subjects, columns, at)...))
	if source.Shared == nil || !function.IsComparison(operator) || slices.ContainsFunc(subjects, func(e *Expr) bool { return e.contains(volatileCall) }) {
		return b.negateIf(all, threeValued(exists(source, conjuncts(test)...), exists(source, anyNull([]*Expr{test}))))
	}
	// The rows are the same for every subject, which need not be compared with each of them.
	own, theirs := slices.Clone(subjects), slices.Clone(columns)
	for i := range own {
		t := b.comparedAs(operator, own[i], theirs[i], at)
		own[i], theirs[i] = b.operand(own[i], t), b.operand(theirs[i], t)
	}
	var matches, unknown *Expr
	if equality { // which is unknown only if one side has a NULL
		withNull := Source{Shared: &Step{Source: source, Where: []*Expr{anyNull(theirs)}, Exprs: columns, Limit: NoLimit}}
		isUnknown := anyNull([]*Expr{test})
		matches, unknown = exists(source, conjuncts(test)...), finish(&Expr{Op: Case, Type: column.Bool,
			Args: []*Expr{anyNull(own), exists(source, isUnknown), connect(And, exists(withNull), exists(withNull, isUnknown))}})
	} else { // which holds for some value only if it does for the least or the greatest
		var ends []*Expr
		for _, descending := range []bool{false, true} {
			end := &Step{Source: source, Kind: Sort, Exprs: slices.Clone(theirs), Order: []SortKey{{Expr: theirs[0], Descending: descending}}, Limit: 1}
			ends = append(ends, b.negateIf(opposite, comparison(operator, own[0], b.subquery(s, OneValue, theirs[0].Type, end))))
		}
		matches, unknown = connect(Or, ends...), connect(Or, exists(source, anyNull(theirs)), connect(And, anyNull(own), exists(source)))
	}
	return b.negateIf(all, threeValued(matches, unknown))
}

// threeValued is true if one condition is, or else NULL if another is true, or else false.
func threeValued(matches, unknown *Expr) *Expr {
	truth := func(is bool) *Expr { return literal(column.BoolValue(is)) }
	return finish(&Expr{Op: Case, Type: column.Bool, Args: []*Expr{matches, truth(true), unknown, null(column.Bool), truth(false)}})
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
	operator, subjects := b.subjects(s, n)
	plan, outputs := b.subselect(s, n)
	if len(outputs) == 1 && len(params(plan)) == 0 && b.estimate(plan) < largeList {
		return []*Expr{b.plain(b.quantified(s, operator, false, subjects, plan, outputs, at), "WHERE")}
	}
	b.comparedWidth(outputs, len(subjects), at)
	step := after(plan)
	step.Where = b.matching(s, operator, subjects, columnsOf(outputs), at)
	return []*Expr{b.plain(b.subquery(s, Exists, column.Bool, step), "WHERE")}
}
