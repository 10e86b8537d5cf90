// Package sql parses SQL, binds its names and types, and rewrites it into a plan. It does no I/O of its own.
// PostgreSQL's parse tree stays inside this package.
package sql

import (
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/schema"
)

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
	// Window outputs Exprs for each row, and then the Windows. Its rows come sorted by the Order.
	Window
)

// NoLimit is the Limit of a step that has none.
const NoLimit = -1

// A Step filters the rows of its source, joins others to them, and does one thing with the result. A step that reads a
// table is the part of a query that runs on each fragment and gives partials; the steps after it run at the root.
type Step struct {
	Source
	Where []*Expr // all must be true
	Joins []*Join

	Kind       Kind
	Exprs      []*Expr
	Aggregates []*Aggregate
	Order      []SortKey
	Windows    []*WindowFunc
	// Partitions is how many of the first terms of a Window's Order are those of PARTITION BY.
	Partitions int
	// Offset and Limit apply to the output.
	Offset, Limit int64

	// Origin is the step that this one is a copy of, made while the query runs.
	Origin *Step
	Sweep  *Sweep

	folds bool     // whether it makes an aggregate table's rows of its deltas
	notes []string // for EXPLAIN
}

// A Source has at most one of these. With none, it is a single row without columns.
type Source struct {
	Scan    *Scan
	Input   *Step
	Union   []*Step // one after another
	Rows    *column.Batch
	Virtual *Virtual
	// Shared is a step that several read. It runs once, and its rows are kept.
	Shared    *Step
	Recursion *Recursion
	// Working is the ID of the Recursion whose last round's rows are read.
	Working int
}

// A Recursion gives the rows of Seed, and then those that Next makes of the last round's, until there are none.
type Recursion struct {
	ID         int
	Seed, Next *Step
	Distinct   bool
}

// JoinKind says which rows a join gives.
type JoinKind uint8

// The first four give the pairs that match, and as their names say the rows without a match. Semi
// and Anti give just the left rows that have a match, and that have none.
const (
	Inner JoinKind = iota
	Left
	Right
	Full
	Semi
	Anti
)

// KeepsLeft reports whether a left row without a match is given, with NULLs.
func (k JoinKind) KeepsLeft() bool { return k == Left || k == Full }

// KeepsRight is KeepsLeft for the other side.
func (k JoinKind) KeepsRight() bool { return k == Right || k == Full }

// A Join adds columns to a step's rows so far, which are its left side.
type Join struct {
	Kind JoinKind
	// The right side is one of these three. The first outputs of Input must equal Keys.
	Input   *Step
	Lateral *Expr   // a Subquery, which gives rows for each left row
	Calls   []*Expr // SetCalls, whose rows stand side by side, and then their number from 1

	Keys  []*Expr
	On    []*Expr // what else must be true of a match
	Where []*Expr // filters what the join gives
}

// Types returns the types of the right side's columns.
func (j *Join) Types() (types []column.Type) {
	switch {
	case j.Input != nil:
		return j.Input.Types()
	case j.Lateral != nil:
		return j.Lateral.Sub.Plan.Types()
	}
	for _, call := range j.Calls {
		for _, c := range call.Set.Columns {
			types = append(types, c.Type)
		}
	}
	return append(types, column.Int)
}

// The Index of a Column has the number of its source above its place there. A step's own source is 0, and its joins
// follow. While a SELECT is being bound, the sources are the items of its FROM clause.
const placeBits, maxSources = 20, 64

// SourceOf returns the source of a column.
func SourceOf(index int) int { return index >> placeBits }

// PlaceOf returns where a column is in its source.
func PlaceOf(index int) int { return index & (1<<placeBits - 1) }

// IndexOf is the reverse of SourceOf and PlaceOf.
func IndexOf(source, place int) int { return source<<placeBits | place }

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
		types = append(types, w.Type)
	}
	return types
}

// A Scan reads a table's rows whose time and version are within bounds.
type Scan struct {
	Table           schema.Table
	Columns         []column.Heading
	Times, Versions schema.Range
	// These two are for an aggregate table.
	Narrowing
	Cut *Cut
}

// AnyField names the column that a search of every field tests. No field can have this name, which is not UTF-8.
const AnyField = "\xff"

// FragmentName and RowNumber name, in the same way, the columns that say where a row is stored.
const (
	FragmentName = "\xfe"
	RowNumber    = "\xfd"
)

// NowName names the column that now() is for events in memory, whose steps serve for longer than a moment.
const NowName = "\xfc"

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

// A WindowFunc is one use of a window function, or of an aggregate with OVER.
type WindowFunc struct {
	Type column.Type
	// It has one of these two. Args are those of Func.
	Func      *function.Window
	Aggregate *Aggregate
	Args      []*Expr
	Frame     Frame
}

// A Frame is the rows around each row that a window function sees.
type Frame struct {
	Unit       FrameUnit
	Start, End FrameBound
	// It may leave out the row itself, and the others that sort equal to it.
	ExcludeRow, ExcludePeers bool
}

// FrameUnit is what the offsets of a frame count.
type FrameUnit uint8

// The units.
const (
	ByRange FrameUnit = iota
	ByRows
	ByGroups
)

// A FrameBound is one end of a frame.
type FrameBound struct {
	Unbounded bool
	// Offset counts rows or groups of peers from the row's own, backward if it is negative.
	Offset int64
	// Value, for a RANGE with an offset, is the row's sort key moved by it; and Key is that key in the same type.
	Value, Key *Expr
}

// SubplanKind is what a subquery gives.
type SubplanKind uint8

// The kinds of subquery.
const (
	OneValue SubplanKind = iota // of its one row, or NULL
	Exists
	In      // whether the last of the Args is among its values
	AllRows // for a lateral join
)

// A Subplan is a query inside an expression.
type Subplan struct {
	Kind SubplanKind
	Plan *Step
	// Params are the Indexes of the Outers in Plan. The first Args of the expression give their values.
	Params []int
	// Keyed, if there is one, answers for all values of the parameters at once: its first outputs are those values,
	// and the rest what Plan gives for them. Values that it does not list give what NULLs do.
	Keyed *Step
	// Volatile says that two runs for the same values may differ.
	Volatile bool
}
