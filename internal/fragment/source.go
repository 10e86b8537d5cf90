package fragment

import (
	"context"

	"github.com/varve-db/varve/internal/budget/turns"
	"github.com/varve-db/varve/internal/column"
)

// A source is rows to be written: parsed events, or an older fragment.
// It gives them a column at a time, so that a merge holds only one in memory.
type source interface {
	rows() int
	heads() []head
	// scan visits a column in parts, which last until visit returns. A part's
	// values belong to the rows first+places[i], or first+i if places is nil.
	scan(ctx context.Context, index int, visit func(first int, places []uint32, values *column.Vector)) error
	// loose visits the values of the names that have no column.
	loose(ctx context.Context, visit func(row int, name []byte, value column.Value)) error
}

type columnKey struct {
	name string
	kind column.Type
}

// A head describes one column of a source.
type head struct {
	columnKey
	count, rawSize int
	coded          bool // whether it comes as codes
}

func rawSize(v *column.Vector) int { return 8*v.N + len(v.Data) }

// columnSource is columns in memory.
type columnSource struct {
	count   int
	columns []column.Sparse
	rest    *column.Loose
}

func eventSource(events *column.Events) *columnSource {
	n := len(events.Times)
	times := column.Sparse{Name: column.TimeName, Values: &column.Vector{Type: column.Time, N: n, Words: events.Times}}
	return &columnSource{n, append([]column.Sparse{times}, events.Columns...), &events.Loose}
}

func (s *columnSource) rows() int { return s.count }

func (s *columnSource) heads() []head {
	heads := make([]head, len(s.columns))
	for i, c := range s.columns {
		heads[i] = head{columnKey{c.Name, c.Values.Type}, c.Values.N, rawSize(c.Values), false}
	}
	return heads
}

func (s *columnSource) scan(ctx context.Context, index int, visit func(int, []uint32, *column.Vector)) error {
	turns.Of(ctx).Pass(ctx)
	visit(0, s.columns[index].Rows, s.columns[index].Values)
	return nil
}

func (s *columnSource) loose(_ context.Context, visit func(int, []byte, column.Value)) error {
	for i, row := range s.rest.Rows {
		visit(int(row), s.rest.Name(i), s.rest.Value(i))
	}
	return nil
}

// fragmentSource is a stored fragment. It always has a column of versions.
type fragmentSource struct {
	*Reader
	scanner *Scanner
}

func (s fragmentSource) rows() int { return s.Summary.Rows }

func (s fragmentSource) heads() []head {
	var heads []head
	for _, c := range s.Named() {
		heads = append(heads, head{columnKey{c.Name, c.Type}, c.Count, c.RawSize, c.Layout == Coded})
	}
	if len(withName(s.Named(), column.VersionName)) == 0 {
		heads = append(heads, head{columnKey{column.VersionName, column.Int}, s.rows(), 8 * s.rows(), false})
	}
	return heads
}

func (s fragmentSource) scan(ctx context.Context, index int, visit func(int, []uint32, *column.Vector)) error {
	defer s.scanner.Release()
	if s.scanner.Arena.Reset(); index == len(s.Named()) {
		visit(0, nil, s.scanner.Arena.Constant(column.Int, column.IntValue(s.Summary.Versions.Low), s.rows()))
		return nil
	}
	work := turns.Of(ctx)
	return s.eachBlock(func(block, first int) error {
		work.Pass(ctx)
		values, places, err := s.scanner.Present(ctx, s.Reader, &s.Columns[index], Selection{Block: block})
		if err == nil && values != nil {
			visit(first, places, values)
		}
		return err
	})
}

func (s fragmentSource) loose(ctx context.Context, visit func(int, []byte, column.Value)) error {
	return s.eachBlock(func(block, first int) error {
		return s.scanner.EachValue(ctx, s.Reader, s.Buckets(), Selection{Block: block}, func(place int, name []byte, value column.Value) {
			visit(first+place, name, value)
		})
	})
}

func (s fragmentSource) eachBlock(visit func(block, first int) error) error {
	first := 0
	for block, rows := range s.Blocks {
		s.scanner.Arena.Reset()
		if err := visit(block, first); err != nil {
			return err
		}
		first += rows
	}
	return nil
}
