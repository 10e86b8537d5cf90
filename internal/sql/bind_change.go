package sql

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

// changeBinder returns the function that binds a statement which changes or maintains tables, or nil.
func (s *Statement) changeBinder() func(*binder) Command {
	const table = ast.ObjectType_OBJECT_TABLE
	switch node := s.node.Node.(type) {
	case *ast.Node_InsertStmt:
		return func(b *binder) Command { return b.insert(node.InsertStmt) }
	case *ast.Node_DeleteStmt:
		return func(b *binder) Command { return b.delete(node.DeleteStmt) }
	case *ast.Node_CreateStmt:
		return func(b *binder) Command { return b.createTable(node.CreateStmt) }
	case *ast.Node_CreateTableAsStmt:
		if node.CreateTableAsStmt.Objtype == table {
			return func(b *binder) Command { return b.createTableAs(node.CreateTableAsStmt) }
		}
		return func(b *binder) Command { return b.createMaterializedView(node.CreateTableAsStmt) }
	case *ast.Node_IndexStmt:
		return func(b *binder) Command { return b.createIndex(node.IndexStmt) }
	case *ast.Node_RefreshMatViewStmt:
		return func(b *binder) Command { return b.refresh(node.RefreshMatViewStmt) }
	case *ast.Node_ReindexStmt:
		return func(b *binder) Command { return b.reindex(node.ReindexStmt) }
	case *ast.Node_ViewStmt:
		return func(b *binder) Command { return b.createView(node.ViewStmt) }
	case *ast.Node_AlterTableStmt:
		if kind := node.AlterTableStmt.Objtype; kind == table || kind == ast.ObjectType_OBJECT_MATVIEW {
			return func(b *binder) Command { return b.alterTable(node.AlterTableStmt) }
		}
	case *ast.Node_RenameStmt:
		if kind := node.RenameStmt.RenameType; kind == table || kind == ast.ObjectType_OBJECT_TABCONSTRAINT || node.RenameStmt.RelationType == table {
			return func(b *binder) Command { return b.renameColumn(node.RenameStmt) }
		}
	case *ast.Node_DropStmt:
		if droppable[node.DropStmt.RemoveType] != "" {
			return func(b *binder) Command { return b.drop(node.DropStmt) }
		}
	case *ast.Node_VacuumStmt:
		if node.VacuumStmt.IsVacuumcmd {
			return func(b *binder) Command { return b.vacuum(node.VacuumStmt) }
		}
	}
	return nil
}

// Define creates, alters or drops tables and views.
type Define struct {
	// Table gets the Definition, if there is one. If it has no id it is created.
	Table      schema.Table
	Definition *schema.Definition
	// State, if there is one, replaces the table's.
	State *schema.State
	// IfAbsent says that it is no error if another has created it first.
	IfAbsent bool
	// Fill, if there is one, gives the new table its rows.
	Fill *Insert
	// Create lists further event tables that it makes.
	Create []schema.Table
	Drop   []schema.Table
	// Also are the other tables that it redefines.
	Also []Redefinition
	// Await says that Table is a new rollup, which is to be filled before the statement returns.
	Await    bool
	Warnings []string
	// AbandonsArchive says that the archive is turned off without waiting for it.
	AbandonsArchive bool

	tag string
}

// A Redefinition gives a table another definition.
type Redefinition struct {
	Table      schema.Table
	Definition *schema.Definition
}

// Vacuum compacts tables, and collects what nothing needs.
type Vacuum struct{ Tables []schema.Table }

func (*Define) isCommand() {}
func (*Vacuum) isCommand() {}

// Tag names the command as PostgreSQL does.
func (d *Define) Tag() string { return d.tag }

// Tag names the command as PostgreSQL does.
func (*Vacuum) Tag() string { return "VACUUM" }

var droppable = map[ast.ObjectType]string{
	ast.ObjectType_OBJECT_TABLE: "table", ast.ObjectType_OBJECT_VIEW: string(schema.View),
	ast.ObjectType_OBJECT_MATVIEW: string(schema.Materialized), ast.ObjectType_OBJECT_INDEX: string(schema.Index),
}

