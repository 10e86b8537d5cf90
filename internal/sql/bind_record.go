package sql

import (
	"cmp"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/schema"
)

// recordFunctions make rows of JSON objects, with the columns that the query lists. Each has what it takes.
var recordFunctions = map[string]string{
	"json_to_record": "object", "jsonb_to_record": "object", "json_to_recordset": "array", "jsonb_to_recordset": "array",
}

// records binds jsonb_to_recordset(x) AS t(a int, b text) and the like as rows of objects, whose columns are casts of their members.
func (b *binder) records(s *scope, n *ast.RangeFunction, call *ast.FuncCall, at int) *relation {
	name := lastName(call.Funcname)
	if len(call.Args) != 1 || len(n.Coldeflist) == 0 || n.Ordinality {
		b.fail(at, "syntax_error", "write %s(%s) AS t(name type, …)", name, recordFunctions[name])
	}
	args := []*Expr{b.coerce(b.plain(b.expr(s, call.Args[0]), "the arguments of a function in FROM"), column.JSON)}
	objects := finish(&Expr{Op: SetCall, Set: function.Listed(name, column.Heading{Name: name, Type: column.JSON}), Args: args})
	if recordFunctions[name] == "array" {
		objects = b.set("jsonb_array_elements", args, at)
	}
	r := b.newRelation(s, cmp.Or(n.Alias.GetAliasname(), name), at)
	r.calls, r.needs = []*Expr{objects}, objects.sources
	var outputs []output
	for _, node := range n.Coldeflist {
		c := node.GetColumnDef()
		member := func(operator string) *Expr {
			return b.operator(operator, at, r.column(0, name, column.JSON, nil), literal(column.TextValue(c.Colname)))
		}
		value := member("->>")
		if typeNames[lastName(c.TypeName.Names)] == column.JSON || len(c.TypeName.ArrayBounds) > 0 { // where JSON's null is still NULL
			value = finish(&Expr{Op: Case, Type: column.JSON, Args: []*Expr{b.call(function.IsNull(), value), null(column.JSON), member("->")}})
		}
		if value.field != nil { // so that a warning names the column
			value.field = &schema.Field{Name: c.Colname, Kinds: value.field.Kinds}
		}
		outputs = append(outputs, output{c.Colname, b.castTo(s, &ast.TypeCast{TypeName: c.TypeName}, func() *Expr { return value })})
	}
	r.offer(outputs)
	return r
}
