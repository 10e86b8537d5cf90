package sql

import (
	"cmp"
	"math"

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
func (b *binder) arrayOfRows(s *scope, plan *Step, value *Expr, at int) *Expr {
	a, args := new(Aggregate), []*Expr{value}
	b.refuse(value.Type.IsArray(), "an array of arrays", at)
	b.chooseAggregate(a, function.ArrayAggName, args, at)
	b.pack(a, args, args, nil)
	group := after(plan)
	group.Kind, group.Aggregates = Group, []*Aggregate{a}
	result := reference(0, finish(&Expr{Op: aggregateCall, Type: a.Type, aggregate: a}))
	rows := b.subquery(s, OneValue, a.Type, project(Source{Input: group}, []*Expr{result}))
	return coalesce(a.Type, []*Expr{rows, literal(column.ArrayOf(a.Type.Element()))})
}

// subscripted binds a[n], a[from:to] and j['key'].
func (b *binder) subscripted(s *scope, n *ast.A_Indirection, at int) *Expr {
	e := b.typed(b.expr(s, n.Arg))
	for _, node := range n.Indirection {
		if field := node.GetString_(); field != nil && e.Type == column.JSON { // as of a record
			e = b.convert(b.scalar("jsonb_extract_path", []*Expr{e, literal(column.TextValue(field.Sval))}, at), column.Mixed)
			continue
		}
		index := node.GetAIndices()
		b.refuse(index == nil, "a field of a value in brackets (for JSON, use ->)", at)
		end := func(node *ast.Node, otherwise int64) *Expr {
			if node == nil {
				return literal(column.IntValue(otherwise))
			}
			return b.cast(b.expr(s, node), column.Int)
		}
		switch {
		case e.Type.IsArray() && index.IsSlice:
			e = b.scalar(function.SliceName, []*Expr{e, end(index.Lidx, 1), end(index.Uidx, math.MaxInt64)}, at)
		case e.Type.IsArray():
			b.refuse(len(n.Indirection) > 1, "an array of several dimensions", at)
			e = b.scalar(function.SubscriptName, []*Expr{e, end(index.Uidx, 0)}, at)
		case e.Type != column.JSON && !isLoose(e):
			b.fail(at, "type_mismatch", "%s is %v, and only arrays and jsonb have subscripts", e.describe(), e.Type)
		default:
			b.refuse(index.IsSlice, "a slice of jsonb (cast it to an array, as in x::text[])", at)
			if key := b.expr(s, index.Uidx); key.Type == column.Int {
				e = b.scalar("->", []*Expr{e, key}, at)
			} else {
				e = b.scalar("jsonb_extract_path", []*Expr{e, key}, at)
			}
		}
	}
	return e
}

// anyOrAll binds x op ANY(array) and x op ALL(array).
func (b *binder) anyOrAll(operator string, all bool, subject, array *Expr, at int) *Expr {
	loose := array.Type == column.Unknown || array.Type == column.JSON
	switch {
	case array.Type == column.Unknown && array.Value.IsNull() && function.IsComparison(operator) && !subject.Type.IsArray():
		array = b.convert(array, cmp.Or(subject.Type, column.Text).Array())
	case array.Type == column.Unknown:
		array = b.convert(array, column.Text.Array())
	case !array.Type.IsArray():
		array = b.coerce(array, column.Mixed.Array())
	}
	if array.Op != Constant {
		return b.anyElement(operator, all, subject, array, at)
	} else if array.Value.IsNull() {
		b.infer(subject, array.Type.Element())
		return null(column.Bool)
	} else if array.Value.Len() == 0 {
		return literal(column.BoolValue(all))
	}
	// A known array is a list, which indexes can serve.
	items := make([]*Expr, array.Value.Len())
	for i := range items {
		b.hold(stepsPerName, bytesPerPart, at)
		if items[i] = literal(array.Value.At(i)); loose && items[i].Type == column.Text {
			items[i] = constant(column.Unknown, items[i].Value)
		}
		items[i].at = array.at
	}
	if operator == "=" && !all || operator == "<>" && all {
		return b.negateIf(all, b.in(subject, items, at))
	}
	for i, item := range items {
		b.build(1, at)
		items[i] = b.coerce(b.binary(operator, subject, item, at), column.Bool)
	}
	return connect(map[bool]Op{true: And, false: Or}[all], items...)
}

// anyElement is anyOrAll for an array that varies. ALL is that no element fails.
func (b *binder) anyElement(operator string, all bool, subject, array *Expr, at int) *Expr {
	element := finish(&Expr{Op: Column, Type: array.Type.Element(), name: "an element", at: at})
	operator, negated := withoutNegation(operator)
	var test *function.Scalar
	var t column.Type
	if function.IsComparison(operator) {
		test, t = function.Comparison(operator), b.comparedAs(operator, subject, element, at)
		subject = b.operand(subject, t)
	} else {
		call := b.operator(operator, at, subject, element)
		b.refuse(call.Type != column.Bool || call.Op != Call, "ANY or ALL with the operator "+operator, at)
		test, subject, t = call.Func, call.Args[0], call.Args[1].Type
	}
	if b.refuse(t.IsArray(), "an array of arrays", at); t == function.Number {
		array = b.call(function.EachElement(function.Cast(element.Type, t, function.GiveNull)), array)
	} else {
		array = b.convert(array, t.Array())
	}
	return b.negateIf(all, b.call(function.AnyElement(test, all == negated), subject, array))
}
