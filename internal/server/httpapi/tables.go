package httpapi

import (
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
}

type field struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// These are for a declared column.
	Declared string `json:"declared,omitempty"`
	NotNull  bool   `json:"not_null,omitempty"`
	Default  string `json:"default,omitempty"`
	Pinned   bool   `json:"pinned,omitempty"`
}

func summarize(t catalog.Table) tableSummary {
	return tableSummary{t.Name, t.Rows, t.Size, t.Fragments, t.SortNames(), t.Kind()}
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
			if _, hidden := t.ExcludedFrom(); !hidden {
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
			Fields     []field `json:"fields"`
			MoreFields bool    `json:"more_fields"`
			Query      string  `json:"query,omitempty"`
			Version    int64   `json:"version"`
		}{summarize(t), fields, listed.Overflowed(), t.View, snap.Version})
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
		}
		fields = append(fields, f)
	}
	return fields, err
}
