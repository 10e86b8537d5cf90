package ingest

import (
	"cmp"
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/schema"
)

const (
	// A request of this size makes a fragment of its own, outside the flush.
	ownFragmentSize = 1 << 20

	// Inline fragments are capped in total and in rate, so that the catalog stays small and quick.
	maxInlineTotal = 64 << 20
	inlineRate     = 4 << 20 // bytes a second
	inlineBurst    = 16 << 20
)

// A group is the writes to one table that share a commit.
type group struct {
	writes  []*write
	changes []catalog.Change
	err     error
}

// A target is a table under one definition.
type target struct {
	tenant, name string
	id, defined  int64
}

// flush commits writes, all in one transaction. The small ones for a table also share a fragment and a version.
func (w *Writer) flush(writes []*write) {
	ctx := context.Background() // a flush serves many requests, and belongs to none
	var groups []*group
	shared := map[target]*group{}
	for _, item := range writes {
		first := &item.changes[0]
		table := target{item.snap.Tenant, first.TableName, first.TableID, first.Defined}
		if g := shared[table]; g != nil && item.events != nil {
			g.writes, g.changes[0].Receipts = append(g.writes, item), append(g.changes[0].Receipts, first.Receipts...)
			continue
		}
		groups = append(groups, &group{writes: []*write{item}, changes: item.changes})
		if item.events != nil {
			shared[table] = groups[len(groups)-1]
		}
	}

	var preparing errgroup.Group
	preparing.SetLimit(2 * runtime.GOMAXPROCS(0))
	for _, g := range shared {
		preparing.Go(func() error {
			var batches []*column.Events
			for _, item := range g.writes {
				batches = append(batches, item.events...)
			}
			if !g.writes[0].declared {
				g.changes[0].Fields = schema.Observe(batches...)
			}
			g.changes[0].Add, g.err = w.prepare(ctx, g.writes[0].snap, batches, w.config.InlineSize)
			return nil
		})
	}
	_ = preparing.Wait() // each group keeps its own error

	var commits []*catalog.Commit
	for _, g := range groups {
		if g.err == nil {
			commits = append(commits, &catalog.Commit{Tenant: g.writes[0].snap.Tenant, Changes: g.changes})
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

// prepare encodes events, and stores the fragments that are not to be inline.
func (w *Writer) prepare(ctx context.Context, snap *catalog.Snapshot, batches []*column.Events, inlineSize budget.Size) (added []*catalog.Fragment, err error) {
	defer fault.Recover(&err)
	written, err := w.encode(ctx, batches)
	for _, out := range written {
		f := snap.Describe(out, catalog.Fresh)
		if out.Size <= int64(inlineSize) && snap.InlineSize < maxInlineTotal && w.inlineRate.AllowN(w.config.Now(), len(out.Data)) {
			f.Inline, f.Data = true, out.Data
		} else if err := w.storage.Store.Put(ctx, f.Name, out.Data); err != nil {
			return nil, err
		}
		added = append(added, f)
		w.Stats.Written.Add(out.Size)
	}
	return added, err
}

func (w *Writer) encode(ctx context.Context, batches []*column.Events) ([]*fragment.Written, error) {
	if len(batches) == 0 {
		return nil, nil
	}
	encoder := w.encoders.Get()
	written, err := encoder.Encode(ctx, batches...)
	if err == nil {
		w.encoders.Put(encoder)
	}
	return written, err
}
