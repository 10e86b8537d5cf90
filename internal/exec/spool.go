package exec

import (
	"context"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/spill"
)

// A spool gathers rows, and writes them to a stream in batches of about the same size.
type spool struct {
	stream *spill.Stream
	most   int // bytes in a batch; its last row may go past them
	rows   column.Batch
	bytes  int
}

// newSpool returns a spool of a new stream, for batches small enough that many streams can be read at once.
func (r *Run) newSpool() *spool {
	return &spool{stream: r.Spill.NewStream(), most: min(max(r.Account.Room()/1024, 4<<10), 256<<10)}
}

// add takes some rows of a batch, in the order given.
func (s *spool) add(w *worker, batch *column.Batch, rows []uint32) error {
	texts := make([]*column.Vector, 0, 8)
	for _, v := range batch.Vectors {
		if !v.Type.IsWord() {
			texts = append(texts, v)
		}
	}
	for len(rows) > 0 {
		n := 0
		for most := min(len(rows), fragment.BlockRows-s.rows.N); n < most && s.bytes < s.most; n++ {
			s.bytes += 8 * len(batch.Vectors)
			for _, v := range texts {
				s.bytes += len(v.Bytes(int(rows[n])))
			}
		}
		for i, v := range batch.Vectors {
			if i == len(s.rows.Vectors) {
				s.rows.Vectors = append(s.rows.Vectors, column.New(v.Type))
			}
			s.rows.Vectors[i].AppendRows(v, rows[:n])
		}
		if s.rows.N, rows = s.rows.N+n, rows[n:]; s.bytes >= s.most || s.rows.N == fragment.BlockRows {
			if err := s.flush(w); err != nil {
				return err
			}
		}
	}
	return nil
}

// addAll takes all rows of a batch.
func (s *spool) addAll(w *worker, batch *column.Batch) error {
	defer w.Arena.Rewind(w.Arena.Mark())
	rows := w.Arena.Rows(min(batch.N, fragment.BlockRows))
	for from := 0; from < batch.N; from += len(rows) {
		if err := s.add(w, batch, column.Sequence(rows[:min(len(rows), batch.N-from)], from)); err != nil {
			return err
		}
	}
	return nil
}

func (s *spool) flush(w *worker) (err error) {
	if s.rows.N == 0 {
		return nil
	} else if err := w.ctx.Err(); err != nil {
		return err
	}
	defer w.Arena.Rewind(w.Arena.Mark())
	scratch := w.Arena.New(column.Text)
	scratch.Data, err = s.stream.Write(&s.rows, scratch.Data)
	if s.bytes > 2*s.most { // the room for a huge row is not kept
		s.rows.Vectors = nil
	}
	for _, v := range s.rows.Vectors {
		v.Reset(v.Type)
	}
	s.rows.N, s.bytes = 0, 0
	return err
}

// read emits the batches of a stream.
func (r *Run) read(ctx context.Context, stream *spill.Stream, emit Emit) error {
	held := 0
	defer r.giveBack(&held)
	err := r.Account.Resize(&held, stream.ReaderSize())
	for reader := stream.NewReader(); err == nil && reader.More(); {
		var batch *column.Batch
		if batch, err = reader.Next(); err == nil {
			err = emit(batch)
		}
		if err == nil {
			err = ctx.Err()
		}
	}
	return err
}

func (r *Run) giveBack(held *int) { _ = r.Account.Resize(held, 0) } // which cannot fail

// flatSize returns about how many bytes a copy of some rows takes.
func flatSize(batch *column.Batch) (size int) {
	for _, v := range batch.Vectors {
		size += v.FlatSize()
	}
	return size
}
