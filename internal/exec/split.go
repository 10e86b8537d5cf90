package exec

import (
	"context"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/spill"
)

const (
	minParts, maxParts = 8, 256
	// partBatch is the size of batch that a split would rather have than more parts.
	partBatch = 16 << 10
)

// A split divides rows among parts on disk, so that those with equal keys are in the
// same one. Several workers may add at once; the rows of each stay in their order.
type split struct {
	splitting
	run   *Run
	parts []part

	mu      sync.Mutex
	writers map[*worker]*splitWriter
}

// A splitting says how rows are split. Equal keys go to the same part of two splits that have the same.
type splitting struct {
	depth int // how often the rows were split before
	width int // of a part's number, in bits
	batch int // bytes
	// spreadsNulls says that a row with a NULL key equals no other, and so may go to any part.
	spreadsNulls bool
}

// A part is some of the rows of a split.
type part struct {
	*spill.Stream
	depth int
	// ones and zeros have the bits that are set, and that are clear, in some row's hash.
	ones, zeros int64
}

// isDivisible reports whether splitting it again would part any rows.
func (p *part) isDivisible() bool { return p.ones&p.zeros != 0 }

// A splitWriter is one worker's spool for each part.
type splitWriter struct {
	spools      []spool
	ones, zeros []int64
	ends        []uint32
	nulls       int64
	size, held  int
}

// splitting plans up to this many parts for rows of some columns. The memory is shared among several writers.
func (r *Run) splitting(parts, columns, writers int) splitting {
	memory := min(r.Account.Room()/(16*writers), 16<<20) / 2 // a spool may have twice the room that it uses
	parts = min(max(min(parts, memory/max(partBatch, 256*columns)), minParts), maxParts)
	width := bits.Len(uint(parts)) - 1
	return splitting{width: width, batch: min(max(memory>>width, 1<<10), 256<<10)}
}

// within plans to split a part again, given that about this many of its rows fit in memory.
func (r *Run) within(p *part, fit, columns, writers int) splitting {
	how := r.splitting(8*p.Rows()/max(fit, 1), columns, writers)
	how.depth = p.depth + 1
	return how
}

func (r *Run) newSplit(how splitting) *split {
	s := &split{splitting: how, run: r, parts: make([]part, 1<<how.width), writers: map[*worker]*splitWriter{}}
	for i := range s.parts {
		s.parts[i] = part{Stream: r.Spill.NewStream(), depth: how.depth}
	}
	return s
}

func (s *split) writer(w *worker) *splitWriter {
	s.mu.Lock()
	defer s.mu.Unlock()
	out := s.writers[w]
	if n := len(s.parts); out == nil {
		out = &splitWriter{spools: make([]spool, n), ones: make([]int64, n), zeros: make([]int64, n), ends: make([]uint32, n)}
		for i := range out.spools {
			out.spools[i] = spool{stream: s.parts[i].Stream, most: s.batch}
		}
		s.writers[w] = out
	}
	return out
}

// add takes the rows of a batch whose first columns are the keys.
func (s *split) add(w *worker, batch *column.Batch, keys int) error {
	const stride = 1 << 14
	out := s.writer(w)
	for from := 0; from < batch.N; from += stride {
		if err := s.addRange(w, out, batch, batch.Vectors[:keys], from, min(stride, batch.N-from)); err != nil {
			return err
		}
	}
	return s.run.Account.Resize(&out.held, out.size)
}

func (s *split) addRange(w *worker, out *splitWriter, batch *column.Batch, keys []*column.Vector, from, n int) error {
	defer w.Arena.Rewind(w.Arena.Mark())
	hashes, numbers, rows := w.hashes(keys, from, n), w.Arena.Rows(n), w.Arena.Rows(n)
	for _, v := range keys {
		for i := 0; s.spreadsNulls && v.MayHaveNulls() && i < n; i++ {
			if v.IsNull(from + i) {
				hashes[i], out.nulls = out.nulls, out.nulls+1
			}
		}
	}
	clear(out.ends)
	salt := mix(int64(s.depth + 1))
	for i, hash := range hashes {
		p := uint32(uint64(mix(hash^salt)) >> (64 - s.width))
		numbers[i], out.ones[p], out.zeros[p] = p, out.ones[p]|hash, out.zeros[p]|^hash
		out.ends[p]++
	}
	start := uint32(0)
	for p, count := range out.ends {
		out.ends[p], start = start, start+count
	}
	for i, p := range numbers {
		rows[out.ends[p]] = uint32(from + i)
		out.ends[p]++
	}
	start = 0
	for p, end := range out.ends {
		if spool := &out.spools[p]; start < end {
			out.size -= spool.rows.Size()
			if err := spool.add(w, batch, rows[start:end]); err != nil {
				return err
			}
			out.size, start = out.size+spool.rows.Size(), end
		}
	}
	return nil
}

// addPart takes over the rows of a part of another split, and flushes.
func (s *split) addPart(w *worker, p *part, keys int) error {
	defer p.Clear()
	if err := s.run.read(w.ctx, p.Stream, func(batch *column.Batch) error { return s.add(w, batch, keys) }); err != nil {
		return err
	}
	return s.flush(w)
}

// flush makes the parts whole. No one may be adding.
func (s *split) flush(w *worker) error {
	for key, out := range s.writers {
		for i := range s.parts {
			s.parts[i].ones |= out.ones[i]
			s.parts[i].zeros |= out.zeros[i]
			if err := out.spools[i].flush(w); err != nil {
				return err
			}
		}
		s.run.giveBack(&out.held)
		delete(s.writers, key)
	}
	return nil
}

// clear gives back its memory and its disk.
func (s *split) clear() {
	for _, out := range s.writers {
		s.run.giveBack(&out.held)
	}
	clear(s.writers)
	for i := range s.parts {
		s.parts[i].Clear()
	}
}

// each has some workers share out the numbers of the parts.
func (s *split) each(ctx context.Context, workers []*worker, visit func(worker, part int) error) error {
	var next atomic.Int64
	return inParallel(ctx, len(workers), func(inner context.Context, i int) error {
		workers[i].ctx = inner
		defer func() { workers[i].ctx = ctx }()
		for p := next.Add(1); p <= int64(len(s.parts)); p = next.Add(1) {
			if err := visit(i, int(p-1)); err != nil {
				return err
			}
		}
		return nil
	})
}
