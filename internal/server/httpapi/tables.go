package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/query"
	"github.com/varve-db/varve/internal/schema"
)

type tableSummary struct {
	Name      string      `json:"name"`
	Rows      int64       `json:"rows"`
	Bytes     int64       `json:"bytes"`
	Fragments int         `json:"fragments"`
	SortBy    []string    `json:"sort_by"`
	Kind      schema.Kind `json:"kind"`
	// Source is that of a materialized view or an index, and Rollups are those of a table.
	Source  string   `json:"source,omitempty"`
	Rollups []string `json:"rollups,omitempty"`
}

type field struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// These are for a declared column.
	Declared string `json:"declared,omitempty"`
	NotNull  bool   `json:"not_null,omitempty"`
	Default  string `json:"default,omitempty"`
	Pinned   bool   `json:"pinned,omitempty"`
	// Function combines the values of an aggregate table's column.
	Function schema.Fold `json:"function,omitempty"`
}

func summarize(t catalog.Table) tableSummary {
	return tableSummary{t.Name, t.Rows, t.Size, t.Fragments, t.SortNames(), t.Kind(), cmp.Or(t.Rollup, new(schema.Rollup)).Source, t.Rollups}
}

// keysOf names the keys of an aggregate table or an index, in their order.
func keysOf(t catalog.Table, tables []catalog.Table) (names []string) {
	owner := t
	if t.Kind() == schema.Index {
		owner, _ = catalog.Find(tables, t.Rollup.Source, 0)
	}
	for i := 0; t.Aggregate != nil && owner.Rollup == nil && i < len(t.Aggregate.Keys); i++ {
		names = append(names, owner.NameOf(t.Aggregate.Keys[i]))
	}
	return names
}

func (a *API) withTables(r *http.Request, use func(*catalog.Snapshot, []catalog.Table) error) error {
	snap, err := a.Storage.Snapshots.Pin(r.Context(), tenantOf(r))
	if err != nil {
		return err
	}
	defer snap.Release()
	tables, err := snap.Tables(r.Context())
	if err != nil {
		return err
	}
	return use(snap, tables)
}

func (a *API) tables(w http.ResponseWriter, r *http.Request) error {
	return a.withTables(r, func(snap *catalog.Snapshot, tables []catalog.Table) error {
		summaries := []tableSummary{}
		for _, t := range tables {
			if !t.IsHidden() {
				summaries = append(summaries, summarize(t))
			}
		}
		return sendJSON(w, map[string]any{"tables": summaries, "version": snap.Version})
	})
}

func (a *API) table(w http.ResponseWriter, r *http.Request) error {
	return a.withTables(r, func(snap *catalog.Snapshot, tables []catalog.Table) error {
		t, found := catalog.Find(tables, r.PathValue("table"), 0)
		if !found {
			return fault.NotFound.New("unknown_table", "no table %s", fault.Quote(r.PathValue("table")))
		}
		listed, err := snap.Fields(r.Context(), t)
		if err != nil {
			return err
		}
		fields, err := fieldsOf(r.Context(), snap, t.Table)
		if err != nil {
			return err
		}
		return sendJSON(w, struct {
			tableSummary
			Fields     []field  `json:"fields"`
			Keys       []string `json:"keys,omitempty"`
			MoreFields bool     `json:"more_fields"`
			Query      string   `json:"query,omitempty"`
			Version    int64    `json:"version"`
		}{summarize(t), fields, keysOf(t, tables), listed.Overflowed(), cmp.Or(t.Rollup, &schema.Rollup{Query: t.View}).Query, snap.Version})
	})
}

// fieldsOf describes what SELECT * gives.
func fieldsOf(ctx context.Context, snap *catalog.Snapshot, t schema.Table) ([]field, error) {
	env, err := query.Env(ctx, snap)
	if err != nil {
		return nil, err
	}
	headings, err := env.Headings(t)
	if t.Kind() == schema.View && (fault.Is(err, fault.Invalid) || fault.Is(err, fault.NotFound)) {
		err = nil // its query is still worth showing
	}
	fields := []field{}
	for i, h := range headings {
		f := field{Name: h.Name, Type: h.Type.String(), Pinned: slices.ContainsFunc(t.Pins, func(p schema.Pin) bool { return p.Field == h.Name })}
		if t.Kind() == schema.Declared {
			c := &t.Columns[i]
			if f.Declared, f.NotNull = c.Declaration(), c.NotNull; c.Default != nil {
				f.Default = c.Default.SQL
			}
			if t.Aggregate != nil {
				f.Function = t.Aggregate.FoldOf(c.Field)
			}
		}
		fields = append(fields, f)
	}
	return fields, err
}
