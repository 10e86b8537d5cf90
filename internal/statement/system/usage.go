package system

import (
	"maps"
	"math"
	"slices"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
)

const usageColumns = "events_written int8, bytes_written int8, queries int8, rows_scanned int8, bytes_read int8, query_seconds float8"

func usageRow(tenant string, u access.Usage) row {
	return row{
		"tenant": tenant, "events_written": u.EventsWritten, "bytes_written": u.BytesWritten, "queries": u.Queries,
		"rows_scanned": u.RowsScanned, "bytes_read": u.BytesRead, "query_seconds": u.QueryTime.Seconds(),
	}
}

// days returns the tenant's own usage, or for an operator that of all.
func (c *Catalog) days() ([]access.Day, error) {
	if c.Caller.Scopes.Allow(access.Operator) {
		return c.Ledger.Days(c.Context, "")
	}
	return c.Ledger.Days(c.Context, c.Snapshot.Tenant)
}

func readDailyUsage(c *Catalog, add func(row)) error {
	days, err := c.days()
	for _, d := range days {
		r := usageRow(d.Tenant, d.Usage)
		if r["day"], err = function.Convert(column.TextValue(d.Date), column.Date); err != nil {
			return err
		}
		add(r)
	}
	return err
}

func readUsage(c *Catalog, add func(row)) error {
	days, err := c.days()
	own := c.Snapshot.Tenant
	stored := []string{own}
	if err == nil && c.Caller.Scopes.Allow(access.Operator) {
		stored, err = c.Log.Tenants(c.Context)
	}
	if err != nil {
		return err
	}
	totals := map[string]access.Usage{own: {}}
	for _, tenant := range stored {
		totals[tenant] = access.Usage{}
	}
	for _, d := range days {
		totals[d.Tenant] = totals[d.Tenant].Plus(d.Usage)
	}
	for _, tenant := range slices.Sorted(maps.Keys(totals)) {
		tables, err := c.Snapshot.Tables(c.Context)
		if tenant != own {
			tables, err = c.Log.Tables(c.Context, tenant, math.MaxInt64)
		}
		if err != nil {
			return err
		}
		r := usageRow(tenant, totals[tenant])
		r["stored_rows"], r["stored_bytes"] = sizeOf(tables)
		add(r)
	}
	return nil
}
