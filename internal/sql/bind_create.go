package sql

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

// newName returns the name of a table or view that is to be created, and the one that has it already, if any.
func (b *binder) newName(v *ast.RangeVar) (text string, existing *schema.Table) {
	at, parts := int(v.Location), b.tableName(v)
	b.refuse(v.Relpersistence == "t", "a temporary table or view", at)
	b.refuse(v.Relpersistence == "u", "UNLOGGED", at)
	if table, err := b.findTable(parts); err == nil {
		return table.Name, &table
	}
	return b.freeName(parts, at), nil
}

// freeName returns the name that a new table gets.
func (b *binder) freeName(parts []name, at int) string {
	var texts []string
	for _, part := range parts {
		texts = append(texts, part.declared())
	}
	if len(texts) > 1 && strings.EqualFold(texts[0], "public") {
		texts = texts[1:]
	}
	text := strings.Join(texts, ".")
	b.check(schema.CheckTableName(text), at)
	return text
}

// create starts a CREATE TABLE. It reports whether there is anything to do.
func (b *binder) create(v *ast.RangeVar, ifAbsent bool) (d *Define, needed bool) {
	text, existing := b.newName(v)
	d = &Define{tag: "CREATE TABLE", Table: schema.Table{Name: text}, IfAbsent: ifAbsent}
	switch {
	case existing == nil:
		d.Definition = new(schema.Definition)
	case ifAbsent:
		d.Warnings = []string{text + " already exists, and was left as it is"}
	default:
		b.fail(int(v.Location), "table_exists", "%s already exists", text)
	}
	return d, existing == nil
}

func (b *binder) createTable(stmt *ast.CreateStmt) Command {
	b.refuse(len(stmt.InhRelations) > 0, "INHERITS or PARTITION OF", b.at)
	b.refuse(stmt.Partspec != nil, "PARTITION BY", b.at)
	b.refuse(stmt.OfTypename != nil, "CREATE TABLE OF a type", b.at)
	b.refuseStorage(stmt.Oncommit, stmt.Tablespacename, stmt.AccessMethod)
	var definition schema.Definition
	elements, keys, keysAt := b.takePrimaryKey(stmt.TableElts)
	for _, node := range elements {
		if constraint := node.GetConstraint(); constraint != nil {
			b.refuse(true, constraintName(constraint), int(constraint.Location))
		}
		b.refuse(node.GetColumnDef() == nil, "CREATE TABLE LIKE", b.at)
		b.addColumn(&definition, b.columnDef(node.GetColumnDef()), int(node.GetColumnDef().Location))
	}
	if keys != nil {
		b.setKeys(&definition, keys, keysAt)
	}
	b.tableOptions(&definition, stmt.Options, false)
	b.checkAggregateTable(&definition, b.at)
	d, needed := b.create(stmt.Relation, stmt.IfNotExists)
	if needed {
		d.Definition = &definition
	}
	return d
}

func (b *binder) refuseStorage(onCommit ast.OnCommitAction, tablespace, method string) {
	b.refuse(onCommit > ast.OnCommitAction_ONCOMMIT_NOOP, "ON COMMIT", b.at)
	b.refuse(tablespace != "", "TABLESPACE", b.at)
	b.refuse(method != "", "USING an access method", b.at)
}

func (b *binder) createTableAs(stmt *ast.CreateTableAsStmt) Command {
	into := stmt.Into
	b.refuse(stmt.Query.GetSelectStmt() == nil, "CREATE TABLE AS EXECUTE", b.at)
	b.refuseStorage(into.OnCommit, into.TableSpaceName, into.AccessMethod)
	d, needed := b.create(into.Rel, stmt.IfNotExists)
	if !needed {
		return d
	}
	q := b.query(stmt.Query.GetSelectStmt())
	b.refuse(len(q.Headings) == 0, "CREATE TABLE AS a query without columns", b.at)
	for _, out := range b.renamed(outputsOf(q.Headings), into.ColNames, b.at) {
		t := out.expr.Type
		if t == column.Mixed {
			t = column.Text
		}
		name, storable := plainTypeNames[t]
		if !storable {
			b.fail(b.at, "unsupported", "a column of the type %v is not supported; cast %s to text", t, fault.Quote(out.name))
		}
		b.addColumn(d.Definition, schema.Column{Name: out.name, SQLType: schema.SQLType{Type: t, TypeName: name}}, b.at)
	}
	if b.tableOptions(d.Definition, into.Options, false); !into.SkipData {
		d.tag, d.Fill = "SELECT", b.newInsert(d.Table, d.Definition.ColumnNames())
		d.Fill.Query = q
	}
	return d
}

// addColumn adds a column to a table that is being created, where one may become the event time.
func (b *binder) addColumn(d *schema.Definition, c schema.Column, at int) {
	if c.Name == column.TimeName && c.Type == column.Time {
		if c.Field = column.TimeName; c.Default == nil && !c.NotNull {
			c.Default = &schema.Default{SQL: "now()", Now: true}
		}
		c.NotNull = true
	}
	b.appendColumn(d, c, at)
}

func (b *binder) appendColumn(d *schema.Definition, c schema.Column, at int) {
	if len(d.Columns) == schema.MaxColumns {
		b.fail(at, "too_many_columns", "a declared table may have %d columns; an event table takes any number of fields", schema.MaxColumns)
	}
	b.checkFree(d, c.Name, at)
	d.AddColumn(c)
}

func (b *binder) checkFree(d *schema.Definition, name string, at int) {
	if slices.ContainsFunc(d.Columns, func(c schema.Column) bool { return c.Name == name }) {
		b.fail(at, "duplicate_column", "there is already a column %s; give each its own name", fault.Quote(name))
	}
}

// columnOf returns the place of a declared column.
func (b *binder) columnOf(d *schema.Definition, n name, at int) int {
	names := d.ColumnNames()
	found := n.among(names)
	if len(found) != 1 {
		b.fail(at, "unknown_field", "no column %s%s", fault.Quote(n.text), suggest(n.text, names))
	}
	return found[0]
}
