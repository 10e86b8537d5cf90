package exec

import (
	"cmp"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/spill"
)

// maxFanIn is the most runs that are merged at once.
const maxFanIn = 128

// spill sorts the rows that are held, and writes them out as a run.
func (s *sorter) spill(w *worker) error {
	if s.rows.N == 0 {
		return nil
	}
	sorted, err := s.sort(w, &s.rows)
	if err != nil {
		return err
	}
	run := s.newRun(w)
	if err := run.add(w, &s.rows, sorted[:min(len(sorted), s.keep)]); err != nil {
		return err
	}
	s.runs, s.rows, s.full = append(s.runs, run.stream), column.Batch{}, false
	return run.flush(w)
}

func (s *sorting) newRun(w *worker) *spool {
	run := w.run.newSpool()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.streams = append(s.streams, run.stream)
	return run
}

// clear gives back the disk that the step's runs hold.
func (s *sorting) clear() {
	for _, stream := range s.streams {
		stream.Clear()
	}
}

func (s *sorter) finish(w *worker) error {
	w.Arena.Reset()
	if !s.late {
		return s.emitSorted(w, func(rows *column.Batch) error { return s.emit(s.outputs(w, rows)) })
	}
	var addresses []int64
	err := s.emitSorted(w, func(rows *column.Batch) error {
		addresses = append(addresses, w.Arena.Flat(rows.Vectors[len(s.order)]).Words...)
		return nil
	})
	if s.rows = (column.Batch{}); err == nil {
		err = w.account(8 * cap(addresses))
	}
	if err != nil {
		return err
	}
	return s.scan.emitFetched(w, addresses, s.emit)
}

// outputs returns those of some rows that were kept.
func (s *sorting) outputs(w *worker, rows *column.Batch) *column.Batch {
	out := &column.Batch{N: rows.N, Vectors: make([]*column.Vector, len(s.places))}
	for i, place := range s.places {
		if e := s.step.Exprs[i]; place < 0 {
			out.Vectors[i] = w.Arena.Constant(e.Type, e.Value, rows.N)
		} else {
			out.Vectors[i] = rows.Vectors[place]
		}
	}
	return out
}

// emitSorted emits the rows that are wanted, as they were kept.
func (s *sorter) emitSorted(w *worker, emit Emit) error {
	if len(s.runs) == 0 {
		sorted, err := s.sort(w, &s.rows)
		if err = cmp.Or(err, w.account(s.rows.Size()+4*len(sorted))); err != nil {
			return err
		}
		return w.emitRows(&s.rows, sorted[:min(len(sorted), s.keep)], emit)
	}
	if err := cmp.Or(s.spill(w), w.account(0)); err != nil {
		return err
	}
	// Only neighbours are merged, so that rows which tie keep their order.
	for at := 0; ; at++ {
		if w.fanIn(s.runs) == len(s.runs) {
			return s.mergeRuns(w, s.runs, emit)
		} else if at >= len(s.runs)-1 {
			at = 0
		}
		n, merged := w.fanIn(s.runs[at:]), s.newRun(w)
		err := s.mergeRuns(w, s.runs[at:at+n], func(rows *column.Batch) error { return merged.addAll(w, rows) })
		if err = cmp.Or(err, merged.flush(w), w.account(0)); err != nil {
			return err
		}
		s.runs = slices.Replace(s.runs, at, at+n, merged.stream)
	}
}

// cursorSize returns about how much memory merging takes for a run: its batch, the entries of that, and its share of the output.
func cursorSize(run *spill.Stream) int { return 4 * run.ReaderSize() }

// fanIn returns how many of the first runs there is the memory to merge, which is at least two if there are two.
func (w *worker) fanIn(runs []*spill.Stream) int {
	size := 0
	for i, run := range runs {
		if size += cursorSize(run); i == maxFanIn || i >= 2 && w.run.isCrowded(size, 0, 1) {
			return i
		}
	}
	return len(runs)
}

// A cursor is a place in a run.
type cursor struct {
	reader  *spill.Reader
	number  int
	batch   *column.Batch
	entries []entry
	row     int
}

// load moves on to the next batch, and reports whether there is one.
func (c *cursor) load(w *worker, o order) (_ bool, err error) {
	if !c.reader.More() {
		return false, nil
	} else if c.batch, err = c.reader.Next(); err != nil {
		return false, err
	}
	defer w.Arena.Rewind(w.Arena.Mark())
	c.entries, c.row = column.Resize(c.entries, c.batch.N), 0
	o.enter(w, c.entries, c.batch, 0)
	return true, w.ctx.Err()
}

func (o order) before(a, b *cursor) bool {
	x, y := &a.entries[a.row], &b.entries[b.row]
	if x.rank != y.rank || x.next != y.next {
		return x.before(y)
	}
	return cmp.Or(o.compare(a.batch, a.row, b.batch, b.row), a.number-b.number) < 0
}

// sink moves a cursor of a heap down to its place.
func (o order) sink(heap []*cursor, at int) {
	for child := 2*at + 1; child < len(heap); at, child = child, 2*child+1 {
		if child+1 < len(heap) && o.before(heap[child+1], heap[child]) {
			child++
		}
		if !o.before(heap[child], heap[at]) {
			return
		}
		heap[at], heap[child] = heap[child], heap[at]
	}
}

// mergeRuns emits in order the rows that are wanted of some runs, which it then clears.
func (s *sorting) mergeRuns(w *worker, runs []*spill.Stream, emit Emit) error {
	var heap []*cursor
	size := 0
	for i, run := range runs {
		defer run.Clear()
		size += cursorSize(run)
		if err := w.account(size); err != nil {
			return err
		}
		heap = append(heap, &cursor{reader: run.NewReader(), number: i})
		if _, err := heap[i].load(w, s.order); err != nil { // no run is empty
			return err
		}
	}
	for at := len(heap) / 2; at >= 0; at-- {
		s.sink(heap, at)
	}
	out, bytes := new(column.Batch), 0
	for _, v := range heap[0].batch.Vectors {
		out.Vectors = append(out.Vectors, column.New(v.Type))
	}
	for left := s.keep; left > 0 && len(heap) > 0; {
		c := heap[0]
		for i, v := range c.batch.Vectors {
			bytes += appendRow(out.Vectors[i], v, c.row)
		}
		if out.N, left, c.row = out.N+1, left-1, c.row+1; c.row == c.batch.N {
			if more, err := c.load(w, s.order); err != nil {
				return err
			} else if !more {
				heap[0], heap = heap[len(heap)-1], heap[:len(heap)-1]
			}
		}
		if s.sink(heap, 0); out.N < fragment.BlockRows && bytes < size/8 && left > 0 && len(heap) > 0 {
			continue
		}
		mark := w.Arena.Mark()
		if err := emit(out); err != nil {
			return err
		}
		w.Arena.Rewind(mark)
		for _, v := range out.Vectors {
			v.Reset(v.Type)
		}
		out.N, bytes = 0, 0
	}
	return nil
}

// appendRow adds a row of the flat vector src to dst, and returns its size.
func appendRow(dst, src *column.Vector, row int) int {
	switch {
	case len(src.Nulls) > 0 && src.Nulls[row]:
		dst.AppendNull()
	case src.Type.IsWord():
		dst.AppendWord(src.Words[row])
	default:
		dst.AppendBytes(src.Bytes(row))
		return 8 + src.Offsets[row+1] - src.Offsets[row]
	}
	return 8
}
