package budget_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/fault"
)

func TestReservesWaitAndLeaveRoomForQueries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := budget.NewPool(1000)
		first, second, small := pool.Open(1000), pool.Open(1000), pool.Open(1000)
		expect := func(what string, err error, used int64) {
			t.Helper()
			if err != nil || pool.Used() != used {
				t.Errorf("%s: %d are used (%v), want %d", what, pool.Used(), err, used)
			}
		}
		expect("a guess above the pool", first.Reserve(t.Context(), 5000), 400)
		if err := second.Reserve(t.Context(), 5000); !fault.Is(err, fault.Unavailable) {
			t.Errorf("a second one: %v", err)
		}
		expect("a small one beside it", small.Reserve(t.Context(), 100), 500)
		expect("a better guess", small.Reserve(t.Context(), 10), 410)
		time.AfterFunc(5*time.Second, first.Close)
		expect("one that waits", second.Reserve(t.Context(), 5000), 410)
	})
}
