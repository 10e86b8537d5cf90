package turns_test

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/varve-db/varve/internal/budget/turns"
)

// In these tests time is simulated, and to sleep with a turn is to compute.
const step = 250 * time.Microsecond

// A flood is some endless works of one claim.
type flood struct {
	steps, running atomic.Int64
}

func startFlood(t *testing.T, s *turns.Scheduler, claim turns.Claim, works int) *flood {
	f, ended := new(flood), new(sync.WaitGroup)
	t.Cleanup(ended.Wait)
	for range works {
		ended.Go(func() {
			ctx, w, _ := s.Begin(t.Context(), claim)
			for ; ctx.Err() == nil; w.Pass(ctx) {
				f.running.Add(1)
				time.Sleep(step)
				f.running.Add(-1)
				f.steps.Add(1)
			}
			w.End()
		})
	}
	return f
}

// expectCores checks how many each flood has, on average, once they have settled.
func expectCores(t *testing.T, want map[*flood]float64) {
	t.Helper()
	const period = 2 * time.Second
	time.Sleep(period)
	for f := range want {
		f.steps.Store(0)
	}
	time.Sleep(period)
	for f, cores := range want {
		if got := float64(f.steps.Load()) * float64(step) / float64(period); math.Abs(got-cores) > cores/10 {
			t.Errorf("a flood had %.2f cores, want %.2f", got, cores)
		}
	}
}

func TestATenantAloneNeverWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		expectCores(t, map[*flood]float64{startFlood(t, turns.New(2), turns.Claim{Tenant: "a"}, 5): 5})
	})
}

func TestCoresAreSharedByWeightAndNotByWorks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := turns.New(2)
		expectCores(t, map[*flood]float64{
			startFlood(t, s, turns.Claim{Tenant: "a", Weight: 1}, 20): 0.4,
			startFlood(t, s, turns.Claim{Tenant: "b", Weight: 4}, 2):  1.6,
		})
	})
}

func TestALimitHoldsOnAnIdleNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		expectCores(t, map[*flood]float64{startFlood(t, turns.New(8), turns.Claim{Tenant: "a", Cores: 0.5}, 4): 0.5})
	})
}

func TestSmallQueriesStartAtOnceAndFindACoreFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := turns.New(2)
		f := startFlood(t, s, turns.Claim{Tenant: "loud", Interactive: true}, 8)
		time.Sleep(time.Second)
		for i := range 200 {
			if running := f.running.Load(); i > 0 && running > 1 {
				t.Fatalf("query %d finds %d goroutines of the flood on 2 cores", i, running)
			}
			asked := time.Now()
			ctx, w, _ := s.Begin(t.Context(), turns.Claim{Tenant: "quiet", Interactive: true})
			for range 4 {
				time.Sleep(step)
				w.Pass(ctx)
			}
			if w.End(); time.Since(asked) != 4*step {
				t.Fatalf("query %d, of %v, took %v", i, 4*step, time.Since(asked))
			}
			time.Sleep(10 * time.Millisecond)
		}
		during := s.IsContended()
		expectCores(t, map[*flood]float64{f: 8}) // the reserve has ended
		if after := s.IsContended(); !during || after {
			t.Errorf("contended: %v with the small queries, and %v after them", during, after)
		}
	})
}

func TestSilentWorkLosesItsTurnsSoonOnlyIfACoreIsIdle(t *testing.T) {
	for used, want := range map[float64]time.Duration{0: 200 * time.Millisecond, 1: 2 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			s, began := turns.NewUsing(1, used), time.Now()
			_, silent, _ := s.Begin(t.Context(), turns.Claim{Tenant: "a"})
			defer silent.End()
			ctx, w, _ := s.Begin(t.Context(), turns.Claim{Tenant: "b"})
			defer w.End()
			for time.Since(began) < 100*time.Millisecond { // by when it is no longer small
				time.Sleep(step)
				w.Pass(ctx)
			}
			if waited := time.Since(began); waited < want || waited > want+100*time.Millisecond {
				t.Errorf("with %v cores in use, the next turn came after %v, want %v", used, waited, want)
			}
		})
	}
}

func TestAWaitEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, claim := turns.New(1), turns.Claim{Tenant: "a", Cores: 0.01}
		_, w, _ := s.Begin(t.Context(), claim)
		time.Sleep(time.Second) // far more than it may have
		if used := w.End(); used != time.Second {
			t.Errorf("it used %v", used)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, _, err := s.Begin(ctx, claim); err == nil || s.Waiting() != 0 {
			t.Errorf("got %v, and %d wait", err, s.Waiting())
		}
	})
}
