package turns

import "context"

// A write or a job waits for many things, and computes in between. It carries its claim in its
// context, and each goroutine of it takes turns only for the stretches in which it computes.

type standing struct {
	s     *Scheduler
	claim Claim
}

type (
	standingKey struct{}
	urgentKey   struct{}
)

// For returns a context under which Compute takes turns with a claim.
func (s *Scheduler) For(ctx context.Context, claim Claim) context.Context {
	if s == nil {
		return ctx
	}
	return context.WithValue(ctx, standingKey{}, standing{s, claim})
}

// Urgent returns a context under which Compute neither waits nor gives way, but is counted. It is for work that other tenants wait for.
func Urgent(ctx context.Context) context.Context { return context.WithValue(ctx, urgentKey{}, true) }

// Compute waits for a turn for the calling goroutine, if the context has a claim and no work yet. It returns early if the context ends.
func Compute(ctx context.Context) (_ context.Context, done func()) {
	stands, ok := ctx.Value(standingKey{}).(standing)
	if !ok || Of(ctx) != nil {
		return ctx, func() {}
	}
	w := &Work{s: stands.s}
	if ctx.Value(urgentKey{}) == nil {
		ctx, w, _ = stands.s.Begin(ctx, stands.claim) // the caller looks at its context
	} else {
		w.s.lock()
		w.s.enrol(w, stands.claim)
		w.express = false
		w.s.hold(w, 1)
		w.s.unlock()
	}
	return ctx, func() { w.End() }
}
