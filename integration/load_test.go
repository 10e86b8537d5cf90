//go:build integration

package integration

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const batchRows = 200

// audit gives the rows, the distinct rows and the batches of the table t, and the rows that its rollup has counted.
const audit = `SELECT count(*), count(DISTINCT batch * 1000 + n), count(DISTINCT batch), (SELECT coalesce(sum(events), 0) FROM by_kind) FROM t`

// A load sends numbered batches to the table t as a shipper would: to any writer, and again under the same key until one acknowledges it.
type load struct {
	t                  *testing.T
	sent, acknowledged atomic.Int64
	finish             func()

	mu      sync.Mutex
	writers []server
}

func batchOf(number int64) string {
	var events strings.Builder
	random := rand.New(rand.NewPCG(uint64(number), 1))
	for n := range batchRows {
		fmt.Fprintf(&events, `{"batch":%d,"n":%d,"kind":"k%d","message":"event %x"}`+"\n", number, n, n%5, random.Uint64())
	}
	return events.String()
}

// startLoad creates t and a rollup of it, and sends until finish, which returns once every batch is acknowledged.
func startLoad(t *testing.T, writers ...server) *load {
	l := &load{t: t, writers: writers}
	if status, reply, err := writers[0].offer(patientClient, "t", "0", batchOf(0)); status != http.StatusOK {
		t.Fatal(status, reply, err)
	}
	writers[0].ask(t, `CREATE MATERIALIZED VIEW by_kind AS SELECT kind, count(*) AS events FROM t GROUP BY kind`)
	l.sent.Store(1)
	l.acknowledged.Store(1)
	sending, stop := context.WithCancel(t.Context())
	var senders sync.WaitGroup
	for range 2 {
		senders.Go(func() {
			for ; sending.Err() == nil; time.Sleep(100 * time.Millisecond) {
				l.deliver(l.sent.Add(1) - 1)
			}
		})
	}
	l.finish = func() { stop(); senders.Wait() }
	t.Cleanup(l.finish)
	return l
}

func (l *load) deliver(number int64) {
	events, random := batchOf(number), rand.New(rand.NewPCG(uint64(number), 2))
	for patience := time.Second; l.t.Context().Err() == nil; patience += 200 * time.Millisecond {
		l.mu.Lock()
		writer := l.writers[random.IntN(len(l.writers))]
		l.mu.Unlock()
		status, reply, err := writer.offer(&http.Client{Timeout: patience}, "t", fmt.Sprint(number), events)
		if err == nil && status == http.StatusOK {
			l.acknowledged.Add(1)
			return
		} else if err == nil && status != http.StatusServiceUnavailable {
			l.t.Errorf("batch %d: %d %s", number, status, reply)
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (l *load) sendTo(writers ...server) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writers = slices.Clone(writers)
}

// advance waits until some further batches are acknowledged.
func (l *load) advance(batches int64) {
	l.t.Helper()
	goal := l.acknowledged.Load() + batches
	await(l.t, "writes go on", func() error {
		if n := l.acknowledged.Load(); n < goal {
			return fmt.Errorf("%d batches are acknowledged, and not %d", n, goal)
		}
		return nil
	})
}

// check asks a node whether it has each batch that was acknowledged before, whole and once, in the table and in its rollup.
func (l *load) check(node server) error {
	least := l.acknowledged.Load()
	a, err := node.try(audit, 0)
	if err != nil {
		return err
	} else if len(a.Warnings) > 0 {
		return fmt.Errorf("the answer has warnings: %q", a.Warnings)
	}
	var batches int64
	_, _ = fmt.Sscan(fmt.Sprint(a.Rows[0][2]), &batches) // the comparison fails if this does
	rows := batches * batchRows
	if a.String() != fmt.Sprint([][]int64{{rows, rows, batches, rows}}) || batches < least || batches > l.sent.Load() {
		l.t.Errorf("version %d has %s, after %d batches of %d rows were acknowledged", a.Version, a, least, batchRows)
	}
	return nil
}
