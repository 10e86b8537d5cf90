package ingest

import (
	"cmp"
	"context"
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
	small := len(data) < ownFragmentSize
	if small {
		defer w.queue.announce()()
	}
	batches, err := w.parse(ctx, permit, req, data, snap.Now)
	if err != nil {
		return nil, err
	}
	reply, item := &Reply{Version: snap.Version, Warnings: []string{}}, &write{snap: snap}
	var report rules.Report
	for _, batch := range batches {
		defer batch.Release()
		if reply.add(batch); len(batch.Times) == 0 {
			continue
		}
		name := cmp.Or(batch.Table, req.Table)
		table, _ := catalog.Find(tables, name, 0)
		if err := w.checkWritable(table); err != nil {
			return nil, err
		} else if table.Kind() == schema.Declared {
			return nil, fault.Invalid.New("wrong_object_type", "%s has declared columns, and a shipper's protocol needs an event table; send its rows to /api/v1/tables/%[1]s/events", name)
		}
		table.Name = name
		sent := rules.Batch{Tenant: req.Tenant, Table: table, Events: &batch.Events, Tables: tables, Now: snap.Now}
		sifted, err := sift(ctx, ids, snap, &sent)
		if err != nil {
			return nil, err
		} else if reply.repeated(name, req.Table, sifted.repeats); len(batch.Times) == 0 {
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
		for _, o := range result.Outlets { // also the empty ones, so that small writes have the same targets
			item.changes = append(item.changes, catalog.Change{TableName: o.Table.Name, Defined: o.Table.Defined, Counts: o.Counts, Used: usesOf(o.Claim), Quota: o.Table.Quota})
			if item.tables, item.events = append(item.tables, o.Table.Table), append(item.events, nil); o.Events != nil {
				item.events[len(item.events)-1] = []*column.Events{o.Events}
			}
		}
	}
	if reply.report(&report); len(item.changes) == 0 {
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
	if !small {
		if err := w.fill(ctx, item.changes, item); err != nil {
			return nil, err
		}
		item.events = nil
	}
	if reply.Version, err = w.submit(ctx, item, ids); err != nil {
		return nil, err
	}
	w.count(req.Tenant, reply.Accepted, len(data))
	w.Stats.Malformed.Add(int64(reply.Malformed))
	w.countDropped(reply.Dropped, reply.Duplicates)
	return reply, nil
}

func (w *Writer) parse(ctx context.Context, permit *permit, req Request, data []byte, now time.Time) ([]*intake.Batch, error) {
	ctx, done := turns.Compute(ctx)
	defer done()
	if req.Options.Meter = permit.meter(ctx, w.config.Limits); req.Decode != nil {
		return w.parser.Decode(data, req.Decode, req.Table, req.Options, now)
	}
	batch, err := w.parser.Parse(data, req.Options, now)
	return []*intake.Batch{batch}, err
}

func (r *Reply) add(batch *intake.Batch) {
	r.Accepted, r.Malformed, r.Dropped = r.Accepted+len(batch.Times), r.Malformed+batch.Malformed, r.Dropped+batch.Dropped
	r.Warnings, r.Format, r.TimeField, r.DateOrder = append(r.Warnings, batch.Warnings...), batch.Format, batch.TimeField, batch.DateOrder
}
