package sql

import "github.com/sqlc-dev/oliphant/ast"

// Needs says what a statement may do. It is known before the statement is bound, since even an error of binding can tell of a table.
type Needs struct {
	Reads, Inserts bool
	// Administers is all else that concerns tables, and so is the need of any kind of statement that is not thought of here.
	Administers bool
}

// Needs returns the statement's own. One that it prepares or executes has its own.
func (s *Statement) Needs() Needs {
	reads := s.has(ast.Token_SELECT) || s.has(ast.Token_TABLE)
	switch node := s.node.Node.(type) {
	case *ast.Node_SelectStmt, *ast.Node_ExplainStmt, *ast.Node_DeclareCursorStmt:
		return Needs{Reads: true}
	case *ast.Node_ExecuteStmt:
		return Needs{Reads: reads}
	case *ast.Node_InsertStmt:
		return Needs{Reads: reads, Inserts: true}
	case *ast.Node_CopyStmt:
		_, archive := s.archiveName(s.tokenAt(s.at))
		return Needs{Reads: reads || !node.CopyStmt.IsFrom, Inserts: node.CopyStmt.IsFrom, Administers: archive > 0}
	}
	return Needs{Administers: s.Class() != Sets && s.Class() != Transacts}
}
