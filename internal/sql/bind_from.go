package sql

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/schema"
)

// maxViewDepth bounds views that read views.
const maxViewDepth = 32

func (b *binder) from(s *scope, items []*ast.Node) {
	s.qualify = len(items) > 1 || len(items) == 1 && items[0].GetJoinExpr() != nil
	for _, node := range items {
		before := s.from
		s.from = b.crossed(before, b.fromItem(s, node))
	}
}

// crossed joins the items before a comma to the one after it. If that is itself a join and reads
// them, as in a, unnest(a.x) LEFT JOIN b, they are joined to its first part instead.
func (b *binder) crossed(before, item *relation) *relation {
	if item.needs == 0 || item.left == nil || item.kind.KeepsRight() {
		return join(Inner, before, item)
	}
	item.left = b.crossed(before, item.left)
	item.mask, item.needs = item.mask|before.mask, item.needs&^before.mask
	return item
}

// fromItem binds an item, whose arguments may read what the scope has so far.
func (b *binder) fromItem(s *scope, node *ast.Node) (r *relation) {
	at := b.position(node)
	switch item := node.Node.(type) {
	case *ast.Node_JoinExpr:
		return b.joinExpr(s, item.JoinExpr)
	case *ast.Node_RangeVar:
		r = b.rangeVar(s, item.RangeVar)
	case *ast.Node_RangeSubselect:
		r = b.rangeSubselect(s, item.RangeSubselect, at)
	case *ast.Node_RangeFunction:
		r = b.rangeFunction(s, item.RangeFunction, at)
	default:
		b.refuse(true, featureName(node), at)
	}
	if r.alias != "" && s.from.named(name{r.alias, true}) != nil {
		b.fail(at, "ambiguous_table", "%s is in FROM twice; give one of them an alias", fault.Quote(r.alias))
	}
	return r
}

// renamed returns outputs under the names that an alias gives to the first of them.
func (b *binder) renamed(outputs []output, names []*ast.Node, at int) []output {
	if len(names) > len(outputs) {
		b.fail(at, "syntax_error", "there are %d columns, but more names are given", len(outputs))
	}
	outputs = slices.Clone(outputs)
	for i, node := range names {
		outputs[i].name = node.GetString_().Sval
	}
	return outputs
}

func (b *binder) rangeVar(s *scope, v *ast.RangeVar) *relation {
	at, parts := int(v.Location), b.tableName(v)
	r := b.newRelation(s, cmp.Or(v.Alias.GetAliasname(), v.Relname), at)
	reading := func(source Source, outputs []output) *relation {
		return r.reading(source, b.renamed(outputs, v.Alias.GetColnames(), at))
	}
	if c := s.cte(v); c != nil {
		return reading(b.readCTE(c, at))
	}
	definition, err := b.findTable(parts)
	if r.schema = cmp.Or(v.Schemaname, "public"); err != nil && b.Virtual != nil {
		if virtual := b.Virtual(v.Schemaname, v.Relname); virtual != nil {
			return reading(Source{Virtual: virtual}, outputsOf(virtual.Headings))
		}
	}
	b.check(err, at)
	if r.alias = cmp.Or(v.Alias.GetAliasname(), definition.Name); definition.View != "" {
		return reading(b.view(definition, at))
	}
	r.table = b.openTable(definition, r)
	if r.Scan = r.table.scan; len(v.Alias.GetColnames()) > 0 {
		r.outputs, r.byName = b.renamed(r.all(), v.Alias.Colnames, at), map[string][]output{}
		for _, out := range r.outputs {
			r.byName[out.name] = append(r.byName[out.name], out)
		}
		r.table = nil
	}
	return r
}

// view binds a view's query, as of now. An error in it is reported where the view is named.
func (b *binder) view(definition schema.Table, at int) (Source, []output) {
	if b.views++; b.views > maxViewDepth {
		b.fail(at, "too_deep", "views nest more than %d levels deep, or one reads itself", maxViewDepth)
	}
	text, start := b.source, b.at
	defer func() {
		b.source, b.at, b.views = text, start, b.views-1
		cause := recover()
		if out, ok := cause.(bailout); ok {
			e := fault.From(out.error)
			if e.Position = at + 1; b.views == 0 {
				e.Message = fmt.Sprintf("in the view %s: %s", definition.Name, e.Message)
			}
			cause = bailout{e}
		}
		if cause != nil {
			panic(cause)
		}
	}()
	b.spend(len(definition.View)*stepsPerPart, at)
	statements, err := Parse(definition.View, budget.Limits{MaxSQLSize: math.MaxInt32, MaxNesting: math.MaxInt32}) // it was held to the limits when it was made
	b.check(err, at)
	b.source, b.at = statements[0].source, 0
	step, outputs := b.selectStmt(statements[0].node.GetSelectStmt(), nil)
	b.settle(step, outputs)
	return Source{Input: step}, outputs
}

