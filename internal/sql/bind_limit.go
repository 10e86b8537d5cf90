package sql

import (
	"cmp"
	"math"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
)

// count binds LIMIT or OFFSET, which may read subqueries and enclosing queries. It is NULL if there is none.
func (b *binder) count(s *scope, node *ast.Node, clause string) *Expr {
	if node == nil {
		return null(column.Int)
	}
	e := b.cast(b.plain(b.expr(&scope{outer: s.outer}, node), clause), column.Int)
	if e = b.call(function.RowCount(clause), e); !e.contains(Subquery) && !e.contains(Outer) || e.contains(volatileCall) {
		e.at = b.position(node)
		b.known(e, clause)
	}
	return e
}

// limited applies OFFSET and LIMIT to what last makes of a step's rows, and returns the step that then is the last.
// Unless they are constants, the rows are numbered and then filtered.
func (b *binder) limited(step, last *Step, offset, limit *Expr, withTies bool) *Step {
	number := func(n int64) *Expr { return literal(column.IntValue(n)) }
	offset = coalesce(column.Int, []*Expr{offset, number(0)})
	unlimited := limit.Op == Constant && limit.Value.IsNull()
	var conditions []*Expr
	if offset.Op != Constant {
		conditions = append(conditions, comparison(">", ranking("row_number", last, 0), offset))
	}
	if !unlimited && (withTies || limit.Op != Constant || offset.Op != Constant) {
		rank := ranking(map[bool]string{true: "rank", false: "row_number"}[withTies], last, 0)
		end := coalesce(column.Int, []*Expr{b.scalar("+", []*Expr{offset, limit}, b.at), number(math.MaxInt64)})
		if conditions, unlimited = append(conditions, comparison("<=", rank, end)), true; withTies && (limit.Op != Constant || limit.Value.Word == 0) {
			conditions = append(conditions, b.call(function.IsDistinct(), limit, number(0)))
		}
	}
	if conditions != nil {
		step = b.keep(step, last, conditions...)
	}
	if step.Offset, step.Limit = offset.Value.Word, NoLimit; !unlimited {
		step.Limit = limit.Value.Word
	}
	return step
}

// limitNumbered spares a step that keeps the first of some numbered rows the sorting of the rest, once it is known how many.
func limitNumbered(s *Step) {
	w := s.Input
	if w == nil || w.Kind != Window || w.Partitions > 0 || len(w.Windows) != 1 || w.Windows[0].Func == nil || w.Windows[0].Func.Name != "row_number" {
		return
	}
	for _, e := range s.Where {
		if !e.IsBound() || !e.Calls("<=") || e.Args[0].Op != Column || e.Only != len(w.Exprs) || e.Args[1].Type != column.Int {
			continue
		} else if most := e.Args[1].Value.Word; most >= 0 && most <= math.MaxInt32 && !w.Input.isLimited() {
			s.Input = w.copy()
			s.Input.Origin, s.Input.Input = cmp.Or(w.Origin, w), w.Input.copy()
			s.Input.Input.Origin, s.Input.Input.Limit = cmp.Or(w.Input.Origin, w.Input), most
			return
		}
	}
}
