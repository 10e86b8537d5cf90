package ingest

import (
	"context"
	"io"
	"time"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/budget/turns"
)

// ratePatience is how long a request waits for its tenant's rate. With more to wait it is refused, before its body is read.
const ratePatience = 2 * time.Second

// onBehalfOf returns a context that carries the terms of a tenant's writes, and its claim to the cores.
func (w *Writer) onBehalfOf(ctx context.Context, tenant string) (context.Context, *access.Caller) {
	c := w.config.Access.For(ctx, tenant)
	return w.config.Turns.For(access.With(ctx, c), c.Claim()), c
}

// receive reads a request's body, within its tenant's rate and share of the memory.
func (w *Writer) receive(ctx context.Context, c *access.Caller, req Request) (*body, error) {
	limit := w.config.Limits.MaxRequestSize
	announced := max(req.Size, 0)
	if announced > int64(limit) { // it is refused for that
		announced = 0
	}
	if err := w.rates.Admit(ctx, c, announced, ratePatience); err != nil {
		return nil, err
	}
	b, err := w.admission.read(ctx, c, req, limit)
	if err != nil {
		w.rates.Correct(c, -announced)
		return nil, err
	}
	w.rates.Correct(c, int64(len(b.data))-announced)
	return b, nil
}

// pace holds the rows of a statement to their tenant's rate. They wait, since a stream of them cannot be sent again.
func (t *Transaction) pace(ctx context.Context, p *part) error {
	turns.Of(ctx).Pass(ctx)
	if t.caller = t.w.config.Access.For(ctx, t.tenant); t.paid || p.table.Rollup != nil {
		return nil
	}
	return t.w.rates.Admit(ctx, t.caller, int64(p.size), access.Forever)
}

// A sender is a request's body. Whatever decompresses it has no turn while it waits for more.
type sender struct {
	io.Reader
	work *turns.Work
}

func (s *sender) Read(p []byte) (n int, err error) {
	s.work.Leave()
	defer s.work.Resume()
	return s.Reader.Read(p)
}
