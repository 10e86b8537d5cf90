package sql

import (
	"slices"

	"github.com/sqlc-dev/oliphant/ast"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/varve-db/varve/internal/fault"
)

// A cte is one query of a WITH clause.
type cte struct {
	*ast.CommonTableExpr
	visible   *scope // to its query
	recursive bool
	bound     bool // at least once

	// shared is its plan, if that is run once for all its uses.
	shared  *Step
	outputs []output
	// While its recursive term is being bound, working is the number of the recursion.
	binding       bool
	working, uses int
}

// A tree is a statement or a view as it was parsed.
type tree struct {
	root     *ast.Node
	mentions map[string]int // nil until it is needed
}

// with returns the scope that has the queries of a WITH clause. Each is bound where it is used.
func (b *binder) with(clause *ast.WithClause, outer *scope) *scope {
	if clause == nil {
		return outer
	}
	all := &scope{outer: outer}
	b.spend(len(clause.Ctes)*len(clause.Ctes), int(clause.Location))
	for _, node := range clause.Ctes {
		c := &cte{CommonTableExpr: node.GetCommonTableExpr(), visible: &scope{outer: outer, ctes: all.ctes}, recursive: clause.Recursive}
		at := int(c.Location)
		b.refuse(c.Ctequery.GetSelectStmt() == nil, "anything but SELECT inside WITH", at)
		b.refuse(c.SearchClause != nil || c.CycleClause != nil, "SEARCH or CYCLE", at)
		if slices.ContainsFunc(all.ctes, func(other *cte) bool { return other.Ctename == c.Ctename }) {
			b.fail(at, "ambiguous_table", "WITH defines %s twice", fault.Quote(c.Ctename))
		}
		if all.ctes = append(all.ctes, c); c.recursive {
			c.visible = all
		}
	}
	return all
}

// checkUnused binds the queries of a WITH clause that nothing has read, for their errors and the types of their parameters.
func (b *binder) checkUnused(clause *ast.WithClause, s *scope) {
	if clause == nil {
		return
	}
	warnings := b.warnings
	for _, c := range slices.Backward(s.ctes) {
		if !c.bound {
			b.readCTE(c, int(c.Location))
		}
	}
	b.warnings = warnings
}

// cte returns the query of an enclosing WITH that a name means, or nil.
func (s *scope) cte(v *ast.RangeVar) *cte {
	for ; s != nil && v.Schemaname == ""; s = s.outer {
		for _, c := range s.ctes {
			if c.Ctename == v.Relname {
				return c
			}
		}
	}
	return nil
}

// readCTE plans the query anew for each use, so that filters and column needs reach its tables. But
// one that is used again and does more than filter, or that calls random or asks to be materialised, is shared.
func (b *binder) readCTE(c *cte, at int) (Source, []output) {
	switch {
	case c.shared != nil:
		return Source{Shared: c.shared}, c.outputs
	case c.binding && (c.working == 0 || c.uses > 0):
		b.fail(at, "syntax_error", "%s may read itself only once, after its UNION", fault.Quote(c.Ctename))
	case c.binding:
		c.uses++
		return Source{Working: c.working}, c.outputs
	}
	c.bound, c.binding, c.working, c.uses = true, true, 0, 0
	stmt := c.Ctequery.GetSelectStmt()
	var step *Step
	if c.recursive && stmt.Op == ast.SetOperation_SETOP_UNION {
		step = b.recursion(c, stmt)
	}
	if c.working = 0; step == nil {
		step, c.outputs = b.selectStmt(stmt, c.visible)
		b.settle(step, c.outputs)
		c.outputs = b.renamed(c.outputs, c.Aliascolnames, int(c.Location))
	}
	c.binding = false
	if b.isToBeShared(c, step) {
		c.shared = b.rewrite(step)
		return Source{Shared: c.shared}, c.outputs
	}
	return Source{Input: step}, c.outputs
}

// isToBeShared looks at the plan only if it must: in a chain of WITH queries, each plan holds all those before it.
func (b *binder) isToBeShared(c *cte, plan *Step) bool {
	always := c.Ctematerialized == ast.CTEMaterialize_CTEMaterializeAlways
	again := c.Ctematerialized == ast.CTEMaterialize_CTEMaterializeDefault && b.mentions(c.Ctename) > 1+c.uses
	if !always && !again && !b.hasVolatile {
		return false
	}
	costly := false
	plan.eachStep(func(s *Step) {
		b.spend(stepsPerSelect/4, b.at)
		costly = costly || s.Kind != Project || !s.IsSelfContained() || s.Union != nil || s.Recursion != nil
	})
	return (always || again && costly || plan.isVolatile()) && len(params(plan)) == 0 && !plan.readsOuterRecursion()
}

// mentions counts where the statement, or the view that is being bound, has a name as that of a table.
func (b *binder) mentions(name string) int {
	if b.tree.mentions == nil {
		b.tree.mentions = map[string]int{}
		b.countMentions(b.tree.root.ProtoReflect())
	}
	return b.tree.mentions[name]
}

func (b *binder) countMentions(node protoreflect.Message) {
	b.spend(stepsPerPart/2, b.at)
	if v, ok := node.Interface().(*ast.RangeVar); ok && v.Schemaname == "" {
		b.tree.mentions[v.Relname]++
	}
	node.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.Message() == nil:
		case field.IsList():
			for i := range value.List().Len() {
				b.countMentions(value.List().Get(i).Message())
			}
		default:
			b.countMentions(value.Message())
		}
		return true
	})
}

// recursion returns nil if the query does not read itself after all.
func (b *binder) recursion(c *cte, stmt *ast.SelectStmt) *Step {
	at, visible := int(c.Location), b.with(stmt.WithClause, c.visible)
	seed, outputs := b.selectStmt(stmt.Larg, visible)
	b.settle(seed, outputs)
	b.serial++
	c.outputs, c.working = b.renamed(outputs, c.Aliascolnames, at), b.serial
	next, again := b.selectStmt(stmt.Rarg, visible)
	if c.uses == 0 {
		return nil
	}
	b.checkUnused(stmt.WithClause, visible)
	b.refuse(len(stmt.SortClause) > 0 || stmt.LimitCount != nil || stmt.LimitOffset != nil, "ORDER BY or LIMIT on a recursive query", at)
	b.sameWidth(outputs, again, "UNION", at)
	reads, exprs := false, columnsOf(again)
	next.eachStep(func(s *Step) { reads = reads || s.Working == c.working })
	b.refuse(!reads, "a recursive query that reads itself in a subquery", at)
	for i, e := range exprs {
		exprs[i] = b.coerce(e, outputs[i].expr.Type)
	}
	recursion := &Recursion{ID: c.working, Seed: seed, Next: project(Source{Input: next}, exprs), Distinct: !stmt.All}
	return project(Source{Recursion: recursion}, columnsOf(outputs))
}
