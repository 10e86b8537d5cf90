package ingest

import (
	"context"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

// Over returns a snapshot with the transaction's changes so far. Later ones do not
// show in it, so a statement never reads the rows that it is itself inserting.
func (t *Transaction) Over(snap *catalog.Snapshot) *catalog.Snapshot {
	return snap.With(&overlay{w: t.w, base: snap, parts: t.parts, seen: t.seen, failure: t.failure, added: map[int64][]*catalog.Fragment{}})
}

// overlay implements catalog.Overlay.
type overlay struct {
	w       *Writer
	base    *catalog.Snapshot
	parts   []*part
	seen    *sightings
	failure error

	listed sync.Once
	tables []catalog.Table
	mu     sync.Mutex
	added  map[int64][]*catalog.Fragment
}

func (o *overlay) Tables(committed []catalog.Table) []catalog.Table {
	o.listed.Do(func() {
		o.tables = slices.Clone(committed)
		for _, p := range o.parts {
			at, found := slices.BinarySearchFunc(o.tables, p.table.Name, func(t catalog.Table, name string) int { return strings.Compare(t.Name, name) })
			switch {
			case p.define != nil:
				if !found {
					o.tables = slices.Insert(o.tables, at, catalog.Table{})
				}
				if o.tables[at].ID != p.table.ID {
					o.tables[at] = catalog.Table{Table: p.table}
				}
				o.tables[at].Defined, o.tables[at].Definition = catalog.ThisCommit, *p.define
			case found && p.state != nil:
				o.tables[at].State = *p.state
			case found && p.drop:
				o.tables = slices.Delete(o.tables, at, at+1)
				o.tables = slices.DeleteFunc(o.tables, func(t catalog.Table) bool { return t.Name == p.table.Name+schema.ExcludedSuffix })
			case found:
				o.tables[at].Rows += int64(p.rows)
			case p.excluded:
				o.tables = slices.Insert(o.tables, at, catalog.Table{Table: p.table, Rows: int64(p.rows)})
			}
		}
	})
	return o.tables
}

func (o *overlay) Fields(table catalog.Table, committed *schema.Fields) *schema.Fields {
	o.seen.mu.Lock()
	defer o.seen.mu.Unlock()
	if sighting := o.seen.of[table.ID]; sighting != nil {
		return committed.With(sighting, 0)
	}
	return committed
}

func (o *overlay) Fragments(ctx context.Context, table catalog.Table, times schema.Range) ([]*catalog.Fragment, error) {
	removed := map[string]bool{}
	for _, p := range o.parts {
		for i := 0; p.table.ID == table.ID && i < len(p.removed); i++ {
			removed[p.removed[i]], times = true, schema.Everything()
		}
	}
	added, err := o.addedTo(ctx, table)
	var all []*catalog.Fragment
	if err == nil && table.ID > 0 {
		all, err = o.base.Fragments(ctx, table, times)
	}
	all = append(all, added...)
	left := slices.DeleteFunc(all, func(f *catalog.Fragment) bool { return removed[f.Name] })
	if err == nil && len(all)-len(left) < len(removed) {
		return nil, fault.Conflict.New("conflict", "the rows that the transaction deleted from %s have been rewritten meanwhile; roll it back and try again", table.Name)
	}
	return left, err
}

// addedTo encodes the buffered rows for the occasion. New rows show the version that a commit would make now.
func (o *overlay) addedTo(ctx context.Context, table catalog.Table) ([]*catalog.Fragment, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if added, known := o.added[table.ID]; known || o.failure != nil {
		return added, o.failure
	}
	var added []*catalog.Fragment
	var batches []*column.Events
	for _, p := range o.parts {
		if p.table.ID != table.ID {
			continue
		}
		batches = append(batches, p.events...)
		for _, f := range p.added {
			added = append(added, new(*f))
		}
	}
	written, err := o.w.encode(ctx, rowsOf{&table.Table, math.MaxInt, batches})
	if err != nil {
		return nil, err
	}
	for _, out := range written {
		f := o.base.Describe(out, catalog.Fresh)
		f.Inline, f.Data = true, out.Data
		added = append(added, f)
	}
	for _, f := range added {
		if f.Stage == catalog.Fresh {
			f.Summary = f.Committed(o.base.Version + 1)
		}
	}
	o.added[table.ID] = added
	return added, nil
}

// sightings holds the fields that a transaction has given each event table.
type sightings struct {
	mu sync.Mutex
	of map[int64]*schema.Sighting
}

func (s *sightings) add(p *part) {
	if p.rows == 0 && p.fields == nil || p.table.Kind() != schema.Events && p.table.Kind() != schema.Materialized {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.of == nil {
		s.of = map[int64]*schema.Sighting{}
	}
	if s.of[p.table.ID] == nil {
		s.of[p.table.ID] = schema.Observe()
	}
	if p.table.Kind() == schema.Events {
		s.of[p.table.ID].Add(p.events...)
	}
	s.of[p.table.ID].Merge(p.fields)
}
