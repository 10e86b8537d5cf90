package sql

import (
	"slices"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

func (b *binder) joinExpr(s *scope, n *ast.JoinExpr) *relation {
	b.descend(b.at)
	defer b.ascend()
	before := s.from
	defer func() { s.from = before }()
	left := b.fromItem(s, n.Larg)
	s.from = join(Inner, before, left)
	kind := map[ast.JoinType]JoinKind{ast.JoinType_JOIN_LEFT: Left, ast.JoinType_JOIN_RIGHT: Right, ast.JoinType_JOIN_FULL: Full}[n.Jointype]
	r := join(kind, left, b.fromItem(s, n.Rarg))
	if s.from = r; n.Quals != nil {
		r.on = factored(conjuncts(b.plain(b.condition(s, n.Quals), "ON")))
	}
	var using []name
	for _, node := range n.UsingClause {
		using = append(using, fromTree(node.GetString_().Sval))
	}
	if n.IsNatural {
		theirs := r.right.names()
		b.spend(len(theirs)*len(left.names()), r.at)
		for _, text := range left.names() {
			if slices.Contains(theirs, text) {
				using = append(using, name{text, true})
			}
		}
	}
	b.merge(r, using)
	if kind.KeepsLeft() {
		r.right.markOptional()
	}
	if kind.KeepsRight() {
		r.left.markOptional()
	}
	if n.JoinUsingAlias != nil {
		if r.named(name{n.JoinUsingAlias.Aliasname, true}) != nil {
			b.fail(r.at, "ambiguous_table", "%s is in FROM twice; give one of them an alias", fault.Quote(n.JoinUsingAlias.Aliasname))
		}
		r.using = &relation{alias: n.JoinUsingAlias.Aliasname, outputs: r.outputs, byName: r.byName}
	}
	if r.alias = n.Alias.GetAliasname(); len(n.Alias.GetColnames()) > 0 {
		r.offer(b.renamed(r.all(), n.Alias.Colnames, r.at))
		r.closed = true
	}
	return r
}

// merge joins on the columns of these names, and makes one column of each pair.
func (b *binder) merge(r *relation, names []name) {
	r.byName = map[string][]output{}
	for _, n := range names {
		left, right := r.left.lookUp(b, n), r.right.lookUp(b, n)
		if len(left) != 1 || len(right) != 1 || r.merges(left[0].name) {
			b.fail(r.at, "unknown_field", "each side of the join must have one column %s, which USING names once", fault.Quote(n.text))
		}
		both := []*Expr{left[0].expr, right[0].expr}
		r.on = append(r.on, b.compare("=", both[0], both[1], r.at))
		merged := output{left[0].name, both[column.Bit(r.kind == Right)]}
		if r.kind == Full {
			merged.expr = coalesce(b.unify(both, "USING"), both)
		} else if t, ok := common(both[0].Type, both[1].Type); ok && t != column.Mixed {
			merged.expr = b.convert(merged.expr, t)
		}
		r.outputs, r.byName[merged.name], r.byName[right[0].name] = append(r.outputs, merged), []output{merged}, []output{merged}
	}
}
