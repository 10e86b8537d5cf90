package sql

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

type binder struct {
	*source
	Env
	at       int // of the statement
	spent    int // steps
	warnings []string
	captures []capture // by the Index of an Outer
	serial   int       // numbers subqueries and recursions
	views    int       // how many are being expanded, one inside another
}

// A bailout carries an error up from deep in a tree, so that binding reads straight through. Bind catches it.
type bailout struct{ error }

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
func (s *Statement) Bind(env Env) (_ Command, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			out, ok := cause.(bailout)
			if !ok {
				panic(cause)
			}
			err = out.error
		}
	}()
	return s.binder()(&binder{source: s.source, Env: env, at: s.at}), nil
}

// binder returns the function that binds this kind of statement, or nil.
func (s *Statement) binder() func(*binder) Command {
	switch node := s.node.Node.(type) {
	case *ast.Node_SelectStmt:
		return func(b *binder) Command { return b.query(node.SelectStmt) }
	case *ast.Node_ExplainStmt:
		return func(b *binder) Command { return b.explain(node.ExplainStmt) }
	case *ast.Node_VariableSetStmt:
		return func(b *binder) Command { return b.setVariable(node.VariableSetStmt) }
	}
	return s.changeBinder()
}

func (b *binder) query(stmt *ast.SelectStmt) *Query {
	root, outputs := b.selectStmt(stmt, nil)
	b.settle(root, outputs)
	q := &Query{Root: rewrite(root), Warnings: b.warnings}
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
	if number := option.Arg.GetInteger(); number != nil {
		value = fmt.Sprint(number.Ival)
	}
	on := option.Arg == nil || value == "true" || value == "on" || value == "1"
	if !on && value != "false" && value != "off" && value != "0" {
		b.fail(int(option.Location), "invalid_value", "%s takes true or false", strings.ToUpper(option.Defname))
	}
	return on
}

func (b *binder) setVariable(stmt *ast.VariableSetStmt) Command {
	b.refuse(stmt.Name != "varve.version", "the setting "+fault.Quote(stmt.Name), b.at)
	if stmt.Kind == ast.VariableSetKind_VAR_RESET || stmt.Kind == ast.VariableSetKind_VAR_SET_DEFAULT {
		return &SetVersion{Latest}
	}
	if len(stmt.Args) == 1 {
		value := b.constant(stmt.Args[0].GetAConst()).Value
		if version, err := strconv.ParseInt(string(value.Text(nil)), 10, 64); err == nil && version >= 0 {
			return &SetVersion{version}
		}
	}
	b.fail(b.at, "invalid_value", "varve.version takes the number of a version, or DEFAULT")
	return nil
}
