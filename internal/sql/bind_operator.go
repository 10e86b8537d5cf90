package sql

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
)

func (b *binder) operation(s *scope, n *ast.A_Expr, at int) *Expr {
	operator := lastName(n.Name)
	if n.Lexpr == nil {
		return b.operator(operator, at, b.expr(s, n.Rexpr))
	} else if n.Lexpr.GetRowExpr() != nil {
		return b.rowOperation(s, n, operator, at)
	}
	left := b.expr(s, n.Lexpr)
	switch n.Kind {
	case ast.A_Expr_Kind_AEXPR_OP_ANY, ast.A_Expr_Kind_AEXPR_OP_ALL:
		return b.anyOrAll(operator, n.Kind == ast.A_Expr_Kind_AEXPR_OP_ALL, left, b.expr(s, n.Rexpr), at)
	case ast.A_Expr_Kind_AEXPR_IN:
		return b.negateIf(operator == "<>", b.in(left, b.exprs(s, n.Rexpr.GetList().Items), at))
	case ast.A_Expr_Kind_AEXPR_BETWEEN, ast.A_Expr_Kind_AEXPR_NOT_BETWEEN, ast.A_Expr_Kind_AEXPR_BETWEEN_SYM, ast.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM:
		ends := n.Rexpr.GetList().Items
		bounds := []*Expr{b.bound(s, ends[0]), b.bound(s, ends[1])}
		between := func(low, high *Expr) *Expr {
			return connect(And, b.compare(">=", left, low, at), b.compare("<=", left, high, at))
		}
		e := between(bounds[0], bounds[1])
		if n.Kind == ast.A_Expr_Kind_AEXPR_BETWEEN_SYM || n.Kind == ast.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM {
			e = connect(Or, e, between(bounds[1], bounds[0]))
		}
		return b.negateIf(n.Kind == ast.A_Expr_Kind_AEXPR_NOT_BETWEEN || n.Kind == ast.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM, e)
	}
	if n.Kind == ast.A_Expr_Kind_AEXPR_OP && function.IsComparison(operator) {
		return b.compare(operator, left, b.bound(s, n.Rexpr), at)
	}
	right := b.expr(s, n.Rexpr)
	switch n.Kind {
	case ast.A_Expr_Kind_AEXPR_DISTINCT, ast.A_Expr_Kind_AEXPR_NOT_DISTINCT:
		return b.negateIf(n.Kind == ast.A_Expr_Kind_AEXPR_NOT_DISTINCT, b.isDistinct(left, right, at))
	case ast.A_Expr_Kind_AEXPR_NULLIF:
		equal := b.compare("=", left, right, at)
		left = b.typed(left)
		return finish(&Expr{Op: Case, Type: left.Type, Args: []*Expr{equal, null(left.Type), left}})
	}
	return b.binary(operator, left, right, at)
}

func (b *binder) binary(operator string, left, right *Expr, at int) *Expr {
	if function.IsComparison(operator) {
		return b.compare(operator, left, right, at)
	} else if operator == "/" {
		left, right = b.fractionalOperands(left, right)
	}
	operator, negated := withoutNegation(operator)
	return b.negateIf(negated, b.operator(operator, at, left, right))
}

// withoutNegation returns the pattern operator that one such as !~ is the negation of.
func withoutNegation(operator string) (_ string, negated bool) {
	if strings.HasPrefix(operator, "!~") {
		return operator[1:], true
	}
	return operator, false
}

func (b *binder) isDistinct(left, right *Expr, at int) *Expr {
	if otherSpellings(left, right) != nil || otherSpellings(right, left) != nil {
		return coalesce(column.Bool, []*Expr{b.compare("<>", left, right, at), literal(column.BoolValue(true))})
	}
	t := b.comparedAs("=", left, right, at)
	return b.call(function.IsDistinct(), b.operand(left, t), b.operand(right, t))
}

func (b *binder) operator(operator string, at int, args ...*Expr) *Expr {
	b.refuse(b.scalars(operator) == nil, "the operator "+operator, at)
	return b.scalar(operator, args, at)
}

// mirrored gives the operator that says the same with its operands exchanged.
var mirrored = map[string]string{"<": ">", "<=": ">=", "=": "=", "<>": "<>", ">=": "<=", ">": "<"}

// compare binds a comparison. A constant ends up on the right.
func (b *binder) compare(operator string, left, right *Expr, at int) *Expr {
	if left.Op == Constant && right.Op != Constant || left.Only == NoColumn && right.Only != NoColumn {
		operator, left, right = mirrored[operator], right, left
	}
	t := b.comparedAs(operator, left, right, at)
	e := comparison(operator, b.operand(left, t), b.operand(right, t))
	if join, isEquality := map[string]Op{"=": Or, "<>": And}[operator]; isEquality {
		for _, value := range otherSpellings(left, right) {
			e = connect(join, e, comparison(operator, left, constant(column.Mixed, value)))
		}
	}
	return e
}