func (b *binder) rangeSubselect(s *scope, sub *ast.RangeSubselect, at int) *relation {
	visible := s.outer
	if sub.Lateral {
		visible = s
	}
	step, outputs := b.selectStmt(sub.Subquery.GetSelectStmt(), visible)
	b.settle(step, outputs)
	r := b.newRelation(s, sub.Alias.GetAliasname(), at).reading(Source{Input: step}, b.renamed(outputs, sub.Alias.GetColnames(), at))
	if sub.Lateral && slices.ContainsFunc(params(step), func(index int) bool { return b.captures[index].owner == s }) {
		r.Source, r.lateral = Source{}, b.subquery(s, AllRows, column.Bool, step)
		r.needs = r.lateral.sources
	}
	return r
}

func (b *binder) rangeFunction(s *scope, n *ast.RangeFunction, at int) *relation {
	b.refuse(len(n.Coldeflist) > 0, "a list of column types after a function", at)
	var calls []*Expr
	var outputs []output
	for _, node := range n.Functions {
		node = node.GetList().Items[0]
		nodes := []*ast.Node{node}
		if call := node.GetFuncCall(); call != nil && lastName(call.Funcname) == "unnest" && len(call.Args) > 1 {
			nodes = nil
			for _, arg := range call.Args {
				nodes = append(nodes, &ast.Node{Node: &ast.Node_FuncCall{FuncCall: &ast.FuncCall{Funcname: call.Funcname, Args: []*ast.Node{arg}, Location: call.Location}}})
			}
		}
		for _, call := range b.exprs(s, nodes) {
			if call.Op != SetCall {
				call = b.typed(call)
				call = finish(&Expr{Op: SetCall, Set: function.Once(b.label(node), call.Type), Args: []*Expr{call}})
			}
			for _, arg := range call.Args {
				b.plain(arg, "the arguments of a function in FROM")
			}
			calls, outputs = append(calls, call), append(outputs, outputsOf(call.Set.Columns)...)
		}
	}
	r := b.newRelation(s, cmp.Or(n.Alias.GetAliasname(), calls[0].Set.Name), at)
	lone, own := len(outputs) == 1, outputs[0].name
	if lone && own == calls[0].Set.Name {
		outputs[0].name = r.alias
	}
	if n.Ordinality {
		outputs = append(outputs, output{"ordinality", null(column.Int)})
	}
	r.reading(Source{}, b.renamed(outputs, n.Alias.GetColnames(), at))
	if lone && r.byName[r.alias] == nil { // the alias of a single column also stands for its value
		r.byName[r.alias] = []output{{r.alias, r.outputs[0].expr}}
	}
	for _, call := range calls {
		r.calls, r.needs = append(r.calls, call), r.needs|call.sources
	}
	return r
}

func (b *binder) joinExpr(s *scope, n *ast.JoinExpr) *relation {
	before := s.from
	defer func() { s.from = before }()
	left := b.fromItem(s, n.Larg)
	s.from = join(Inner, before, left)
	kind := map[ast.JoinType]JoinKind{ast.JoinType_JOIN_LEFT: Left, ast.JoinType_JOIN_RIGHT: Right, ast.JoinType_JOIN_FULL: Full}[n.Jointype]
	r := join(kind, left, b.fromItem(s, n.Rarg))
	b.refuse(n.Alias != nil || n.JoinUsingAlias != nil, "an alias for a join", r.at)
	if s.from = r; n.Quals != nil {
		r.on = conjuncts(b.plain(b.condition(s, n.Quals), "ON"))
	}
	var using []name
	for _, node := range n.UsingClause {
		text := node.GetString_().Sval
		using = append(using, name{text, text != strings.ToLower(text)})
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
