package ingest

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/budget/turns"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/ingest/dedupe"
	"github.com/varve-db/varve/internal/ingest/rules"
	"github.com/varve-db/varve/internal/intake"
	"github.com/varve-db/varve/internal/schema"
)

// writeEvents parses a request for event tables, and commits it.
func (w *Writer) writeEvents(ctx context.Context, snap *catalog.Snapshot, tables []catalog.Table, req Request, data []byte, receipt *catalog.Receipt, ids *dedupe.Write) (*Reply, error) {
	permit, err := w.admission.work(ctx, w.config.Access.For(ctx, req.Tenant), data)
	if err != nil {
		return nil, err
	}
	defer permit.release()
	e := &eventWrite{snap: snap, tables: tables, table: req.Table, size: len(data), ids: ids, receipt: receipt}
	if e.isSmall() {
		defer w.queue.announce()()
	}
	if e.batches, err = w.parse(ctx, permit, req, data, snap.Now); err != nil {
		return nil, err
	}
	for _, batch := range e.batches {
		defer batch.Release()
	}
	return w.commitEvents(ctx, e)
}

// An eventWrite is parsed events on their way to one commit.
type eventWrite struct {
	snap    *catalog.Snapshot
	tables  []catalog.Table
	table   string // for the batches that name none
	batches []*intake.Batch
	size    int // of what they were parsed from
	ids     *dedupe.Write
	receipt *catalog.Receipt // of a request

	// These are a Delivery's.
	receipts map[*intake.Batch][]catalog.Receipt
	offsets  []catalog.Advance
	place    *Place
}

func (e *eventWrite) isSmall() bool { return e.size < ownFragmentSize }

func (w *Writer) commitEvents(ctx context.Context, e *eventWrite) (_ *Reply, err error) {
	snap, tables, ids, receipt := e.snap, e.tables, e.ids, e.receipt
	reply, item := &Reply{Version: snap.Version, Warnings: []string{}}, &write{snap: snap, offsets: e.offsets}
	if err := e.place.enter(claiming); err != nil {
		return nil, err
	}
	var report rules.Report
	for i, batch := range e.batches {
		if reply.add(batch); len(batch.Times) == 0 {
			continue
		}
		name := cmp.Or(batch.Table, e.table)
		table, _ := catalog.Find(tables, name, 0)
		if err := w.checkWritable(table); err != nil {
			return nil, err
		} else if table.Kind() == schema.Declared {
			return nil, fault.Invalid.New("wrong_object_type", "%s has declared columns, and a shipper's protocol needs an event table; send its rows to /api/v1/tables/%[1]s/events", name)
		}
		table.Name = name
		sent := rules.Batch{Tenant: snap.Tenant, Table: table, Events: &batch.Events, Tables: tables, Now: snap.Now}
		sifted, err := sift(ctx, ids, snap, &sent)
		if err != nil {
			return nil, err
		} else if i == len(e.batches)-1 && !slices.ContainsFunc(table.Rules, routes) { // a route claims ids too
			e.place.pass(claiming)
		}
		if reply.repeated(name, e.table, sifted.repeats); len(batch.Times) == 0 {
			reply.Duplicates += sifted.count
			continue
		}
		result, err := w.screen(ctx, sent)
		if err != nil {
			return nil, err
		}
		defer func() {
			if item.outcome.Version == 0 {
				result.Cancel()
			}
		}()
		report.Add(result.Report)
		reply.Duplicates += sifted.count
		reply.Malformed -= min(result.Malformed, batch.Malformed)
		own := len(item.changes)
		for _, o := range result.Outlets { // also the empty ones, so that small writes have the same targets
			item.changes = append(item.changes, catalog.Change{TableName: o.Table.Name, Defined: o.Table.Defined, Counts: o.Counts, Used: usesOf(o.Claim), Quota: o.Table.Quota})
			if item.tables, item.events = append(item.tables, o.Table.Table), append(item.events, nil); o.Events != nil {
				item.events[len(item.events)-1] = []*column.Events{o.Events}
			}
		}
		item.changes[own].Receipts = e.receipts[batch]
	}
	e.place.pass(claiming)
	if reply.report(&report); len(item.changes)+len(item.offsets) == 0 {
		if err := w.confirm(ctx, snap, reply.Duplicates); err != nil {
			return nil, err
		}
		w.countDropped(reply.Dropped, reply.Duplicates)
		return reply, nil
	}
	if err := w.addRollups(ctx, item); err != nil {
		return nil, err
	}
	if receipt != nil {
		if receipt.Reply, err = reply.stored(); err != nil {
			return nil, err
		}
		item.changes[0].Receipts = []catalog.Receipt{kept(*receipt, schema.Table{})}
	}
	if !e.isSmall() {
		if err := w.fill(ctx, item.changes, item); err != nil {
			return nil, err
		}
		item.events = nil
	}
	if err := e.place.enter(committing); err != nil {
		return nil, err
	} else if reply.Version, err = w.submit(ctx, item, ids); err != nil {
		return nil, err
	}
	w.count(snap.Tenant, reply.Accepted, e.size)
	w.Stats.Malformed.Add(int64(reply.Malformed))
	w.countDropped(reply.Dropped, reply.Duplicates)
	return reply, nil
}

func routes(r schema.Rule) bool { return r.To != "" }

func (w *Writer) parse(ctx context.Context, permit *permit, req Request, data []byte, now time.Time) ([]*intake.Batch, error) {
	ctx, done := turns.Compute(ctx)
	defer done()
	if req.Options.Meter = permit.meter(ctx, w.config.Limits); req.Decode != nil {
		return w.parser.Decode(data, req.Decode, req.Table, req.Options, now)
	}
	batch, err := w.parser.Parse(data, req.Options, now)
	return []*intake.Batch{batch}, err
}
