package ingest

import (
	"context"
	"slices"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/ingest/dedupe"
	"github.com/varve-db/varve/internal/ingest/rules"
	"github.com/varve-db/varve/internal/schema"
)

const (
	// Rows come to a transaction in pieces of about this size, and are uploaded when it holds maxBuffered.
	pieceSize, maxBuffered = 1 << 20, 32 << 20
	// Encoding rows takes about this many times their memory.
	encodingFactor = 3
	// An upload keeps apart the rows on either side of this many savepoints, the latest.
	maxSavepoints = 32
)

// A Transaction gathers rows and definitions, for any number of tables, that become one version.
// It locks nothing but the ids that it deduplicates: its commit fails if a table's definition has changed. It belongs to one goroutine.
type Transaction struct {
	w      *Writer
	tenant string
	parts  []*part // in order; they never change, since overlays share them
	serial int     // of the next part
	marks  []int   // the serial numbers at the latest savepoints

	buffered int            // bytes of events in the parts
	held     int64          // of the writer's working memory
	caller   *access.Caller // whose memory that is
	paid     bool           // whether its rows have been counted against the tenant's rate already
	// pinned keeps collection from what has been uploaded.
	pinned *catalog.Snapshot
	// view is what the statement that is adding rows sees.
	view   *catalog.Snapshot
	seen   *sightings
	ids    *dedupe.Write
	quotas rules.Ledger // of the tables that it creates
	// offsets move with its commit.
	offsets []catalog.Advance

	// failure is why it cannot commit, unless it is rewound to failedAt or before.
	failure  error
	failedAt int
}

// A part is a change to one table: a definition, a state, a drop, or else rows.
type part struct {
	first, last int          // the serial numbers of the parts that it was made of
	table       schema.Table // as it was before
	define      *schema.Definition
	state       *schema.State
	drop        bool

	rows, size int
	events     []*column.Events    // the rows that are buffered
	added      []*catalog.Fragment // and the others
	fields     *schema.Sighting    // of the others, for an event table; of all, for a materialized view
	removed    []string            // fragments, which may be among those added

	counts     []catalog.Count
	claims     []*rules.Claim  // which are given back unless it is committed
	ids        []*dedupe.Claim // as are these
	duplicates int
	// indirect says that rules sent the rows to the table, and excluded that it is one of excluded events.
	indirect, excluded bool
}

func (p *part) cancel() {
	for _, c := range p.claims {
		c.Cancel()
	}
	for _, c := range p.ids {
		c.Cancel()
	}
}

func (p *part) isRows() bool { return p.define == nil && p.state == nil && !p.drop }

// Begin returns an empty transaction, which must be closed.
func (w *Writer) Begin(tenant string) *Transaction {
	return &Transaction{w: w, tenant: tenant, seen: new(sightings), ids: w.ids.Begin(tenant)}
}

// Close gives up what has not been committed. Collection deletes any uploads.
func (t *Transaction) Close() {
	for _, p := range t.parts {
		p.cancel()
	}
	t.ids.Close()
	t.parts = nil
	if t.settle(); t.pinned != nil {
		t.pinned.Release()
	}
}

func (t *Transaction) add(p *part) {
	p.first, p.last = t.serial, t.serial
	t.parts, t.serial = append(t.parts, p), t.serial+1
}

// Define creates a table, if it has no id, or redefines it. It returns the table as the transaction now sees it.
func (t *Transaction) Define(table schema.Table, definition schema.Definition) schema.Table {
	if table.ID == 0 {
		table.ID = -int64(t.serial + 1)
	}
	t.add(&part{table: table, define: &definition})
	table.Defined, table.Definition = catalog.ThisCommit, definition
	return table
}

// Drop drops a table.
func (t *Transaction) Drop(table schema.Table) { t.add(&part{table: table, drop: true}) }

// Replace swaps some of a table's fragments for others, which were uploaded after Upload.
func (t *Transaction) Replace(table schema.Table, removed []string, added []*catalog.Fragment, fields *schema.Sighting) {
	p := &part{table: table, removed: removed, added: added, fields: fields, indirect: table.Rollup != nil}
	t.add(p)
	t.seen.add(p)
}

// Restate gives a table a state. The commit fails if the one that it has is replaced first.
func (t *Transaction) Restate(table schema.Table, state schema.State) {
	t.add(&part{table: table, state: &state})
}

// Do runs the work of one statement. If that fails the transaction cannot commit, so no part of it is stored.
func (t *Transaction) Do(work func() error) (err error) {
	start := t.serial
	defer func() {
		if err != nil {
			t.fail(start, fault.Invalid.New("transaction_failed", "a statement of the transaction failed; nothing was stored"))
		}
	}()
	defer fault.Recover(&err)
	return work()
}

func (t *Transaction) fail(at int, failure error) {
	if t.failure == nil || at < t.failedAt {
		t.failure, t.failedAt = failure, at
	}
}

// Save returns a savepoint for Rewind. The start of the transaction is 0.
func (t *Transaction) Save() int {
	if !slices.Contains(t.marks, t.serial) {
		t.marks = append(t.marks[max(len(t.marks)+1-maxSavepoints, 0):], t.serial)
	}
	return t.serial
}

