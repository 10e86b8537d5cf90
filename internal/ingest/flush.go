package ingest

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/budget/turns"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/delta"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/store/regions"
)

// A request of this size makes a fragment of its own, outside the flush.
const ownFragmentSize = 1 << 20

// A group is the writes that share a commit.
type group struct {
	writes  []*write
	changes []catalog.Change
	err     error
}

// targets names a write's tables, and the definitions that it was made for.
func (w *write) targets() string {
	key := []byte(w.snap.Tenant)
	for _, c := range w.changes {
		key = fmt.Appendf(key, "/%s/%d/%d", c.TableName, c.TableID, c.Defined)
		if c.Check != nil {
			key = fmt.Appendf(key, "/%v", *c.Check)
		}
	}
	if len(w.offsets) > 0 { // it shares its commit with none, which would fail with it if they have moved
		key = fmt.Appendf(key, "/%p", w)
	}
	return string(key)
}

// flush commits writes, all in one transaction. The small ones for the same tables also share fragments and a version.
func (w *Writer) flush(writes []*write) {
	ctx := turns.Urgent(context.Background()) // a flush serves many requests, and belongs to none
	var groups []*group
	shared := map[string]*group{}
	for _, item := range writes {
		targets := item.targets()
		if g := shared[targets]; g != nil && item.events != nil {
			g.writes = append(g.writes, item)
			for i, c := range item.changes {
				into := &g.changes[i]
				into.Receipts, into.Counts, into.Used = append(into.Receipts, c.Receipts...), append(into.Counts, c.Counts...), append(into.Used, c.Used...)
				if into.Fields != nil {
					into.Fields.Merge(c.Fields)
				}
			}
			continue
		}
		groups = append(groups, &group{writes: []*write{item}, changes: item.changes})
		if item.events != nil {
			shared[targets] = groups[len(groups)-1]
		}
	}

	var preparing errgroup.Group
	preparing.SetLimit(2 * budget.Cores())
	for _, g := range shared {
		preparing.Go(func() error {
			g.err = w.fill(ctx, g.changes, g.writes...)
			return nil
		})
	}
	_ = preparing.Wait() // each group keeps its own error

	var commits []*catalog.Commit
	for _, g := range groups {
		if g.err == nil {
			commits = append(commits, &catalog.Commit{Tenant: g.writes[0].snap.Tenant, Changes: slices.DeleteFunc(g.changes, isIdle), Offsets: g.writes[0].offsets})
		}
	}
	var outcomes []catalog.Outcome
	var err error
	if len(commits) > 0 {
		outcomes, err = w.storage.CommitAll(ctx, commits...)
	}
	for _, g := range groups {
		outcome := catalog.Outcome{Err: cmp.Or(g.err, err)}
		if outcome.Err == nil {
			outcome, outcomes = outcomes[0], outcomes[1:]
		}
		w.Stats.Commits.Add(column.Bit(outcome.Err == nil))
		for _, item := range g.writes {
			item.outcome = outcome
		}
	}
}

// isIdle reports whether a change is for a table that rules could have sent events to, and did not.
func isIdle(c catalog.Change) bool {
	return len(c.Add)+len(c.Remove)+len(c.Receipts)+len(c.Counts) == 0 && c.Define == nil && c.State == nil && !c.Drop
}

// fill gives changes the fragments for the events of some writes that have the same targets.
func (w *Writer) fill(ctx context.Context, changes []catalog.Change, writes ...*write) error {
	var filling errgroup.Group // so that they wait for the store together
	filling.SetLimit(4)
	for i := range changes {
		var batches []*column.Events
		for _, item := range writes {
			batches = append(batches, item.events[i]...)
		}
		one := func() (err error) {
			table := &writes[0].tables[i]
			if table.Kind() == schema.Events {
				changes[i].Fields = schema.Observe(batches...)
			}
			changes[i].Add, err = w.prepare(ctx, writes[0].snap, rowsOf{table, 0, batches}, w.config.InlineSize)
			return err
		}
		if len(changes) == 1 {
			return one()
		} else if len(batches) > 0 {
			filling.Go(one)
		}
	}
	return filling.Wait()
}

// rowsOf is some rows of a table. Of two such in one commit, the one with the greater order came later.
type rowsOf struct {
	table   *schema.Table
	order   int
	batches []*column.Events
}

// prepare encodes events, and stores the fragments that are not to be inline.
func (w *Writer) prepare(ctx context.Context, snap *catalog.Snapshot, rows rowsOf, inlineSize budget.Size) (added []*catalog.Fragment, err error) {
	defer fault.Recover(&err)
	ctx, _ = w.onBehalfOf(ctx, snap.Tenant)
	written, err := w.encode(ctx, rows)
	for _, out := range written {
		f := snap.Describe(out, catalog.Fresh)
		if out.Size <= int64(inlineSize) && w.inline.allow(w.storage.Snapshots, snap.InlineSize, w.config.Now(), len(out.Data)) {
			f.Inline, f.Data = true, out.Data
		} else if err := w.storage.Put(ctx, f, out.Data, regions.Enough); err != nil {
			return nil, err
		}
		added = append(added, f)
		w.Stats.Written.Add(out.Size)
	}
	return added, err
}

func (w *Writer) encode(ctx context.Context, rows rowsOf) (written []*fragment.Written, err error) {
	if len(rows.batches) == 0 {
		return nil, nil
	}
	encoder := w.encoders.Get()
	if layout := rows.table.Aggregate; layout != nil {
		written, err = delta.Encode(ctx, encoder, layout, int64(rows.order), rows.batches...)
	} else {
		written, err = encoder.Encode(ctx, rows.batches...)
	}
	if err == nil {
		w.encoders.Put(encoder)
	}
	return written, err
}
