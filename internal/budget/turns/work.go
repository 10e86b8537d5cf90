package turns

import (
	"context"
	"slices"
	"sync/atomic"
	"time"
)

// A Claim says whose some work is.
type Claim struct {
	Tenant string
	// Weight is the work's share of the cores, against that of others who want them.
	Weight int
	// Cores, unless it is 0, is the most that all of the tenant's work with such a claim may use, on average.
	Cores float64
	// Interactive says that someone waits for the answer, so that a core is worth keeping free for more of its kind.
	Interactive bool
}

// A Work is one query, write or job. Each goroutine that computes for it holds one turn. A nil Work never waits.
type Work struct {
	s           *Scheduler
	flow        *flow
	allowance   *allowance // nil without a limit
	interactive bool
	passed      atomic.Int64 // when, by the scheduler's clock

	// The rest is under the scheduler's lock.
	held    int           // turns; below 0 if goroutines without one have stepped aside
	counted int           // those of them that the scheduler takes to be running
	since   float64       // the scheduler's service when used was brought up to date
	used    float64       // seconds of a core
	slice   float64       // used, when it last went to the back of its queue
	express bool          // whether it went ahead of all others, and is still young
	quiet   time.Duration // since it was heard of, as lookAround counts
	ended   bool
}

type contextKey struct{}

// Begin waits for the first turn of some work, for the calling goroutine. The context carries the work, which must be ended.
func (s *Scheduler) Begin(ctx context.Context, claim Claim) (context.Context, *Work, error) {
	if s == nil {
		return ctx, nil, nil
	}
	w := &Work{s: s, interactive: claim.Interactive}
	s.lock()
	s.enrol(w, claim)
	if err := s.await(ctx, w, true); err != nil {
		w.End()
		return ctx, nil, err
	}
	return context.WithValue(ctx, contextKey{}, w), w, nil
}

// Of returns the work that a context carries, or nil.
func Of(ctx context.Context) *Work {
	w, _ := ctx.Value(contextKey{}).(*Work)
	return w
}

// End gives back all the work's turns, and returns how long it had a core. It may be repeated.
func (w *Work) End() time.Duration {
	if w == nil {
		return 0
	}
	w.s.lock()
	defer w.s.unlock()
	if !w.ended {
		w.s.retire(w)
	}
	return time.Duration(w.used * float64(time.Second))
}

// Pass lets other work go first, if any has a better claim to the calling goroutine's turn. It is for the
// top of a loop, and costs next to nothing while one tenant is alone. It returns early if the context ends.
func (w *Work) Pass(ctx context.Context) {
	if w == nil || w.allowance == nil && w.s.alone.Load() == w.flow {
		return
	}
	now, last := int64(w.s.clock()), w.passed.Load()
	if now-last < int64(quantum) || !w.passed.CompareAndSwap(last, now) {
		return
	}
	w.s.lock()
	w.s.hold(w, -1)
	first := w.used-w.slice < slice.Seconds()
	if !first {
		w.slice = w.used
	}
	_ = w.s.await(ctx, w, first) // the caller looks at its context
}

// Join waits for a turn for another goroutine, which must Leave. It returns early, with the turn, if the context ends.
func (w *Work) Join(ctx context.Context) {
	if w != nil {
		w.s.lock()
		_ = w.s.await(ctx, w, false) // the caller looks at its context
	}
}

// Leave gives up the calling goroutine's turn, for good or until Resume.
func (w *Work) Leave() { w.add(-1) }

// Resume takes back a turn after a wait. It does so at once, since the goroutine may hold a lock; its next Pass makes up for that.
func (w *Work) Resume() { w.add(1) }

func (w *Work) add(turns int) {
	if w != nil {
		w.s.lock()
		defer w.s.unlock()
		// Small work that waits for another of its goroutines must not wait for other tenants through that.
		if w.s.hold(w, turns); w.express && w.counted == 0 && w.waiter() != nil && w.s.mayRun(w) {
			w.s.grant(w.waiter())
		}
	}
}

// waiter returns one of the work's goroutines that wait for a turn, or nil.
func (w *Work) waiter() *waiter {
	if at := slices.IndexFunc(w.flow.queue, func(next *waiter) bool { return next.work == w }); at >= 0 {
		return w.flow.queue[at]
	}
	return nil
}

// Aside gives up the calling goroutine's turn, if the context carries any work, until resume is called. It is for a wait for I/O.
func Aside(ctx context.Context) (resume func()) {
	w := Of(ctx)
	w.Leave()
	return w.Resume
}

// MayBlock runs something that mostly computes but can wait for a client. The turn is given up only if it takes long.
func (w *Work) MayBlock(run func() error) error {
	if w == nil {
		return run()
	}
	timer := time.AfterFunc(tick, w.Leave)
	defer func() {
		if !timer.Stop() {
			w.Resume()
		}
	}()
	return run()
}
