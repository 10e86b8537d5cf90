package sql

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
)

// maxFoldedSize bounds a constant that is worked out while planning, outside the query's account.
const maxFoldedSize = 4 << 10

func (b *binder) funcCall(s *scope, n *ast.FuncCall, at int) *Expr {
	name := lastName(n.Funcname)
	b.refuse(n.FuncVariadic, "VARIADIC", at)
	switch {
	case function.RankingOf(name) != nil:
		return b.ranking(s, n, name, at)
	case function.Aggregates(name) != nil:
		return b.aggregate(s, n, name, at)
	case function.Scalars(name) == nil && name != "now" && name != "field":
		b.fail(at, "unknown_function", "the function %s is not supported%s", fault.Quote(name), suggest(name, function.Names()))
	case n.Over != nil || n.AggStar || n.AggDistinct || n.AggFilter != nil || len(n.AggOrder) > 0:
		b.fail(at, "syntax_error", "%s is not an aggregate or window function", name)
	}
	args := b.exprs(s, n.Args)
	switch {
	case name == "now" && len(args) == 0:
		return b.now()
	case name == "field" && len(args) == 1:
		wanted := b.known(b.coerce(args[0], column.Text), "the name given to field")
		return b.inTable(s, "field()", at).field(string(wanted.Bytes))
	case name == function.SearchName && len(args) == 1:
		if b.known(args[0], "what search looks for in every field").IsNull() {
			return null(column.Bool)
		}
		args = []*Expr{b.inTable(s, "search of every field", at).column(AnyField, column.Text, nil), b.coerce(args[0], column.Text)}
	}
	return b.scalar(name, args, at)
}

func (b *binder) inTable(s *scope, what string, at int) *scope {
	if s.scan == nil {
		b.fail(at, "misplaced_function", "%s needs a table in its own FROM clause", what)
	}
	return s
}

func (b *binder) scalar(name string, args []*Expr, at int) *Expr {
	f := choose(b, name, function.Scalars(name), args, at, func(f *function.Scalar) []column.Type {
		if extra := len(args) - len(f.Args); f.Variadic && extra > 0 {
			return append(slices.Clone(f.Args), slices.Repeat(f.Args[len(f.Args)-1:], extra)...)
		}
		return f.Args
	})
	if f.Kernel == nil {
		b.spend(stepsPerPattern, at)
	}
	bound, err := f.Bind(func(arg int) (column.Value, bool) { return args[arg].Value, args[arg].Op == Constant })
	b.check(err, at)
	return b.call(bound, args...)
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
	return b.fold(&Expr{Op: Call, Type: f.Result, Func: f, Args: args, at: args[0].at})
}

// fold works out a call of constants. One that fails is left to fail when it runs, if it ever does.
func (b *binder) fold(e *Expr) *Expr {
	if slices.ContainsFunc(e.Args, func(arg *Expr) bool { return arg.Op != Constant }) {
		return finish(e)
	}
	args := make([]*column.Vector, len(e.Args))
	room := maxFoldedSize
	for i, arg := range e.Args {
		args[i], room = column.Of(arg.Type, arg.Value), room+len(arg.Value.Bytes)*int(column.Bit(len(e.Args) == 1))
	}
	result, err := e.Func.Call(function.Context{Arena: new(column.Arena), MaxSize: room}, args)
	if err != nil {
		if fault.Is(err, fault.Invalid) {
			e.failure = err
		}
		return finish(e)
	}
	folded := constant(e.Type, result.Value(0))
	folded.at = e.at
	return folded
}

