package sql

import (
	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/schema"
)

// Delete removes rows from a table.
type Delete struct {
	Table schema.Table
	// Query gives, for each row that is to go, the name of its fragment and its number there. It may give one twice.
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
	if table, err := b.findTable(b.tableName(stmt.Relation)); err == nil {
		b.refuse(table.Aggregate != nil || len(table.Rollups) > 0, "DELETE from an aggregate table, or one that has a materialized view,", b.at)
	}
	if target.table == nil {
		b.fail(int(stmt.Relation.Location), "wrong_object_type", "%s is not a stored table, so rows cannot be deleted from it", stmt.Relation.Relname)
	}
	b.checkChangeable(target.table.scan.Table, int(stmt.Relation.Location))
	outputs := []output{{"fragment", target.table.column(FragmentName, column.Text, nil)}, {"row", target.table.column(RowNumber, column.Int, nil)}}
	root, _ := b.clauses(s, &ast.SelectStmt{WhereClause: stmt.WhereClause}, outputs)
	b.checkUnused(stmt.WithClause, s.outer)
	table := target.table.scan.Table
	return &Delete{Table: table, Query: &Query{Root: rewrite(root), Headings: headingsOf(outputs), Warnings: b.warnings, Deletes: true}, Digest: b.newInsert(table, nil).Digest}
}
