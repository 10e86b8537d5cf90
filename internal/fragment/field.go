package fragment

import (
	"context"
	"slices"

	"github.com/varve-db/varve/internal/column"
)

// ReadField returns the value of a name for each selected row, as the type t, which
// is wide enough for every kind that the name has held. The columns are r.Field(name).
func (s *Scanner) ReadField(ctx context.Context, r *Reader, name string, columns []Column, t column.Type, sel Selection) (*column.Vector, error) {
	n := r.Len(sel)
	switch {
	case len(columns) == 1 && columns[0].Type == t && columns[0].Layout != Bucket:
		return s.Read(ctx, r, &columns[0], sel)
	case name == column.VersionName: // a fresh fragment has no such column
		return s.Arena.Constant(t, column.IntValue(r.Summary.Versions.Low), n), nil
	case len(columns) == 0:
		return s.Arena.Constant(t, column.Value{}, n), nil
	}
	if len(columns) == 1 && columns[0].Type == column.Int && t == column.Float {
		ints, err := s.Read(ctx, r, &columns[0], sel)
		if err != nil {
			return nil, err
		}
		ints, floats := s.Arena.Flat(ints), s.Arena.New(t)
		column.ToFloats(floats.SetWords(n), ints.Words)
		floats.Nulls = append(floats.Nulls, ints.Nulls...)
		return floats, nil
	}
	found, places := s.Arena.New(t), s.Arena.New(column.Int)
	err := s.EachValue(ctx, r, columns, sel, func(place int, field []byte, value column.Value) {
		if string(field) == name {
			places.Codes = append(places.Codes, uint32(place))
			found.Append(value)
		}
	})
	switch {
	case found.N == 0:
		return s.Arena.Constant(t, column.Value{}, n), err
	case found.N == n && slices.IsSorted(places.Codes):
		return found, err
	}
	return s.Arena.Spread(found, places.Codes, n), err
}

// EachValue visits every value that the columns have in the selected rows, with its row's place among them.
func (s *Scanner) EachValue(ctx context.Context, r *Reader, columns []Column, sel Selection, visit func(place int, name []byte, value column.Value)) error {
	for i := range columns {
		c := &columns[i]
		values, places, err := s.Present(ctx, r, c, sel)
		if err != nil {
			return err
		} else if values == nil {
			continue
		}
		name := []byte(c.Name)
		for j := range values.N {
			place := j
			if places != nil {
				place = int(places[j])
			}
			if c.Layout != Bucket {
				visit(place, name, values.Value(j))
			} else if err := eachEntry(values.Bytes(j), func(name []byte, value column.Value) { visit(place, name, value) }); err != nil {
				return r.wrap(c, err)
			}
		}
	}
	return nil
}
