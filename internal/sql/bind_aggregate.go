package sql

import (
	"slices"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
)

func (b *binder) aggregate(s *scope, n *ast.FuncCall, name string, at int) *Expr {
	a, args := &Aggregate{Distinct: n.AggDistinct}, b.arguments(s, name, n.Args)
	keys := b.orderBy(s, n.AggOrder, nil)
	switch ordered := function.Aggregates(name)[0].Ordered; {
	case ordered && (!n.AggWithinGroup || len(keys) != 1):
		b.fail(at, "syntax_error", "write %s(…) WITHIN GROUP (ORDER BY value)", name)
	case !ordered && n.AggWithinGroup:
		b.fail(at, "syntax_error", "%s does not take WITHIN GROUP", name)
	case len(args) == 0 && !n.AggStar && !ordered:
		b.fail(at, "syntax_error", "%s needs an argument", name)
	case ordered:
		args, a.Call.Descending = append([]*Expr{keys[0].Expr}, args...), keys[0].Descending
	case len(args) == 1 && (name == function.MinName || name == function.MaxName):
		args[0] = b.comparable(args[0])
	case len(args) == 1 && name == function.CountName && !a.Distinct: // only whether there is a value needs reading
		a.Where, args = []*Expr{b.negateIf(true, b.call(function.IsNull(), b.typed(args[0])))}, nil
	}
	given := slices.Clone(args)
	if b.chooseAggregate(a, name, args, at); a.Func.Packed {
		b.pack(a, args, given, keys)
	} else if len(args) > 0 {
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
	parts := slices.Concat(a.Args, a.Where, order(keys))
	b.checkAggregate(parts, n.Over != nil)
	if owner := b.aggregated(s, parts); owner != s && n.Over == nil {
		return b.capture(owner, b.aggregate(owner, n, name, at))
	}
	if a.Type == function.Any {
		a.Type, e.field = a.Call.Type, args[0].field
	}
	e.Type = a.Type
	return finish(e)
}

// aggregated returns the query whose rows an aggregate with these parts is of: the innermost whose columns it reads, or else its own.
func (b *binder) aggregated(s *scope, parts []*Expr) *scope {
	owners := map[*scope]bool{}
	for _, part := range parts {
		if part.contains(Column) {
			return s
		} else if part.contains(Outer) {
			part.each(func(e *Expr) {
				if e.Op == Outer {
					owners[b.captures[e.Index].owner] = true
				}
			})
		}
	}
	for owner := s; owner != nil; owner = owner.outer {
		if owners[owner] {
			return owner
		}
	}
	return s
}

func (b *binder) chooseAggregate(a *Aggregate, name string, args []*Expr, at int) {
	a.Func = choose(b, name, function.Aggregates(name), args, at, func(f *function.Aggregate) []column.Type { return f.Args })
	a.Type = a.Func.Result
}

// pack makes one value of an aggregate's arguments and sort keys. given has the arguments before they were converted.
func (b *binder) pack(a *Aggregate, args, given []*Expr, keys []SortKey) {
	if a.Distinct && keys == nil { // as in PostgreSQL, which sorts to find the repeats
		keys = []SortKey{{Expr: b.typed(given[0])}}
	}
	row := slices.Clone(args)
	for i := 0; a.Func.KeepsOrder && i < len(keys); i++ {
		key := keys[i].Expr
		b.spend(len(row)*stepsPerVisit, key.at)
		place := slices.IndexFunc(row, key.equals)
		if same := slices.IndexFunc(given, key.equals); a.Distinct && place < 0 && same < 0 && key.Op != Constant {
			b.fail(key.at, "not_grouped", "in an aggregate with DISTINCT, the terms of ORDER BY must be among the arguments")
		} else if a.Distinct && key.Type == column.Mixed { // or 1 and "1" would be two texts
			place = max(place, same)
		}
		if place < 0 {
			place, row = len(row), append(row, key)
		}
		a.Call.Order = append(a.Call.Order, function.SortOrder{Place: place, Descending: keys[i].Descending, NullsFirst: keys[i].NullsFirst})
	}
	a.Args, a.Call.Type = []*Expr{b.call(function.Row(), row...)}, column.Mixed.Array()
}
