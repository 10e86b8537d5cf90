package exec

import (
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/sql"
)

// An input is some rows. Their columns are read only when asked for, and last until the worker's arena is reset.
type input interface {
	len() int
	column(w *worker, index int) (*column.Vector, error)
	// take returns some of the rows, which must be in order.
	take(w *worker, rows []uint32) input
	// apart returns the same rows, as an input whose columns may be given back to the arena before this one's.
	apart() input
	// isCoded reports whether a column comes as codes into a dictionary.
	isCoded(index int) bool
	// shortcut returns the value of e if the input can tell it without reading its column, or else nil.
	shortcut(w *worker, e *sql.Expr) (*column.Vector, error)
}

// batchInput is rows in memory.
type batchInput struct{ *column.Batch }

func (b batchInput) len() int { return b.N }
func (b batchInput) column(_ *worker, index int) (*column.Vector, error) {
	return b.Vectors[index], nil
}
func (b batchInput) take(_ *worker, rows []uint32) input                 { return subset{b, rows} }
func (b batchInput) apart() input                                        { return b }
func (b batchInput) isCoded(int) bool                                    { return false }
func (b batchInput) shortcut(*worker, *sql.Expr) (*column.Vector, error) { return nil, nil }

// subset is some rows of a batchInput or a lone.
type subset struct {
	input
	rows []uint32
}

func (s subset) len() int     { return len(s.rows) }
func (s subset) apart() input { return s }

func (s subset) column(w *worker, index int) (*column.Vector, error) {
	v, err := s.input.column(w, index)
	if err != nil {
		return nil, err
	}
	return w.Arena.Take(v, s.rows), nil
}

func (s subset) take(w *worker, rows []uint32) input { return subset{s.input, w.compose(s.rows, rows)} }

// lone is the input for an expression of one column, whatever its number.
type lone struct {
	batchInput
	vector *column.Vector
}

func loneInput(v *column.Vector) lone { return lone{batchInput{&column.Batch{N: v.N}}, v} }

func (l lone) column(*worker, int) (*column.Vector, error) { return l.vector, nil }
func (l lone) apart() input                                { return l }
func (l lone) take(_ *worker, rows []uint32) input         { return subset{l, rows} }
