package sql

import (
	"math"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
)

// An Assignment gives a setting a value, or with Reset the one that the session began with.
type Assignment struct {
	Name   string   // in lower case
	Values []string // the items of a list
	Reset  bool
}

// Set changes settings.
type Set struct {
	Assignments []Assignment
	Local       bool // only until the transaction ends
	ResetAll    bool
}

// Show gives a setting, or with the name "all" every one.
type Show struct{ Name string }

// Action is what a Transact does.
type Action uint8

// The actions.
const (
	Begin Action = iota
	Commit
	Rollback
	Savepoint
	Release
	RollbackTo
)

// Transact begins or ends a transaction or a savepoint.
type Transact struct {
	Action Action
	Name   string       // of the savepoint
	Modes  []Assignment // of BEGIN
	Chain  bool
}

// Discard returns the session to how it began, if All is set. Its other forms concern things that are never kept.
type Discard struct {
	What string
	All  bool
}

// Prepare names a statement.
type Prepare struct {
	Name      string
	Types     []column.Type // of the first parameters
	Statement *Statement
}

// Execute runs a prepared statement. Params gives its parameters, as one row.
type Execute struct {
	Name   string
	Params *Query
}

// Deallocate forgets a prepared statement, or with no name all of them.
type Deallocate struct{ Name string }

// Declare opens a cursor. With Hold it outlasts its transaction.
type Declare struct {
	Name  string
	Query *Query
	Hold  bool
}

// Fetch takes the next rows of a cursor. With Move it does not give them.
type Fetch struct {
	Name string
	Rows int64
	Move bool
}

// Close closes a cursor, or with no name all of them.
type Close struct{ Name string }

func (*Set) isCommand()        {}
func (*Show) isCommand()       {}
func (*Transact) isCommand()   {}
func (*Discard) isCommand()    {}
func (*Prepare) isCommand()    {}
func (*Execute) isCommand()    {}
func (*Deallocate) isCommand() {}
func (*Declare) isCommand()    {}
func (*Fetch) isCommand()      {}
func (*Close) isCommand()      {}

// sessionBinder returns the function that binds a statement which reads no table, or nil.
func (s *Statement) sessionBinder() func(*binder) Command {
	switch node := s.node.Node.(type) {
	case *ast.Node_VariableSetStmt:
		return func(b *binder) Command { return b.setVariable(node.VariableSetStmt) }
	case *ast.Node_VariableShowStmt:
		return func(*binder) Command { return &Show{strings.ToLower(node.VariableShowStmt.Name)} }
	case *ast.Node_TransactionStmt:
		return func(b *binder) Command { return b.transact(node.TransactionStmt) }
	case *ast.Node_DiscardStmt:
		target := node.DiscardStmt.Target
		return func(*binder) Command {
			return &Discard{strings.TrimPrefix(target.String(), "DISCARD_"), target == ast.DiscardMode_DISCARD_ALL}
		}
	case *ast.Node_PrepareStmt:
		return func(b *binder) Command { return b.prepare(node.PrepareStmt, s.end) }
	case *ast.Node_DeallocateStmt:
		return func(*binder) Command { return &Deallocate{node.DeallocateStmt.Name} }
	case *ast.Node_FetchStmt:
		return func(b *binder) Command { return b.fetch(node.FetchStmt) }
	case *ast.Node_ClosePortalStmt:
		return func(*binder) Command { return &Close{node.ClosePortalStmt.Portalname} }
	}
	return nil
}

func (b *binder) setVariable(stmt *ast.VariableSetStmt) Command {
	set, one := &Set{Local: stmt.IsLocal}, Assignment{Name: strings.ToLower(stmt.Name)}
	switch stmt.Kind {
	case ast.VariableSetKind_VAR_RESET_ALL:
		return &Set{ResetAll: true}
	case ast.VariableSetKind_VAR_RESET, ast.VariableSetKind_VAR_SET_DEFAULT:
		one.Reset = true
	case ast.VariableSetKind_VAR_SET_MULTI:
		prefix, known := map[string]string{"TRANSACTION": "", "SESSION CHARACTERISTICS": "default_"}[stmt.Name]
		b.refuse(!known, "SET "+stmt.Name, b.at)
		set.Assignments = b.modes(prefix, stmt.Args)
		return set
	case ast.VariableSetKind_VAR_SET_CURRENT:
		b.refuse(true, "SET FROM CURRENT", b.at)
	}
	for _, arg := range stmt.Args {
		one.Values = append(one.Values, b.settingValue(arg))
	}
	set.Assignments = []Assignment{one}
	return set
}

