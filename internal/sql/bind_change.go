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
	switch node := s.node.Node.(type) {
	case *ast.Node_DropStmt:
		if node.DropStmt.RemoveType == ast.ObjectType_OBJECT_TABLE {
			return func(b *binder) Command { return b.drop(node.DropStmt) }
		}
	case *ast.Node_VacuumStmt:
		if node.VacuumStmt.IsVacuumcmd {
			return func(b *binder) Command { return b.vacuum(node.VacuumStmt) }
		}
	}
	return nil
}

// Drop drops tables.
type Drop struct {
	Tables   []schema.Table
	Warnings []string
}

// Vacuum compacts tables, and collects what nothing needs.
type Vacuum struct{ Tables []schema.Table }

func (*Drop) isCommand()   {}
func (*Vacuum) isCommand() {}

// Tag names the command.
func (*Drop) Tag() string { return "DROP TABLE" }

// Tag names the command.
func (*Vacuum) Tag() string { return "VACUUM" }

// Insert adds the rows of a query to a table.
type Insert struct {
	Table schema.Table
	Query *Query
}

func (*Insert) isCommand() {}

// Tag names the command.
func (*Insert) Tag() string { return "INSERT" }

func (b *binder) insertInto(relation *ast.RangeVar, _ []string, _ func(wanted []column.Heading) *Virtual) Command {
	b.refuse(true, "COPY FROM", int(relation.Location))
	return nil
}

func (b *binder) drop(stmt *ast.DropStmt) Command {
	d := new(Drop)
	// The tree has no positions for these names, so they are found by counting tokens.
	token := b.tokenAt(b.at) + 2 + 2*int(column.Bit(stmt.MissingOk))
	for _, object := range stmt.Objects {
		parts, at := len(object.GetList().Items), b.tokens[token].Start
		token += 2 * parts
		table, err := b.findTable(b.names(at, parts))
		if stmt.MissingOk && fault.Is(err, fault.NotFound) {
			b.warn("%v", err)
			continue
		}
		if b.check(err, int(at)); !slices.ContainsFunc(d.Tables, func(t schema.Table) bool { return t.ID == table.ID }) {
			d.Tables = append(d.Tables, table)
		}
	}
	d.Warnings = b.warnings
	return d
}

func (b *binder) vacuum(stmt *ast.VacuumStmt) Command {
	for _, node := range stmt.Options {
		option := node.GetDefElem()
		b.refuse(option.Defname != "full", "the VACUUM option "+strings.ToUpper(option.Defname), int(option.Location))
	}
	if len(stmt.Rels) == 0 {
		return &Vacuum{b.Tables}
	}
	v := new(Vacuum)
	for _, node := range stmt.Rels {
		relation := node.GetVacuumRelation()
		b.refuse(len(relation.VaCols) > 0, "VACUUM of some columns", int(relation.Relation.Location))
		v.Tables = append(v.Tables, b.table(relation.Relation))
	}
	return v
}
