package ingest

import (
	"cmp"
	"context"
	"slices"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
)

// Commit makes one version of all the changes, and returns it; or 0 if there are none. With a key, each table
// that gets rows keeps a receipt, and if one has it already nothing is stored. The digest tells a retry from a mistake.
func (t *Transaction) Commit(ctx context.Context, key string, digest []byte) (version int64, replayed bool, err error) {
	defer fault.Recover(&err)
	if err := cmp.Or(t.failure, checkKey(key)); err != nil {
		return 0, false, err
	}
	var tables []string
	for _, p := range t.parts {
		if key != "" && p.isRows() && !p.indirect && !slices.Contains(tables, p.table.Name) {
			tables = append(tables, p.table.Name)
		}
	}
	if len(tables) == 0 {
		version, err = t.commit(ctx, nil, 0)
		return version, false, err
	}
	slices.Sort(tables) // so that two transactions take their turns in one order
	receipt := &catalog.Receipt{Key: key, Digest: digest, Reply: []byte("{}")}
	for _, table := range tables {
		unlock, err := t.w.keys.lock(ctx, [3]string{t.tenant, table, key})
		if err != nil {
			return 0, false, err
		}
		defer unlock()
		if earlier, err := t.w.replay(ctx, t.tenant, table, receipt); err != nil {
			return 0, false, err
		} else if earlier != nil {
			return earlier.Version, true, nil
		}
	}
	version, err = t.commit(ctx, receipt, 0)
	return version, false, err
}

// commit takes the size of the request that the rows came in, or 0 to count their size in memory.
func (t *Transaction) commit(ctx context.Context, receipt *catalog.Receipt, sent int) (int64, error) {
	duplicates := t.closeIDs()
	parts := slices.DeleteFunc(joined(t.parts, nil), func(p *part) bool {
		return p.isRows() && p.rows+len(p.added)+len(p.removed)+len(p.counts) == 0 && receipt == nil
	})
	if len(parts)+len(t.offsets) == 0 {
		if err := t.w.confirm(ctx, t.view, duplicates); err != nil {
			return 0, err
		}
		t.w.countDropped(duplicates, duplicates)
		return 0, nil
	} else if err := t.pin(ctx); err != nil {
		return 0, err
	}
	item := &write{snap: t.pinned, offsets: t.offsets}
	if isSmall(parts) {
		for _, p := range parts {
			item.tables, item.events, p.events = append(item.tables, p.table), append(item.events, p.events), nil
		}
		defer t.w.queue.announce()()
	}
	rows, dropped, size, signed := 0, 0, 0, map[int64]bool{}
	restated := map[int64]int{} // the change that has a table's state, since a version can give it only one
	for _, p := range parts {
		if at, again := restated[p.table.ID]; again && p.state != nil {
			item.changes[at].State = p.state
			continue
		} else if p.state != nil {
			restated[p.table.ID] = len(item.changes)
		}
		if err := t.prepare(ctx, p, t.w.config.InlineSize); err != nil {
			return 0, err
		}
		change := catalog.Change{
			TableID: max(p.table.ID, 0), TableName: p.table.Name, Defined: p.table.Defined, State: p.state, Stated: p.table.Stated,
			Depends: len(p.removed) > 0, // or a view that was made meanwhile would keep the deleted rows
			Define:  p.define, Drop: p.drop, Add: p.added, Remove: p.removed, Fields: p.fields, Counts: p.counts, Used: usesOf(p.claims...), Quota: p.table.Quota,
		}
		if receipt != nil && p.isRows() && !p.indirect && !signed[p.table.ID] {
			change.Receipts, signed[p.table.ID] = []catalog.Receipt{kept(*receipt, p.table)}, true
		}
		if item.changes, dropped, size = append(item.changes, change), dropped+droppedIn(p.counts), size+p.size; !p.excluded && p.table.Rollup == nil {
			rows += p.rows
		}
	}
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	version, err := t.w.submit(ctx, item, t.ids)
	if err == nil {
		t.w.count(t.tenant, rows, cmp.Or(sent, size))
		t.w.countDropped(dropped+duplicates, duplicates)
		t.parts = nil // so that Close leaves their claims
	}
	return version, err
}

// isSmall reports whether some parts are only a few buffered rows, which can share fragments with those of other commits.
func isSmall(parts []*part) bool {
	size := 0
	for _, p := range parts {
		if size += p.size; len(p.events) == 0 || len(p.added)+len(p.removed) > 0 || p.table.ID < 0 {
			return false
		}
	}
	return size < ownFragmentSize
}

// confirm precedes the reply to a write that commits nothing. Its duplicates may be those of an attempt that is shown, and not yet durable.
func (w *Writer) confirm(ctx context.Context, snap *catalog.Snapshot, duplicates int) error {
	if duplicates == 0 {
		return nil
	}
	return w.storage.Catalog.Confirm(ctx, snap.Generation)
}
