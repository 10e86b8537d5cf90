package exec

import (
	"cmp"
	"context"
	"slices"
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
		return emitAll(rows, emit)
	case source.Recursion != nil:
		return r.recur(ctx, source.Recursion, emit)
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
	size := h.Size()
	for _, v := range rows.Vectors {
		size += v.FlatSize()
	}
	if err := r.Account.Resize(&h.held, size); err != nil {
		return err
	}
	h.Append(rows)
	return nil
}

func (h *heldRows) release(r *Run) { _ = r.Account.Resize(&h.held, 0) } // giving back cannot fail

// collect runs a step, and holds its rows.
func (r *Run) collect(ctx context.Context, step *sql.Step) (*heldRows, error) {
	all := newHeldRows(step.Types())
	err := r.Execute(ctx, step, func(rows *column.Batch) error { return all.add(r, rows) })
	if err != nil {
		all.release(r)
	}
	return all, err
}

// sharedRows are those of a shared step. They are kept until the query ends.
type sharedRows struct {
	mu   sync.Mutex
	rows *heldRows
}

func (s *sharedRows) get(ctx context.Context, r *Run, step *sql.Step) (*column.Batch, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rows == nil {
		rows, err := r.collect(ctx, step)
		if err != nil {
			return nil, err
		}
		s.rows = rows
	}
	return &s.rows.Batch, nil
}

// recur holds the rows of one round for the next; and, if repeats are to be dropped, the keys of all.
func (r *Run) recur(ctx context.Context, recursion *sql.Recursion, emit Emit) error {
	w := r.worker(ctx)
	defer w.release()
	seen, last := column.NewInterner(column.Text), new(heldRows)
	defer func() { last.release(r) }()
	for step := recursion.Seed; ; step = recursion.Round(&last.Batch) {
		round := newHeldRows(step.Types())
		err := r.Execute(ctx, step, func(rows *column.Batch) error {
			if w.Arena.Reset(); recursion.Distinct {
				var key []byte
				rows = rows.Take(&w.Arena, slices.DeleteFunc(column.Sequence(w.Arena.Rows(rows.N), 0), func(row uint32) bool {
					key = appendKey(key[:0], rows.Vectors, int(row))
					before := seen.Values.N
					return int(seen.Intern(key)) < before
				}))
			}
			if err := cmp.Or(round.add(r, rows), w.account(seen.Size())); err != nil || rows.N == 0 {
				return err
			}
			return emit(rows)
		})
		last.release(r)
		if last = round; err != nil || round.N == 0 {
			return err
		}
	}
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
