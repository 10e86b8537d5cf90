package access_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/fault"
)

func sharing(tenant string, priority access.Priority) *access.Caller {
	return &access.Caller{Tenant: tenant, Priority: priority, Shared: true}
}

func takeAll(p *access.Pool, c *access.Caller) (n int) {
	for p.TryAcquire(c, 1) {
		n++
	}
	return n
}

func TestNoTenantTakesAWholePool(t *testing.T) {
	p := access.NewPool(64, func(l access.Limits) int64 { return int64(l.Queries) })
	limited := sharing("limited", access.High)
	limited.Limits.Queries = 2
	got := []int{takeAll(p, limited), takeAll(p, sharing("a", access.Normal)), takeAll(p, sharing("b", access.Normal)), takeAll(p, sharing("c", access.Normal))}
	if want := []int{2, 47, 12, 3}; !slices.Equal(got, want) {
		t.Errorf("they took %v, want %v", got, want)
	}
	if got := takeAll(access.NewPool(64, nil), access.Unlimited("only")); got != 64 {
		t.Errorf("the only tenant took %d of 64", got)
	}
}

func TestWhatComesFreeGoesToWhoHoldsLeastForItsPriority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, holder := access.NewPool(8, nil), access.Unlimited("holder")
		takeAll(p, holder)
		granted := make(chan string, 100)
		for _, c := range []*access.Caller{
			{Tenant: "a", Token: "a1", Priority: access.Normal}, {Tenant: "a", Token: "a2", Priority: access.Low}, {Tenant: "a", Token: "a3", Priority: access.Normal},
			{Tenant: "b", Token: "b1", Priority: access.Normal}, {Tenant: "b", Token: "b2", Priority: access.Normal},
			{Tenant: "c", Token: "c1", Priority: access.High}, {Tenant: "c", Token: "c2", Priority: access.High},
		} {
			go func() {
				if p.Acquire(t.Context(), c, 1) == nil {
					granted <- c.Token
				}
			}()
			synctest.Wait()
		}
		var order []string
		for range 7 {
			p.Release(holder, 1)
			order = append(order, <-granted)
		}
		if got, want := strings.Join(order, " "), "c1 c2 a1 b1 a3 b2 a2"; got != want {
			t.Errorf("the order was %s, want %s", got, want)
		}
	})
}

func TestAWaitThatIsGivenUpLetsTheNextGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, c := access.NewPool(4, nil), access.Unlimited("a")
		p.TryAcquire(c, 3)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		go func() { _ = p.Acquire(ctx, c, 4) }()
		synctest.Wait()
		began := time.Now()
		if err := p.Acquire(t.Context(), c, 1); err != nil || time.Since(began) != time.Second || p.Used() != 4 || p.Waiting() != 0 {
			t.Errorf("got %v after %v, with %d used and %d waiting", err, time.Since(began), p.Used(), p.Waiting())
		}
	})
}

func TestRates(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var rates access.Rates
		slow, fast := sharing("slow", access.Normal), sharing("fast", access.Normal)
		slow.Limits.IngestRate = 1000
		began := time.Now()
		for range 102 { // a second's worth is saved up, and the last is paid for afterwards
			if err := rates.Admit(t.Context(), slow, 1000, access.Forever); err != nil {
				t.Fatal(err)
			}
		}
		if took := time.Since(began).Round(time.Millisecond); took != 100*time.Second {
			t.Errorf("102 kB at 1 kB a second took %v", took)
		}
		rates.Correct(slow, 9000) // it was compressed
		if err := rates.Admit(t.Context(), slow, 1, 2*time.Second); !fault.Is(err, fault.Unavailable) || !strings.Contains(err.Error(), "in 10s") {
			t.Errorf("in debt, it got %v", err)
		}
		if err := rates.Admit(t.Context(), fast, 1<<30, 0); err != nil {
			t.Errorf("another tenant got %v", err)
		}
	})
}
