package maintain

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/delta"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/sql"
)

// To check a rollup is to derive it once more, as deltas that are never committed, and to
// merge both a range of keys at a time. So the source is read once, and memory is bounded.

// maxScratch is how many bytes of those deltas stay in memory. The rest go to the store meanwhile.
const maxScratch = 32 << 20

// A comparison is that of a rollup with its source.
type comparison struct {
	*verifier
	table   catalog.Table
	derived []*catalog.Fragment
	size    int64
	// Only the rows whose key at timeKey is from this time on are compared.
	from    int64
	timeKey int

	scale     float64
	differing int64
	first     string
}

// hasOwnerOf reports whether a table is a rollup of one that was asked for, or holds its ids or its excluded events.
func (v *verifier) hasOwnerOf(table catalog.Table) bool {
	return slices.ContainsFunc(v.r.tables, func(t catalog.Table) bool {
		return (slices.Contains(t.Rollups, table.Name) || strings.HasPrefix(table.Name, t.Name+"$")) && slices.Contains(v.Tables, t.ID)
	})
}

func (v *verifier) checkRollup(ctx context.Context, table catalog.Table) {
	if table.Rollup == nil || !table.IsReadable() || v.err != nil {
		return
	}
	c := &comparison{verifier: v, table: table}
	retyped, err := c.run(ctx)
	for _, f := range c.derived {
		if f.Data == nil {
			_ = v.storage.Store.Delete(context.WithoutCancel(ctx), f.Name) // or the sweep does
		}
	}
	found := Finding{Kind: "rollup", Status: Sound, Table: table.Name, Rows: table.Rows, Bytes: table.Size, Detail: "agrees with " + table.Rollup.Source}
	switch v.err = ctx.Err(); {
	case err != nil:
		found.Status, found.Detail, found.Advice = Unreadable, fmt.Sprintf("could not be compared with %s: %s", table.Rollup.Source, v.unreadable(err)), "see to the cause, and verify again"
	case c.differing > 0:
		found.Status, found.Detail = Damaged, fmt.Sprintf("differs from %s in %d of its keys, such as (%.200s)", table.Rollup.Source, c.differing, c.first)
		if found.Advice = "REFRESH MATERIALIZED VIEW " + sql.Spell(table.Name); table.Kind() == schema.Index {
			found.Advice = "REINDEX INDEX " + sql.Spell(table.Name)
		}
		if retyped != "" {
			found.Status, found.Detail = Outdated, fmt.Sprintf("%s; the field %s has changed its type since some rows came", found.Detail, fault.Quote(retyped))
		}
	case c.from == math.MaxInt64:
		found.Status, found.Detail = Skipped, fmt.Sprintf("%s has lost rows that may be in any of its groups", table.Rollup.Source)
	case c.from > math.MinInt64:
		found.Detail += " from " + time.Unix(0, c.from).UTC().Format(time.RFC3339) + " on, where both are intact"
	}
	v.report(found)
}

// run returns a field that the rollup has read under other types, if there is one.
func (c *comparison) run(ctx context.Context) (retyped string, err error) {
	snap, everything := c.r.Snapshot, schema.Everything()
	plan, source, err := c.planOf(ctx, snap, c.table)
	if err != nil {
		return "", err
	}
	if c.table.Kind() == schema.Index {
		for c.from = source.State.Earliest(); c.table.Aggregate.Keys[c.timeKey] != source.Aggregate.Keys[0]; {
			c.timeKey++
		}
	} else if c.from, err = plan.IntactFrom(ctx); err == nil {
		c.from = max(c.from, c.table.State.IntactFrom(), c.table.State.Earliest())
	}
	if err != nil || c.from == math.MaxInt64 {
		return "", err
	}
	d := &derivation{plan: plan, eras: delta.Latest(), target: c.config.Target, narrow: c.measure, emit: func(rows *delta.Rows) error { return c.keep(ctx, rows) }}
	err = c.walk(snap, source, everything).each(ctx, func(inputs []*catalog.Fragment) (err error) {
		if inputs = catalog.Cover(inputs, snap.Version); c.table.Kind() != schema.Index {
			if inputs, err = feeding(ctx, plan, source, inputs, spans{{Low: c.from, High: math.MaxInt64}}); err != nil {
				return err
			}
		}
		return c.deriveFrom(ctx, d, inputs)
	})
	if err != nil {
		return "", err
	}
	held, err := snap.Fragments(ctx, c.table, everything)
	if err != nil {
		return "", err
	}
	fields, err := snap.Fields(ctx, c.table)
	if err != nil {
		return "", err
	}
	return plan.Retyped(fields), c.compare(ctx, [2][]*catalog.Fragment{c.derived, catalog.Cover(held, snap.Version)})
}

// measure is an edit that only notes the largest float.
func (c *comparison) measure(events *column.Events) bool {
	for _, field := range events.Columns {
		for i := 0; field.Values.Type == column.Float && c.table.Aggregate.FoldOf(field.Name) == schema.Sum && i < field.Values.N; i++ {
			if size := math.Abs(field.Values.Value(i).Float()); size > c.scale && size <= math.MaxFloat64 {
				c.scale = size
			}
		}
	}
	return false
}

func (c *comparison) keep(ctx context.Context, rows *delta.Rows) error {
	written, err := rows.Write(ctx, new(fragment.Writer), encoding.Fast)
	for i := 0; i < len(written) && err == nil; i++ {
		f := c.r.Describe(written[i], catalog.Merged)
		if c.derived, c.size = append(c.derived, f), c.size+f.Size; c.size <= maxScratch {
			f.Data = written[i].Data
		} else {
			err = c.storage.Store.Put(ctx, f.Name, written[i].Data)
		}
	}
	return err
}

func (c *comparison) compare(ctx context.Context, sides [2][]*catalog.Fragment) error {
	var scanner fragment.Scanner
	readers, err := c.storage.OpenAll(ctx, slices.Concat(sides[:]...))
	if err != nil {
		return err
	}
	layout, target := c.table.Aggregate, c.config.Target
	for _, keys := range delta.Split(layout, readers, column.KeyRange{}, target.Rows, target.RawSize/4) {
		err := c.inTurn(ctx, func() error {
			var folded []*delta.Rows
			for _, side := range [][]*fragment.Reader{readers[:len(sides[0])], readers[len(sides[0]):]} {
				rows, err := delta.Read(ctx, &scanner, layout, side, keys)
				if err == nil {
					rows, err = rows.Fold(delta.Latest())
				}
				if folded = append(folded, rows); err != nil {
					return err
				}
			}
			delta.Differences(folded[0], folded[1], c.scale, c.note)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// note takes a key for which the two differ.
func (c *comparison) note(key []column.Value) {
	if c.from > math.MinInt64 && (len(key) == 0 || !delta.IsTime(key[c.timeKey].Type) || delta.TimeOf(key[c.timeKey]) < c.from) {
		return
	} else if c.differing++; c.differing > 1 {
		return
	}
	var texts []string
	for _, value := range key {
		texts = append(texts, string(value.AppendJSON(nil)))
	}
	c.first = strings.Join(texts, ", ")
}
