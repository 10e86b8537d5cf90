package exec

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/spill"
	"github.com/varve-db/varve/internal/sql"
)

// overflowCode is that of the error by which a reader says that its groups do not fit in memory.
const overflowCode = "groups_overflow"

// A share is the readers' part of a step, run over some fragments. The root runs its own share in the same way.
type share struct {
	yield sql.Yield
	step  *sql.Step
	sides []rightSide

	places map[*catalog.Fragment]int
	tasks  []*task
	send   func([]byte) error
	// last has what is sent once the scan has ended.
	last *parcel

	sent  atomic.Int64 // rows
	mu    sync.Mutex
	begun []*task // those that have sent rows, and are not yet said to be finished
}

var errEnoughSent = errors.New("enough rows have been sent")

// appendWork appends what Answer takes.
func appendWork(dst []byte, d *sql.Division, sides []rightSide) []byte {
	dst = d.Remote.Append(append(dst, byte(d.Yield)))
	for i, join := range d.Remote.Joins {
		if join.Input != nil {
			dst = encoding.AppendSized(dst, spill.AppendBatch(nil, &sides[i].table.Batch))
		}
	}
	return dst
}

// Answer does a share of the work that a root has divided, of which the Source need only open the fragments. Several may call send at once.
func (r *Run) Answer(ctx context.Context, work []byte, fragments []*catalog.Fragment, send func(parcel []byte) error) error {
	s, rights, err := readWork(work)
	if err != nil {
		return fault.Unavailable.New("not_understood", "the reader does not understand the plan: %v", err)
	}
	for i := 0; i < len(rights) && err == nil; i++ {
		if rights[i] != nil {
			err = r.receiveSide(ctx, &s.sides[i], s.step.Joins[i], rights[i])
		}
	}
	if err == nil {
		err = s.run(ctx, r, fragments, send)
	}
	if err != nil {
		return err
	}
	r.Stats.SpilledByReaders.Add(r.Spill.Written())
	return s.end()
}

// readWork reads what appendWork wrote: a share, and the right rows of each of its joins that has an Input.
func readWork(work []byte) (*share, []*column.Batch, error) {
	var d encoding.Decoder
	d.Reset(work)
	s := &share{yield: sql.Yield(d.Byte()), step: sql.ReadStep(&d)}
	if s.yield > sql.Inputs {
		d.Fail("a yield of kind %d", s.yield)
	}
	s.sides = make([]rightSide, len(s.step.Joins))
	rights, cells := make([]*column.Batch, len(s.sides)), maxSentSides/8
	for i, join := range s.step.Joins {
		if join.Input != nil && d.Err() == nil {
			rights[i] = new(column.Batch)
			types := join.Input.Types()
			d.Abort(readSentBatch(rights[i], d.Sized(), types, cells/max(len(types), 1)))
			cells -= rights[i].N * max(len(types), 1)
		}
	}
	if d.Left() > 0 {
		d.Fail("%d bytes follow it", d.Left())
	}
	return s, rights, d.Err()
}

func (r *Run) receiveSide(ctx context.Context, side *rightSide, join *sql.Join, rows *column.Batch) error {
	w := r.worker(ctx)
	defer w.release()
	side.table = newJoinTable(join)
	if err := side.table.add(r, rows); err != nil {
		return err
	}
	return side.table.index(w)
}

// listed is the source of a share.
type listed struct {
	Source
	fragments []*catalog.Fragment
}

func (l listed) Fragments(context.Context, *sql.Scan) ([]*catalog.Fragment, int, error) {
	return slices.Clone(l.fragments), len(l.fragments), nil
}

// run changes the Run's source. If it succeeds, end must follow.
func (s *share) run(ctx context.Context, r *Run, fragments []*catalog.Fragment, send func([]byte) error) error {
	r.Source, s.send, s.last, s.places = listed{r.Source, fragments}, send, r.newParcel(send), map[*catalog.Fragment]int{}
	for i, f := range fragments {
		s.places[f] = i
	}
	x := &execution{run: r, step: s.step, share: s, sides: s.sides, types: s.step.Columns()}
	x.emit = func(rows *column.Batch) error { return s.last.putRows(firstRowsItem, rows) }
	x.atEnd(x.releaseSides)
	defer x.end()
	switch err := r.scan(ctx, x); {
	case errors.Is(err, overflow{s.step}):
		return fault.Exhausted.New(overflowCode, "%v", err)
	case !errors.Is(err, errEnoughSent):
		return err
	}
	return nil
}

func (s *share) end() error {
	touched := slices.DeleteFunc(s.tasks, func(t *task) bool { return !t.touched.Load() })
	return cmp.Or(s.last.put(touchedItem, s.appendPlaces(nil, touched)), s.last.flush())
}

func (s *share) appendPlaces(dst []byte, tasks []*task) []byte {
	for _, t := range tasks {
		dst = encoding.AppendCount(dst, s.places[t.fragment])
	}
	return dst
}

// finish is what a share does in place of finishing the sink that has all its rows.
func (s *share) finish(w *worker, all sink) error {
	if joined, ok := all.(joiner); ok {
		all = joined.sink
	}
	if g, ok := all.(*grouping); ok {
		return g.export(w, s.last)
	}
	return all.finish(w)
}

// streaming is the sink of a share's Project step. It says which block each row came from, so that the root can take none twice.
type streaming struct {
	*share
	out *parcel
}

func (s *streaming) add(w *worker, in input) error {
	b := blockOf(in)
	rows := projection{s.step, func(batch *column.Batch) error {
		b.count(w) // a root that has enough rows does not wait for the end
		if err := s.out.putRows(rowsItem, batch, s.places[b.fragment], b.sel.Block); err != nil {
			return err
		}
		if err := cmp.Or(s.out.put(finishedItem, s.appendPlaces(s.out.start(), s.finished(b.task))), s.out.flush()); err != nil {
			return err
		} else if s.step.Limit != sql.NoLimit && s.sent.Add(int64(batch.N)) >= s.step.Limit {
			return errEnoughSent
		}
		return nil
	}}
	return rows.add(w, in)
}

// finished notes that a task has begun to send rows, and returns those that have sent all theirs since the last call.
func (s *share) finished(begun *task) (finished []*task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.begun, begun) {
		s.begun = append(s.begun, begun)
	}
	s.begun = slices.DeleteFunc(s.begun, func(t *task) bool {
		done := t.done.Load() == int64(len(t.blocks))
		if done {
			finished = append(finished, t)
		}
		return done
	})
	return finished
}

func (*streaming) merge(*worker, sink) error { return nil }
func (*streaming) finish(*worker) error      { return nil }
func (s *streaming) size() int               { return s.out.size() }

// blockOf returns the block of some rows of a scan, which may have been through joins.
func blockOf(in input) *block {
	if pairs, ok := in.(*joined); ok {
		return blockOf(pairs.left)
	}
	return in.(*block)
}
