package access

import (
	"context"
	"sync/atomic"
)

// A Grant is a token, as one node knows it, for as long as it is valid. It is safe for concurrent use.
type Grant struct {
	caller atomic.Pointer[Caller]
	valid  context.Context
	end    context.CancelCauseFunc
}

// NewGrant returns one that no token stands behind.
func NewGrant(c *Caller) *Grant {
	g := new(Grant)
	g.valid, g.end = context.WithCancelCause(context.Background())
	g.caller.Store(c)
	return g
}

// Caller returns the terms as they are now. The tenant and the scopes never change.
func (g *Grant) Caller() *Caller { return g.caller.Load() }

// Err returns why the grant has ended, or nil.
func (g *Grant) Err() error { return context.Cause(g.valid) }

// OnEnd calls a function, in a goroutine of its own, when the grant ends, unless stop is called first.
func (g *Grant) OnEnd(then func(why error)) (stop func() bool) {
	return context.AfterFunc(g.valid, func() { then(g.Err()) })
}

// Bind returns a context that carries the caller, and that is canceled when the grant ends. It must be released.
func (g *Grant) Bind(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(With(ctx, g.Caller()))
	stop := g.OnEnd(cancel)
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