// Rewind takes back all that came after a savepoint.
func (t *Transaction) Rewind(mark int) {
	if mark <= t.failedAt {
		t.failure = nil
	}
	t.marks = slices.DeleteFunc(t.marks, func(later int) bool { return later > mark })
	for _, p := range t.parts {
		if p.first >= mark {
			p.cancel()
		}
	}
	t.parts, t.seen = slices.DeleteFunc(slices.Clone(t.parts), func(p *part) bool { return p.first >= mark }), new(sightings)
	for _, p := range t.parts {
		if t.seen.add(p); p.last >= mark {
			t.fail(p.first, fault.TooLarge.New("too_many_savepoints",
				"a large transaction can be rolled back only to its last %d savepoints; nothing was stored, so roll it all back", maxSavepoints))
		}
	}
	t.settle()
}

// settle gives back the memory of the rows that are no longer buffered.
func (t *Transaction) settle() {
	t.buffered = 0
	for _, p := range t.parts {
		t.buffered += p.size * int(column.Bit(len(p.events) > 0))
	}
	keep := min(t.held, int64(encodingFactor*t.buffered))
	t.w.admission.working.Release(t.caller, t.held-keep)
	t.held = keep
}

// buffer takes over some rows. It never waits for memory while it holds any, so transactions cannot block each other.
func (t *Transaction) buffer(ctx context.Context, table schema.Table, events *column.Events) error {
	return t.bufferAs(ctx, &part{table: table}, events)
}

func (t *Transaction) bufferAs(ctx context.Context, p *part, events *column.Events) error {
	if events == nil || len(events.Times) == 0 { // it may still carry a receipt, or counts
		t.add(p)
		return nil
	}
	p.rows, p.size, p.events = len(events.Times), sizeOf(events), []*column.Events{events}
	if err := t.pace(ctx, p); err != nil {
		return err
	}
	working, need := t.w.admission.working, int64(encodingFactor*p.size)
	if t.buffered < min(maxBuffered, int(working.Size(t.caller))/(4*encodingFactor)) && working.TryAcquire(t.caller, need) {
		t.held += need
	} else if err := t.Upload(ctx); err != nil {
		return err
	} else if err := working.take(ctx, t.caller, &t.held, need); err != nil {
		return err
	}
	t.add(p)
	t.buffered += p.size
	t.seen.add(p)
	return t.bufferRollups(ctx, p.table, events)
}

func sizeOf(events *column.Events) int {
	size := 8 * cap(events.Times)
	for _, c := range events.Columns {
		size += 4*cap(c.Rows) + c.Values.Size()
	}
	for i := range events.Loose.Rows {
		size += 32 + len(events.Loose.Name(i)) + len(events.Loose.Value(i).Bytes)
	}
	return size
}

func (t *Transaction) pin(ctx context.Context) (err error) {
	if t.pinned == nil {
		t.pinned, err = t.w.storage.Snapshots.Pin(ctx, t.tenant)
	}
	return err
}

// Upload puts the buffered rows in the store.
func (t *Transaction) Upload(ctx context.Context) error {
	if err := t.pin(ctx); err != nil {
		return err
	}
	parts := joined(t.parts, t.marks)
	for _, p := range parts {
		if err := t.prepare(ctx, p, 0); err != nil {
			return err
		}
	}
	t.parts = parts
	t.settle()
	return nil
}

// prepare turns the events of a part that joined made into fragments.
func (t *Transaction) prepare(ctx context.Context, p *part, inlineSize budget.Size) error {
	if len(p.events) == 0 {
		return nil
	}
	added, err := t.w.prepare(ctx, t.pinned, rowsOf{&p.table, p.last, p.events}, inlineSize)
	if p.table.Kind() == schema.Events {
		p.fields.Add(p.events...)
	}
	p.added, p.events = append(p.added, added...), nil
	return err
}

// joined returns copies of parts, with one for all the rows of a table that no definition of it, and no mark, lies between.
func joined(parts []*part, marks []int) (all []*part) {
	open := map[int64]*part{}
	for _, p := range parts {
		into := open[p.table.ID]
		if !p.isRows() {
			delete(open, p.table.ID)
			all = append(all, p)
			continue
		}
		if into == nil || into.table.Defined != p.table.Defined || slices.ContainsFunc(marks, func(mark int) bool { return into.first < mark && mark <= p.first }) {
			into = &part{first: p.first, table: p.table, indirect: true, excluded: p.excluded}
			if p.table.Kind() == schema.Events || p.table.Kind() == schema.Materialized {
				into.fields = schema.Observe()
			}
			all, open[p.table.ID] = append(all, into), into
		}
		into.last, into.rows, into.size, into.removed = p.last, into.rows+p.rows, into.size+p.size, append(into.removed, p.removed...)
		into.ids, into.duplicates = append(into.ids, p.ids...), into.duplicates+p.duplicates
		into.counts, into.claims, into.indirect = catalog.AddCounts(into.counts, p.counts...), append(into.claims, p.claims...), into.indirect && p.indirect
		if into.events, into.added = append(into.events, p.events...), append(into.added, p.added...); into.fields != nil {
			into.fields.Merge(p.fields)
		}
	}
	return all
}
