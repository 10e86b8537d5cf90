package httpapi

import (
	"net/http"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/render"
	"github.com/varve-db/varve/internal/statement"
)

func (a *API) query(w http.ResponseWriter, r *http.Request) error {
	account := a.queryMemory(r)
	defer account.Close()
	given, err := a.readQuery(w, r, account)
	if err != nil {
		return err
	}
	req := statement.Request{Tenant: tenantOf(r), SQL: given.SQL, Version: string(given.Version), BypassCache: given.Cache != nil && !*given.Cache}
	req.WithoutRollups = given.Rollups != nil && !*given.Rollups
	for _, raw := range given.Params {
		value, err := parameter(raw)
		if err != nil {
			return err
		}
		req.Params = append(req.Params, value)
	}
	out, err := newResult(w, r.Header.Get("Accept"), render.CSV{RawText: given.EscapeFormulas != nil && !*given.EscapeFormulas})
	if err != nil {
		return err
	}
	defer out.release()
	var page *pager
	var rows statement.Output = out
	if given.PageSize != 0 || given.Cursor != "" {
		if page, err = newPager(given, &req, a.Runner.Now()); err != nil {
			return err
		}
		page.Output, rows = out, page
	}
	summary, err := a.Runner.Run(r.Context(), req, rows)
	if err == nil && out.parquet != nil {
		err = out.parquet.End()
	}
	if err == nil {
		return out.end(summary, page.next(summary.Version))
	} else if out.streaming {
		out.abort(a.logged(r, err))
	}
	return err
}

// queryMemory opens an account for what a request holds beside its queries.
func (a *API) queryMemory(r *http.Request) *budget.Account {
	return a.Runner.Root.Account(access.From(r.Context()), a.Runner.Root.Memory.Limit())
}
