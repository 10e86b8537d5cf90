package sql

import (
	"cmp"
	"slices"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/schema"
)

// maxOutputs leaves room beside every field of a table.
const maxOutputs = 2 * schema.MaxFields

// maxQueryDepth bounds the stack that planning and running a query take. Each link of a UNION, and each WITH query or view that reads another, is a level.
const maxQueryDepth = 5000

// selectStmt binds a query whose names may also be those of an enclosing scope. The outputs
// describe the step's columns; one that is a bare literal has no type until it is settled.
func (b *binder) selectStmt(stmt *ast.SelectStmt, outer *scope) (step *Step, outputs []output) {
	b.hold(stepsPerSelect, 2*bytesPerStep, b.at)
	if b.depth++; b.depth > maxQueryDepth {
		b.fail(b.at, "too_deep", "a chain of UNIONs, WITH queries and views may have %d links; for rows of constants, use VALUES", maxQueryDepth)
	}
	defer func() { b.depth-- }()
	if stmt.IntoClause != nil {
		b.refuse(true, "SELECT INTO", b.keywordAt("INTO"))
	} else if len(stmt.LockingClause) > 0 {
		b.refuse(true, "FOR UPDATE or FOR SHARE", b.keywordAt("FOR"))
	}
	s := &scope{outer: b.with(stmt.WithClause, outer), windows: stmt.WindowClause}
	step, outputs = b.selectBody(s, stmt)
	b.checkUnused(stmt.WithClause, s.outer)
	return step, outputs
}

func (b *binder) selectBody(s *scope, stmt *ast.SelectStmt) (step *Step, outputs []output) {
	switch {
	case len(stmt.ValuesLists) > 0:
		step, outputs = b.values(stmt.ValuesLists, s)
	case stmt.Op != ast.SetOperation_SETOP_NONE:
		step, outputs = b.setOperation(stmt, s.outer)
	default:
		b.from(s, stmt.FromClause)
		return b.clauses(s, stmt, b.targets(s, stmt.TargetList))
	}
	if len(stmt.SortClause) == 0 && stmt.LimitCount == nil && stmt.LimitOffset == nil {
		return step, outputs
	}
	b.settle(step, outputs)
	s.from = b.newRelation(s, "", b.at).reading(Source{Input: step}, outputs)
	return b.clauses(s, stmt, s.from.all())
}

// clauses binds a SELECT as a chain of steps: filter and join, group, window, distinct, and then sort or project.
func (b *binder) clauses(s *scope, stmt *ast.SelectStmt, outputs []output) (*Step, []output) {
	where := b.where(s, stmt.WhereClause)

	// What the later clauses compute is gathered in last. Each step in between rewrites it to read that step's output.
	last := &Step{Order: b.orderBy(s, stmt.SortClause, outputs)}
	offset, limit := b.count(s, stmt.LimitOffset, "OFFSET"), b.count(s, stmt.LimitCount, "LIMIT")
	distinct := len(stmt.DistinctClause) > 0 && stmt.DistinctClause[0].GetNode() == nil
	distinctOn := b.distinctOn(s, stmt.DistinctClause, outputs, last)
	if stmt.HavingClause != nil {
		last.Where = []*Expr{b.condition(s, stmt.HavingClause)} // in one piece, which may be a key
		b.forbid(last.Where, "HAVING", windowCall, SetCall)
	}
	sets := b.groupBy(s, stmt, outputs)
	for _, out := range outputs {
		last.Exprs = append(last.Exprs, out.expr)
	}
	for _, e := range slices.Concat(where, slices.Concat(sets...), last.Where, last.Exprs) {
		b.spend(e.size*stepsPerPart, e.at)
	}

	first := &Step{Limit: NoLimit}
	step, grouped := first, sets != nil || stmt.HavingClause != nil || last.contains(aggregateCall)
	if grouped {
		step = b.group(s, where, sets, last)
		step.Where, last.Where = last.Where, nil
	} else {
		b.forbid(slices.Concat(last.Exprs, order(last.Order)), "a query without GROUP BY", groupingCall)
	}
	step = b.expandSets(b.windows(step, last), last)
	if distinct {
		b.distinct(step, last)
		step = after(step)
	} else if distinctOn > 0 {
		step = b.keep(step, last, comparison("<=", ranking("row_number", last, distinctOn), literal(column.IntValue(1))))
	}
	step = b.limited(step, last, offset, limit, stmt.LimitOption == ast.LimitOption_LIMIT_OPTION_WITH_TIES)
	if step.Exprs, step.Order = last.Exprs, last.Order; len(step.Order) > 0 {
		step.Kind = Sort
	}
	if !grouped {
		b.connect(s, where, first)
	}
	return step, outputs
}

