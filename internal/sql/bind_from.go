package sql

import (
	"cmp"
	"fmt"
	"math"
	"slices"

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
		s.from = join(Inner, before, b.fromItem(s, node))
	}
}

// fromItem binds an item, whose arguments may read what the scope has so far.
func (b *binder) fromItem(s *scope, node *ast.Node) (r *relation) {
	at := b.position(node)
	switch item := node.Node.(type) {
	case *ast.Node_JoinExpr:
		r = b.joinExpr(s, item.JoinExpr)
	case *ast.Node_RangeVar:
		r = b.rangeVar(s, item.RangeVar)
	case *ast.Node_RangeSubselect:
		r = b.rangeSubselect(s, item.RangeSubselect, at)
	case *ast.Node_RangeFunction:
		r = b.rangeFunction(s, item.RangeFunction, at)
	default:
		b.refuse(true, featureName(node), at)
	}
	b.hold(len(r.outputs)*stepsPerName, len(r.outputs)*bytesPerPart, at)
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
	} else if definition.Aggregate != nil {
		return reading(b.folded(definition, at))
	}
	r.table = b.openTable(definition, r)
	if r.Scan = r.table.scan; len(v.Alias.GetColnames()) > 0 {
		r.offer(b.renamed(r.all(), v.Alias.Colnames, at))
		r.table = nil
	}
	return r
}

// view binds a view's query, as of now. An error in it is reported where the view is named.
func (b *binder) view(definition schema.Table, at int) (Source, []output) {
	if b.views++; b.views > maxViewDepth {
		b.fail(at, "too_deep", "views nest more than %d levels deep, or one reads itself", maxViewDepth)
	}
	text, outer, start := b.source, b.tree, b.at
	defer func() {
		b.source, b.tree, b.at, b.views = text, outer, start, b.views-1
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
	b.hold(len(definition.View)*stepsPerPart, len(definition.View)*bytesPerLetter, at)
	statements, err := Parse(definition.View, budget.Limits{MaxSQLSize: math.MaxInt32, MaxNesting: math.MaxInt32}) // it was held to the limits when it was made
	b.check(err, at)
	b.source, b.tree, b.at = statements[0].source, tree{root: statements[0].node}, 0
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
		r.Source, r.lateral = Source{}, b.plain(b.subquery(s, AllRows, column.Bool, step), "FROM")
		r.needs = r.lateral.sources
		if values := inlineRows(r.lateral); values != nil {
			call := finish(&Expr{Op: SetCall, Set: function.Listed("values", headingsOf(outputs)...), Args: values})
			r.lateral, r.calls, r.needs = nil, []*Expr{call}, call.sources
		}
	}
	return r
}

func (b *binder) rangeFunction(s *scope, n *ast.RangeFunction, at int) *relation {
	if call := n.Functions[0].GetList().Items[0].GetFuncCall(); call != nil && len(n.Functions) == 1 && recordFunctions[lastName(call.Funcname)] != "" {
		return b.records(s, n, call, at)
	}
	b.refuse(len(n.Coldeflist) > 0, "a list of column types after this function", at)
	var calls []*Expr
	var outputs []output
	for _, node := range n.Functions {
		b.refuse(node.GetList().Items[1].GetList() != nil, "a list of column types inside ROWS FROM", at)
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
				call = finish(&Expr{Op: SetCall, Set: function.Listed(b.label(node), column.Heading{Name: b.label(node), Type: call.Type}), Args: []*Expr{call}})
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
