package simulation

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/ingest"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/statement"
)

// patience is far longer than the faults go on.
const patience = 3 * time.Minute

// A client does one thing at a time, each at any process.
type client struct {
	*world
	random *rand.Rand
	turns  int
}

// An actor is what a client does, about once in a period.
type actor struct {
	period time.Duration
	act    func(*client)
}

func (w *world) actors() []actor {
	return []actor{
		{2 * time.Second, (*client).send}, {2 * time.Second, (*client).sendOnce}, {3 * time.Second, (*client).insert},
		{4 * time.Second, (*client).sendIDs}, {4 * time.Second, (*client).sendIDs},
		{time.Second, w.auditor.ask}, {2 * time.Second, w.auditor.ask},
		{8 * time.Second, (*client).delete}, {8 * time.Second, (*client).changeViews},
		{10 * time.Second, func(c *client) { _, _ = c.run("VACUUM") }},
		{15 * time.Second, func(c *client) { c.turns++; w.start(c.random.IntN(processes), c.turns) }},
	}
}

func (c *client) pause(about time.Duration) {
	time.Sleep(time.Duration(c.random.Int64N(2 * int64(about))))
}

// try does something at one process, and fails the test on an error that the faults do not explain.
func (c *client) try(what string, operation func(context.Context, *process) error) error {
	p, began := c.running[c.random.IntN(processes)].Load(), time.Now()
	p.busy.Add(1)
	defer p.busy.Done()
	operations.Add(1)
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	err := operation(ctx, p)
	if *seeds == 1 {
		c.t.Logf("%v to %v at %s: %.150s: %v", began.Format("04:05.000"), time.Now().Format("04:05.000"), p.name, what, err)
	}
	if err == nil || p.dead.Load() {
		return err
	}
	switch e := fault.From(err); {
	case e.Kind == fault.Unavailable || e.Kind == fault.Conflict:
	case (e.Kind == fault.Corrupt || e.Code == "version_gone") && p.isExcused(began):
	case e.Code == "not_ready" || strings.Contains(what, "by_") && e.Kind == fault.NotFound: // views come and go
	default:
		c.t.Errorf("%s at %s: %s: %v", what, p.name, e.Code, err)
	}
	return err
}

// insist tries until it succeeds, as a shipper would.
func (c *client) insist(attempt func() error) {
	began := time.Now()
	for err := attempt(); err != nil && !c.t.Failed(); err = attempt() {
		if c.pause(200 * time.Millisecond); time.Since(began) > patience {
			c.t.Errorf("long after the faults have ended: %v", err)
		}
	}
}

// An answer has integers, with 0 for NULL, and its texts apart.
type answer struct {
	*statement.Summary
	rows  [][]int64
	texts []string
}

// isLatest is false for an answer that warns of an outage. That is of an earlier version, and is held only to that.
func (a *answer) isLatest() bool {
	return !slices.ContainsFunc(a.Warnings, func(warning string) bool { return strings.Contains(warning, "catalog") })
}

func (*answer) Start([]column.Heading) error { return nil }

func (a *answer) Rows(batch *column.Batch) error {
	for i := range batch.N {
		var row []int64
		var text []byte
		for _, v := range batch.Vectors {
			row, text = append(row, v.Value(i).Word), append(v.Value(i).AppendJSON(text), ' ')
		}
		a.rows, a.texts = append(a.rows, row), append(a.texts, string(text))
	}
	return nil
}

func (c *client) run(format string, args ...any) (*answer, error) {
	a := new(answer)
	request := statement.Request{Tenant: schema.DefaultTenant, SQL: fmt.Sprintf(format, args...), BypassCache: c.random.IntN(2) == 0, WithoutRollups: c.random.IntN(2) == 0}
	return a, c.try(request.SQL, func(ctx context.Context, p *process) (err error) {
		a.Summary, err = p.Runner.Run(ctx, request, a)
		return err
	})
}

func (c *client) must(format string, args ...any) (a *answer) {
	c.insist(func() (err error) { a, err = c.run(format, args...); return err })
	return a
}

// write loses the reply of a process that has crashed meanwhile.
func (c *client) write(what string, request ingest.Request) (version int64, err error) {
	request.Tenant = schema.DefaultTenant
	err = c.try(what, func(ctx context.Context, p *process) error {
		reply, err := p.Writer.Write(ctx, request)
		if err != nil {
			return err
		} else if p.dead.Load() {
			return errInjected()
		}
		version = reply.Version
		return nil
	})
	return version, err
}

// batch returns a function that tries to write a new batch of events.
func (c *client) batch(key func(number int64) string) func() error {
	b := c.auditor.begin(1+c.random.Int64N(25), false)
	var events strings.Builder
	for n := range b.rows {
		fmt.Fprintf(&events, `{"timestamp":"1999-12-31T%02d:00:00Z","batch":%d,"n":%d,"kind":"k%d"}`+"\n", c.random.IntN(3), b.number, n, n%3)
	}
	return func() error {
		version, err := c.write(fmt.Sprint("send ", b.number), ingest.Request{Table: "t", Key: key(b.number), Body: strings.NewReader(events.String())})
		if err == nil {
			c.auditor.acknowledged(b, version)
		}
		return err
	}
}

// send writes a batch under an idempotency key.
func (c *client) send() { c.insist(c.batch(func(number int64) string { return fmt.Sprint(number) })) }

// sendOnce has no key, and so does not try again. A batch that fails may be there or not, but never in part or twice.
func (c *client) sendOnce() { _ = c.batch(func(int64) string { return "" })() }

// sendIDs writes, without a key, events whose ids any other client would send at about that time.
func (c *client) sendIDs() {
	ids := make([]int64, 4)
	var events strings.Builder
	for i := range ids {
		ids[i] = time.Now().Unix() + c.random.Int64N(8)
		fmt.Fprintf(&events, `{"id":%d}`+"\n", ids[i])
	}
	c.insist(func() error {
		_, err := c.write(fmt.Sprint("send the ids ", ids), ingest.Request{Table: "once", Body: strings.NewReader(events.String())})
		return err
	})
	c.auditor.stored(ids)
}

// insert writes a batch and its total in one transaction.
func (c *client) insert() {
	b := c.auditor.begin(1+c.random.Int64N(10), true)
	a := c.must(`BEGIN; SET varve.batch_id = 'b%d'; INSERT INTO t (batch, n, kind) SELECT %[1]d, n, 'k0' FROM generate_series(0, %[2]d - 1) AS n;
		INSERT INTO totals VALUES (%[1]d, %[2]d); COMMIT`, b.number, b.rows)
	if !c.t.Failed() {
		c.auditor.acknowledged(b, a.Version)
	}
}

func (c *client) delete() {
	if b := c.auditor.condemn(c.random); b != nil {
		c.must(`DELETE FROM t WHERE batch = %d`, b.number)
		c.auditor.deleted(b)
	}
}

var views = []string{"by_kind", "by_batch"}

func (c *client) changeViews() {
	if view := views[c.random.IntN(len(views))]; c.random.IntN(4) == 0 {
		_, _ = c.run(`DROP MATERIALIZED VIEW IF EXISTS %s`, view)
	} else {
		_, _ = c.run(`CREATE MATERIALIZED VIEW IF NOT EXISTS %s AS SELECT %s, count(*) AS events FROM t GROUP BY 1`, view, strings.TrimPrefix(view, "by_"))
	}
}