// nounOf returns what statements call a table.
func nounOf(table schema.Table) string {
	if kind := table.Kind(); kind != schema.Events && kind != schema.Declared {
		return string(kind)
	}
	return "table"
}

func (b *binder) drop(stmt *ast.DropStmt) Command {
	noun := droppable[stmt.RemoveType]
	d := &Define{tag: "DROP " + strings.ToUpper(noun)}
	// The tree has no positions for these names, so they are found by counting tokens.
	token := b.tokenAt(b.at) + len(strings.Fields(d.tag)) + 2*int(column.Bit(stmt.MissingOk)) + int(column.Bit(stmt.Concurrent))
	for _, object := range stmt.Objects {
		parts, at := len(object.GetList().Items), b.tokens[token].Start
		token += 2 * parts
		table, err := b.findTable(b.names(at, parts))
		if stmt.MissingOk && fault.Is(err, fault.NotFound) {
			b.warn("%v", err)
			continue
		}
		b.check(err, int(at))
		switch b.checkChangeable(table, int(at)); {
		case nounOf(table) != noun:
			article := map[bool]string{true: "an ", false: "a "}
			b.fail(int(at), "wrong_object_type", "%s is %s, not %s; use DROP %s", table.Name,
				article[nounOf(table) == "index"]+nounOf(table), article[noun == "index"]+noun, strings.ToUpper(nounOf(table)))
		case !holds(d.Drop, table):
			d.Drop = append(d.Drop, table)
		}
	}
	b.checkRoutes(d.Drop)
	return b.finishDefine(d, stmt.Behavior)
}

func holds(tables []schema.Table, table schema.Table) bool {
	return slices.ContainsFunc(tables, func(t schema.Table) bool { return t.ID == table.ID })
}

func (b *binder) vacuum(stmt *ast.VacuumStmt) Command {
	for _, node := range stmt.Options {
		option := node.GetDefElem()
		b.refuse(option.Defname != "full", "the VACUUM option "+strings.ToUpper(option.Defname), int(option.Location))
	}
	v := new(Vacuum)
	if len(stmt.Rels) == 0 {
		v.Tables = slices.Clone(b.Tables)
	}
	for _, node := range stmt.Rels {
		relation := node.GetVacuumRelation()
		b.refuse(len(relation.VaCols) > 0, "VACUUM of some columns", int(relation.Relation.Location))
		v.Tables = append(v.Tables, b.table(relation.Relation))
	}
	for _, rollup := range b.Tables {
		if rollup.Rollup != nil && !holds(v.Tables, rollup) && holds(v.Tables, b.sourceOf(rollup, b.at)) {
			v.Tables = append(v.Tables, rollup)
		}
	}
	v.Tables = slices.DeleteFunc(v.Tables, func(t schema.Table) bool { return t.Kind() == schema.View || t.ID == 0 })
	return v
}

// lastToken returns the number of the statement's last token.
func (b *binder) lastToken() int {
	i := b.tokenAt(b.at)
	for i+1 < len(b.tokens) && b.tokens[i+1].Token != ast.Token_ASCII_59 {
		i++
	}
	return i
}

// tokenAfter returns the number of the token that follows a table's name.
func (b *binder) tokenAfter(v *ast.RangeVar) int {
	return b.tokenAt(int(v.Location)) + 2*len(b.tableName(v)) - 1
}

// seek returns the number of the first token of a kind, from one on and outside brackets; or that of the one after the statement.
func (b *binder) seek(from int, kind ast.Token) int {
	for depth := 0; from < len(b.tokens); from++ {
		switch token := b.tokens[from].Token; {
		case token == kind && depth == 0 || token == ast.Token_ASCII_59:
			return from
		case token == ast.Token_ASCII_40 || token == ast.Token_ASCII_91:
			depth++
		case token == ast.Token_ASCII_41 || token == ast.Token_ASCII_93:
			depth--
		}
	}
	return from
}

// declared returns the name that something new gets, which is in lower case unless it is quoted.
func (n name) declared() string {
	if n.quoted {
		return n.text
	}
	return strings.ToLower(n.text)
}
