package sql

import (
	"cmp"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/schema"
)

// Groups are paged by as many sort keys as a cursor can carry, and not by the first alone. So
// a page of an aggregate table starts at the last key of the one before, whatever plan that had.

// carried returns the first terms of a Sort of groups that a cursor is to carry.
func (s *Step) carried() []SortKey {
	n := 0
	for s.Scan == nil && n < min(len(s.Order), maxKeys) && isKeyType(s.Order[n].Expr.Type) && !s.Order[n].Expr.contains(volatileCall) {
		n++
	}
	return slices.Clone(s.Order[:n])
}

// resume leaves out the rows that come before a position in some terms.
func (s *Step) resume(terms []SortKey, position column.Value) error {
	var types []column.Type
	for _, term := range terms {
		types = append(types, term.Expr.Type)
	}
	values, ok := function.ReadPosition(position.Bytes, types)
	if !ok {
		return fault.Invalid.New("invalid_cursor", "the type of a sort key has changed; start again without a cursor")
	}
	if e := notBefore(terms, values); e != nil {
		s.filter(e)
	}
	group, n := s.Input, 0
	if group == nil || group.Kind != Group || group.isLimited() || len(s.Joins) > 0 {
		return nil
	}
	for n < len(terms) && terms[n].Expr.Op == Column && terms[n].Expr.Index < len(group.Exprs) && group.Exprs[terms[n].Expr.Index].Op == Column {
		n++
	}
	terms = slices.Clone(terms[:n])
	for i := range terms {
		terms[i].Expr = group.Exprs[terms[i].Expr.Index]
		if scan := group.Scan; scan != nil && len(group.Joins) == 0 && scan.Table.Aggregate != nil && scan.Table.Kind() != schema.Materialized && !values[i].IsNull() {
			terms[i].NullsFirst = true // it has none, and a plain comparison bounds the range
		}
	}
	if e := notBefore(terms, values); e != nil {
		group.filter(e)
		extractKeys(group)
	}
	return nil
}

// notBefore is SortKey.from for several terms. It has the form of a comparison of rows.
func notBefore(terms []SortKey, values []column.Value) *Expr {
	if len(terms) == 0 {
		return nil
	}
	key, first, rest := terms[0].Expr, terms[0].from(values[0]), notBefore(terms[1:], values[1:])
	if rest == nil {
		return first
	}
	equal := finish(&Expr{Op: Call, Type: column.Bool, Func: function.IsNull(), Args: []*Expr{key}})
	if !values[0].IsNull() {
		equal = comparison("=", key, constant(key.Type, values[0]))
	}
	return finish(&Expr{Op: Case, Type: column.Bool, Args: []*Expr{equal, rest, cmp.Or(first, literal(column.BoolValue(true)))}})
}
