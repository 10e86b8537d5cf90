package sql

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

// maxOutputs leaves room beside every field of a table.
const maxOutputs = 2 * schema.MaxFields

// selectStmt binds a SELECT as a chain of steps: filter, group, window, distinct, and then sort or project.
func (b *binder) selectStmt(stmt *ast.SelectStmt) (*Step, []output) {
	b.refuseClauses(stmt)
	s := b.from(stmt.FromClause)
	s.windows = stmt.WindowClause
	step := &Step{Scan: s.scan, Input: s.input, Limit: NoLimit}
	if stmt.WhereClause != nil {
		step.Where = conjuncts(b.plain(b.condition(s, stmt.WhereClause), "WHERE"))
	}
	outputs := b.targets(s, stmt.TargetList)

	// What the later clauses compute is gathered in last. Each step in between rewrites it to read that step's output.
	last := &Step{Order: b.orderBy(s, stmt.SortClause, outputs), Limit: NoLimit}
	for _, out := range outputs {
		last.Exprs = append(last.Exprs, out.expr)
	}
	if stmt.HavingClause != nil {
		last.Where = []*Expr{b.condition(s, stmt.HavingClause)} // in one piece, which may be a key
		b.forbid(last.Where, rankingCall, "HAVING")
	}
	keys := b.groupBy(s, stmt.GroupClause, outputs)
	for _, e := range slices.Concat(step.Where, keys, last.Where, last.Exprs) {
		b.spend(e.size*stepsPerPart, e.at)
	}
	if len(stmt.GroupClause) > 0 || stmt.HavingClause != nil || last.contains(aggregateCall) {
		b.group(step, keys, last)
		step = &Step{Input: step, Where: last.Where, Limit: NoLimit}
		last.Where = nil
	}
	if last.contains(rankingCall) {
		b.window(step, last)
		step = &Step{Input: step, Limit: NoLimit}
	}
	if len(stmt.DistinctClause) > 0 {
		b.distinct(step, last)
		step = &Step{Input: step, Limit: NoLimit}
	}
	if step.Exprs, step.Order = last.Exprs, last.Order; len(step.Order) > 0 {
		step.Kind = Sort
	}
	step.Offset, step.Limit = max(b.count(stmt.LimitOffset, "OFFSET"), 0), b.count(stmt.LimitCount, "LIMIT")
	return step, outputs
}

func (b *binder) refuseClauses(stmt *ast.SelectStmt) {
	operation := map[ast.SetOperation]string{
		ast.SetOperation_SETOP_UNION: "UNION", ast.SetOperation_SETOP_INTERSECT: "INTERSECT", ast.SetOperation_SETOP_EXCEPT: "EXCEPT",
	}[stmt.Op]
	if stmt.IntoClause != nil {
		b.refuse(true, "SELECT INTO", b.keywordAt("INTO"))
	}
	for _, clause := range []struct {
		has  bool
		what string
	}{
		{stmt.WithClause != nil, "WITH"},
		{operation != "", operation},
		{len(stmt.ValuesLists) > 0, "VALUES"},
		{len(stmt.LockingClause) > 0, "FOR UPDATE or FOR SHARE"},
		{len(stmt.DistinctClause) > 0 && stmt.DistinctClause[0].GetNode() != nil, "DISTINCT ON"},
		{stmt.LimitOption == ast.LimitOption_LIMIT_OPTION_WITH_TIES, "FETCH WITH TIES"},
	} {
		if clause.has {
			b.refuse(true, clause.what, b.keywordAt(clause.what))
		}
	}
}

func (s *Step) contains(op Op) (found bool) {
	s.eachExpr(func(e *Expr) *Expr {
		found = found || e.contains(op)
		return e
	})
	return found
}

// forbid fails if one of the expressions has an aggregate or a window function.
func (b *binder) forbid(exprs []*Expr, op Op, clause string) {
	for _, e := range exprs {
		for e.contains(op) && e.Op != op {
			e = e.Args[slices.IndexFunc(e.Args, func(arg *Expr) bool { return arg.contains(op) })]
		}
		if e.Op == op {
			what := map[Op]string{aggregateCall: "aggregate", rankingCall: "window"}[op]
			b.fail(e.at, "misplaced_function", "%s functions are not allowed in %s", what, clause)
		}
	}
}

// plain returns e, which must be a function of one row.
func (b *binder) plain(e *Expr, clause string) *Expr {
	b.forbid([]*Expr{e}, aggregateCall, clause)
	b.forbid([]*Expr{e}, rankingCall, clause)
	return e
}

