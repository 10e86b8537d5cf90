package statement

import (
	"context"
	"math"
	"time"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/query"
	"github.com/varve-db/varve/internal/sql"
)

// A producer gives all the rows of a result.
type producer func(ctx context.Context, emit func(*column.Batch) error) (query.Stats, error)

// A cursor is a result that can be read in parts. To be read so, its producer gets a goroutine, which writes
// straight to the reader's output while the reader waits, and stands still between reads. So no rows are held.
type cursor struct {
	headings []column.Heading
	produce  producer
	release  func()
	untimed  bool // whether it may stay open for any time

	ended bool
	stats query.Stats
	err   error

	wants  chan *want // nil unless there is a goroutine
	filled chan struct{}
	done   chan struct{}
	cancel context.CancelCauseFunc
}

// A want is one read.
type want struct {
	left int64
	out  Output
}

// fixedRows returns a cursor over the given columns.
func fixedRows(headings []column.Heading, vectors ...*column.Vector) *cursor {
	return &cursor{headings: headings, release: func() {}, produce: func(_ context.Context, emit func(*column.Batch) error) (query.Stats, error) {
		return query.Stats{}, emit(&column.Batch{N: vectors[0].N, Vectors: vectors})
	}}
}

func (c *cursor) isPaused() bool { return c.wants != nil && !c.ended }

// read gives up to limit more rows to out, and says how many. The cursor may stay open for up to life.
func (c *cursor) read(ctx context.Context, limit int64, life time.Duration, out Output) (rows int64, err error) {
	switch {
	case c.ended:
		return 0, c.err
	case c.wants == nil && limit == sql.AllRest:
		c.ended = true
		defer c.release()
		c.stats, c.err = c.produce(ctx, counter{out, &rows}.Rows)
		return rows, c.err
	case c.wants == nil && c.untimed:
		c.launch(context.WithoutCancel(ctx), math.MaxInt64)
	case c.wants == nil:
		c.launch(context.WithoutCancel(ctx), life)
	}
	defer context.AfterFunc(ctx, func() { c.cancel(context.Cause(ctx)) })()
	w := &want{limit, out}
	select {
	case c.wants <- w:
	case <-c.done:
	}
	select {
	case <-c.filled:
		return limit, nil
	case <-c.done:
		c.ended = true
		return limit - w.left, c.err
	}
}

func (c *cursor) launch(ctx context.Context, life time.Duration) {
	c.wants, c.filled, c.done = make(chan *want), make(chan struct{}), make(chan struct{})
	ctx, c.cancel = context.WithCancelCause(ctx)
	go func() {
		defer close(c.done)
		defer c.release()
		defer fault.Recover(&c.err)
		ctx, cancel := context.WithTimeoutCause(ctx, life,
			fault.Exhausted.New("time_limit", "the result was open for more than %v (--max-query-time); read it sooner", life))
		defer cancel()
		w := new(want)
		var arena column.Arena
		var rows []uint32
		c.stats, c.err = c.produce(ctx, func(batch *column.Batch) error {
			for at := 0; at < batch.N; {
				if w.left == 0 {
					select {
					case w = <-c.wants:
					case <-ctx.Done():
						return context.Cause(ctx)
					}
				}
				part, n := batch, int(min(w.left, int64(batch.N-at)))
				if n < batch.N {
					arena.Reset()
					rows = column.Resize(rows, n)
					for i := range rows {
						rows[i] = uint32(at + i)
					}
					part = batch.Take(&arena, rows)
				}
				if err := w.out.Rows(part); err != nil {
					return err
				}
				if at, w.left = at+n, w.left-int64(n); w.left == 0 {
					c.filled <- struct{}{}
				}
			}
			return nil
		})
	}()
}

// close stops the producer, and waits for it.
func (c *cursor) close() {
	if c.wants != nil {
		c.cancel(fault.Invalid.New("unknown_cursor", "the cursor was closed"))
		<-c.done
	} else if !c.ended {
		c.release()
	}
	c.ended = true
}
