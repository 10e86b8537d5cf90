package exec

import (
	"cmp"
	"context"
	"sync"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/sql"
)

// produce gives the rows of a source that is not a table.
func (r *Run) produce(ctx context.Context, source sql.Source, emit Emit) error {
	switch {
	case source.Input != nil:
		return r.Execute(ctx, source.Input, emit)
	case source.Union != nil:
		for _, member := range source.Union {
			if err := r.Execute(ctx, member, emit); err != nil {
				return err
			}
		}
		return nil
	case source.Rows != nil:
		return emitAll(source.Rows, emit)
	case source.Virtual != nil:
		return source.Virtual.Read(ctx, func(rows *column.Batch) error { return emitAll(rows, emit) })
	case source.Shared != nil:
		rows, err := stateOf[sharedRows](r, source.Shared).get(ctx, r, source.Shared)
		if err != nil {
			return err
		}
		return rows.emit(ctx, r, emit)
	case source.Recursion != nil:
		return r.recur(ctx, source.Recursion, emit)
	case source.Working != 0:
		return ctx.Value(lastRound(source.Working)).(*keptRows).emit(ctx, r, emit)
	}
	return emit(&column.Batch{N: 1})
}

// emitAll emits a batch of any size, a block's worth at a time.
func emitAll(rows *column.Batch, emit Emit) error {
	var arena column.Arena
	for from := 0; from < rows.N; from += fragment.BlockRows {
		arena.Reset()
		if err := emit(rows.Take(&arena, column.Sequence(arena.Rows(min(rows.N-from, fragment.BlockRows)), from))); err != nil {
			return err
		}
	}
	return nil
}

// stateOf returns what a run keeps for one part of its plan.
func stateOf[T any](r *Run, part any) *T {
	state, known := r.states.Load(part)
	if !known {
		state, _ = r.states.LoadOrStore(part, new(T))
	}
	return state.(*T)
}

// heldRows are rows in memory, and in the query's account until they are released.
type heldRows struct {
	column.Batch
	held int
}

func newHeldRows(types []column.Type) *heldRows {
	h := new(heldRows)
	for _, t := range types {
		h.Vectors = append(h.Vectors, column.New(t))
	}
	return h
}

func (h *heldRows) add(r *Run, rows *column.Batch) error {
	if err := r.Account.Resize(&h.held, h.Size()+flatSize(rows)); err != nil {
		return err
	}
	h.Append(rows)
	return nil
}

func (h *heldRows) release(r *Run) { r.giveBack(&h.held) }

// collect runs a step, and holds its rows.
func (r *Run) collect(ctx context.Context, step *sql.Step) (*heldRows, error) {
	all := newHeldRows(step.Types())
	err := r.Execute(ctx, step, func(rows *column.Batch) error { return all.add(r, rows) })
	if err != nil {
		all.release(r)
	}
	return all, err
}

// keptRows are rows that are read again later: in memory while they fit, and otherwise on disk.
type keptRows struct {
	memory heldRows
	disk   *spool
	n      int
}

func (k *keptRows) add(w *worker, rows *column.Batch) error {
	k.n += rows.N
	if k.disk == nil {
		// They may stay for long, so they take half the usual share.
		if !w.run.isCrowded(k.memory.Size()+flatSize(rows), k.memory.held, 2) {
			return k.memory.add(w.run, rows)
		}
		k.disk = w.run.newSpool()
		if err := k.disk.addAll(w, &k.memory.Batch); err != nil {
			return err
		}
		k.memory.Batch = column.Batch{}
	}
	return cmp.Or(k.disk.addAll(w, rows), w.run.Account.Resize(&k.memory.held, k.disk.rows.Size()))
}

// flush follows the last add.
func (k *keptRows) flush(w *worker) error {
	if k.disk == nil {
		return nil
	}
	err := k.disk.flush(w)
	k.disk.rows = column.Batch{}
	k.memory.release(w.run)
	return err
}

func (k *keptRows) emit(ctx context.Context, r *Run, emit Emit) error {
	if k.disk != nil {
		return r.read(ctx, k.disk.stream, emit)
	}
	return emitAll(&k.memory.Batch, emit)
}

func (k *keptRows) clear(r *Run) {
	if k.memory.release(r); k.disk != nil {
		k.disk.stream.Clear()
	}
	*k = keptRows{}
}

// sharedRows are those of a shared step. They are kept until the query ends.
type sharedRows struct {
	mu   sync.Mutex
	rows *keptRows
}

func (s *sharedRows) get(ctx context.Context, r *Run, step *sql.Step) (*keptRows, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rows != nil {
		return s.rows, nil
	}
	w, rows := r.worker(ctx), new(keptRows)
	defer w.release()
	err := r.Execute(ctx, step, func(batch *column.Batch) error { return rows.add(w, batch) })
	if err == nil {
		err = rows.flush(w)
	}
	if err != nil {
		rows.clear(r)
		return nil, err
	}
	s.rows = rows
	return rows, nil
}

// appendKey appends bytes that are equal for rows whose values are, or are both NULL.
func appendKey(key []byte, vectors []*column.Vector, row int) []byte {
	var scratch [32]byte
	for _, v := range vectors {
		if value := v.Value(row); value.IsNull() {
			key = append(key, 0)
		} else {
			key = encoding.AppendSized(append(key, byte(value.Type)), function.KeyBytes(value, scratch[:0]))
		}
	}
	return key
}
