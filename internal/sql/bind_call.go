package sql

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/schema"
)

func (b *binder) funcCall(s *scope, n *ast.FuncCall, at int) *Expr {
	name := lastName(n.Funcname)
	b.refuse(n.FuncVariadic, "VARIADIC", at)
	switch {
	case function.WindowOf(name) != nil || n.Over != nil && function.Aggregates(name) != nil:
		return b.windowCall(s, n, name, at)
	case function.Sets(name) != nil:
		return b.setCall(s, n, name, at)
	case function.Aggregates(name) != nil:
		return b.aggregate(s, n, name, at)
	case b.scalars(name) == nil && !slices.Contains(function.BoundNames, name):
		b.fail(at, "unknown_function", "the function %s is not supported%s", fault.Quote(name), suggest(name, function.Names()))
	case n.Over != nil || n.AggStar || n.AggDistinct || n.AggFilter != nil || len(n.AggOrder) > 0:
		b.fail(at, "syntax_error", "%s is not an aggregate or window function", name)
	}
	if name == "make_interval" {
		return b.scalar(name, b.named(s, n.Args, function.IntervalArguments), at)
	}
	args := b.arguments(s, name, n.Args)
	switch {
	case (name == "now" || strings.HasSuffix(name, "_timestamp")) && b.scalars(name) == nil && len(args) == 0:
		return b.now()
	case name == "pg_typeof" && len(args) == 1:
		return literal(column.TextValue(longTypeNames.Replace(args[0].Type.String())))
	case name == "age" && len(args) == 1:
		args = []*Expr{b.cast(b.now(), column.Date), args[0]}
	case name == "encode" && len(args) == 2 && isHashCall(n.Args[0]): // which is in hex already
		b.refuse(string(args[1].Value.Bytes) != "hex", "a hash in any encoding but hex", at)
		return args[0]
	case name == "floor" && len(args) == 1:
		if e := b.epochBucket(args[0], at); e != nil {
			return e
		}
	case name == "field" && len(args) == 1:
		wanted := b.known(b.coerce(args[0], column.Text), "the name given to field")
		t := inTable(s, string(wanted.Bytes))
		if t == nil {
			b.fail(at, "misplaced_function", "field() needs a table in its own FROM clause; a view, a subquery or an aggregate table has only the columns that it names")
		}
		return t.field(string(wanted.Bytes))
	case name == function.SearchName && len(args) == 1:
		if b.known(b.coerce(args[0], column.Text), "what search looks for in every field").IsNull() {
			return null(column.Bool)
		}
		return b.searchAll(s, b.coerce(args[0], column.Text), at)
	}
	return b.scalar(name, args, at)
}

// searchAll looks for words in every field of a scope's table, or if it has none, in every column of its FROM clause.
func (b *binder) searchAll(s *scope, words *Expr, at int) *Expr {
	var columns []output
	switch t := inTable(s, AnyField); {
	case s.from == nil:
		b.fail(at, "misplaced_function", "search of every field needs a table in its own FROM clause")
	case t == nil:
		columns = s.from.all()
	case !t.isDeclared():
		return b.scalar(function.SearchName, []*Expr{t.column(AnyField, column.Text, nil), words}, at)
	default:
		for _, name := range t.names() {
			columns = append(columns, output{name, t.field(name)})
		}
	}
	no := literal(column.BoolValue(false))
	var searches []*Expr
	for _, c := range columns {
		if t := c.expr.Type; t != column.Sketch && t != column.HLL && (t != column.Time || c.name != column.TimeName) {
			searches = append(searches, b.scalar(function.SearchName, []*Expr{b.convert(c.expr, column.Text), words}, at))
		}
	}
	return coalesce(column.Bool, []*Expr{connect(Or, append(searches, no)...), no})
}

var longTypeNames = strings.NewReplacer("timestamptz", "timestamp with time zone", "timestamp", "timestamp without time zone")

func isHashCall(node *ast.Node) bool {
	return node.GetFuncCall() != nil && strings.HasPrefix(lastName(node.GetFuncCall().Funcname), "sha")
}

