package sql

import (
	"strconv"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
)

// maxExprSize bounds an expression after BETWEEN, CASE and the like have repeated parts of it.
const maxExprSize = 500_000

func (b *binder) expr(s *scope, node *ast.Node) *Expr {
	at := b.position(node)
	b.descend(at)
	defer b.ascend()
	e := b.unlocated(s, node, at)
	if e.size > maxExprSize {
		b.fail(at, "too_deep", "an expression has more than %d parts", maxExprSize)
	}
	b.build(1, at)
	located := *e
	located.at = at
	return &located
}

func (b *binder) exprs(s *scope, nodes []*ast.Node) []*Expr {
	exprs := make([]*Expr, len(nodes))
	for i, node := range nodes {
		exprs[i] = b.expr(s, node)
	}
	return exprs
}

func (b *binder) unlocated(s *scope, node *ast.Node, at int) *Expr {
	switch n := node.Node.(type) {
	case *ast.Node_ColumnRef:
		return b.reference(s, n.ColumnRef, at)
	case *ast.Node_AConst:
		return b.constant(n.AConst)
	case *ast.Node_ParamRef:
		return b.param(int(n.ParamRef.Number), at)
	case *ast.Node_TypeCast:
		return b.typeCast(s, n.TypeCast)
	case *ast.Node_AArrayExpr:
		return b.arrayOf(s, n.AArrayExpr, column.Unknown)
	case *ast.Node_AExpr:
		return b.operation(s, n.AExpr, at)
	case *ast.Node_FuncCall:
		return b.funcCall(s, n.FuncCall, at)
	case *ast.Node_SubLink:
		return b.subLink(s, n.SubLink, at)
	case *ast.Node_GroupingFunc:
		return finish(&Expr{Op: groupingCall, Type: column.Int, Args: b.exprs(s, n.GroupingFunc.Args)})
	case *ast.Node_BoolExpr:
		return b.logic(s, n.BoolExpr)
	case *ast.Node_NullTest:
		return b.nullTest(s, n.NullTest)
	case *ast.Node_AIndirection:
		return b.subscripted(s, n.AIndirection, at)
	case *ast.Node_BooleanTest:
		return b.truthTest(s, n.BooleanTest)
	case *ast.Node_CaseExpr:
		return b.caseExpr(s, n.CaseExpr)
	case *ast.Node_CoalesceExpr:
		args := b.exprs(s, n.CoalesceExpr.Args)
		return coalesce(b.unify(args, "COALESCE"), args)
	case *ast.Node_MinMaxExpr:
		name, args := b.label(node), b.exprs(s, n.MinMaxExpr.Args)
		for i, arg := range args {
			args[i] = b.comparable(arg)
		}
		return b.call(function.Extreme(name, b.unify(args, name)), args...)
	case *ast.Node_SqlvalueFunction:
		return b.keywordValue(s, n.SqlvalueFunction, at)
	case *ast.Node_CollateClause:
		collation := lastName(n.CollateClause.Collname)
		b.refuse(collation != "C" && collation != "POSIX" && collation != "default", "the collation "+fault.Quote(collation), at)
		e := b.expr(s, n.CollateClause.Arg)
		if e.Type.IsArray() {
			return e
		}
		return b.coerce(e, column.Text)
	}
	b.refuse(true, featureName(node), at)
	return nil
}

// constant binds a literal. Quoted text has no type until it is used.
func (b *binder) constant(c *ast.A_Const) *Expr {
	switch value := c.Val.(type) {
	case *ast.A_Const_Ival:
		return literal(column.IntValue(int64(value.Ival.Ival)))
	case *ast.A_Const_Boolval:
		return literal(column.BoolValue(value.Boolval.Boolval))
	case *ast.A_Const_Sval:
		return constant(column.Unknown, column.TextValue(value.Sval.Sval))
	case *ast.A_Const_Fval:
		digits := strings.ReplaceAll(value.Fval.Fval, "_", "")
		base := 10 * int(column.Bit(!strings.ContainsAny(digits, "xXoObB")))
		if n, err := strconv.ParseInt(digits, base, 64); err == nil {
			return literal(column.IntValue(n))
		}
		number, err := function.Convert(column.TextValue(digits), column.Numeric)
		b.check(err, int(c.Location))
		return literal(number)
	}
	b.refuse(!c.Isnull, "a bit string", int(c.Location))
	return null(column.Unknown)
}

func (b *binder) condition(s *scope, node *ast.Node) *Expr {
	return b.coerce(b.expr(s, node), column.Bool)
}

