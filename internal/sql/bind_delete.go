package sql

import (
	"slices"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/schema"
)

// Delete removes rows from a table.
type Delete struct {
	Table   schema.Table
	Rollups []schema.Table
	// Query gives, for each row that is to go, the name of its fragment and its
	// number there; or in an aggregate table, its keys. It may give one twice.
	Query *Query
	// Digest is as an Insert's.
	Digest []byte
}

func (*Delete) isCommand() {}

// Tag names the command as PostgreSQL does.
func (*Delete) Tag() string { return "DELETE" }

func (b *binder) delete(stmt *ast.DeleteStmt) Command {
	b.refuse(stmt.ReturningClause != nil, "RETURNING", b.keywordAt("RETURNING"))
	b.refuse(stmt.WhereClause.GetCurrentOfExpr() != nil, "WHERE CURRENT OF", b.at)
	b.refuse(b.Version != Latest, "DELETE while an earlier version is being read", b.at)
	s := &scope{outer: b.with(stmt.WithClause, nil)}
	b.from(s, append([]*ast.Node{{Node: &ast.Node_RangeVar{RangeVar: stmt.Relation}}}, stmt.UsingClause...))
	target := s.from
	for target.left != nil {
		target = target.left
	}
	table, outputs := b.deletedFrom(target, stmt.Relation)
	c := &Delete{Table: table, Digest: b.newInsert(table, nil).Digest}
	for _, rollup := range b.Tables {
		if slices.Contains(table.Rollups, rollup.Name) {
			b.checkFilled(rollup)
			c.Rollups = append(c.Rollups, rollup)
		}
	}
	root, _ := b.clauses(s, &ast.SelectStmt{WhereClause: stmt.WhereClause}, outputs)
	b.checkUnused(stmt.WithClause, s.outer)
	c.Query = &Query{Root: b.rewrite(root), Headings: headingsOf(outputs), Warnings: b.warnings, Deletes: true}
	return c
}

// deletedFrom returns the table that a DELETE names, and the outputs that tell its rows apart.
func (b *binder) deletedFrom(target *relation, v *ast.RangeVar) (table schema.Table, outputs []output) {
	if target.table != nil {
		b.checkChangeable(target.table.scan.Table, int(v.Location))
		return target.table.scan.Table, []output{{"fragment", target.table.column(FragmentName, column.Text, nil)}, {"row", target.table.column(RowNumber, column.Int, nil)}}
	}
	table, err := b.findTable(b.tableName(v))
	switch {
	case err != nil || table.Aggregate == nil || target.schema == "": // as that of a WITH query is
		b.fail(int(v.Location), "wrong_object_type", "%s is not a stored table, so rows cannot be deleted from it", v.Relname)
	case table.Rollup != nil:
		b.fail(int(v.Location), "wrong_object_type", "%s follows %s; delete from that", table.Name, table.Rollup.Source)
	}
	for _, field := range table.Aggregate.Keys {
		outputs = append(outputs, target.all()[slices.IndexFunc(table.Columns, func(c schema.Column) bool { return c.Field == field })])
	}
	return table, outputs
}