// after returns an empty step that reads another.
func after(input *Step) *Step { return &Step{Source: Source{Input: input}, Limit: NoLimit} }

// settle gives the type text to the outputs that nothing else has typed.
func (b *binder) settle(step *Step, outputs []output) {
	for i := range outputs {
		if outputs[i].expr.Type == column.Unknown {
			outputs[i].expr = b.typed(outputs[i].expr)
			step.Exprs[i] = outputs[i].expr
		}
	}
}

// distinctOn puts the terms of DISTINCT ON at the front of the order, and counts them.
func (b *binder) distinctOn(s *scope, terms []*ast.Node, outputs []output, last *Step) int {
	if len(terms) == 0 || terms[0].GetNode() == nil {
		return 0
	}
	var on []*Expr
	for _, node := range flattened(terms) {
		b.spend((len(on)+len(last.Order))*stepsPerVisit, b.at)
		on = append(on, b.term(s, node, outputs, "DISTINCT ON"))
	}
	matches := func(key SortKey) bool { return slices.ContainsFunc(on, key.Expr.equals) }
	n := 0
	for n < len(last.Order) && matches(last.Order[n]) {
		n++
	}
	for _, e := range on {
		if slices.ContainsFunc(order(last.Order[:n]), e.equals) {
			continue
		} else if n < len(last.Order) {
			b.fail(e.at, "not_grouped", "the terms of DISTINCT ON must come first in ORDER BY")
		}
		last.Order, n = append(last.Order, SortKey{Expr: e}), n+1
	}
	return n
}

func order(keys []SortKey) (exprs []*Expr) {
	for _, key := range keys {
		exprs = append(exprs, key.Expr)
	}
	return exprs
}

var restricted = map[Op]string{
	aggregateCall: "aggregate functions", windowCall: "window functions", SetCall: "functions that give rows", groupingCall: "calls of GROUPING",
}

// forbid fails if one of the expressions has a call of one of these kinds.
func (b *binder) forbid(exprs []*Expr, clause string, ops ...Op) {
	for _, op := range ops {
		for _, e := range exprs {
			for e.contains(op) && e.Op != op {
				e = e.Args[slices.IndexFunc(e.Args, func(arg *Expr) bool { return arg.contains(op) })]
			}
			if e.Op == op {
				b.fail(e.at, "misplaced_function", "%s are not allowed in %s", restricted[op], clause)
			}
		}
	}
}

// plain returns e, which must be a function of one row.
func (b *binder) plain(e *Expr, clause string) *Expr {
	b.forbid([]*Expr{e}, clause, aggregateCall, windowCall, SetCall, groupingCall)
	return e
}

// checkAggregate vets the arguments and the filter of an aggregate, which may have OVER.
func (b *binder) checkAggregate(parts []*Expr, over bool) {
	if b.forbid(parts, "an aggregate function", windowCall, SetCall); over {
		return
	}
	b.forbid(parts, "an aggregate function", aggregateCall, groupingCall)
}

func (b *binder) targets(s *scope, list []*ast.Node) (outputs []output) {
	for _, node := range list {
		target := node.GetResTarget()
		out, at := output{}, int(target.Location)
		switch ref := target.Val.GetColumnRef(); {
		case ref != nil && ref.Fields[len(ref.Fields)-1].GetAStar() != nil:
			all := b.star(s, ref)
			b.hold(0, len(all)*bytesPerPart, at)
			outputs = append(outputs, all...)
		case ref != nil:
			out = b.columnRef(s, b.names(ref.Location, len(ref.Fields)), int(ref.Location))
		default:
			out.expr = b.expr(s, target.Val)
			out.name = b.label(target.Val)
		}
		if out.expr != nil {
			outputs = append(outputs, output{cmp.Or(target.Name, out.name), out.expr})
		}
		b.checkWidth(len(outputs), at)
	}
	return outputs
}

func (b *binder) checkWidth(columns, at int) {
	if columns > maxOutputs {
		b.fail(at, "too_many_columns", "a query may have %d columns", maxOutputs)
	}
}
