package maintain

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/delta"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/sql"
)

// A minimum or a sketch cannot have a row taken out of it. So a DELETE takes out of a view all that it holds, as of the
// snapshot, for the buckets of time that the deleted rows lie in, and adds what the remaining rows give for those. The new
// rows keep their source's versions, so earlier versions agree too; and later writes add their own deltas, as ever.

// correct gives a change what makes a view agree with the fragments that its source has left.
func (d *deletion) correct(ctx context.Context, view catalog.Table, held, left []*catalog.Fragment, change *catalog.Change) error {
	plan, source, err := d.planOf(ctx, d.snap, view)
	if err != nil {
		return err
	}
	buckets, err := plan.Buckets(ctx, d.touched...)
	for i := range buckets {
		buckets[i].Low = max(buckets[i].Low, view.State.Earliest())
	}
	touched := spansOf(buckets)
	if err != nil || len(touched) == 0 {
		return err
	}
	if intact, err := plan.IntactFrom(ctx); err != nil {
		return err
	} else if touched[0].Low < intact {
		return errNotIntact(view, intact)
	}
	if left, err = feeding(ctx, plan, source, left, touched); err != nil {
		return err
	} else if i := slices.IndexFunc(left, func(f *catalog.Fragment) bool { return source.State.IsAside(f.Name) }); i >= 0 {
		return fault.Corruption("the view %s cannot be corrected without the fragment %s of %s, which is set aside; put it back or give it up first", view.Name, left[i].Name, source.Name)
	}

	outside := keepingTimes(view.Aggregate, func(t int64) bool { return !touched.has(t) })
	for i := 0; i < len(held) && err == nil; i++ {
		if f := held[i]; touched.covers(extentOf(view, f)) {
			change.Remove = append(change.Remove, f.Name)
		} else if touched.overlaps(extentOf(view, f)) {
			err = d.inTurn(ctx, func() error { _, err := d.rewrite(ctx, d.snap, f, nil, outside, change); return err })
		}
	}

	// The source no longer tells apart the versions before its horizon.
	change.State.Horizon = max(view.State.Horizon, source.State.Horizon)
	eras := delta.Eras{Horizon: change.State.Horizon, Named: view.Aggregate.Named}
	committed := &derivation{plan: plan, eras: eras, target: d.config.Target, narrow: keepingTimes(view.Aggregate, touched.has), emit: func(rows *delta.Rows) error {
		return d.putDelta(ctx, d.snap, rows, encoding.Fast, catalog.Delta{Through: d.snap.Version, Horizon: eras.Horizon}, change)
	}}
	own := *committed
	own.emit = func(rows *delta.Rows) error { return d.putFresh(ctx, view, rows, change) }
	change.Fields = schema.Observe()
	for _, part := range []*derivation{committed, &own} {
		if err == nil {
			err = d.deriveFrom(ctx, part, slices.DeleteFunc(slices.Clone(left), func(f *catalog.Fragment) bool { return f.Versions.Low > d.snap.Version != (part == &own) }))
			change.Fields.Merge(part.seen)
		}
	}
	return err
}

// putFresh stores what a transaction's own rows give, which gets its version from the commit.
func (d *deletion) putFresh(ctx context.Context, view catalog.Table, rows *delta.Rows, change *catalog.Change) error {
	events := rows.Events()
	events.Columns = slices.DeleteFunc(events.Columns, isVersions)
	written, err := delta.Encode(ctx, new(fragment.Writer), view.Aggregate, 0, events)
	for i := 0; i < len(written) && err == nil; i++ {
		err = d.put(ctx, d.snap.Describe(written[i], catalog.Fresh), written[i].Data, change)
	}
	return err
}

func errNotIntact(view catalog.Table, intact int64) error {
	otherwise := ""
	if intact < math.MaxInt64 {
		otherwise = fmt.Sprintf("delete only from its buckets that start at %s or later, or ", time.Unix(0, intact).UTC().Format(time.RFC3339))
	}
	return fault.Invalid.New("not_intact", "the view %s cannot be corrected, since it also counts rows that %s has lost to retention, downsampling or damage; "+
		"nothing was deleted: %sDROP MATERIALIZED VIEW %s, delete, and create it again", view.Name, view.Rollup.Source, otherwise, sql.Spell(view.Name))
}
