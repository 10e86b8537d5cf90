package sql

import (
	"slices"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
)

// maxGroupingSets bounds what CUBE and the like expand to. Each set reads the table again.
const maxGroupingSets = 256

// groupBy returns the keys of each grouping set, or nil without GROUP BY.
func (b *binder) groupBy(s *scope, stmt *ast.SelectStmt, outputs []output) [][]*Expr {
	if len(stmt.GroupClause) == 0 {
		return nil
	}
	sets := b.combinations(s, stmt.GroupClause, outputs)
	if !stmt.GroupDistinct {
		return sets
	}
	var distinct [][]*Expr
	for _, set := range sets {
		b.spend(len(distinct)*len(set)*len(set), b.at)
		if !slices.ContainsFunc(distinct, func(other []*Expr) bool { return within(set, other) && within(other, set) }) {
			distinct = append(distinct, set)
		}
	}
	return distinct
}

func within(some, all []*Expr) bool {
	return !slices.ContainsFunc(some, func(e *Expr) bool { return !slices.ContainsFunc(all, e.equals) })
}

// combinations returns the sets that take one of the sets of each term.
func (b *binder) combinations(s *scope, terms []*ast.Node, outputs []output) [][]*Expr {
	sets := [][]*Expr{nil}
	for _, node := range terms {
		sets = b.product(sets, b.groupingTerm(s, node, outputs), b.position(node))
	}
	return sets
}

func (b *binder) product(sets, others [][]*Expr, at int) (all [][]*Expr) {
	if len(sets)*len(others) > maxGroupingSets {
		b.fail(at, "too_complex", "GROUP BY may have %d grouping sets", maxGroupingSets)
	}
	for _, set := range sets {
		b.spend(len(set)*len(others), at)
		for _, other := range others {
			all = append(all, slices.Concat(set, other))
		}
	}
	return all
}

// groupingTerm prefers a column of the source to an output of the same name, unlike orderBy.
func (b *binder) groupingTerm(s *scope, node *ast.Node, outputs []output) (sets [][]*Expr) {
	if row := node.GetRowExpr(); row != nil && row.RowFormat == ast.CoercionForm_COERCE_IMPLICIT_CAST {
		return b.combinations(s, row.Args, outputs)
	}
	set := node.GetGroupingSet()
	if set == nil {
		if bare, ok := b.bareName(node); ok && s.from != nil && s.from.lookUp(b, bare) != nil {
			outputs = nil
		} else if ok && b.respellings != nil {
			b.noteOutput(node, outputs)
		}
		key := b.term(s, node, outputs, "GROUP BY")
		b.forbid([]*Expr{key}, "GROUP BY", aggregateCall, windowCall, groupingCall)
		return [][]*Expr{{key}}
	}
	if set.Kind != ast.GroupingSetKind_GROUPING_SET_SETS {
		sets = [][]*Expr{nil}
	}
	for _, member := range set.Content {
		switch own := b.groupingTerm(s, member, outputs); set.Kind {
		case ast.GroupingSetKind_GROUPING_SET_ROLLUP:
			sets = append(b.product(sets[:1], own, int(set.Location)), sets...)
		case ast.GroupingSetKind_GROUPING_SET_CUBE:
			sets = b.product(sets, append(own, nil), int(set.Location))
		default:
			sets = append(sets, own...)
		}
		b.product(sets, [][]*Expr{nil}, int(set.Location))
	}
	return sets
}

// group makes the steps that group the rows of a scope, and rewrites last to read the step that it returns.
func (b *binder) group(s *scope, where []*Expr, sets [][]*Expr, last *Step) *Step {
	first, keys, columns := &Step{Limit: NoLimit}, new(Step), places{}
	columns.addAll(keys, slices.Concat(sets...))
	all := slices.Clone(keys.Exprs)
	constants := map[int]bool{} // where the outputs are that are keys, and so NULL in the sets without them
	for _, key := range slices.Concat(sets...) {
		constants[key.at] = constants[key.at] || key.Op == Constant
	}
	var groupings []*Expr
	for _, op := range []Op{aggregateCall, groupingCall} { // in the order of the columns
		last.visit(func(e *Expr) {
			if e.Op != op {
				return
			} else if _, isNew := columns.add(e); isNew && op == aggregateCall {
				keys.Aggregates = append(keys.Aggregates, e.aggregate.clone())
			} else if isNew {
				if groupings = append(groupings, e); !within(e.Args, all) {
					b.fail(e.at, "not_grouped", "each argument of GROUPING must be in GROUP BY")
				}
			}
		})
	}
	last.transform(func(e *Expr) *Expr {
		if place, known := columns[e.ID]; known && (e.Op != Constant || len(sets) > 1 && constants[e.at]) {
			return reference(place, e)
		} else if e.Op == Column {
			b.fail(e.at, "not_grouped", "%s must be in GROUP BY, or inside an aggregate function such as max", e.name)
		}
		return nil
	})
	step := b.expandSets(first, keys)
	step.Kind, step.Exprs, step.Aggregates = Group, keys.Exprs, keys.Aggregates
	if b.connect(s, where, first); len(sets) <= 1 && groupings == nil {
		return after(step)
	}
	result := &Step{Limit: NoLimit}
	for _, set := range append(sets, make([][]*Expr, column.Bit(sets == nil))...) {
		b.hold(stepsPerSelect+len(all)*len(set), (len(all)+len(step.Aggregates))*bytesPerPart, b.at)
		result.Union = append(result.Union, groupingSet(b.clone(step), all, set, groupings))
	}
	return result
}

// groupingSet cuts a step that groups by all keys down to one set, and gives NULL for the other keys.
func groupingSet(step *Step, all, set, groupings []*Expr) *Step {
	result, keys := after(step), step.Exprs
	step.Exprs = nil
	for i, key := range all {
		value := null(key.Type)
		if slices.ContainsFunc(set, key.equals) {
			value, step.Exprs = reference(len(step.Exprs), key), append(step.Exprs, keys[i])
		}
		result.Exprs = append(result.Exprs, value)
	}
	for i, a := range step.Aggregates {
		result.Exprs = append(result.Exprs, reference(len(step.Exprs)+i, finish(&Expr{Op: aggregateCall, Type: a.Type, aggregate: a})))
	}
	for _, call := range groupings {
		var absent int64
		for _, arg := range call.Args {
			absent = absent<<1 | column.Bit(!slices.ContainsFunc(set, arg.equals))
		}
		result.Exprs = append(result.Exprs, literal(column.IntValue(absent)))
	}
	return result
}
