package httpapi

import (
	"net/http"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

type tableSummary struct {
	Name      string   `json:"name"`
	Rows      int64    `json:"rows"`
	Bytes     int64    `json:"bytes"`
	Fragments int      `json:"fragments"`
	SortBy    []string `json:"sort_by"`
}

type field struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

func summarize(t catalog.Table) tableSummary {
	return tableSummary{t.Name, t.Rows, t.Size, t.Fragments, append([]string{}, t.SortBy...)}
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
			summaries = append(summaries, summarize(t))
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
		fields := []field{{column.TimeName, column.Time.String()}}
		for _, f := range listed.List {
			fields = append(fields, field{f.Name, f.Type().String()})
		}
		return sendJSON(w, struct {
			tableSummary
			Fields     []field `json:"fields"`
			MoreFields bool    `json:"more_fields"`
			Version    int64   `json:"version"`
		}{summarize(t), fields, listed.Overflowed(), snap.Version})
	})
}
