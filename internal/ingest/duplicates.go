package ingest

import (
	"context"
	"maps"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/ingest/dedupe"
	"github.com/varve-db/varve/internal/ingest/rules"
	"github.com/varve-db/varve/internal/schema"
)

// sifted is what deduplication made of a batch.
type sifted struct {
	repeats []uint32 // the rows, as they were sent, that their own table has had
	count   int      // of those, and of the ones that a table has had to which they were routed
	claims  []*dedupe.Claim
}

// sift takes out of a batch the events that its table has had, and readies it to do the same behind each route.
// It comes before the rules, so they see an event once, and the id is the one that was sent.
func sift(ctx context.Context, ids *dedupe.Write, snap *catalog.Snapshot, batch *rules.Batch) (_ *sifted, err error) {
	s, events := new(sifted), batch.Events
	among := func(table *schema.Table, rows []uint32) ([]uint32, error) {
		repeats, claim, err := ids.Sift(ctx, snap, table, dedupe.IDsOf(events, table.Dedupe.Key), rows)
		if s.count += len(repeats); claim != nil {
			s.claims = append(s.claims, claim)
		}
		return repeats, err
	}
	if s.repeats, err = among(&batch.Table.Table, nil); err != nil {
		return nil, err
	}
	if dedupe.Strip(events); len(s.repeats) > 0 {
		events.Keep(column.Without(column.Sequence(make([]uint32, len(events.Times)), 0), s.repeats))
	}
	batch.Repeats = among
	return s, nil
}

func duplicatesWarning(n int) string {
	return rules.DroppedPrefix + english.Plural(n, "event", "") + " with an id that came before"
}

func (w *Writer) countDropped(all, duplicates int) {
	w.Stats.Dropped.Add(int64(all))
	w.Stats.Duplicates.Add(int64(duplicates))
}

// closeIDs gives up the ids for tables that the transaction went on to drop, and counts its duplicates.
func (t *Transaction) closeIDs() (duplicates int) {
	var claims []*dedupe.Claim
	for _, p := range t.parts {
		claims, duplicates = append(claims, p.ids...), duplicates+p.duplicates
		for i := 0; p.drop && i < len(claims); i++ {
			if claims[i].Table() == p.table.Name {
				claims[i].Cancel()
			}
		}
	}
	return duplicates
}

// submit commits a write together with the ids that it has claimed.
func (w *Writer) submit(ctx context.Context, item *write, ids *dedupe.Write) (int64, error) {
	rows := ids.Rows()
	if len(rows) == 0 {
		return w.queue.submit(item)
	}
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		change, table := catalog.Change{TableName: name}, schema.Table{Name: name}
		if item.events != nil {
			item.tables, item.events = append(item.tables, table), append(item.events, rows[name])
		} else {
			var err error
			if change.Add, err = w.prepare(ctx, item.snap, rowsOf{&table, 0, rows[name]}, w.config.InlineSize); err != nil {
				return 0, err
			}
			change.Fields = schema.Observe(rows[name]...)
		}
		item.changes = append(item.changes, change)
	}
	return ids.Commit(ctx, func(checks map[string]*catalog.Check) (int64, error) {
		try := *item // since a flush uses up the changes
		try.changes = slices.Clone(item.changes)
		for i := range try.changes {
			try.changes[i].Check = checks[try.changes[i].TableName]
		}
		version, err := w.queue.submit(&try)
		item.outcome = try.outcome
		return version, err
	})
}

// DedupeMemory returns about how many bytes the indexes of ids hold.
func (w *Writer) DedupeMemory() int64 { return w.ids.Memory() }
