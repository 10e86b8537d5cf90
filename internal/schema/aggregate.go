package schema

import (
	"math"
	"slices"
)

// MaxAggregateColumns leaves each field of a delta a column of its own.
const MaxAggregateColumns = 1000

// OrderName is the field that orders the fragments of one commit, in a table that has a Last value. It is absent for 0.
const OrderName = "_order"

// An Aggregate says how the rows of an aggregate table, or of a rollup, are stored: as deltas, sorted by key, whose rows
// with equal keys are folded into one whenever that is convenient. The table's rows are what is left when all are.
type Aggregate struct {
	Keys   []string `json:"keys,omitempty"` // fields, in the order that sorts a delta
	Values []Folded `json:"values,omitempty"`
	// History is how long a version stays readable after the next.
	History Age `json:"history,omitzero"`
	// Named versions stay readable until their names are dropped. They ascend.
	Named []NamedVersion `json:"named,omitempty"`
}

// A Folded is a field, and the function that makes one of its values.
type Folded struct {
	Field string `json:"field"`
	Fold  Fold   `json:"fold"`
}

// A Fold is an associative function. All but Last skip NULLs, and have the name of their aggregate.
type Fold string

// The folds.
const (
	Sum         Fold = "sum"
	Min         Fold = "min"
	Max         Fold = "max"
	Last        Fold = "last"
	SketchMerge Fold = "sketch_merge"
	HLLMerge    Fold = "hll_merge"
)

// A NamedVersion is kept beyond a table's history.
type NamedVersion struct {
	Name    string `json:"name"`
	Version int64  `json:"version"`
}

// FoldOf returns the fold of a field, or "" if it is not a value.
func (a *Aggregate) FoldOf(field string) Fold {
	if i := slices.IndexFunc(a.Values, func(v Folded) bool { return v.Field == field }); i >= 0 {
		return a.Values[i].Fold
	}
	return ""
}

// HasLast reports whether the order of rows matters.
func (a *Aggregate) HasLast() bool {
	return slices.ContainsFunc(a.Values, func(v Folded) bool { return v.Fold == Last })
}

// IsNamed reports whether a version has a name.
func (a *Aggregate) IsNamed(version int64) bool {
	return slices.ContainsFunc(a.Named, func(n NamedVersion) bool { return n.Version == version })
}

// A Rollup is what makes an aggregate table follow another table: each commit to its source also adds a delta to it.
type Rollup struct {
	Source string `json:"source"`
	// Query is that of a materialized view. An index has none: its rows are the source's, with the keys in another order.
	Query string `json:"query,omitempty"`
}

// SourceTypeName names the entry, among a materialized view's fields, that lists the types under which it has read a field of its source.
func SourceTypeName(field string) string { return "source " + field }

// LackedName names the entry that lists what a field of the source had yet to hold when the view read it as mixed: Unknown if it was absent.
func LackedName(field string) string { return "lacked " + field }

// A Milestone says that a version had been committed by a time.
type Milestone struct {
	Version int64 `json:"version"`
	At      int64 `json:"at"`
}

// A Build is how far a rollup has been filled from the rows that its source had at a version.
type Build struct {
	Version int64 `json:"version"`
	Rows    int64 `json:"rows"`
	Total   int64 `json:"total"`
}

// IsReadable reports whether a table is not a rollup that is yet to be filled.
func (t *Table) IsReadable() bool { return t.Rollup == nil || t.State.Built }

// HasVersion reports whether an aggregate table can be read as it was at a version.
func (t *Table) HasVersion(version int64) bool {
	return version >= t.State.Horizon || t.Aggregate.IsNamed(version)
}

// IntactFrom returns the time from which no row has expired, been thinned out or lost a field.
func (s *State) IntactFrom() int64 {
	if s.Eroded == nil {
		return math.MinInt64
	}
	return *s.Eroded
}

// Erode returns the state in which rows from before a time may be missing.
func (s State) Erode(before int64) State {
	if before > s.IntactFrom() {
		s.Eroded = &before
	}
	return s
}
