package sql

import (
	"slices"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
)

func (b *binder) aggregate(s *scope, n *ast.FuncCall, name string, at int) *Expr {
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
	if a.Func.Check != nil && !slices.ContainsFunc(a.Call.Params, b.isMissing) {
		b.check(a.Func.Check(a.Call.Params), at)
	}
	if n.AggFilter != nil {
		a.Where = append(conjuncts(b.condition(s, n.AggFilter)), a.Where...)
	}
	e := &Expr{Op: aggregateCall, aggregate: a}
	b.checkAggregate(slices.Concat(a.Args, a.Where), n.Over != nil, at)
	if a.Type == function.Any {
		a.Type, e.field = a.Call.Type, args[0].field
	}
	e.Type = a.Type
	return finish(e)
}
