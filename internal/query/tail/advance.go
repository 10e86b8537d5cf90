package tail

import (
	"context"
	"math"
	"slices"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/sql"
)

// windowRows is the most rows of a table that one query gives, but for those that share the last one's version and time.
const windowRows = 50_000

// advance gives the rows of one query.
func (t *Tail) advance(ctx context.Context, out Output) error {
	rows := newSpool(t.hub.Root.Disk)
	defer rows.file.Close()
	next, err := t.fetch(ctx, rows)
	if err == nil {
		err = t.giveWarnings(out)
	}
	if err != nil {
		return err
	}
	from, at := t.at, t.at
	at.ties = 0
	err = rows.each(func(batch *column.Batch) error {
		for row := range batch.N {
			if k := keyOf(batch, row); k.compare(from.key) < 0 {
				continue
			} else if k != at.key {
				at.key, at.ties = k, 0
			}
			if at.ties++; at.key == from.key && at.ties <= from.ties {
				continue
			} else if err := out.Event(batch.Vectors[sql.FeedEvent].Bytes(row), at); err != nil {
				return err
			}
			t.at = at
		}
		return nil
	})
	if err == nil {
		t.at = next
	}
	return err
}

// fetch spools the rows of a window that starts at the position, and returns the position after it.
// A window is whole versions, or a time range of one, so that the engine can rule out all that lies outside.
func (t *Tail) fetch(ctx context.Context, rows *spool) (next Position, err error) {
	select {
	case t.watch.querying <- struct{}{}:
		defer func() { <-t.watch.querying }()
	case <-ctx.Done():
		return next, ctx.Err()
	}
	v, err := t.look(ctx)
	if err != nil {
		return next, err
	}
	defer v.Release()
	t.at.life = v.life()
	versions, times := schema.Range{Low: t.at.version, High: v.Version}, schema.Range{Low: t.at.time, High: math.MaxInt64}
	if t.at.version <= t.at.until {
		versions.High, times.Low = t.at.until, max(times.Low, t.at.since)
	} else if t.at.version <= t.opened {
		versions.High = t.opened
	}
	if t.at.isInside() {
		versions.High = versions.Low
	}
	stored, err := t.count(ctx, v, versions, times)
	if err == nil && stored > 0 {
		err = t.bind(ctx, v, false)
	}
	if err == nil && stored > windowRows {
		err = v.narrow(ctx, &versions, &times)
	}
	if err == nil && stored > 0 {
		err = v.run(ctx, sql.Merged(v.feeds, versions, times), rows.add)
	}
	return t.at.past(versions.High, times.High), err
}

// count returns at least how many rows are within some bounds. For tables that have not changed it asks the catalog nothing.
func (t *Tail) count(ctx context.Context, v *view, versions, times schema.Range) (rows int, err error) {
	warned := false
	for _, table := range v.tables {
		var fragments []*catalog.Fragment
		if fragments, err = v.FragmentsWithin(ctx, table, times, versions); err != nil {
			return 0, err
		}
		for _, f := range fragments {
			rows += f.Rows
		}
		warned = t.warnOfExpiry(v, table, fragments) || warned
	}
	if warned {
		t.checked = v.Version
	}
	return rows, nil
}

// narrow cuts a window down to windowRows of each table.
func (v *view) narrow(ctx context.Context, versions, times *schema.Range) error {
	for _, feed := range v.feeds {
		beyond, err := v.keys(ctx, feed.SortedKeys(*versions, *times, false, windowRows, 1), nil)
		switch {
		case err != nil:
			return err
		case len(beyond) == 0:
		case beyond[0].version > versions.Low:
			versions.High = beyond[0].version - 1
		default:
			versions.High, times.High = versions.Low, beyond[0].time
		}
	}
	return nil
}

// rewind moves the position to before the last rows of history. It looks further back only while it has too few.
func (t *Tail) rewind(ctx context.Context) error {
	wanted, times := DefaultHistory, schema.Range{Low: t.at.since, High: math.MaxInt64}
	if t.Last != nil {
		wanted = *t.Last
	}
	v, err := t.look(ctx)
	if err != nil {
		return err
	}
	defer v.Release()
	if err := t.bind(ctx, v, false); err != nil {
		return err
	}
	var keys []key
	for high, span := t.opened, int64(16); len(keys) < wanted && len(v.tables) > 0 && high >= v.tables[0].Created; high, span = high-span, 8*span {
		versions, limit := schema.Range{Low: high - span + 1, High: high}, int64(wanted-len(keys))
		for _, feed := range v.feeds {
			if keys, err = v.keys(ctx, feed.SortedKeys(versions, times, true, 0, limit), keys); err != nil {
				return err
			}
		}
	}
	if len(keys) == 0 {
		t.at = t.at.past(t.opened, math.MaxInt64)
		return nil
	}
	slices.SortFunc(keys, func(a, b key) int { return b.compare(a) })
	keys = keys[:min(len(keys), wanted)]
	first := keys[len(keys)-1]
	ties := int64(slices.Index(keys, first) - len(keys))
	only := v.feeds[first.excluded].Keys(schema.Range{Low: first.version, High: first.version}, schema.Range{Low: first.time, High: first.time})
	if err := v.run(ctx, only, func(batch *column.Batch) error { ties += int64(batch.N); return nil }); err != nil {
		return err
	}
	t.at.key, t.at.ties = first, max(ties, 0)
	return nil
}
