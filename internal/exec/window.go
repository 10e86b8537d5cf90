package exec

import (
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/sql"
)

// windowing is the sink of a Window step. It holds every row: its outputs, and then the keys of each window.
type windowing struct {
	step *sql.Step
	emit Emit
	rows column.Batch
}

func (s *windowing) add(w *worker, in input) error {
	exprs := slices.Clone(s.step.Exprs)
	for _, ranking := range s.step.Windows {
		exprs = append(exprs, order(ranking.Order).exprs()...)
	}
	batch, err := w.evalAll(exprs, in)
	if err != nil {
		return err
	}
	return w.hold(&s.rows, batch)
}

func (s *windowing) merge(_ *worker, other sink) error {
	s.rows.Append(&other.(*windowing).rows)
	return nil
}

// finish emits the rows in the order of the last window, as PostgreSQL does.
func (s *windowing) finish(w *worker) error {
	if s.rows.N == 0 {
		return nil
	}
	n := len(s.step.Exprs)
	out, rest := &column.Batch{N: s.rows.N, Vectors: s.rows.Vectors[:n:n]}, s.rows.Vectors[n:]
	var sorted []uint32
	for _, ranking := range s.step.Windows {
		keys := &column.Batch{N: s.rows.N, Vectors: rest}
		w.Arena.Reset()
		var err error
		if sorted, err = order(ranking.Order).sort(w, keys); err != nil {
			return err
		}
		out.Vectors, rest = append(out.Vectors, rank(ranking, keys, sorted)), rest[len(ranking.Order):]
	}
	return w.emitRows(out, sorted, s.emit)
}

func rank(ranking *sql.Ranking, keys *column.Batch, sorted []uint32) *column.Vector {
	out := column.New(ranking.Func.Result)
	ranks := out.SetWords(keys.N)
	// equal returns how many of the rows are equal to the first.
	equal := func(o order, rows []uint32) int64 {
		n := 1
		for n < len(rows) && o.compare(keys, int(rows[0]), keys, int(rows[n])) == 0 {
			n++
		}
		return int64(n)
	}
	for len(sorted) > 0 {
		p := function.Place{Rows: equal(ranking.Order[:ranking.Partitions], sorted)}
		for ; p.Row < p.Rows; p.PeerGroup++ {
			p.FirstPeer, p.LastPeer = p.Row, p.Row+equal(ranking.Order, sorted[p.Row:p.Rows])-1
			for ; p.Row <= p.LastPeer; p.Row++ {
				ranks[sorted[p.Row]] = ranking.Func.Rank(p, ranking.Count)
			}
		}
		sorted = sorted[p.Rows:]
	}
	return out
}

func (s *windowing) size() int { return s.rows.Size() }
