package simulation

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/varve-db/varve/internal/fault"
)

// A link is one process's way to the catalog and the store.
type link struct {
	*world
	name string
	dead atomic.Bool
	// In Unix nanoseconds: when the process last had cause to find data damaged or collected, and when its claim on its pins lapses.
	excused, claimed atomic.Int64
	// thaws is when the last freeze ends. Until then no call goes or comes back.
	thaws atomic.Int64

	mu     sync.Mutex
	counts map[string]int
}

func (l *link) renewed(term time.Duration) {
	if now := time.Now().UnixNano(); l.claimed.Swap(now+int64(term)) <= now {
		l.excused.Store(now)
	}
}

func (l *link) isExcused(since time.Time) bool {
	return l.excused.Load() >= since.UnixNano() || l.claimed.Load() <= time.Now().UnixNano()
}

// dice returns the randomness for the next call of a kind, which does not depend on how calls of other kinds fall.
func (l *link) dice(kind string) *rand.Rand {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.counts[kind]++
	return rand.New(rand.NewPCG(l.seed, xxh3.HashString(fmt.Sprint(l.name, kind, l.counts[kind]))))
}

func (l *link) strikes(dice *rand.Rand, rate float64) bool {
	strikes := dice.Float64() < rate && !l.healed.Load()
	if strikes {
		faults.Add(1)
	}
	return strikes
}

func (l *link) freeze(length time.Duration) {
	l.thaws.Store(max(l.thaws.Load(), time.Now().Add(length).UnixNano()))
}

func (l *link) travel(ctx context.Context, dice *rand.Rand) error {
	delay := time.Duration(1 + dice.Int64N(int64(4*time.Millisecond)))
	if l.strikes(dice, l.rates.slow) {
		delay *= 1000
	} else if l.strikes(dice, l.rates.stall) { // past a lease, and perhaps past the node's claim on its pins
		if delay = 10*time.Second + time.Duration(dice.Int64N(int64(20*time.Second))); dice.IntN(4) == 0 {
			l.freeze(delay)
			delay = 0 // so that this call is the first afterwards
		}
	}
	select {
	case <-time.After(max(time.Until(time.Unix(0, l.thaws.Load())), 0) + delay):
	case <-ctx.Done():
		return ctx.Err()
	}
	if l.dead.Load() || l.cut.Load() {
		return errInjected()
	}
	return nil
}

func errInjected() error { return fault.Unavailable.New("busy", "injected") }

// call makes a call that may be delayed or lost on its way there, and on its way back.
func call[T any](ctx context.Context, l *link, kind string, apply func() (T, error)) (result T, err error) {
	var none T
	dice := l.dice(kind)
	if err := l.travel(ctx, dice); err != nil {
		return none, err
	} else if l.strikes(dice, l.rates.fail) {
		return none, errInjected()
	}
	// A client would take such an error for one of the faults.
	if result, err = apply(); fault.Is(err, fault.Unavailable) && ctx.Err() == nil {
		if fault.From(err).Code != "snapshot_expired" || !l.isExcused(time.Now().Add(-duration)) {
			l.t.Errorf("%s at %s fails by itself: %v", kind, l.name, err)
		}
	}
	if err := l.travel(ctx, dice); err != nil {
		return none, err
	} else if l.strikes(dice, l.rates.fail) {
		return none, errInjected()
	}
	return result, err
}

func do(ctx context.Context, l *link, kind string, apply func() error) error {
	_, err := call(ctx, l, kind, func() (struct{}, error) { return struct{}{}, apply() })
	return err
}
