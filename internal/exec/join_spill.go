package exec

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/spill"
	"github.com/varve-db/varve/internal/sql"
)

// A spilledJoin is a join whose right side did not fit in memory. Both sides are split by the keys, and when
// the source has ended each pair of parts is joined. A right part that does not fit is split again; or, if all
// its rows have the same keys, it is taken a chunk at a time, and the left part is read once for each.
type spilledJoin struct {
	number        int
	join          *sql.Join
	rights, lefts *split
	// The left rows have their keys, and then the columns that are read from this join on.
	columns []int
	places  map[int]int
}

func (x *execution) newSpilledJoin(number int) *spilledJoin {
	s := &spilledJoin{number: number, join: x.step.Joins[number], places: map[int]int{}}
	rest, first := *x.step, *s.join
	first.Keys = nil
	rest.Where, rest.Joins = nil, append([]*sql.Join{&first}, x.step.Joins[number+1:]...)
	for _, index := range slices.Sorted(maps.Keys(rest.Columns())) {
		if sql.SourceOf(index) > number {
			continue
		}
		place := slices.IndexFunc(s.join.Keys, func(key *sql.Expr) bool { return key.Op == sql.Column && key.Index == index })
		if place < 0 {
			place, s.columns = len(s.join.Keys)+len(s.columns), append(s.columns, index)
		}
		s.places[index] = place
	}
	s.rights, s.lefts = x.run.newSplits(x.run.splitting(maxParts, s.width(), x.run.cores()))
	return s
}

// width returns the columns of the wider side.
func (s *spilledJoin) width() int {
	return max(len(s.join.Keys)+len(s.columns), len(s.join.Input.Types()))
}

func (r *Run) newSplits(how splitting) (rights, lefts *split) {
	how.spreadsNulls = true
	return r.newSplit(how), r.newSplit(how)
}

func (s *spilledJoin) clear() {
	s.rights.clear()
	s.lefts.clear()
}

// putAside takes left rows, with their keys.
func (s *spilledJoin) putAside(w *worker, in input, keys *column.Batch) error {
	for _, index := range s.columns {
		v, err := in.column(w, index)
		if err != nil {
			return err
		}
		keys.Vectors = append(keys.Vectors, v)
	}
	return s.lefts.add(w, keys, len(s.join.Keys))
}

// finish joins the parts. Each worker gives what it finds to its own sink.
func (s *spilledJoin) finish(ctx context.Context, workers []*worker, sinks []sink) error {
	if err := s.lefts.flush(workers[0]); err != nil {
		return err
	}
	return s.lefts.each(ctx, workers, func(worker, part int) error {
		return s.joinParts(workers[worker], sinks[worker].(joiner), &s.rights.parts[part], &s.lefts.parts[part])
	})
}

func (s *spilledJoin) joinParts(w *worker, out joiner, right, left *part) error {
	defer right.Clear()
	defer left.Clear()
	if (right.Rows() == 0 || left.Rows() == 0 && !s.join.Kind.KeepsRight()) && (left.Rows() == 0 || !givesUnpaired(s.join.Kind)) {
		return nil
	}
	c := &chunking{spilledJoin: s, reader: right.NewReader()}
	defer c.release(w)
	err := cmp.Or(w.run.Account.Resize(&c.held, right.ReaderSize()), c.load(w))
	if err == nil && c.reader.More() {
		if fit := c.table.N; right.isDivisible() && left.Rows() > 0 {
			c.release(w)
			return s.splitParts(w, out, right, left, fit)
		}
		if err = w.run.Account.Resize(&c.held, c.held+left.Rows()/8); err == nil {
			c.matched = make([]uint64, left.Rows()/64+1)
		}
	}
	for err == nil {
		if err = c.joinChunk(w, out, left); err != nil || !c.reader.More() {
			break
		}
		err = c.load(w)
	}
	return err
}

func (s *spilledJoin) splitParts(w *worker, out joiner, right, left *part, fit int) error {
	rights, lefts := w.run.newSplits(w.run.within(right, fit, s.width(), w.peers))
	defer rights.clear()
	defer lefts.clear()
	err := rights.addPart(w, right, len(s.join.Keys))
	if err == nil {
		err = lefts.addPart(w, left, len(s.join.Keys))
	}
	for i := 0; i < len(rights.parts) && err == nil; i++ {
		err = s.joinParts(w, out, &rights.parts[i], &lefts.parts[i])
	}
	return err
}

// A chunking takes a right part into memory, as much at a time as fits.
type chunking struct {
	*spilledJoin
	reader *spill.Reader
	table  *joinTable
	// matched has a bit for each left row, if there are several chunks.
	matched []uint64
	held    int
}

func (c *chunking) dropTable(w *worker) {
	if c.table != nil {
		c.table.release(w.run)
		c.table = nil
		w.forget() // its columns, as dictionaries
	}
}

func (c *chunking) release(w *worker) {
	c.dropTable(w)
	w.run.giveBack(&c.held)
}

// load replaces the chunk with the next.
func (c *chunking) load(w *worker) error {
	c.dropTable(w)
	c.table = newJoinTable(c.join)
	for room := true; room && c.reader.More(); {
		rows, err := c.reader.Next()
		if err == nil {
			err = cmp.Or(c.table.add(w.run, rows), w.ctx.Err())
		}
		if err != nil {
			return err
		}
		room = c.table.hasRoom(w.run, rows, w.peers) // for another batch like it
	}
	return nil
}

func (c *chunking) joinChunk(w *worker, out joiner, left *part) error {
	if err := c.table.index(w); err != nil {
		return err
	}
	first := 0
	err := w.run.read(w.ctx, left.Stream, func(rows *column.Batch) error {
		w.Arena.Reset()
		in, matched := placed{batchInput{rows}, c.places}, w.Arena.New(column.Bool).SetWords(rows.N)
		clear(matched)
		for i := 0; c.matched != nil && i < rows.N; i++ {
			matched[i] = int64(c.matched[(first+i)/64] >> ((first + i) % 64) & 1)
		}
		err := c.table.probe(w, in, rows.Vectors[:len(c.join.Keys)], matched, out.visitor(w, c.number, c.table, matched))
		for i := 0; c.matched != nil && i < rows.N; i++ {
			c.matched[(first+i)/64] |= uint64(matched[i]) << ((first + i) % 64)
		}
		if first += rows.N; err != nil || c.reader.More() {
			return err
		}
		return out.lefts(w, c.number, in, matched)
	})
	if err != nil {
		return err
	}
	return out.unpairedRights(w, c.number, c.table)
}
