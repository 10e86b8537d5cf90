package exec

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/sql"
)

// An address is a row's task, block and place in the block, in one word.
const rowBits, blockBits = 16, 22

func (b *block) addresses(w *worker) *column.Vector {
	out := w.Arena.New(column.Int)
	base := (int64(b.number)<<blockBits | int64(b.sel.Block)) << rowBits
	for i := range out.SetWords(b.n) {
		if out.Words[i] = base | int64(i); b.sel.Rows != nil {
			out.Words[i] = base | int64(b.sel.Rows[i])
		}
	}
	return out
}

// emitFetched emits the step's outputs for the rows at some addresses, in their order. If they do not fit, it takes fewer at a time.
func (s *scan) emitFetched(w *worker, addresses []int64, emit Emit) error {
	holding := w.holding
	for most := len(addresses); len(addresses) > 0; {
		some := addresses[:min(most, len(addresses))]
		outputs, err := s.fetch(w, some)
		if errors.Is(err, overflow{s.step}) {
			most = (len(some) + 3) / 4
			continue
		}
		if err == nil {
			err = w.emitRows(outputs, column.Sequence(make([]uint32, len(some)), 0), emit)
		}
		if err = cmp.Or(err, w.account(holding)); err != nil {
			return err
		}
		addresses = addresses[len(some):]
	}
	return nil
}

// fetch evaluates the step's outputs for the rows at some addresses. It reads each block once, on all cores.
func (s *scan) fetch(first *worker, addresses []int64) (*column.Batch, error) {
	places := column.Sequence(make([]uint32, len(addresses)), 0)
	slices.SortFunc(places, func(a, b uint32) int { return cmp.Compare(addresses[a], addresses[b]) })
	var visits [][]uint32 // for each block, the places of its rows
	for from, i := 0, 1; i <= len(places); i++ {
		if i == len(places) || addresses[places[i]]>>rowBits != addresses[places[from]]>>rowBits {
			visits, from = append(visits, places[from:i]), i
		}
	}
	out := &fetched{step: s.step, Batch: column.Batch{N: len(addresses)}}
	for _, e := range s.step.Exprs {
		out.Vectors = append(out.Vectors, new(*first.Arena.Constant(e.Type, column.Value{}, out.N)))
	}
	ahead := s.ahead.late(addresses, visits)
	defer ahead.close()
	var next atomic.Int64
	err := inParallel(first.ctx, min(first.run.cores(), len(visits)), func(ctx context.Context, _ int) error {
		w := first.run.worker(ctx)
		defer w.release()
		for i := next.Add(1); i <= int64(len(visits)); i = next.Add(1) {
			w.Arena.Reset()
			ahead.attend(w, int(i-1))
			visit := visits[i-1]
			number := addresses[visit[0]] >> rowBits
			sel := fragment.Selection{Block: int(number & (1<<blockBits - 1)), Rows: w.Arena.Rows(len(visit))}
			for j, place := range visit {
				sel.Rows[j] = uint32(addresses[place] & (1<<rowBits - 1))
			}
			t := s.tasks[number>>blockBits]
			err := t.metered(w, func() error {
				batch, err := w.evalAll(s.step.Exprs, t.block(sel))
				if err == nil {
					err = out.add(w, batch, visit)
				}
				return cmp.Or(err, w.account(0))
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	// The account of what was fetched passes to the worker that emits it.
	if first.run.giveBack(&out.held); err != nil {
		return nil, err
	}
	return &out.Batch, first.account(first.holding + out.size)
}

// fetched gathers rows as they come, in any order. A column is constant NULL until it gets a value.
type fetched struct {
	step *sql.Step
	mu   sync.Mutex
	column.Batch
	size, held int
}

func (f *fetched) add(w *worker, batch *column.Batch, places []uint32) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for i, v := range batch.Vectors {
		if v.IsConstant() && v.IsNull(0) {
			continue
		}
		out := f.Vectors[i]
		if out.IsConstant() {
			out.Dict, out.Codes, f.size = column.Of(v.Type, column.Value{}), make([]uint32, f.N), f.size+4*f.N
		}
		if f.size += v.FlatSize(); f.N > 1 && w.run.isCrowded(f.size, f.held, 1) {
			return overflow{f.step}
		}
		if err := w.run.Account.Resize(&f.held, f.size); err != nil {
			return err
		}
		choose(out.Dict, out.Codes, places, v)
	}
	return nil
}
