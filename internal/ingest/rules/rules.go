// Package rules decides what becomes of the events that are sent to a table: by its rules, then its retention, then its quota.
//
// Every decision is made on the events as they were sent, as a list of rows, through all the tables that routes
// lead to. Only then are the events redacted and dealt out, so that each value is moved at most once.
package rules

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/exec"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/sql"
)

// maxCompiled is how many rules are kept ready.
const maxCompiled = 4096

// An Engine applies rules. It is safe for concurrent use.
type Engine struct {
	// MaxGrowth bounds the bytes that redaction may add to one batch.
	MaxGrowth int

	exec     exec.Engine
	ledger   Ledger
	mu       sync.Mutex
	compiled map[ruleKey]*compiled
}

// A ruleKey has all that compiling depends on. A rule's id would not do: a transaction may give one that is never committed.
type ruleKey struct{ table, pins, where, action string }

type compiled struct {
	where    *sql.EventQuery // nil matches all
	redactor *redactor
}

func (e *Engine) compile(table *schema.Table, rule *schema.Rule) (c *compiled, err error) {
	key := ruleKey{table: table.Name, where: rule.Where, action: rule.Text}
	if len(table.Pins) > 0 {
		key.pins = fmt.Sprintf("%#v", table.Pins)
	}
	e.mu.Lock()
	c = e.compiled[key]
	if e.mu.Unlock(); c != nil {
		return c, nil
	}
	if c = new(compiled); rule.Where != "" {
		unlimited := budget.Limits{MaxSQLSize: math.MaxInt32, MaxNesting: math.MaxInt32} // it was held to the limits when it was made
		c.where, err = sql.ParseCondition(schema.Table{Name: table.Name, Definition: schema.Definition{Pins: table.Pins}}, rule.Where, unlimited)
	}
	if err == nil && rule.Action == schema.Redact {
		c.redactor, err = newRedactor(*rule)
	}
	if err != nil {
		return nil, fmt.Errorf("the rule %s on %s: %w", rule.Name, table.Name, err)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.compiled == nil || len(e.compiled) == maxCompiled {
		e.compiled = map[ruleKey]*compiled{}
	}
	e.compiled[key] = c
	return c, nil
}

// A Batch is some events that have been sent to a table.
type Batch struct {
	Tenant string
	Table  catalog.Table
	Events *column.Events
	// Tables are all of the tenant's, and Now is the catalog's time.
	Tables []catalog.Table
	Now    time.Time
	// Uncommitted has the quotas of the tables that only one transaction sees.
	Uncommitted *Ledger
	// Repeats, if it is set, returns those of some rows that a table has had, when a route brings them to it.
	Repeats func(table *schema.Table, rows []uint32) ([]uint32, error)
}

// IsPlain reports whether the table takes the events as they are, so that Apply would do nothing.
func (b *Batch) IsPlain() bool {
	floor := b.Table.Floor(b.Now)
	return len(b.Table.Rules) == 0 && !b.Table.Quota.IsSet() && !b.Table.Archive && (floor == math.MinInt64 || slices.Min(b.Events.Times) >= floor)
}

// An Outlet is what a batch gives to one table.
type Outlet struct {
	// Table has no id if it is for excluded events, and there have been none.
	Table  catalog.Table
	Events *column.Events // nil if there are none
	Counts []catalog.Count
	// Claim, if there is one, is the events' share of the table's quota.
	Claim *Claim

	reached bool // by any event
	routing bool // whether its rules are being tried, so that a route to it would close a circle
}

// A Result is what became of a batch.
type Result struct {
	// Outlets are the same for every batch while the definitions stand. The first is the batch's own table, and each
	// event table is followed by that of its excluded events.
	Outlets []*Outlet
	Report
	// Malformed is how many of the dropped events are unreadable lines.
	Malformed int
}

// Cancel gives back the claims, when the events were not committed.
func (r *Result) Cancel() {
	for _, o := range r.Outlets {
		o.Claim.Cancel()
	}
}

// Apply uses up the batch's events, of which there must be some. What it returns shares their memory.
func (e *Engine) Apply(ctx context.Context, batch Batch) (*Result, error) {
	n := len(batch.Events.Times)
	s := &sieve{Engine: e, Batch: batch, Result: new(Result), places: map[string]uint32{}, to: make([]uint32, n)}
	s.open(batch.Table)
	s.run = e.exec.OverEvents(ctx, batch.Events, batch.Now)
	err := s.decide(0, column.Sequence(make([]uint32, n), 0), 0)
	if s.run.Close(); err != nil {
		return nil, err
	} else if err := s.redact(); err != nil {
		return nil, err
	}
	for place := 0; place < len(s.Outlets); place += 2 {
		s.ration(uint32(place))
	}
	s.deal()
	return s.Result, nil
}
