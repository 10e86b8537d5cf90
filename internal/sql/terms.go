package sql

import (
	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

// selected returns the output that a term of ORDER BY or GROUP BY refers to by its number or name, or nil.
func (b *binder) selected(node *ast.Node, outputs []output, clause string) (found *output) {
	if c := node.GetAConst(); c != nil {
		place := int(c.GetIval().GetIval())
		if place < 1 || place > len(outputs) {
			b.fail(int(c.Location), "invalid_position", "a constant in %s must be the number of a column, from 1 to %d", clause, len(outputs))
		}
		return &outputs[place-1]
	}
	if bare, ok := b.bareName(node); ok {
		b.spend(len(outputs)*stepsPerName, b.position(node))
		for i, out := range outputs {
			if !bare.is(out.name) {
				continue
			} else if found != nil && found.expr.ID != out.expr.ID {
				b.fail(b.position(node), "ambiguous_field", "%s %s could mean several columns", clause, fault.Quote(bare.text))
			}
			found = &outputs[i]
		}
	}
	return found
}

// term binds an output that is referred to, or else an expression.
func (b *binder) term(s *scope, node *ast.Node, outputs []output, clause string) *Expr {
	if outputs != nil {
		if out := b.selected(node, outputs, clause); out != nil {
			located := *b.typed(out.expr) // the output is the term, and so has its type
			located.at, out.expr = out.expr.at, &located
			return out.expr
		}
	}
	return b.typed(b.expr(s, node))
}

func (b *binder) bareName(node *ast.Node) (name, bool) {
	if ref := node.GetColumnRef(); ref != nil && len(ref.Fields) == 1 {
		return b.names(ref.Location, 1)[0], true
	}
	return name{}, false
}

// flattened returns terms with the values of each row, such as (a, b), in place of it.
func flattened(terms []*ast.Node) (all []*ast.Node) {
	for _, node := range terms {
		if row := node.GetRowExpr(); row != nil && len(row.Args) > 0 {
			all = append(all, flattened(row.Args)...)
		} else {
			all = append(all, node)
		}
	}
	return all
}

func (b *binder) orderBy(s *scope, terms []*ast.Node, outputs []output) (keys []SortKey) {
	for _, node := range terms {
		term := node.GetSortBy()
		b.refuse(term.SortbyDir == ast.SortByDir_SORTBY_USING, "ORDER BY with USING", int(term.Location))
		key := SortKey{Descending: term.SortbyDir == ast.SortByDir_SORTBY_DESC}
		key.NullsFirst = term.SortbyNulls == ast.SortByNulls_SORTBY_NULLS_FIRST || key.Descending && term.SortbyNulls != ast.SortByNulls_SORTBY_NULLS_LAST
		named := outputs
		if term.Node.GetRowExpr() != nil { // whose values are expressions, and which is not NULL even if they are
			named, key.NullsFirst = nil, key.Descending
		}
		for _, part := range flattened([]*ast.Node{term.Node}) {
			key.Expr = b.term(s, part, named, "ORDER BY")
			b.spend(key.Expr.size*stepsPerPart, key.Expr.at)
			keys = append(keys, key)
		}
	}
	return keys
}

// known returns the value of an expression that must be a constant.
func (b *binder) known(e *Expr, what string) column.Value {
	if e.Op != Constant {
		b.check(e.failure, e.at)
		b.fail(e.at, "not_constant", "%s must be a constant", what)
	}
	return e.Value
}
