package sql

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/schema"
)

// rollupsOf returns a table's materialized views, or its indexes.
func (p *planner) rollupsOf(table schema.Table, kind schema.Kind) (rollups []schema.Table) {
	for i := 0; len(table.Rollups) > 0 && i < len(p.Tables); i++ {
		if t := &p.Tables[i]; t.Kind() == kind && slices.Contains(table.Rollups, t.Name) {
			rollups = append(rollups, *t)
		}
	}
	return rollups
}

// unusable says why a rollup cannot stand in for the table of a scan, whatever is asked of it; or else returns "".
func (p *planner) unusable(rollup schema.Table, scan *Scan) string {
	switch {
	case p.WithoutRollups:
		return "varve.rollups is off"
	case !rollup.IsReadable():
		return "it is still being filled"
	case scan.Versions.Low != math.MinInt64:
		return "the query has a lower bound on _version"
	case !rollup.HasVersion(scan.Versions.High):
		return fmt.Sprintf("version %d is before its history", scan.Versions.High)
	case len(rollup.State.Damaged) > 0:
		return "it has a fragment that is damaged or set aside"
	case slices.ContainsFunc(scan.Table.State.Damaged, func(d schema.Damage) bool { return d.Aside }):
		return "its source has a fragment that is set aside"
	}
	return ""
}

// useIndex makes a step read the index that narrows its keys best, if that beats the table. Between equals, the order that its reader wants decides.
func (p *planner) useIndex(step, reader *Step) {
	scan := step.Scan
	merit := func(table schema.Table) []int {
		n := step.narrowing(table.Aggregate.Keys)
		return []int{n.score, step.orderedKeys(table, n, reader).terms}
	}
	indexes := p.rollupsOf(scan.Table, schema.Index)
	if len(indexes) == 0 {
		return
	}
	chosen, best, reasons := -1, merit(scan.Table), make([]string, len(indexes))
	for i, index := range indexes {
		if reasons[i] = p.unusable(index, scan); reasons[i] != "" {
			continue
		} else if scan.Table.State.IntactFrom() > scan.Times.Low || index.State.IntactFrom() > scan.Times.Low {
			reasons[i] = "retention has taken other rows from it than from the table"
		} else if own := merit(index); slices.Compare(own, best) > 0 {
			chosen, best = i, own
		}
	}
	for i, index := range indexes {
		if i == chosen {
			step.note("Index: %s, in place of %s", quoted(index.Name), quoted(scan.Table.Name))
		} else {
			step.note("Index not used: %s: %s", quoted(index.Name), cmp.Or(reasons[i], "its order of the keys is no better for this query"))
		}
	}
	if chosen < 0 {
		return
	}
	if step.Scan = new(*scan); scan.Times.Low != math.MinInt64 { // the table's cutoff is on its first key, which is not the time of the index's rows
		key, cutoff := scan.column(scan.Table.Aggregate.Keys[0]), scan.Times.Low
		if key.Type == column.Date {
			cutoff = -column.FloorDiv(-cutoff, column.Day)
		}
		step.Where = append(slices.Clip(step.Where), comparison(">=", key, literal(column.Value{Type: key.Type, Word: cutoff})))
	}
	step.Scan.Table, step.Scan.Times = indexes[chosen], schema.Everything()
	extractKeys(step)
}

// column returns what reads a stored field, or nil if the scan does not have it.
func (s *Scan) column(field string) *Expr {
	i := slices.IndexFunc(s.Columns, func(h column.Heading) bool { return h.Name == field })
	if i < 0 {
		return nil
	}
	return finish(&Expr{Op: Column, Type: s.Columns[i].Type, Index: i, name: cmp.Or(s.Table.NameOf(field), field)})
}

// note adds a line to what EXPLAIN shows of the step.
func (s *Step) note(format string, args ...any) {
	s.notes = append(slices.Clip(s.notes), fmt.Sprintf(format, args...))
}
