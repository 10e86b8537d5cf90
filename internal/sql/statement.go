package sql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

// A binder holds what is known while one statement is bound.
type binder struct {
	*source
	Env
	tree     tree
	at       int // of the statement
	used     effort
	reported effort // what had been used at the last call of Progress
	warnings []string
	captures []capture      // by the Index of an Outer
	serial   int            // numbers subqueries and recursions
	labels   map[any]string // see setLabel
	views    int            // how many are being expanded, one inside another
	depth    int            // the same for queries
	nesting  int            // and for expressions and joins, through all those queries
	ofRollup bool           // whether it binds a materialized view, in which a field that an event table lacks is NULL
	// respellings is set for a new materialized view. It is by the offsets of names.
	respellings map[int]respelling
	// asks and events are set for a query over events in memory.
	asks   *asking
	events *table
	// missing, if it is not nil, gathers the names that an event table lacks. They are then NULL, and no error.
	missing map[string]string

	abandonsArchive bool
	// hasRollups says that a table which it has opened is an aggregate one, or has rollups.
	hasRollups bool
	// hasVolatile says that it has bound a call such as random().
	hasVolatile bool
}

// A bailout carries an error up from deep in a tree, so that binding reads straight through. attempt catches it.
type bailout struct{ error }

// attempt returns the error at which some binding stops.
func attempt(bind func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			out, ok := cause.(bailout)
			if !ok {
				panic(cause)
			}
			err = out.error
		}
	}()
	bind()
	return nil
}

func (b *binder) check(err error, at int) {
	if err != nil {
		panic(bailout{fault.At(err, at)})
	}
}

func (b *binder) fail(at int, code, format string, args ...any) {
	b.check(fault.Invalid.New(code, format, args...), at)
}

// refuse fails if the query has something that is not supported.
func (b *binder) refuse(has bool, what string, at int) {
	if has {
		b.check(unsupported(what, at), at)
	}
}

func (b *binder) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(b.warnings, warning) && len(b.warnings) < 20 {
		b.warnings = append(b.warnings, warning)
	}
}

// Bind resolves the statement's names and types, and plans it.
func (s *Statement) Bind(env Env) (command Command, err error) {
	err = attempt(func() { command = s.binder()(&binder{source: s.source, Env: env, tree: tree{root: s.node}, at: s.at}) })
	return command, err
}

// binder returns the function that binds this kind of statement, or nil.
func (s *Statement) binder() func(*binder) Command {
	if s.rule != nil && s.rule.version != nil {
		return func(b *binder) Command { return b.nameVersion(*s.rule.version) }
	} else if s.rule != nil {
		return func(b *binder) Command { return b.rule(s.rule) }
	}
	switch node := s.node.Node.(type) {
	case *ast.Node_SelectStmt:
		return func(b *binder) Command { return b.query(node.SelectStmt) }
	case *ast.Node_ExplainStmt:
		return func(b *binder) Command { return b.explain(node.ExplainStmt) }
	case *ast.Node_CopyStmt:
		return func(b *binder) Command { return b.copyStmt(node.CopyStmt) }
	case *ast.Node_DeclareCursorStmt:
		return func(b *binder) Command { return b.declare(node.DeclareCursorStmt) }
	case *ast.Node_ExecuteStmt:
		return func(b *binder) Command { return b.execute(node.ExecuteStmt) }
	case *ast.Node_CallStmt:
		return func(b *binder) Command { return b.procedure(node.CallStmt) }
	}
	if bind := s.sessionBinder(); bind != nil {
		return bind
	}
	return s.changeBinder()
}

// Class is what can be told of a statement before it is bound.
type Class uint8

// The classes.
const (
	// Reads tables, and changes none as part of its transaction.
	Reads Class = iota
	// InsertsValues adds rows, and reads no table.
	InsertsValues
	// Changes is any other change to tables.
	Changes
	// Sets concerns only the session, and is bound without tables.
	Sets
	// Transacts begins or ends a transaction or a savepoint. It too is bound without tables.
	Transacts
)

// Class returns the statement's class.
func (s *Statement) Class() Class {
	switch node := s.node.Node.(type) {
	case *ast.Node_SelectStmt, *ast.Node_ExplainStmt, *ast.Node_DeclareCursorStmt, *ast.Node_ExecuteStmt, *ast.Node_CallStmt:
		return Reads
	case *ast.Node_TransactionStmt:
		return Transacts
	case *ast.Node_CopyStmt:
		if !node.CopyStmt.IsFrom {
			return Reads
		}
	case *ast.Node_InsertStmt:
		if !s.has(ast.Token_SELECT) && !s.has(ast.Token_TABLE) {
			return InsertsValues
		}
	}
	if s.sessionBinder() != nil {
		return Sets
	}
	return Changes
}

// HasParams reports whether the statement has $1 or the like.
func (s *Statement) HasParams() bool { return s.has(ast.Token_PARAM) }

func (s *Statement) has(token ast.Token) bool {
	return slices.ContainsFunc(s.tokens[s.tokenAt(s.at):s.tokenAt(s.end)], func(t *ast.ScanToken) bool { return t.Token == token })
}

// Verb returns the statement's first word.
func (s *Statement) Verb() string { return s.spelling(s.tokenAt(s.at)) }

// Source returns the text that the statement was parsed from, which the positions of errors count into.
func (s *Statement) Source() string { return s.text }

// String returns the statement as it was typed.
func (s *Statement) String() string { return s.text[s.at:s.end] }

func (b *binder) query(stmt *ast.SelectStmt) *Query {
	root, outputs := b.selectStmt(stmt, nil)
	b.settle(root, outputs)
	q := &Query{Root: b.useRollups(b.rewrite(root)), Warnings: b.warnings}
	for _, out := range outputs {
		q.Headings = append(q.Headings, column.Heading{Name: out.name, Type: out.expr.Type})
	}
	return q
}

func (b *binder) explain(stmt *ast.ExplainStmt) Command {
	e := new(Explain)
	for _, node := range stmt.Options {
		option := node.GetDefElem()
		b.refuse(option.Defname != "analyze", "the EXPLAIN option "+strings.ToUpper(option.Defname), int(option.Location))
		e.Analyze = b.isOn(option)
	}
	b.refuse(stmt.Query.GetSelectStmt() == nil, "EXPLAIN of anything but SELECT", b.at)
	e.Query = b.query(stmt.Query.GetSelectStmt())
	return e
}

func (b *binder) isOn(option *ast.DefElem) bool {
	value := strings.ToLower(option.Arg.GetString_().GetSval())
	if truth := option.Arg.GetBoolean(); truth != nil {
		return truth.Boolval
	}
	if number := option.Arg.GetInteger(); number != nil {
		value = fmt.Sprint(number.Ival)
	}
	on := option.Arg == nil || value == "true" || value == "on" || value == "1"
	if !on && value != "false" && value != "off" && value != "0" {
		b.fail(int(option.Location), "invalid_value", "%s takes true or false", strings.ToUpper(option.Defname))
	}
	return on
}

// IsExecute reports whether the statement is an EXECUTE.
func (s *Statement) IsExecute() bool { return s.node.GetExecuteStmt() != nil }
