package exec

import (
	"cmp"
	"context"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/sql"
)

// lastRound is the key under which a context has the rows of the last round of the recursion with this ID.
type lastRound int

// recur keeps the rows of one round for the next.
func (r *Run) recur(ctx context.Context, recursion *sql.Recursion, emit Emit) error {
	w := r.worker(ctx)
	defer w.release()
	var last, round keptRows
	defer last.clear(r)
	defer round.clear(r)
	give := func(rows *column.Batch) error {
		if err := cmp.Or(round.add(w, rows), w.account(0)); err != nil || rows.N == 0 {
			return err
		}
		return emit(rows)
	}
	take, seen := give, &seenRows{w: w, emit: give}
	defer seen.clear()
	if recursion.Distinct {
		take, seen.keys = seen.add, column.NewInterner(column.Text)
	}
	ctx = context.WithValue(ctx, lastRound(recursion.ID), &last)
	for step := recursion.Seed; ; step = recursion.Next {
		err := r.Execute(ctx, step, take)
		if last.clear(r); err == nil {
			err = seen.endRound()
		}
		if err = cmp.Or(err, round.flush(w)); err != nil || round.n == 0 {
			return err
		}
		last, round = round, keptRows{}
	}
}

// seenRows emits only the rows that it has not seen. Once their keys do not fit in memory they are split
// on disk; so are the rows of each round, and at its end each part of them is checked against its keys.
type seenRows struct {
	w    *worker
	emit Emit
	keys *column.Interner
	held int
	// The rows in waiting have their key before them.
	known, waiting *split
}

func (s *seenRows) add(rows *column.Batch) error {
	w := s.w
	w.Arena.Reset()
	keys := w.Arena.New(column.Text)
	for row := range rows.N {
		keys.Data = appendKey(keys.Data, rows.Vectors, row)
		keys.EndBytes()
	}
	if s.known == nil && w.run.isCrowded(s.keys.Size()+keys.FlatSize(), s.held, 2) {
		how := w.run.splitting(maxParts, len(rows.Vectors)+1, 2)
		s.known, s.waiting = w.run.newSplit(how), w.run.newSplit(how)
		if err := cmp.Or(s.known.add(w, s.keyBatch(), 1), s.known.flush(w)); err != nil {
			return err
		}
		s.keys = nil
		w.run.giveBack(&s.held)
	}
	if s.known != nil {
		return s.waiting.add(w, &column.Batch{N: rows.N, Vectors: append([]*column.Vector{keys}, rows.Vectors...)}, 1)
	}
	fresh := s.unseen(keys)
	if err := w.run.Account.Resize(&s.held, s.keys.Size()); err != nil {
		return err
	}
	return s.emit(rows.Take(&w.Arena, fresh))
}

func (s *seenRows) keyBatch() *column.Batch {
	return &column.Batch{N: s.keys.Values.N, Vectors: []*column.Vector{s.keys.Values}}
}

// unseen adds some keys to those in memory, and returns the places of those that are new there.
func (s *seenRows) unseen(keys *column.Vector) []uint32 {
	return slices.DeleteFunc(column.Sequence(s.w.Arena.Rows(keys.N), 0), func(row uint32) bool {
		before := s.keys.Values.N
		return int(s.keys.Intern(keys.Bytes(int(row)))) < before
	})
}

func (s *seenRows) endRound() error {
	if s.known == nil {
		return nil
	}
	err := s.waiting.flush(s.w)
	for i := 0; i < len(s.known.parts) && err == nil; i++ {
		err = s.checkPart(&s.known.parts[i], &s.waiting.parts[i])
	}
	return err
}

// checkPart takes as many waiting rows at a time as fit.
func (s *seenRows) checkPart(known, waiting *part) error {
	w := s.w
	defer waiting.Clear()
	defer w.run.giveBack(&s.held)
	for reader := waiting.NewReader(); reader.More(); {
		var rows column.Batch
		for s.keys = column.NewInterner(column.Text); reader.More(); {
			batch, err := reader.Next()
			if err != nil {
				return err
			}
			w.Arena.Reset()
			rows.Append((&column.Batch{Vectors: batch.Vectors[1:]}).Take(&w.Arena, s.unseen(batch.Vectors[0])))
			size := rows.Size() + s.keys.Size() + 5*rows.N + waiting.ReaderSize()
			if err := w.run.Account.Resize(&s.held, size); err != nil {
				return err
			} else if w.run.isCrowded(size, size, 2) {
				break
			}
		}
		if err := s.checkChunk(known, &rows); err != nil {
			return err
		}
	}
	s.keys = nil
	return nil
}

// checkChunk emits those of some distinct rows, whose keys are in memory, that are not known. They then are.
func (s *seenRows) checkChunk(known *part, rows *column.Batch) error {
	w, old := s.w, make([]bool, rows.N)
	err := w.run.read(w.ctx, known.Stream, func(keys *column.Batch) error {
		for row := range keys.N {
			if id, found := s.keys.Find(keys.Vectors[0].Bytes(row)); found {
				old[id] = true
			}
		}
		return nil
	})
	fresh := slices.DeleteFunc(column.Sequence(make([]uint32, rows.N), 0), func(row uint32) bool { return old[row] })
	out := &spool{stream: known.Stream, most: s.known.batch}
	if err = cmp.Or(err, out.add(w, s.keyBatch(), fresh), out.flush(w)); err != nil {
		return err
	}
	return w.emitRows(rows, fresh, s.emit)
}

func (s *seenRows) clear() {
	if s.w.run.giveBack(&s.held); s.known != nil {
		s.known.clear()
		s.waiting.clear()
	}
}
