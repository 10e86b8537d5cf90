package exec

import (
	"context"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/sql"
)

// maxEventScratch bounds the memory of a step over events in memory.
const maxEventScratch = 256 << 20

// An EventRun runs steps over events that are in memory, on the caller's goroutine. It must be closed.
type EventRun struct {
	// Failed counts the rows that were left out because a condition failed on them, and Failure says why the first did.
	Failed  int
	Failure error
	// FailedRows lists them, in the order in which they were met.
	FailedRows []uint32

	events *column.Events
	now    int64
	w      *worker
	loose  []uint32 // the entries of events.Loose, by row
}

// OverEvents returns a run over some events, for which now() is a given time. The zero Engine will do.
func (e *Engine) OverEvents(ctx context.Context, events *column.Events, now time.Time) *EventRun {
	run := &Run{Engine: e, Account: budget.NewPool(maxEventScratch).Open(maxEventScratch), MaxSize: maxEventScratch / 4}
	r := &EventRun{events: events, now: now.UnixNano(), w: run.worker(ctx), loose: column.Sequence(make([]uint32, len(events.Loose.Rows)), 0)}
	if rows := events.Loose.Rows; !slices.IsSorted(rows) {
		slices.SortStableFunc(r.loose, func(a, b uint32) int { return int(rows[a]) - int(rows[b]) })
	}
	return r
}

// Close gives back the run's memory.
func (r *EventRun) Close() { r.w.release() }

// Match appends to dst those of some rows that meet a condition of sql.ParseCondition. Rows ascend.
func (r *EventRun) Match(dst []uint32, condition *sql.EventQuery, rows []uint32) ([]uint32, error) {
	err := r.Execute(condition.For(r.events), rows, func(batch *column.Batch) error {
		for _, row := range r.w.Arena.Flat(batch.Vectors[0]).Words {
			dst = append(dst, uint32(row))
		}
		return nil
	})
	return dst, err
}

// Execute runs a step that EventQuery.For gave, over some of the rows. A row on which its filter fails does not pass it.
func (r *EventRun) Execute(step *sql.Step, rows []uint32, emit Emit) (err error) {
	defer fault.Recover(&err)
	s := (&execution{run: r.w.run, step: step, emit: emit}).kindSinks(nil)()
	for some := range slices.Chunk(rows, fragment.BlockRows) {
		if err := r.pour(step, some, s); err != nil {
			return err
		}
	}
	return s.finish(r.w)
}

// pour finds the rows that fail by halving, which costs nothing while there are none.
func (r *EventRun) pour(step *sql.Step, rows []uint32, s sink) error {
	w := r.w
	w.Arena.Reset()
	in, err := w.filter(&eventInput{r, step.Scan.Columns, rows}, step.Where)
	if fault.Is(err, fault.Exhausted) {
		w.Arena = column.Arena{}
	}
	switch {
	case w.ctx.Err() != nil:
		return w.ctx.Err()
	case err == nil && in.len() > 0:
		return s.add(w, in)
	case err == nil:
		return nil
	case len(rows) == 1:
		if r.Failed, r.FailedRows = r.Failed+1, append(r.FailedRows, rows[0]); r.Failure == nil {
			r.Failure = err
		}
		return nil
	}
	if err := r.pour(step, rows[:len(rows)/2], s); err != nil {
		return err
	}
	return r.pour(step, rows[len(rows)/2:], s)
}
