package access_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/access"
)

func (r *rig) ledger() *access.Ledger {
	l := access.OpenLedger(r, r.now)
	r.t.Cleanup(func() { _ = l.Close() })
	return l
}

func (r *rig) queries(l *access.Ledger, tenant string) (text string) {
	for _, day := range must(l.Days(r.t.Context(), tenant)) {
		text += fmt.Sprintf("%s %s %d; ", day.Tenant, day.Date, day.Queries)
	}
	return text
}

func TestUsageIsAddedUpOverNodesAndCountedOnce(t *testing.T) {
	r := newRig(t)
	var nodes sync.WaitGroup
	for range 3 {
		l := r.ledger()
		nodes.Go(func() {
			for range 5 {
				for l.Add("a", access.Usage{Queries: 1}); l.Save(t.Context()) != nil; { // only if the machine is very slow
					time.Sleep(time.Millisecond)
				}
			}
		})
	}
	nodes.Wait()
	l := r.ledger()
	l.Add("a", access.Usage{Queries: 100})
	r.mute.Store(true)
	r.expect("a save whose reply is lost", code(0, l.Save(t.Context())), "catalog_unavailable")
	r.expect("meanwhile", r.queries(l, "a"), "a 2026-06-15 115; ")
	r.mute.Store(false)
	r.ahead.Add(int64(24 * time.Hour))
	l.Add("a", access.Usage{Queries: 1})
	l.Add("b", access.Usage{Queries: 2})
	r.expect("closing", code(0, l.Close()), "")
	r.expect("on a new node", r.queries(r.ledger(), ""), "a 2026-06-15 115; a 2026-06-16 1; b 2026-06-16 2; ")
	r.ahead.Add(int64(access.UsageDays * 24 * time.Hour))
	r.expect("much later", r.queries(r.ledger(), ""), "")
}

func TestAThousandTenantsShareSixteenRecordsOfUsage(t *testing.T) {
	r := newRig(t)
	l := r.ledger()
	for i := range 1000 {
		l.Add(fmt.Sprint("t", i), access.Usage{Queries: int64(i)})
	}
	for l.Save(t.Context()) != nil { // only if the machine is very slow
		time.Sleep(time.Millisecond)
	}
	r.expect("records", fmt.Sprint(len(must(r.Registered(t.Context(), "usage", "")))), "16")
	r.expect("one tenant's", r.queries(l, "t7"), "t7 2026-06-15 7; ")
}
