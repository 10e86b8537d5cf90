package sql

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
)

func project(source Source, exprs []*Expr) *Step {
	return &Step{Source: source, Exprs: exprs, Limit: NoLimit}
}

// columnsOf returns what a later step reads for these outputs. A literal that has no type yet stays itself.
func columnsOf(outputs []output) (exprs []*Expr) {
	for i, out := range outputs {
		e := out.expr
		if e.Type != column.Unknown {
			e = reference(i, e)
			e.name = quoted(out.name)
		}
		exprs = append(exprs, e)
	}
	return exprs
}

func (b *binder) sameWidth(first, other []output, what string, at int) {
	if len(first) != len(other) {
		b.fail(at, "syntax_error", "each part of %s must have the same number of columns, not %d and %d", what, len(first), len(other))
	}
}

// align converts each column of some rows of expressions to one type, and returns outputs for them.
func (b *binder) align(rows [][]*Expr, names func(int) string, what string) (outputs []output) {
	exprs := make([]*Expr, len(rows))
	for i := range rows[0] {
		like := new(Expr)
		for j, row := range rows {
			if exprs[j], like.fractional = row[i], like.fractional || row[i].isFractional(); !hasHeldNumbers(like.field) {
				like.field = cmp.Or(row[i].field, like.field)
			}
		}
		like.Type, like.name = b.unify(exprs, what), quoted(names(i))
		for j, row := range rows {
			row[i] = exprs[j]
		}
		outputs = append(outputs, output{names(i), finish(like)})
	}
	return outputs
}

func (b *binder) values(lists []*ast.Node, s *scope) (*Step, []output) {
	var rows [][]*Expr
	for _, list := range lists {
		row := b.exprs(s, list.GetList().Items)
		b.checkWidth(len(row), row[0].at)
		for _, e := range row {
			b.plain(e, "VALUES")
		}
		if rows = append(rows, row); len(row) != len(rows[0]) {
			b.fail(row[0].at, "syntax_error", "each row of VALUES must have the same number of values, not %d and %d", len(rows[0]), len(row))
		}
	}
	outputs := b.align(rows, func(i int) string { return fmt.Sprintf("column%d", i+1) }, "VALUES")
	return project(sourceOf(rows), columnsOf(outputs)), outputs
}

// sourceOf returns the source that gives these rows, whose columns each have one type.
func sourceOf(rows [][]*Expr) (source Source) {
	if slices.ContainsFunc(slices.Concat(rows...), func(e *Expr) bool { return e.Op != Constant }) {
		for _, row := range rows {
			source.Union = append(source.Union, project(Source{}, row))
		}
		return source
	}
	source.Rows = &column.Batch{N: len(rows)}
	for i, e := range rows[0] {
		v := column.New(e.Type)
		for _, row := range rows {
			v.Append(row[i].Value)
		}
		source.Rows.Vectors = append(source.Rows.Vectors, v)
	}
	return source
}

// setOperation puts the rows of both sides together. All but UNION ALL then group them, and count each side's.
func (b *binder) setOperation(stmt *ast.SelectStmt, outer *scope) (*Step, []output) {
	what := strings.TrimPrefix(stmt.Op.String(), "SETOP_")
	left, first := b.selectStmt(stmt.Larg, outer)
	right, second := b.selectStmt(stmt.Rarg, outer)
	b.sameWidth(first, second, what, b.keywordAt(what))
	rows := [][]*Expr{columnsOf(first), columnsOf(second)}
	b.hold(len(first)*stepsPerPart, 2*len(first)*bytesPerPart, b.at)
	outputs := b.align(rows, func(i int) string { return first[i].name }, what)
	b.settle(left, first)
	b.settle(right, second)
	union := stmt.Op == ast.SetOperation_SETOP_UNION
	if !union {
		rows[0], rows[1] = append(rows[0], literal(column.BoolValue(true))), append(rows[1], literal(column.BoolValue(false)))
	}
	step := project(Source{Union: append(members(left, rows[0]), members(right, rows[1])...)}, columnsOf(outputs))
	if union && stmt.All {
		return step, outputs
	}
	b.refuse(len(outputs) == 0, what+" of no columns", b.keywordAt(what))
	step.Kind = Group
	result := project(Source{Input: step}, columnsOf(outputs))
	if union {
		return result, outputs
	}
	isLeft := finish(&Expr{Op: Column, Type: column.Bool, Index: len(outputs), name: "left side"})
	var counts [2]*Expr
	for i, side := range []*Expr{isLeft, b.negateIf(true, isLeft)} {
		count := &Aggregate{Func: function.Aggregates(function.CountName)[0], Type: column.Int, Where: []*Expr{side}}
		step.Aggregates = append(step.Aggregates, count)
		counts[i] = reference(len(outputs)+i, finish(&Expr{Op: aggregateCall, Type: column.Int, aggregate: count}))
	}
	zero, copies := literal(column.IntValue(0)), b.call(function.Extreme("least", column.Int), counts[:]...)
	if stmt.Op == ast.SetOperation_SETOP_EXCEPT {
		if copies = b.scalar("-", counts[:], b.at); !stmt.All {
			result.Where = []*Expr{comparison("=", counts[1], zero)}
		}
	}
	if result.Where = append(result.Where, comparison(">", copies, zero)); stmt.All {
		result.Joins = []*Join{{Calls: []*Expr{b.set("generate_series", []*Expr{literal(column.IntValue(1)), copies}, b.at)}}}
	}
	return result, outputs
}

// members returns the steps that give some expressions of one side's rows. If those are just the
// columns of a UNION ALL they are its own, so that the rows of a long chain do not pass through each link.
func members(side *Step, exprs []*Expr) []*Step {
	passes := func(exprs []*Expr) bool {
		for i, e := range exprs {
			if e.Op != Column || e.Index != i {
				return false
			}
		}
		return len(exprs) == len(side.Union[0].Exprs)
	}
	if side.Union != nil && side.Kind == Project && !side.isLimited() && len(side.Where)+len(side.Joins) == 0 && passes(side.Exprs) && passes(exprs) {
		return side.Union
	}
	return []*Step{project(Source{Input: side}, exprs)}
}
