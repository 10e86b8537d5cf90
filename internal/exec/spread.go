package exec

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/varve-db/varve/internal/budget/turns"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/sql"
)

// A scan may be spread: its fragments are dealt to readers, and what they send is given to the root's sinks.
// A call may fail at any moment, and its fragments are then dealt again. No row counts twice, because:
//
//   - Groups and first rows are set aside until the call has ended well, and are dropped otherwise.
//   - Other rows are taken as they come. A block gives the same rows in the same order on every node (see
//     sql.Divide), so the root counts those that it has taken of each, and passes over as many when they come again.

// Readers are the other nodes, as one query sees them. They are used by several goroutines.
type Readers interface {
	// Wants reports whether a scan of so many rows is worth their while.
	Wants(rows int) bool
	// Place returns nil if there are none.
	Place(ctx context.Context) Placement
	// Retry is Place for fragments that have been in so many failed calls, the last of which gave err.
	Retry(ctx context.Context, failures int, err error) Placement
	// Call has a reader run Answer, and gives receive each parcel, which lasts until it returns.
	Call(ctx context.Context, reader string, work []byte, fragments []*catalog.Fragment, receive func(parcel []byte) error) error
}

// A Placement names the reader of a fragment, or gives "" for the root. A nil one leaves all to the root.
type Placement func(fragment string) string

// maxSentSides is the most bytes of right rows that go to each reader of a step with joins.
const maxSentSides = 16 << 20

type spreading struct {
	*sql.Division
	x    *execution
	work func() []byte
	// types are those of the Remote step's outputs.
	types []column.Type
	// inOrder keeps the promise of a small scan: the fragments are taken one after another.
	inOrder bool
	idle    chan *receiver
}

// A receiver is one of the root's workers, with its sink.
type receiver struct {
	*worker
	sink  sink
	batch column.Batch
}

// spread has readers do a scan, if that is worth while, and leaves the sinks as its workers would have. It reports whether it did.
func (x *execution) spread(ctx context.Context, s *scan, workers []*worker, sinks []sink) (bool, error) {
	readers := x.run.Readers
	if readers == nil || !readers.Wants(s.rows) {
		return false, nil
	}
	portions, counted, rows := s.portions(workers[0])
	if len(portions) == 0 || !readers.Wants(min(rows, s.rows)) {
		return false, nil
	}
	d := s.step.Divide(s.conditions, x.sidesAreSmall(), !x.spills)
	if d == nil {
		return false, nil
	}
	place := readers.Place(ctx)
	if place == nil || !slices.ContainsFunc(portions, func(p *portion) bool { return p.reader(place) != "" }) {
		return false, nil
	}
	p := &spreading{Division: d, x: x, types: d.Remote.Types(), inOrder: s.rows < rowsPerCore, idle: make(chan *receiver, len(workers))}
	p.work = sync.OnceValue(func() []byte { return appendWork(nil, d, x.sides) })
	own := p.receivingSinks(sinks)
	for i, w := range workers {
		p.idle <- &receiver{worker: w, sink: own[i]}
	}
	for _, t := range counted {
		t.touched.Store(true)
		if err := workers[0].pour(&column.Batch{N: t.fragment.Rows}, nil, own[0]); err != nil {
			return true, err
		}
	}
	err := p.deal(ctx, portions, place, 0)
	if s.sorting != nil && s.sorting.late && fault.Is(err, fault.Invalid) {
		return false, nil // an output may have failed for a row that is among one reader's first, but not among those of all
	}
	if copy(sinks, own); len(d.Remote.Joins) > 0 {
		x.releaseSides()
		x.sides = nil
	}
	return true, err
}

// portions returns the tasks whose fragments must be opened, and how many rows those have; and the tasks that the catalog answers.
func (s *scan) portions(w *worker) (portions []*portion, counted []*task, rows int) {
	for _, t := range s.tasks {
		w.Arena.Reset()
		switch f := t.fragment; {
		case s.isCounted(f):
			counted = append(counted, t)
		case !t.excluded(w):
			portions, rows = append(portions, &portion{task: t}), rows+f.Rows
		}
	}
	return portions, counted, rows
}

func (x *execution) sidesAreSmall() bool {
	size := 0
	for _, side := range x.sides {
		if side.spilled != nil {
			return false
		} else if side.table != nil {
			size += max(flatSize(&side.table.Batch), 8*side.table.N) // rows count even if no column of theirs is read
		}
	}
	return size <= maxSentSides
}

// receivingSinks returns those that take what the readers send, given those that would take the fragments' rows.
func (p *spreading) receivingSinks(sinks []sink) []sink {
	own := slices.Clone(sinks)
	if p.Yield == sql.FirstRows {
		shared := newSorting(p.Merge, nil)
		p.x.atEnd(shared.clear)
		for i := range own {
			own[i] = &sorter{sorting: shared, emit: p.x.emit}
		}
		return own
	}
	for i := 0; len(p.Remote.Joins) > 0 && i < len(own); i++ {
		own[i] = own[i].(joiner).sink
	}
	return own
}

// deal divides some portions into shares, and runs those.
func (p *spreading) deal(ctx context.Context, portions []*portion, place Placement, failures int) error {
	var calls []*call
	last := map[string]*call{}
	for _, next := range portions {
		reader := next.reader(place)
		c := last[reader]
		if c == nil || p.inOrder && c != calls[len(calls)-1] {
			c = &call{spreading: p, reader: reader}
			calls, last[reader] = append(calls, c), c
		}
		c.portions = append(c.portions, next)
	}
	run := func(ctx context.Context, i int) error {
		again, err := calls[i].run(ctx)
		if !again {
			return err
		}
		p.x.run.Stats.Retries.Add(1)
		rest := slices.DeleteFunc(calls[i].portions, func(p *portion) bool { return p.finished })
		return p.deal(ctx, rest, p.x.run.Readers.Retry(ctx, failures+1, err), failures+1)
	}
	if !p.inOrder && len(calls) > 0 {
		return inParallel(ctx, len(calls), run)
	}
	for i := range calls {
		if err := run(ctx, i); err != nil {
			return err
		}
	}
	return nil
}

// with lends use one of the root's workers.
func (p *spreading) with(ctx context.Context, use func(*receiver) error) error {
	var r *receiver
	select {
	case r = <-p.idle:
	default:
		resume := turns.Aside(ctx)
		select {
		case r = <-p.idle:
		case <-ctx.Done():
		}
		if resume(); r == nil {
			return ctx.Err()
		}
	}
	outer := r.ctx
	defer func() {
		r.ctx = outer
		p.idle <- r
	}()
	r.ctx = ctx
	return use(r)
}

// isOverflow reports whether a share failed because its groups did not fit.
func isOverflow(err error) bool {
	failure, ok := errors.AsType[*fault.Error](err)
	return ok && failure.Code == overflowCode
}
