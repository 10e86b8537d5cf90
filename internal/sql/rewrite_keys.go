package sql

import (
	"bytes"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
)

// extractKeys gives the scan of an aggregate table the keys that its filter allows. The conditions stay, since the keys only skip blocks.
func extractKeys(step *Step) {
	if step.Scan != nil && step.Scan.Table.Aggregate != nil && step.Scan.Cut == nil {
		step.Scan.Narrowing = step.narrowing(step.Scan.Table.Aggregate.Keys)
	}
}

// A Narrowing is what a filter says of the keys of an aggregate table.
type Narrowing struct {
	// Keys are those whose first parts each equal their constant, and whose next is within its bounds.
	Keys column.KeyRange
	// Seek has the values allowed for each part, up to the last that has a condition.
	Seek column.KeyFilter

	fixed int // how many of the first parts have one value
	// score is greater for an order of the keys that puts the wanted rows closer together.
	score           int
	ranging, others []*Expr // the conditions behind Keys, and the rest behind Seek
}

// IsLookUp reports whether the scan wants a single key.
func (s *Scan) IsLookUp() bool {
	return s.Table.Aggregate != nil && s.fixed > 0 && s.fixed == len(s.Table.Aggregate.Keys)
}

// narrowing works that out for the keys in some order.
func (s *Step) narrowing(fields []string) (n Narrowing) {
	var prefix []byte
	for i, field := range fields {
		set, inRange := everyKey(), i == n.fixed
		for _, e := range s.Where {
			if allowed := s.allowed(e, field); allowed.IsEverything() {
				continue
			} else if set = set.Intersect(allowed); inRange {
				n.ranging = append(n.ranging, e)
			} else if !slices.Contains(n.ranging, e) {
				n.others = append(n.others, e)
			}
		}
		if n.Seek = append(n.Seek, set); !inRange {
			continue
		}
		keys := set.Hull()
		for _, e := range s.Where {
			if e.Op == Case {
				keys = keys.Clip(s.rowRange(e, fields[i:]))
			}
		}
		switch n.Keys = keys.Under(prefix); {
		case len(set) == 1 && set[0].IsOnly():
			prefix, n.fixed, n.score = slices.Concat(prefix, set[0].Low), n.fixed+1, n.score+3
		case !slices.ContainsFunc(set, func(r column.KeyRange) bool { return !r.IsOnly() }):
			n.score += 2
		case !keys.IsEverything():
			n.score++
		}
	}
	for len(n.Seek) > 0 && n.Seek[len(n.Seek)-1].IsEverything() {
		n.Seek = n.Seek[:len(n.Seek)-1]
	}
	return n
}

func everyKey() column.KeySet { return column.KeySet{{}} }

// allowed returns a set that holds each value of a field for which a condition can be true.
func (s *Step) allowed(e *Expr, field string) column.KeySet {
	var ranges []column.KeyRange
	only := func(value column.Value) column.KeyRange { return column.Only(value.AppendKey(nil)) }
	switch {
	case e.Op == And:
		set := everyKey()
		for _, arg := range e.Args {
			set = set.Intersect(s.allowed(arg, field))
		}
		return set
	case e.Op == Or:
		for _, arg := range e.Args {
			set := s.allowed(arg, field)
			if ranges = append(ranges, set...); set.IsEverything() {
				return set
			}
		}
	case e.Op == Case && len(e.Args) == 3:
		ranges = slices.Concat(s.allowed(e.Args[0], field), s.allowed(e.Args[2], field))
	case e.Op != Call || e.Args[0].Op != Column || s.Scan.Columns[e.Args[0].Index].Name != field || !isKeyType(e.Args[0].Type):
		return everyKey()
	case e.Calls(function.IsNullName):
		return column.KeySet{only(column.Value{})}
	case e.Calls(function.InName):
		for _, value := range e.List {
			if !value.IsNull() {
				ranges = append(ranges, only(value))
			}
		}
	case !e.IsBound() || e.Args[1].Type != e.Args[0].Type:
		return everyKey()
	default:
		r := only(e.Args[1].Value)
		return column.KeySet{map[string]column.KeyRange{"=": r, ">=": {Low: r.Low}, ">": {Low: r.High}, "<": {High: r.Low}, "<=": {High: r.High}}[e.Func.Name]}
	}
	return column.UnionOf(ranges)
}

// rowRange returns the keys, of some fields, that a condition allows. It looks past the first
// field in a comparison of rows, which is bound as CASE WHEN a = 1 THEN b > 'x' ELSE a > 1 END.
func (s *Step) rowRange(e *Expr, fields []string) column.KeyRange {
	keys := s.allowed(e, fields[0]).Hull()
	if e.Op != Case || len(e.Args) != 3 || len(fields) == 1 {
		return keys
	}
	equal, otherwise := s.allowed(e.Args[0], fields[0]).Hull(), s.allowed(e.Args[2], fields[0]).Hull()
	if !equal.IsOnly() || e.Args[0].Op != Call { // which is then true for all rows with that value
		return keys
	}
	rest := s.rowRange(e.Args[1], fields[1:]).Under(equal.Low)
	if bytes.Compare(otherwise.Low, equal.Low) >= 0 {
		keys.Low = rest.Low
	}
	if otherwise.High != nil && bytes.Compare(otherwise.High, equal.High) <= 0 {
		keys.High = rest.High
	}
	return keys
}
