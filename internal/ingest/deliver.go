package ingest

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/budget/turns"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/ingest/dedupe"
	"github.com/varve-db/varve/internal/intake"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/schema"
)

// ErrorsTable is the event table for what came from Kafka and has no place in its own, and for reports of what Kafka has lost.
const ErrorsTable = "kafka_errors"

// A Delivery is messages from one topic for one tenant, and the offsets that they take it to.
type Delivery struct {
	Tenant, Topic string
	// Table is "" if the messages are parcels, which name their own.
	Table    string
	Options  intake.Options
	Messages []intake.Message
	Offsets  []catalog.Advance
	// With a Place, only one attempt is made.
	Place *Place
}

func (d *Delivery) size() (bytes int) {
	for i := range d.Messages {
		bytes += len(d.Messages[i].Data)
	}
	return bytes
}

// Deliver stores the events of some messages and moves their offsets, in one commit.
// An error of the kind Invalid or TooLarge is about some message, unless its code is wrong_object_type, invalid_option or newer_format.
func (w *Writer) Deliver(ctx context.Context, d Delivery) (reply *Reply, err error) {
	defer func() { d.Place.leave(err) }()
	defer fault.Recover(&err)
	ctx, caller := w.onBehalfOf(ctx, d.Tenant)
	if d.Table != "" { // parcels were counted when they were acknowledged
		if err := w.rates.Admit(ctx, caller, int64(d.size()), access.Forever); err != nil {
			return nil, err
		}
		defer func() {
			if err != nil {
				w.rates.Correct(caller, -int64(d.size()))
			}
		}()
	}
	if d.Place == nil {
		return w.retrying(d.Tenant, func(ids *dedupe.Write) (*Reply, error) { return w.deliver(ctx, d, ids) })
	}
	ids := w.ids.Begin(d.Tenant)
	defer ids.Close()
	return w.deliver(ctx, d, ids)
}

func (w *Writer) deliver(ctx context.Context, d Delivery, ids *dedupe.Write) (*Reply, error) {
	if err := d.Place.enter(admitting); err != nil {
		return nil, err
	}
	snap, tables, err := w.latest(ctx, d.Tenant)
	if err != nil {
		return nil, err
	}
	defer snap.Release()
	e := &eventWrite{snap: snap, tables: tables, table: d.Table, size: d.size(), ids: ids, offsets: d.Offsets, place: d.Place}
	if table, _ := catalog.Find(tables, d.Table, 0); table.Kind() != schema.Events {
		if err := cmp.Or(w.checkWritable(table), d.Place.enter(committing)); err != nil {
			return nil, err
		}
		return w.deliverRows(ctx, snap, table.Table, d, e.size)
	}
	permit, err := w.admission.workOn(ctx, access.From(ctx), e.size, len(d.Messages))
	if err != nil {
		return nil, err
	}
	defer permit.release()
	if d.Place.pass(admitting); d.Table == "" {
		err = w.unpack(ctx, e, d.Messages)
	} else {
		var batch *intake.Batch
		if batch, err = w.parseMessages(ctx, permit, d, snap.Now); err == nil {
			defer batch.Release()
			e.batches = []*intake.Batch{batch}
		}
	}
	if err != nil {
		return nil, err
	}
	return w.commitEvents(ctx, e)
}

// parseMessages blames the messages for whatever goes wrong, since nothing else can, and they must not hold up their partition.
func (w *Writer) parseMessages(ctx context.Context, permit *permit, d Delivery, now time.Time) (_ *intake.Batch, err error) {
	defer func() {
		if fault.Is(err, fault.Internal) {
			err = fault.Invalid.New("malformed", "%v", err)
		}
	}()
	defer fault.Recover(&err)
	ctx, done := turns.Compute(ctx)
	defer done()
	d.Options.Meter = permit.meter(ctx, w.config.Limits)
	return w.parser.ParseMessages(d.Topic, d.Messages, d.Options, now)
}

func (w *Writer) deliverRows(ctx context.Context, snap *catalog.Snapshot, table schema.Table, d Delivery, size int) (*Reply, error) {
	tx := w.Begin(d.Tenant)
	defer tx.Close()
	parsing, done := turns.Compute(ctx)
	defer done()
	rows, err := tx.sentRows(parsing, snap, table, d.Options, len(d.Messages))
	if err == nil {
		err = w.parser.ParseMessageRows(d.Messages, d.Options, snap.Now, rows)
	}
	if done(); err == nil {
		err = rows.flush()
	}
	if err != nil {
		return nil, err
	}
	reply := &Reply{Accepted: rows.rows, Declared: true}
	reply.report(rows.report())
	tx.offsets = d.Offsets
	reply.Version, err = tx.commit(ctx, nil, size)
	return reply, err
}

// unpack gives a write a batch for each table that some parcels name. It leaves out those whose key has been used.
func (w *Writer) unpack(ctx context.Context, e *eventWrite, parcels []intake.Message) error {
	var r parcelReader
	gathered, keys := map[string]*gathering{}, map[string]bool{}
	receipts := map[string][]catalog.Receipt{}
	sizes := map[string]int{}
	for _, parcel := range parcels {
		name, _, _ := r.open(parcel.Data) // the next loop finds any error
		sizes[name] += len(parcel.Data)
	}
	for _, parcel := range parcels {
		name, key, err := r.open(parcel.Data)
		if err := cmp.Or(err, schema.CheckTableName(name), checkKey(key)); err != nil {
			return err
		}
		if key != "" {
			earlier, err := w.storage.Catalog.Receipt(ctx, e.snap.Tenant, home(e.tables, name), key)
			if err != nil {
				return err
			} else if earlier != nil || keys[key] {
				continue
			}
			keys[key] = true
			receipts[name] = append(receipts[name], catalog.Receipt{Key: key, Digest: []byte{}, Reply: []byte("{}"), Keep: keepKey})
		}
		first := gathered[name] == nil
		if first {
			gathered[name] = &gathering{columns: map[gatheredColumn]int{}}
		}
		if err := r.gather(gathered[name]); err != nil {
			return err
		} else if first && sizes[name] > len(parcel.Data) {
			gathered[name].expect(float64(sizes[name]) / float64(len(parcel.Data)))
		}
	}
	e.receipts = map[*intake.Batch][]catalog.Receipt{}
	for _, name := range slices.Sorted(maps.Keys(gathered)) {
		batch := &intake.Batch{Batch: &event.Batch{Events: gathered[name].Events}, Table: home(e.tables, name)}
		if batch.Table != name {
			why := column.TextValue(name + " was not an event table when these buffered events came to be stored")
			batch.Set(event.ErrorName, slices.Repeat([]column.Value{why}, len(batch.Times)))
		}
		e.batches, e.receipts[batch] = append(e.batches, batch), receipts[name]
	}
	return nil
}

// home returns the table for the buffered events that were sent to a name. They have been acknowledged, so they cannot be refused.
func home(tables []catalog.Table, name string) string {
	if table, _ := catalog.Find(tables, name, 0); table.Kind() != schema.Events {
		return ErrorsTable
	}
	return name
}
