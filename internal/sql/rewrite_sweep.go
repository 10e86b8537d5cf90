package sql

import (
	"cmp"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/schema"
)

// A Sweep lets a step run on one range of an aggregate table's keys after another. That bounds its memory, and a limit ends it early.
// The step is a Group of the table's deltas, or a Sort of those groups.
type Sweep struct {
	// Keys read the first parts of the key. Rows that are equal in them must fall in one range.
	Keys       []*Expr
	Descending bool
	// Limited says that a later step may want only a few rows.
	Limited bool
}

// Scanning returns the step, of one that has a Sweep, that reads the table.
func (s *Step) Scanning() *Step { return cmp.Or(s.Input, s) }

// Within returns what a step that has a Sweep does for one range of keys, up to a limit.
func (s *Step) Within(keys column.KeyRange, limit int64) *Step {
	part := s.copy()
	part.Sweep, part.Origin, part.Offset, part.Limit = nil, nil, 0, limit
	if s.Input != nil {
		part.Input = s.Input.copy()
		part.Input.Sweep, part.Input.Origin = nil, cmp.Or(s.Input.Origin, s.Input)
	}
	if scan := part.Scanning().Scan; !keys.IsEverything() {
		scan.Keys, scan.Cut = scan.Keys.Clip(keys), &Cut{keys, s.Sweep.Keys}
	}
	return part
}

// A Cut is a range of keys outside which a scan must give no row. Its bounds have no more parts than Keys read.
type Cut struct {
	Range column.KeyRange
	Keys  []*Expr
}

// keyColumn returns what reads a part of the key, if its values sort as they are stored. In a view, a float may have been stored as an integer.
func (s *Step) keyColumn(field string) *Expr {
	e := s.Scan.column(field)
	if e == nil || !isKeyType(e.Type) || e.Type == column.Float && s.Scan.Table.Kind() == schema.Materialized {
		return nil
	}
	return e
}

// A keyOrder is the first parts of a key, which are each fixed by the filter or the next of so many terms of an order.
type keyOrder struct {
	keys  []*Expr
	terms int
}

// orderedKeys returns how far the order that a reader wants of a Group's rows is that of a table's keys.
func (s *Step) orderedKeys(table schema.Table, n Narrowing, reader *Step) (o keyOrder) {
	if reader == nil || reader.Kind != Sort || len(reader.Joins) > 0 || s.Kind != Group || s.isLimited() {
		return o
	}
	terms := reader.Order
	for i, field := range table.Aggregate.Keys {
		key := s.keyColumn(field)
		if key == nil || len(terms) == 0 {
			break
		}
		term := terms[0]
		if e := term.Expr; e.Op == Column && e.Index < len(s.Exprs) && s.Exprs[e.Index].equals(key) && term.Descending == reader.Order[0].Descending &&
			(term.NullsFirst == term.Descending || table.Kind() != schema.Materialized) { // only a view's keys may be NULL
			terms, o.terms = terms[1:], o.terms+1
		} else if i >= n.fixed {
			break
		}
		o.keys = append(o.keys, key)
	}
	return o
}

// sweepSort lets a Sort in the order of a table's keys sort one range at a time.
func sweepSort(step *Step) {
	group := step.Input
	if group == nil || group.Scan == nil || group.Scan.Table.Aggregate == nil {
		return
	}
	if o := group.orderedKeys(group.Scan.Table, group.Scan.Narrowing, step); o.terms > 0 && len(o.keys) > group.Scan.fixed {
		step.Sweep, group.Sweep = &Sweep{Keys: o.keys, Descending: step.Order[0].Descending, Limited: true}, nil
	}
}

// sweepGroups lets the folding of an aggregate table hold the groups of one range at a time.
func sweepGroups(step, reader *Step) {
	if !step.folds {
		return
	}
	var keys []*Expr
	for _, field := range step.Scan.Table.Aggregate.Keys {
		key := step.keyColumn(field)
		if key == nil || !slices.ContainsFunc(step.Exprs, key.equals) {
			break
		}
		keys = append(keys, key)
	}
	if len(keys) > step.Scan.fixed {
		step.Sweep = &Sweep{Keys: keys, Limited: reader != nil && reader.Kind == Project && reader.Limit != NoLimit}
	}
}