// named binds arguments that may be given by name, and are 0 if left out.
func (b *binder) named(s *scope, nodes []*ast.Node, names []string) []*Expr {
	args := make([]*Expr, len(names))
	for i, node := range nodes {
		if named := node.GetNamedArgExpr(); named != nil {
			i, node = slices.Index(names, named.Name), named.Arg
		}
		if i < 0 || i >= len(args) || args[i] != nil {
			b.fail(b.position(node), "syntax_error", "the arguments are %s, each at most once", strings.Join(names, ", "))
		}
		args[i] = b.expr(s, node)
	}
	for i, arg := range args {
		args[i] = cmp.Or(arg, literal(column.IntValue(0)))
	}
	return args
}

func (b *binder) scalar(name string, args []*Expr, at int) *Expr {
	signatures := b.scalars(name)
	if name == "||" && !slices.ContainsFunc(args, func(arg *Expr) bool { return arg.Type.IsArray() }) {
		signatures = slices.DeleteFunc(slices.Clone(signatures), func(f *function.Scalar) bool { return f.Result.IsArray() })
	}
	fromField := len(args) > 0 && isLoose(args[0])
	f := choose(b, name, signatures, args, at, func(f *function.Scalar) []column.Type {
		if extra := len(args) - len(f.Args); f.Variadic && extra > 0 {
			return append(slices.Clone(f.Args), slices.Repeat(f.Args[len(f.Args)-1:], extra)...)
		}
		return f.Args
	})
	if f.ForFields != nil && fromField {
		f = f.ForFields
	}
	if len(args) == 0 { // a kernel takes its number of rows from an argument
		args = []*Expr{literal(column.BoolValue(true))}
	}
	if f.Kernel == nil {
		b.spend(stepsPerPattern, at)
	}
	bound, err := f.Bind(func(arg int) (column.Value, bool) { return args[arg].Value, args[arg].Op == Constant })
	b.check(err, at)
	b.hold(0, bound.Weight, at)
	e := b.call(bound, args...)
	if e.Op == Call && picksFromJSON(name) { // it is as the sender wrote it, and so may be a stray value
		e.field = &schema.Field{Name: e.describe(), Kinds: e.Type.Kind()}
	}
	return e
}

func picksFromJSON(name string) bool {
	return name == "->" || name == "->>" || name == "#>" || name == "#>>" || strings.HasPrefix(name, "json") && strings.Contains(name, "_extract_path")
}

// choose returns the signature that the arguments fit best, and converts them to it.
func choose[F any](b *binder, name string, signatures []F, args []*Expr, at int, types func(F) []column.Type) (best F) {
	least := impossible
	for _, f := range signatures {
		if wanted := types(f); len(wanted) == len(args) {
			total := 0
			for i, arg := range args {
				total += cost(arg, wanted[i])
			}
			if total < least {
				best, least = f, total
			}
		}
	}
	if least == impossible {
		var given []string
		for _, arg := range args {
			given = append(given, arg.Type.String())
		}
		b.fail(at, "type_mismatch", "%s cannot take (%s); check the arguments, or cast them", name, strings.Join(given, ", "))
	}
	for i, t := range types(best) {
		args[i] = b.convert(args[i], t)
	}
	return best
}

// call applies a function that has its kernel to arguments of the right types.
func (b *binder) call(f *function.Scalar, args ...*Expr) *Expr {
	hasTime := func(e *Expr) bool { return e.Type.Element() == column.Time }
	if f.Zoned && b.zone() != nil && (f.Result.Element() == column.Time || slices.ContainsFunc(args, hasTime)) {
		f = f.In(b.zone())
	}
	if f.Volatile { // no two calls are the same
		b.serial, b.hasVolatile = b.serial+1, true
		return finish(&Expr{Op: Call, Type: f.Result, Func: f, Args: args, Index: b.serial})
	}
	return fold(&Expr{Op: Call, Type: f.Result, Func: f, Args: args, at: args[0].at})
}
