package sql

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
)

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
	sub := &Subplan{Kind: kind, Plan: b.rewrite(plan)}
	sub.Params, sub.Volatile = params(sub.Plan), sub.Plan.isVolatile()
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

// isVolatile reports whether a step, or one that it reads, calls a function such as random.
func (s *Step) isVolatile() (found bool) {
	s.eachStep(func(step *Step) { found = found || step.contains(volatileCall) })
	return found
}

// A wording is a subquery as it was written in some place.
type wording struct {
	from *relation
	text string
}

// subLink gives the same expression for a subquery that a SELECT repeats, as it must to group or sort by it.
func (b *binder) subLink(s *scope, n *ast.SubLink, at int) *Expr {
	operator, subjects := b.subjects(s, n)
	key := wording{s.from, string(appendIDs([]byte(b.bracketed(at)), subjects...))}
	if known, ok := s.subqueries[key]; ok {
		b.setLabel(n, known.name)
		return known.expr
	}
	plan, outputs := b.subselect(s, n)
	repeatable := !plan.isVolatile() && !slices.ContainsFunc(subjects, func(e *Expr) bool { return e.contains(volatileCall) })
	var e *Expr
	var label string
	switch kind := n.SubLinkType; {
	case kind == ast.SubLinkType_EXISTS_SUBLINK:
		e, label = b.exists(s, plan), "exists"
	case subjects != nil:
		e = b.quantified(s, operator, kind == ast.SubLinkType_ALL_SUBLINK, subjects, plan, outputs, at)
	case len(outputs) != 1:
		b.fail(at, "syntax_error", "a subquery that stands for a value must have one column, not %d", len(outputs))
	case kind == ast.SubLinkType_ARRAY_SUBLINK:
		e, label = b.arrayOfRows(s, plan, columnsOf(outputs)[0], at), "array"
	default:
		e, label = b.oneValue(s, plan, outputs[0].expr), outputs[0].name
	}
	if s.subqueries == nil {
		s.subqueries = map[wording]output{}
	}
	if b.setLabel(n, label); repeatable {
		s.subqueries[key] = output{label, e}
	}
	return e
}

// subselect binds the query inside an expression of a scope.
func (b *binder) subselect(s *scope, n *ast.SubLink) (*Step, []output) {
	if b.refuse(b.events != nil || b.missing != nil, "a subquery in this condition", int(n.Location)); b.ofRollup {
		b.fail(int(n.Location), "invalid_definition", "a materialized view cannot have subqueries")
	}
	plan, outputs := b.selectStmt(n.Subselect.GetSelectStmt(), s)
	b.settle(plan, outputs)
	return plan, outputs
}

// bracketed returns the tokens from an offset to the end of the subquery's brackets.
func (b *binder) bracketed(at int) string {
	var text strings.Builder
	first, brackets := b.tokenAt(at), 1
	if b.tokens[first].Token == ast.Token_OPERATOR { // as in x OPERATOR(pg_catalog.=) ANY (…)
		brackets++
	}
	for i, depth := first, 0; i < len(b.tokens) && brackets > 0; i++ {
		word, t := b.spelling(i), b.tokens[i]
		if t.KeywordKind == ast.KeywordKind_RESERVED_KEYWORD && !b.isLabel(i) {
			word = strings.ToLower(word)
		}
		b.spend(len(word), at)
		text.WriteString(word + " ")
		if depth += int(column.Bit(t.Token == ast.Token_ASCII_40) - column.Bit(t.Token == ast.Token_ASCII_41)); depth == 0 && t.Token == ast.Token_ASCII_41 {
			brackets--
		}
	}
	return text.String()
}

func (b *binder) exists(s *scope, plan *Step) *Expr {
	if plan.Limit > 0 && plan.Offset == 0 {
		plan.Limit = NoLimit // which would keep it from being a join
	}
	return b.subquery(s, Exists, column.Bool, project(Source{Input: plan}, nil))
}

func (b *binder) oneValue(s *scope, plan *Step, like *Expr) *Expr {
	e := b.subquery(s, OneValue, like.Type, plan)
	if values := inlineRows(e); len(values) == 1 && values[0].sources != 0 {
		return values[0]
	}
	e.field, e.fractional = like.field, like.fractional
	return e
}

// subjects binds what ANY or ALL compares with the rows of a subquery. Other subqueries have none.
func (b *binder) subjects(s *scope, n *ast.SubLink) (operator string, subjects []*Expr) {
	if n.Testexpr == nil {
		return "", nil
	}
	nodes := []*ast.Node{n.Testexpr}
	if row := n.Testexpr.GetRowExpr(); row != nil && len(row.Args) > 0 {
		nodes = row.Args
	}
	if operator = "="; len(n.OperName) > 0 {
		operator = lastName(n.OperName)
	}
	return operator, b.exprs(s, nodes)
}

func (b *binder) comparedWidth(outputs []output, width, at int) {
	if len(outputs) != width {
		b.fail(at, "syntax_error", "the subquery has %d columns, where %d are compared with it", len(outputs), width)
	}
}

// rowOf binds a subquery whose one row is compared with a row of so many values.
func (b *binder) rowOf(s *scope, n *ast.SubLink, width, at int) (values []*Expr) {
	plan, outputs := b.subselect(s, n)
	b.comparedWidth(outputs, width, at)
	source := b.reusable(plan)
	for _, e := range columnsOf(outputs) {
		values = append(values, b.oneValue(s, b.clone(project(source, []*Expr{e})), e))
	}
	return values
}

// reusable returns a source by which several steps can read a plan. Each must be cloned.
func (b *binder) reusable(plan *Step) Source {
	if len(params(plan)) == 0 {
		return Source{Shared: b.rewrite(plan)}
	}
	return Source{Input: plan}
}