func (b *binder) aggregate(s *scope, n *ast.FuncCall, name string, at int) *Expr {
	b.refuse(n.Over != nil, "the aggregate "+name+" with OVER", at)
	b.refuse(len(n.AggOrder) > 0 && !n.AggWithinGroup, "ORDER BY inside an aggregate", at)
	a, args := &Aggregate{Distinct: n.AggDistinct}, b.exprs(s, n.Args)
	switch ordered := function.Aggregates(name)[0].Ordered; {
	case ordered && (!n.AggWithinGroup || len(n.AggOrder) != 1):
		b.fail(at, "syntax_error", "write %s(fraction) WITHIN GROUP (ORDER BY value)", name)
	case !ordered && n.AggWithinGroup:
		b.fail(at, "syntax_error", "%s does not take WITHIN GROUP", name)
	case len(args) == 0 && !n.AggStar && !ordered:
		b.fail(at, "syntax_error", "%s needs an argument", name)
	case ordered:
		key := b.orderBy(s, n.AggOrder, nil)[0]
		args, a.Call.Descending = append([]*Expr{key.Expr}, args...), key.Descending
	case len(args) == 1 && (name == function.MinName || name == function.MaxName):
		args[0] = b.comparable(args[0])
	case len(args) == 1 && name == function.CountName && !a.Distinct: // only whether there is a value needs reading
		a.Where, args = []*Expr{b.negateIf(true, b.call(function.IsNull(), b.typed(args[0])))}, nil
	}
	a.Func = choose(b, name, function.Aggregates(name), args, at, func(f *function.Aggregate) []column.Type { return f.Args })
	if a.Type = a.Func.Result; len(args) > 0 {
		a.Args, a.Call.Type = args[:1], args[0].Type
		for _, param := range args[1:] {
			a.Call.Params = append(a.Call.Params, b.known(param, "the fraction of "+name))
		}
	}
	if a.Func.Check != nil {
		b.check(a.Func.Check(a.Call.Params), at)
	}
	if n.AggFilter != nil {
		a.Where = append(conjuncts(b.condition(s, n.AggFilter)), a.Where...)
	}
	e := &Expr{Op: aggregateCall, aggregate: a}
	for _, part := range slices.Concat(a.Args, a.Where) {
		b.plain(part, "an aggregate function")
	}
	if a.Type == function.Any {
		a.Type, e.field = a.Call.Type, args[0].field
	}
	e.Type = a.Type
	return finish(e)
}

func (b *binder) ranking(s *scope, n *ast.FuncCall, name string, at int) *Expr {
	r := &Ranking{Name: name, Func: function.RankingOf(name)}
	switch {
	case n.Over == nil:
		b.fail(at, "syntax_error", "%s needs an OVER clause", name)
	case len(n.Args) != int(column.Bit(r.Func.TakesCount)) || n.AggFilter != nil || n.AggDistinct || n.AggStar || len(n.AggOrder) > 0:
		b.fail(at, "syntax_error", "%s takes %d arguments, and nothing else in its brackets", name, column.Bit(r.Func.TakesCount))
	case r.Func.TakesCount:
		r.Count = b.known(b.coerce(b.expr(s, n.Args[0]), column.Int), "the argument of "+name).Word
		if r.Count < 1 || r.Count > math.MaxInt32 {
			b.fail(at, "invalid_argument", "the argument of %s must be above 0", name)
		}
	}
	partition, order := b.windowTerms(s.windows, n.Over, cmp.Or(n.Over.Name, n.Over.Refname))
	for _, e := range b.exprs(s, partition) {
		r.Order = append(r.Order, SortKey{Expr: b.typed(e)})
	}
	r.Partitions, r.Order = len(r.Order), append(r.Order, b.orderBy(s, order, nil)...)
	e := &Expr{Op: rankingCall, Type: r.Func.Result, ranking: r}
	for _, key := range r.Order {
		e.Args = append(e.Args, key.Expr)
	}
	b.forbid(e.Args, rankingCall, "a window's definition")
	return finish(e)
}

// windowTerms returns the PARTITION BY and ORDER BY of a window that may extend a named one.
func (b *binder) windowTerms(named []*ast.Node, w *ast.WindowDef, base string) (partition, order []*ast.Node) {
	const explicitFrame = 1 // PostgreSQL's FRAMEOPTION_NONDEFAULT
	b.refuse(w.FrameOptions&explicitFrame != 0, "a window frame", int(w.Location))
	if base == "" {
		return w.PartitionClause, w.OrderClause
	}
	b.spend(len(named), int(w.Location))
	isBase := func(node *ast.Node) bool { return node.GetWindowDef().Name == base }
	i := slices.IndexFunc(named, isBase)
	if i < 0 {
		b.fail(int(w.Location), "syntax_error", "no window %s", fault.Quote(base))
	} else if again := slices.IndexFunc(named[i+1:], isBase); again >= 0 {
		b.fail(b.position(named[i+1+again]), "syntax_error", "the window %s is defined twice", fault.Quote(base))
	}
	partition, order = b.windowTerms(named[:i], named[i].GetWindowDef(), named[i].GetWindowDef().Refname)
	if len(w.PartitionClause) > 0 || len(order) > 0 && len(w.OrderClause) > 0 {
		b.fail(int(w.Location), "syntax_error", "a window may only add ORDER BY to %s, and only if that has none", fault.Quote(base))
	}
	return partition, slices.Concat(order, w.OrderClause)
}
