package sql

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
)

var typeNames = map[string]column.Type{
	"bool": column.Bool, "int8": column.Int, "int4": column.Int, "int2": column.Int, "float8": column.Float, "float4": column.Float,
	"numeric": column.Numeric, "text": column.Text, "varchar": column.Text, "json": column.JSON, "jsonb": column.JSON,
	"timestamptz": column.Time, "timestamp": column.LocalTime, "date": column.Date, "interval": column.Interval,
}

// castNames are the further types that a value can be cast to.
var castNames = map[string]column.Type{
	"oid": column.Int, "name": column.Text, "char": column.Text, "bpchar": column.Text, "uuid": column.Text,
	"int2vector": column.Int.Array(), "oidvector": column.Int.Array(), "inet": column.Inet, "cidr": column.Inet, "sketch": column.Sketch, "hll": column.HLL,
}

func (b *binder) typeCast(s *scope, n *ast.TypeCast) *Expr {
	return b.castTo(s, n, func() *Expr { return b.expr(s, n.Arg) })
}

// castTo calls arg for the value to cast, unless that is an ARRAY whose elements are cast instead.
func (b *binder) castTo(s *scope, n *ast.TypeCast, arg func() *Expr) *Expr {
	name, at := lastName(n.TypeName.Names), int(n.TypeName.Location)
	name, isArray := strings.CutPrefix(name, "_") // as the catalog spells an array type
	isArray = isArray || len(n.TypeName.ArrayBounds) > 0
	t := max(typeNames[name], castNames[name])
	if t == column.Unknown || !isArray && typeNames[name] == column.Unknown && len(n.TypeName.Typmods) == 0 && b.Functions != nil && b.Functions(name) != nil {
		return b.foreignCast(arg(), name, isArray, at)
	}
	b.refuse(isArray && t.IsArray(), "an array of arrays", at)
	var e *Expr
	switch list := n.Arg.GetAArrayExpr(); {
	case isArray && list != nil:
		e = b.arrayOf(s, list, t)
	case isArray:
		e = b.cast(arg(), t.Array())
	case t == column.Interval && len(n.TypeName.Typmods) > 0:
		return b.intervalIn(arg(), n.TypeName.Typmods, at)
	default:
		if e = arg(); t.IsArray() && e.Type == column.Unknown && !e.Value.IsNull() { // a vector's text is 1 2 3
			e = constant(e.Type, column.TextValue("{"+strings.Join(strings.Fields(strings.Trim(string(e.Value.Bytes), "{}")), ",")+"}"))
		}
		if inner := n.Arg.GetTypeCast(); inner != nil && t == column.Text && e.Type == column.Int {
			if from := lastName(inner.TypeName.Names); strings.HasPrefix(from, "reg") { // 'logs'::regclass is an OID, whose text is its name
				e = b.foreignCast(e, from, false, at)
			}
		}
		if name == "uuid" {
			return b.call(function.UUID(function.OnFailure(isLoose(e))), b.cast(e, t))
		}
		e = b.cast(e, t)
	}
	f := b.restriction(name, t, n.TypeName.Typmods, at)
	if f == nil {
		return e
	} else if isArray {
		f = function.EachElement(f)
	}
	return b.call(f, e)
}

// restriction returns the function that holds a value to a type's size or form, or nil if any value will do.
func (b *binder) restriction(name string, t column.Type, modifiers []*ast.Node, at int) *function.Scalar {
	isTime := t == column.Time || t == column.LocalTime
	least := column.Bit(!isTime)
	size := [2]int64{map[string]int64{"int4": 32, "int2": 16, "char": 1}[name]}
	for i, modifier := range modifiers {
		b.refuse(t != column.Numeric && (i > 0 || name != "varchar" && name != "bpchar" && !isTime) || i > 1, "this form of the type "+name, at)
		if size[i] = int64(modifier.GetAConst().GetIval().GetIval()); size[0] < least {
			b.fail(at, "invalid_value", "the size of %s must be at least %d", name, least)
		}
	}
	switch {
	case name == "uuid":
		return function.UUID(function.Fail)
	case name == "cidr":
		return function.CIDR()
	case size[0] == 0 && len(modifiers) == 0:
		return nil
	}
	return function.Fit(t, size[0], size[1])
}

// intervalFields names the bits by which PostgreSQL's grammar says what follows an interval, as in interval '5' minute.
var intervalFields = map[int32]string{1 << 1: "month", 1 << 2: "year", 1 << 3: "day", 1 << 10: "hour", 1 << 11: "minute", 1 << 12: "second"}

func (b *binder) intervalIn(e *Expr, modifiers []*ast.Node, at int) *Expr {
	unit := intervalFields[modifiers[0].GetAConst().GetIval().GetIval()]
	b.refuse(unit == "" || len(modifiers) > 1 || e.Type != column.Unknown || !isNumeral(e), "this form of the type interval", at)
	e = b.cast(constant(e.Type, column.TextValue(string(e.Value.Bytes)+" "+unit)), column.Interval)
	if unit == "second" {
		return e
	}
	return b.scalar("date_trunc", []*Expr{literal(column.TextValue(unit)), e}, at)
}

// foreignCast casts to a type that the engine lacks, by the session's function of that name.
func (b *binder) foreignCast(e *Expr, name string, isArray bool, at int) *Expr {
	b.refuse(b.Functions == nil || b.Functions(name) == nil && (!isArray || b.Functions(name+"[]") == nil), "the type "+fault.Quote(name), at)
	if !isArray {
		return b.scalar(name, []*Expr{e}, at)
	} else if b.Functions(name+"[]") != nil {
		return b.scalar(name+"[]", []*Expr{e}, at)
	}
	element := []*Expr{null(e.Type.Element())}
	f := choose(b, name, b.Functions(name), element, at, func(f *function.Scalar) []column.Type { return f.Args })
	return b.call(function.EachElement(f), b.cast(e, element[0].Type.Array()))
}

// relativeTime returns what the literal now, today, yesterday or tomorrow is as a date or time, and nil for anything else.
func (b *binder) relativeTime(e *Expr, to column.Type) *Expr {
	if e.Type != column.Unknown || to != column.Time && to != column.LocalTime && to != column.Date {
		return nil
	}
	word := strings.ToLower(string(e.Value.Bytes))
	if word == "now" {
		return b.cast(b.now(), to)
	} else if i := slices.Index([]string{"yesterday", "today", "tomorrow"}, word); i >= 0 {
		return b.cast(b.scalar("+", []*Expr{b.cast(b.now(), column.Date), literal(column.IntValue(int64(i - 1)))}, e.at), to)
	}
	return nil
}
