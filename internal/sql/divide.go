package sql

import (
	"maps"
	"slices"

	"github.com/varve-db/varve/internal/column"
)

// Yield is what the readers of a Division send.
type Yield uint8

// The yields.
const (
	// Outputs are those of a Project step.
	Outputs Yield = iota
	// Groups are the partials of a Group step.
	Groups
	// FirstRows are each reader's first in the order of a Sort step: the sort keys, and then the outputs.
	FirstRows
	// Inputs are the columns that the rest of the step reads.
	Inputs
)

// maxBlindColumns is the most columns that readers send of rows which the root may then throw away. It would not have read them for those.
const maxBlindColumns = 8

// A Division parts a step that reads a table into what readers do, each for some fragments, and what is left to the root.
type Division struct {
	// Remote has no offset, and is the step's own but for that and its limit unless the yield is FirstRows or Inputs.
	Remote *Step
	Yield  Yield
	// Merge sorts the FirstRows of all readers.
	Merge *Step
	// Places says where each column is among the Inputs, by its index. They have yet to meet Where, and the joins unless Remote has them.
	Places map[int]int
	Where  []*Expr
}

// Divide returns nil if the root does better alone. The conditions are the step's, in the order in which they apply.
// Readers get no joins unless their right sides are small, and make no groups unless those fit in memory.
func (s *Step) Divide(conditions []*Expr, sidesAreSmall, groupsFit bool) *Division {
	d := &Division{Remote: project(s.Source, nil), Yield: Inputs}
	portable := len(conditions)
	if i := slices.IndexFunc(conditions, isBoundToRoot); i >= 0 {
		portable = i
	}
	d.Remote.Where, d.Where = conditions[:portable], conditions[portable:]
	rest := s.copy()
	if rest.Where = d.Where; len(d.Where) == 0 && sidesAreSmall && arePortable(s.Joins) {
		d.Remote.Joins, rest.Joins = s.Joins, nil
	}
	filters, keep := len(rest.Where)+len(rest.Joins) > 0, int64(NoLimit)
	if s.Limit != NoLimit {
		keep = s.Offset + s.Limit
	}
	switch whole := !filters && rest.isPortable(); {
	case whole && s.Kind == Project:
		d.Yield, d.Remote.Exprs, d.Remote.Limit = Outputs, s.Exprs, keep
	case whole && s.Kind == Group && groupsFit:
		d.Yield, d.Remote.Kind, d.Remote.Exprs, d.Remote.Aggregates = Groups, Group, s.Exprs, s.Aggregates
	case s.Kind == Sort && keep != NoLimit && !whole: // sending every row would cost more than it spares
		return nil
	case s.Kind == Sort && keep != NoLimit:
		d.Yield, d.Remote.Kind, d.Remote.Order, d.Remote.Limit = FirstRows, Sort, s.Order, keep
		d.Merge = &Step{Kind: Sort, Offset: s.Offset, Limit: s.Limit}
		for _, key := range s.Order {
			d.Merge.Order = append(d.Merge.Order, SortKey{d.send(key.Expr), key.Descending, key.NullsFirst})
		}
		for _, e := range s.Exprs {
			d.Merge.Exprs = append(d.Merge.Exprs, d.send(e))
		}
	default:
		types := rest.Columns()
		d.Places = map[int]int{}
		for _, index := range slices.Sorted(maps.Keys(types)) {
			if SourceOf(index) == 0 && s.Scan.Columns[index].Name == AnyField { // which has no values
				return nil
			} else if SourceOf(index) <= len(d.Remote.Joins) {
				d.Places[index] = d.send(bareColumn(index, types[index])).Index
			}
		}
		if filters && len(d.Places) > maxBlindColumns {
			return nil
		} else if !filters && s.Kind == Project {
			d.Remote.Limit = keep
		}
	}
	return d
}

// send adds an output to the readers' step, and returns the column by which the root reads it.
func (d *Division) send(e *Expr) *Expr {
	d.Remote.Exprs = append(d.Remote.Exprs, e)
	return bareColumn(len(d.Remote.Exprs)-1, e.Type)
}

func bareColumn(index int, t column.Type) *Expr {
	return finish(&Expr{Op: Column, Type: t, Index: index})
}

// isBoundToRoot reports whether a reader could not work e out, or might get another value when it is tried again.
func isBoundToRoot(e *Expr) bool {
	return e.contains(Subquery) || e.contains(Outer) || e.contains(volatileCall) || hasOwnFunction(e)
}

func hasOwnFunction(e *Expr) bool {
	return e.Op == Call && !e.Func.IsPortable() || slices.ContainsFunc(e.Args, hasOwnFunction)
}

func (s *Step) isPortable() bool {
	portable := true
	s.copy().eachExpr(func(e *Expr) *Expr {
		portable = portable && !isBoundToRoot(e)
		return e
	})
	return portable
}

// arePortable reports whether some joins give for each block the same rows in the same order, wherever they run and whatever the other blocks hold.
func arePortable(joins []*Join) bool {
	for i, j := range joins {
		// The rows of calls come in batches whose size depends on the node's memory, and a later join gives those without a match after each.
		after := joins[i+1:]
		if j.Kind.KeepsRight() || j.Calls != nil && slices.ContainsFunc(after, func(later *Join) bool { return later.Kind != Inner }) {
			return false
		}
	}
	return (&Step{Joins: joins}).isPortable()
}