func (b *binder) targets(s *scope, list []*ast.Node) (outputs []output) {
	for _, node := range list {
		target := node.GetResTarget()
		out, at := output{}, int(target.Location)
		switch ref := target.Val.GetColumnRef(); {
		case ref != nil && ref.Fields[len(ref.Fields)-1].GetAStar() != nil:
			outputs = append(outputs, b.star(s, ref)...)
		case ref != nil:
			out = b.columnRef(s, b.names(ref.Location, len(ref.Fields)), at)
		default:
			out = output{b.label(target.Val), b.typed(b.expr(s, target.Val))}
		}
		if out.expr != nil {
			outputs = append(outputs, output{cmp.Or(target.Name, out.name), out.expr})
		}
		if len(outputs) > maxOutputs {
			b.fail(at, "too_many_columns", "a query may have %d columns", maxOutputs)
		}
	}
	return outputs
}

func (b *binder) star(s *scope, ref *ast.ColumnRef) []output {
	if s.scan == nil && s.input == nil {
		b.fail(int(ref.Location), "syntax_error", "SELECT * needs a FROM clause")
	}
	if prefix := joined(b.names(ref.Location, len(ref.Fields)-1)); len(ref.Fields) > 1 && !prefix.is(s.alias) {
		b.fail(int(ref.Location), "unknown_table", "%s is not in the FROM clause", fault.Quote(prefix.text))
	}
	return s.all()
}

// label returns the name that PostgreSQL gives to a column that has no alias.
func (b *binder) label(node *ast.Node) string {
	if name := b.ownLabel(node); name != "" {
		return name
	}
	switch n := node.Node.(type) {
	case *ast.Node_TypeCast:
		return lastName(n.TypeCast.TypeName.Names)
	case *ast.Node_CollateClause:
		return b.label(n.CollateClause.Arg)
	case *ast.Node_CaseExpr:
		return "case"
	}
	return "?column?"
}

// ownLabel returns a name that a cast or a CASE around the node would keep, or "".
func (b *binder) ownLabel(node *ast.Node) string {
	switch n := node.GetNode().(type) {
	case *ast.Node_ColumnRef:
		return joined(b.names(n.ColumnRef.Location, len(n.ColumnRef.Fields))).text
	case *ast.Node_FuncCall:
		return lastName(n.FuncCall.Funcname)
	case *ast.Node_TypeCast:
		return b.ownLabel(n.TypeCast.Arg)
	case *ast.Node_CollateClause:
		return b.ownLabel(n.CollateClause.Arg)
	case *ast.Node_CaseExpr:
		return b.ownLabel(n.CaseExpr.Defresult)
	case *ast.Node_CoalesceExpr, *ast.Node_MinMaxExpr, *ast.Node_SqlvalueFunction:
		return strings.ToLower(b.spelling(b.tokenAt(b.position(node))))
	case *ast.Node_AExpr:
		if n.AExpr.Kind == ast.A_Expr_Kind_AEXPR_NULLIF {
			return "nullif"
		}
	}
	return ""
}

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
		if outputs != nil {
			key.Expr = b.selected(term.Node, outputs, "ORDER BY")
		}
		if key.Expr == nil {
			key.Expr = b.typed(b.expr(s, term.Node))
		}
		b.spend(key.Expr.size*stepsPerPart, key.Expr.at)
		keys = append(keys, key)
	}
	return keys
}

// groupBy prefers a column of the source to an output of the same name, unlike orderBy.
func (b *binder) groupBy(s *scope, terms []*ast.Node, outputs []output) (keys []*Expr) {
	for _, node := range terms {
		if set := node.GetGroupingSet(); set != nil && set.Kind == ast.GroupingSetKind_GROUPING_SET_EMPTY {
			continue
		} else if row := node.GetRowExpr(); row != nil && row.RowFormat == ast.CoercionForm_COERCE_IMPLICIT_CAST {
			keys = append(keys, b.groupBy(s, row.Args, outputs)...)
			continue
		}
		var key *Expr
		if bare, ok := b.bareName(node); !ok || b.lookUp(s, bare) == nil {
			key = b.selected(node, outputs, "GROUP BY")
		}
		if key == nil {
			key = b.typed(b.expr(s, node))
		}
		keys = append(keys, b.plain(key, "GROUP BY"))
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