func (b *binder) settingValue(node *ast.Node) string {
	if cast := node.GetTypeCast(); cast != nil { // SET TIME ZONE INTERVAL '+02:00' HOUR TO MINUTE
		return "INTERVAL " + b.settingValue(cast.Arg)
	}
	b.refuse(node.GetAConst() == nil, "a setting's value of this form", b.position(node))
	return string(b.constant(node.GetAConst()).Value.Text(nil))
}

// modes reads ISOLATION LEVEL, READ ONLY and DEFERRABLE as the settings that they stand for.
func (b *binder) modes(prefix string, options []*ast.Node) (modes []Assignment) {
	for _, node := range options {
		option := node.GetDefElem()
		modes = append(modes, Assignment{Name: prefix + option.Defname, Values: []string{b.settingValue(option.Arg)}})
	}
	return modes
}

func (b *binder) transact(stmt *ast.TransactionStmt) Command {
	action, known := map[ast.TransactionStmtKind]Action{
		ast.TransactionStmtKind_TRANS_STMT_BEGIN: Begin, ast.TransactionStmtKind_TRANS_STMT_START: Begin,
		ast.TransactionStmtKind_TRANS_STMT_COMMIT: Commit, ast.TransactionStmtKind_TRANS_STMT_ROLLBACK: Rollback,
		ast.TransactionStmtKind_TRANS_STMT_SAVEPOINT: Savepoint, ast.TransactionStmtKind_TRANS_STMT_RELEASE: Release,
		ast.TransactionStmtKind_TRANS_STMT_ROLLBACK_TO: RollbackTo,
	}[stmt.Kind]
	b.refuse(!known, "a prepared transaction", b.at)
	return &Transact{Action: action, Name: stmt.SavepointName, Modes: b.modes("", stmt.Options), Chain: stmt.Chain}
}

// selectOf binds a SELECT of some expressions.
func (b *binder) selectOf(values []*ast.Node, from ...*ast.Node) *Query {
	stmt := &ast.SelectStmt{Op: ast.SetOperation_SETOP_NONE, LimitOption: ast.LimitOption_LIMIT_OPTION_DEFAULT, FromClause: from}
	for _, value := range values {
		stmt.TargetList = append(stmt.TargetList, &ast.Node{Node: &ast.Node_ResTarget{ResTarget: &ast.ResTarget{Val: value, Location: int32(b.position(value))}}})
	}
	return b.query(stmt)
}

func (b *binder) prepare(stmt *ast.PrepareStmt, end int) Command {
	as := b.tokenAt(b.at)
	for b.tokens[as].Token != ast.Token_AS {
		as++
	}
	p := &Prepare{Name: stmt.Name, Statement: &Statement{node: stmt.Query, at: int(b.tokens[as+1].Start), end: end, source: b.source}}
	if p.Statement.binder() == nil {
		b.check(p.Statement.refuse(), b.at)
	}
	for _, node := range stmt.Argtypes {
		nothing := &ast.Node{Node: &ast.Node_AConst{AConst: &ast.A_Const{Isnull: true, Location: int32(b.at)}}}
		cast := &ast.Node{Node: &ast.Node_TypeCast{TypeCast: &ast.TypeCast{Arg: nothing, TypeName: node.GetTypeName()}}}
		p.Types = append(p.Types, b.selectOf([]*ast.Node{cast}).Headings[0].Type)
	}
	return p
}

func (b *binder) execute(stmt *ast.ExecuteStmt) Command {
	e := &Execute{Name: stmt.Name}
	if len(stmt.Params) > 0 {
		e.Params = b.selectOf(stmt.Params)
	}
	return e
}

func (b *binder) declare(stmt *ast.DeclareCursorStmt) Command {
	const binary, scroll, hold = 0x01, 0x02, 0x20 // PostgreSQL's CURSOR_OPT flags
	b.refuse(stmt.Options&binary != 0, "a BINARY cursor", b.at)
	b.refuse(stmt.Options&scroll != 0, "a SCROLL cursor", b.at)
	return &Declare{Name: stmt.Portalname, Query: b.query(stmt.Query.GetSelectStmt()), Hold: stmt.Options&hold != 0}
}

// AllRest is the number of rows that stands for all that are left.
const AllRest = math.MaxInt64

func (b *binder) fetch(stmt *ast.FetchStmt) Command {
	b.refuse(stmt.Direction != ast.FetchDirection_FETCH_FORWARD || stmt.HowMany < 1, "moving a cursor other than forward", b.at)
	return &Fetch{Name: stmt.Portalname, Rows: stmt.HowMany, Move: stmt.Ismove}
}
