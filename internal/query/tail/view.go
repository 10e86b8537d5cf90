package tail

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/query"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/sql"
)

// A view is a pinned snapshot, and the tables that a tail reads there.
type view struct {
	*catalog.Snapshot
	root *query.Root
	omit func(*sql.Scan, *catalog.Fragment) error
	// tables is empty if the table does not exist. Otherwise that comes first, and then its excluded events.
	tables []catalog.Table
	feeds  []*sql.Feed // one for each, once they are bound
}

func (v *view) life() string { return v.Incarnation[:min(len(v.Incarnation), lifeSize)] }

func (t *Tail) look(ctx context.Context) (*view, error) {
	snap, err := t.hub.Storage.Snapshots.Pin(ctx, t.Tenant)
	if err != nil {
		return nil, err
	}
	tables, err := snap.Tables(ctx)
	table, found := catalog.Find(tables, t.Table, 0)
	if table.Kind() == schema.View {
		err = fault.Invalid.New("wrong_object_type", "%s is a view, which has no rows of its own; tail the table that it reads", t.Table)
	}
	if err != nil {
		snap.Release()
		return nil, err
	}
	v := &view{Snapshot: snap, root: t.hub.Root}
	if t.watch != nil && snap.Losses > t.losses {
		t.warn("the catalog has lost its latest commits, so some rows that were shown may be gone, and some that took their versions are not shown")
		if t.at.version > snap.Version || t.opened > snap.Version {
			t.at, t.opened = Position{}.past(snap.Version, math.MaxInt64), min(t.opened, snap.Version)
		}
	}
	t.losses = snap.Losses
	var omitting sync.Mutex
	v.omit = func(scan *sql.Scan, f *catalog.Fragment) error {
		omitting.Lock()
		defer omitting.Unlock()
		t.warnOnce(fmt.Sprintf("the fragment %s of %s is set aside, so its rows are not shown", f.Name, scan.Table.Name))
		return nil
	}
	if t.tableID != 0 && table.ID != t.tableID {
		t.warn("%s has been dropped, with any rows that were yet to be shown; the tail goes on with the next table of that name", t.Table)
	} else if !found && t.watch == nil {
		t.warn("there is no table %s yet; waiting for it", t.Table)
	}
	if t.tableID = table.ID; found {
		v.tables = append(v.tables, table)
	}
	if excluded, ok := catalog.Find(tables, t.Table+schema.ExcludedSuffix, 0); ok && found && !t.WithoutExcluded {
		excluded.Pins = table.Pins
		v.tables = append(v.tables, excluded)
	}
	return v, nil
}

// bind makes the feeds. Unless it is strict, a field that has come to have a type that does not suit the condition is no error.
func (t *Tail) bind(ctx context.Context, v *view, strict bool) error {
	env, err := query.Env(ctx, v.Snapshot)
	if env.Now = v.Now; err != nil {
		return err
	} else if len(v.tables) == 0 {
		_, err := env.Feed(schema.Table{Name: t.Table}, t.condition, true)
		return err
	}
	var missing map[string]string
	for i, table := range v.tables {
		feed, err := env.Feed(table.Table, t.condition, false)
		switch {
		case fault.Is(err, fault.Invalid) && (i > 0 || !strict):
			feed, err = env.Feed(table.Table, t.condition, true)
		case err == nil && i == 0:
			missing = feed.Missing
			for _, warning := range feed.Warnings {
				t.warnOnce(warning)
			}
		case err == nil:
			maps.DeleteFunc(missing, func(name, _ string) bool { _, also := feed.Missing[name]; return !also })
		}
		if err != nil {
			return err
		}
		v.feeds = append(v.feeds, feed)
	}
	for _, name := range slices.Sorted(maps.Keys(missing)) {
		if name != schema.RuleField {
			t.warnOnce(fmt.Sprintf("%s has no field %s yet, so it is NULL%s", t.Table, fault.Quote(name), missing[name]))
		}
	}
	return nil
}

func (v *view) run(ctx context.Context, q *sql.Query, emit func(*column.Batch) error) error {
	_, err := v.root.Run(ctx, v.Snapshot, q, query.Options{BypassCache: true, Omit: v.omit}, emit)
	return err
}

// keys appends those that a query gives.
func (v *view) keys(ctx context.Context, q *sql.Query, keys []key) ([]key, error) {
	err := v.run(ctx, q, func(batch *column.Batch) error {
		for row := range batch.N {
			keys = append(keys, keyOf(batch, row))
		}
		return nil
	})
	return keys, err
}

func (t *Tail) warnOfSince(v *view) {
	for i, table := range v.tables {
		if cutoff := table.State.Earliest(); i == 0 && t.at.since < cutoff {
			t.warn("the rows of %s from before %s have expired", t.Table, time.Unix(0, cutoff).UTC().Format(time.RFC3339))
		} else if i > 0 && table.State.Expired > 0 && t.at.since < v.Now.Add(-schema.ExcludedTime).UnixNano() {
			t.warn("excluded events expire %v minutes after they came, so earlier ones are not shown", schema.ExcludedTime.Minutes())
		}
	}
}

// warnOfExpiry says so if rows that the tail has yet to give may be gone. It takes the fragments that a table has of them.
func (t *Tail) warnOfExpiry(v *view, table catalog.Table, fragments []*catalog.Fragment) bool {
	hidden := slices.ContainsFunc(fragments, func(f *catalog.Fragment) bool { return f.Times.Low < table.State.Earliest() })
	if t.at.version <= t.checked || !hidden && table.State.Expired < t.at.version {
		return false
	}
	what := "rows"
	if table.ID != v.tables[0].ID {
		what = "excluded events"
	}
	t.warn("%s of %s that came after version %d may have expired, and are then not shown", what, t.Table, t.at.version-1)
	return true
}