// comparison compares two values of one type.
func comparison(operator string, left, right *Expr) *Expr {
	f := function.Comparison(operator)
	if left.Type == column.Text && operator == "=" && right.Op == Constant && !right.Value.IsNull() {
		f = function.EqualText(right.Value.Bytes)
	}
	return fold(&Expr{Op: Call, Type: column.Bool, Func: f, Args: []*Expr{left, right}, at: left.at})
}

// bound binds what something is compared with. That may be a time beyond the range of times, such as timestamptz 'infinity'.
func (b *binder) bound(s *scope, node *ast.Node) *Expr {
	if cast := node.GetTypeCast(); cast.GetArg().GetAConst() != nil || cast.GetArg().GetParamRef() != nil {
		t, arg := typeNames[lastName(cast.TypeName.Names)], b.expr(s, cast.Arg)
		if (t == column.Time || t == column.LocalTime) && len(cast.TypeName.ArrayBounds) == 0 && arg.Type == column.Unknown && !arg.Value.IsNull() {
			if _, err := function.Convert(arg.Value, t); err != nil {
				return b.operand(arg, column.Time)
			}
		}
	}
	return b.expr(s, node)
}

// operand converts one side of a comparison.
func (b *binder) operand(e *Expr, t column.Type) *Expr {
	if t == column.Time && (e.Type == column.Unknown || e.Type == column.Date) && !e.Value.IsNull() && b.relativeTime(e, t) == nil {
		bound, err := function.Bound(e.Value.Text(nil), b.zone())
		b.check(err, e.at)
		return literal(bound)
	}
	return b.convert(e, t)
}

// comparedAs returns the type that two operands are compared in.
func (b *binder) comparedAs(operator string, left, right *Expr, at int) column.Type {
	isEquality := operator == "=" || operator == "<>"
	for range 2 {
		switch l, r := left.Type, right.Type; {
		case l == column.Mixed && r == column.Unknown && !isEquality && isNumeral(right) && (left.field == nil || left.field.Kinds == 0 || hasHeldNumbers(left.field)):
			return function.Number // as it was before the field held anything else
		case l == column.Mixed && (r == column.Unknown || r == column.Text):
			return column.Text
		case l == column.Mixed && r == column.Mixed && isEquality && left.field != nil && right.field != nil && left.field != right.field:
			return column.Text // so that 1 goes on equalling "1", as it does while either field has one type
		case l == column.Mixed && r == column.Bool:
			return column.Bool
		case isLoose(left) && (r == column.Inet || r == column.JSON && !isLoose(right)):
			return r
		case isLoose(left) && r.IsArray() && r.Element().IsNumber():
			return column.Mixed.Array()
		case isLoose(left) && r.IsArray():
			return r
		case isLoose(left) && isLongInteger(right):
			return column.Numeric
		case isLoose(left) && r.IsNumber():
			return function.Number
		case l == column.Int && r == column.Numeric && right.Op == Constant && len(right.Value.Bytes) <= 15:
			return column.Float // which is exact enough for so few digits, and far quicker
		}
		left, right = right, left
	}
	t, ok := common(left.Type, right.Type)
	if !ok || t == column.Mixed && left.Type != right.Type {
		b.fail(at, "type_mismatch", "cannot compare %v with %v; cast one of them, as in x::%v", left.Type, right.Type, right.Type)
	}
	return cmp.Or(t, column.Text)
}

func isNumeral(e *Expr) bool {
	if e.Value.IsNull() {
		return false
	}
	_, err := function.Convert(e.Value, function.Number)
	return err == nil
}

// in binds IN as one look-up for each type that its constants are compared in, and a comparison for each other item.
func (b *binder) in(subject *Expr, items []*Expr, at int) *Expr {
	const few = 8 // texts, which indexes can look up one by one
	var tests []*Expr
	var types []column.Type
	lists := map[column.Type][]column.Value{}
	for _, item := range items {
		t := b.comparedAs("=", subject, item, at)
		if item.Op != Constant || len(items) == 1 || t == column.Text && len(items) <= few || otherSpellings(subject, item) != nil {
			tests = append(tests, b.compare("=", subject, item, at))
			continue
		}
		if !slices.Contains(types, t) {
			types = append(types, t)
		}
		lists[t] = append(lists[t], b.known(b.operand(item, t), "an item of IN"))
	}
	for _, t := range types {
		tests = append(tests, fold(&Expr{Op: Call, Type: column.Bool, Func: function.In(lists[t]), List: lists[t], Args: []*Expr{b.operand(subject, t)}}))
	}
	return connect(Or, tests...)
}
