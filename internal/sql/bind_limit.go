package sql

import (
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
