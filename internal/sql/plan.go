// Package sql parses SQL, binds its names and types, and rewrites it into a plan. It does no I/O of its own.
// PostgreSQL's parse tree stays inside this package.
package sql

import (
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/schema"
)

// A Command is a bound statement: a *Query, *Explain, *Drop, *Vacuum or *SetVersion.
type Command interface{ isCommand() }

// A Query is a SELECT.
type Query struct {
	Root     *Step
	Headings []column.Heading
	Warnings []string
}

// Explain shows the plan of a query. With Analyze it also runs it.
type Explain struct {
	Query   *Query
	Analyze bool
}

// Drop drops tables.
type Drop struct {
	Tables   []schema.Table
	Warnings []string
}

// Vacuum compacts tables, and collects what nothing needs.
type Vacuum struct{ Tables []schema.Table }

// SetVersion makes later statements read a version, or the latest if it is Latest.
type SetVersion struct{ Version int64 }

// Latest stands for whichever version is the newest.
const Latest = -1

func (*Query) isCommand()      {}
func (*Explain) isCommand()    {}
func (*Drop) isCommand()       {}
func (*Vacuum) isCommand()     {}
func (*SetVersion) isCommand() {}

// Kind is what a step does with the rows that pass its filter.
type Kind uint8

// The kinds of step.
const (
	// Project outputs Exprs for each row.
	Project Kind = iota
	// Group outputs, for each distinct value of Exprs, those and then the Aggregates.
	Group
	// Sort outputs Exprs for each row, in Order.
	Sort
	// Window outputs Exprs for each row, and then the Windows.
	Window
)

// NoLimit is the Limit of a step that has none.
const NoLimit = -1

// A Step filters the rows of its source, and does one thing with them. A step that reads a table is
// the part of a query that runs on each fragment and gives partials; the steps after it run at the root.
type Step struct {
	// The source is one of these; with neither, it is a single row without columns.
	Scan  *Scan
	Input *Step

	Where      []*Expr // all must be true
	Kind       Kind
	Exprs      []*Expr
	Aggregates []*Aggregate
	Order      []SortKey
	Windows    []*Ranking
	// Offset and Limit apply to the output.
	Offset, Limit int64
}

// Types returns the types of the step's output.
func (s *Step) Types() []column.Type {
	var types []column.Type
	for _, e := range s.Exprs {
		types = append(types, e.Type)
	}
	for _, a := range s.Aggregates {
		types = append(types, a.Type)
	}
	for _, w := range s.Windows {
		types = append(types, w.Func.Result)
	}
	return types
}

// eachExpr replaces each expression that reads the step's source.
func (s *Step) eachExpr(replace func(*Expr) *Expr) {
	list := func(exprs []*Expr) {
		for i, e := range exprs {
			exprs[i] = replace(e)
		}
	}
	keys := func(keys []SortKey) {
		for i := range keys {
			keys[i].Expr = replace(keys[i].Expr)
		}
	}
	list(s.Where)
	list(s.Exprs)
	keys(s.Order)
	for _, a := range s.Aggregates {
		list(a.Args)
		list(a.Where)
	}
	for _, w := range s.Windows {
		keys(w.Order)
	}
}

// A Scan reads a table's rows whose time and version are within bounds.
type Scan struct {
	Table           schema.Table
	Columns         []column.Heading
	Times, Versions schema.Range
}

// AnyField names the column that a search of every field tests. No field can have this name, which is not UTF-8.
const AnyField = "\xff"

// A SortKey is one term of ORDER BY.
type SortKey struct {
	Expr                   *Expr
	Descending, NullsFirst bool
}

// An Aggregate is one use of an aggregate function.
type Aggregate struct {
	Func     *function.Aggregate
	Call     function.Call
	Type     column.Type
	Args     []*Expr // the value, if it has one
	Where    []*Expr // its FILTER
	Distinct bool
}

// A Ranking is one use of a window function.
type Ranking struct {
	Name  string
	Func  *function.Ranking
	Count int64
	// Order has the terms of PARTITION BY, of which there are Partitions, and then those of ORDER BY.
	Order      []SortKey
	Partitions int
}