func (b *binder) logic(s *scope, n *ast.BoolExpr) *Expr {
	args := make([]*Expr, len(n.Args))
	for i, node := range n.Args {
		args[i] = b.condition(s, node)
	}
	switch n.Boolop {
	case ast.BoolExprType_AND_EXPR:
		return connect(And, args...)
	case ast.BoolExprType_OR_EXPR:
		return connect(Or, args...)
	}
	return b.negateIf(true, args[0])
}

func connect(op Op, args ...*Expr) *Expr {
	if len(args) == 1 {
		return args[0]
	}
	return finish(&Expr{Op: op, Type: column.Bool, Args: args})
}

func coalesce(t column.Type, args []*Expr) *Expr {
	for len(args) > 1 && args[0].Op == Constant && args[0].Value.IsNull() {
		args = args[1:]
	}
	if args[0].Op == Constant {
		return args[0]
	}
	return finish(&Expr{Op: Coalesce, Type: t, Args: args})
}

func (b *binder) negateIf(negate bool, e *Expr) *Expr {
	if !negate {
		return e
	}
	return b.call(function.Not(), e)
}

func (b *binder) truthTest(s *scope, n *ast.BooleanTest) *Expr {
	e := b.condition(s, n.Arg)
	switch kind := n.Booltesttype; kind {
	case ast.BoolTestType_IS_UNKNOWN, ast.BoolTestType_IS_NOT_UNKNOWN:
		return b.negateIf(kind == ast.BoolTestType_IS_NOT_UNKNOWN, b.call(function.IsNull(), e))
	default:
		wanted := literal(column.BoolValue(kind == ast.BoolTestType_IS_TRUE || kind == ast.BoolTestType_IS_NOT_TRUE))
		return b.negateIf(kind == ast.BoolTestType_IS_TRUE || kind == ast.BoolTestType_IS_FALSE, b.call(function.IsDistinct(), e, wanted))
	}
}

func (b *binder) caseExpr(s *scope, n *ast.CaseExpr) *Expr {
	var subject *Expr
	if n.Arg != nil {
		subject = b.expr(s, n.Arg)
	}
	var conditions, results []*Expr
	for _, node := range n.Args {
		when := node.GetCaseWhen()
		if subject == nil {
			conditions = append(conditions, b.condition(s, when.Expr))
		} else {
			conditions = append(conditions, b.compare("=", subject, b.expr(s, when.Expr), int(when.Location)))
		}
		results = append(results, b.expr(s, when.Result))
	}
	if results = append(results, null(column.Unknown)); n.Defresult != nil {
		results[len(conditions)] = b.expr(s, n.Defresult)
	}
	e := &Expr{Op: Case, Type: b.unify(results, "CASE")}
	for i, condition := range conditions {
		e.Args = append(e.Args, condition, results[i])
	}
	e.Args = append(e.Args, results[len(conditions)])
	return finish(e)
}

func (b *binder) now() *Expr {
	if b.ofRollup {
		b.failMutable()
	} else if b.events != nil {
		now := b.events.column(NowName, column.Time, nil)
		now.name = "now()"
		return now
	}
	return literal(column.Value{Type: column.Time, Word: b.Now.UnixNano()})
}

var sameKeyword = map[string]string{"user": "current_user", "current_role": "current_user", "current_catalog": "current_database"}

// keywordValue binds CURRENT_DATE and the like. The others, such as user, are fields if there are such, and else the session's functions.
func (b *binder) keywordValue(s *scope, n *ast.SQLValueFunction, at int) *Expr {
	switch n.Op {
	case ast.SQLValueFunctionOp_SVFOP_CURRENT_TIMESTAMP:
		return b.now()
	case ast.SQLValueFunctionOp_SVFOP_LOCALTIMESTAMP:
		return b.cast(b.now(), column.LocalTime)
	case ast.SQLValueFunctionOp_SVFOP_CURRENT_TIMESTAMP_N:
		return b.call(function.Fit(column.Time, int64(n.Typmod), 0), b.now())
	case ast.SQLValueFunctionOp_SVFOP_CURRENT_DATE:
		return b.cast(b.now(), column.Date)
	}
	parts := b.names(n.Location, 1)
	if keyword := strings.ToLower(parts[0].text); b.Functions != nil && b.resolve(s, parts) == nil {
		for _, name := range []string{keyword, sameKeyword[keyword]} {
			if b.Functions(name) != nil {
				return b.scalar(name, nil, at)
			}
		}
	}
	b.refuse(n.Op != ast.SQLValueFunctionOp_SVFOP_USER && b.resolve(s, parts) == nil, strings.ToUpper(parts[0].text)+" in this form", at)
	return b.columnRef(s, parts, at).expr
}
