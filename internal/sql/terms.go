package sql

import (
	"math"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

// selected returns the output that a term of ORDER BY or GROUP BY refers to by its number or name, or nil.
func (b *binder) selected(node *ast.Node, outputs []output, clause string) (found *Expr) {
	if c := node.GetAConst(); c != nil {
		place := int(c.GetIval().GetIval())
		if place < 1 || place > len(outputs) {
			b.fail(int(c.Location), "invalid_position", "a constant in %s must be the number of a column, from 1 to %d", clause, len(outputs))
		}
		return outputs[place-1].expr
	}
	if bare, ok := b.bareName(node); ok {
		b.spend(len(outputs)*stepsPerName, b.position(node))
		for _, out := range outputs {
			if !bare.is(out.name) {
				continue
			} else if found != nil && found.ID != out.expr.ID {
				b.fail(b.position(node), "ambiguous_field", "%s %s could mean several columns", clause, fault.Quote(bare.text))
			}
			found = out.expr
		}
	}
	return found
}

// term binds an output that is referred to, or else an expression.
func (b *binder) term(s *scope, node *ast.Node, outputs []output, clause string) *Expr {
	if outputs != nil {
		if e := b.selected(node, outputs, clause); e != nil {
			return b.typed(e)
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

func (b *binder) orderBy(s *scope, terms []*ast.Node, outputs []output) (keys []SortKey) {
	for _, node := range terms {
		term := node.GetSortBy()
		b.refuse(term.SortbyDir == ast.SortByDir_SORTBY_USING, "ORDER BY with USING", int(term.Location))
		key := SortKey{Descending: term.SortbyDir == ast.SortByDir_SORTBY_DESC}
		key.NullsFirst = term.SortbyNulls == ast.SortByNulls_SORTBY_NULLS_FIRST || key.Descending && term.SortbyNulls != ast.SortByNulls_SORTBY_NULLS_LAST
		key.Expr = b.term(s, term.Node, outputs, "ORDER BY")
		b.spend(key.Expr.size*stepsPerPart, key.Expr.at)
		keys = append(keys, key)
	}
	return keys
}

// count binds LIMIT or OFFSET, and returns NoLimit if there is none.
func (b *binder) count(node *ast.Node, clause string) int64 {
	if node == nil {
		return NoLimit
	}
	value := b.known(b.cast(b.expr(new(scope), node), column.Int), clause)
	if value.Word < 0 {
		b.fail(b.position(node), "invalid_value", "%s must not be negative", clause)
	} else if value.IsNull() {
		return NoLimit
	}
	return min(value.Word, math.MaxInt64/4) // so that the two can be added
}

// known returns the value of an expression that must be a constant.
func (b *binder) known(e *Expr, what string) column.Value {
	if e.Op != Constant {
		b.check(e.failure, e.at)
		b.fail(e.at, "not_constant", "%s must be a constant", what)
	}
	return e.Value
}
