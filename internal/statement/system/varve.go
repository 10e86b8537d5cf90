package system

import (
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/schema"
)

func varveTables() []*table {
	return inSchema(varve, []*table{
		{name: "tables", columns: `name text, kind text, rows int8, bytes int8, fragments int8, backlog int8, sort_by text[],
			created_version int8, changed_version int8`, read: eachRelation(func(_ *Catalog, r relation) row {
			return only(r.system == nil, row{
				"name": r.name, "kind": string(r.Kind()), "rows": r.Rows, "bytes": r.Size, "fragments": r.Fragments, "backlog": r.Backlog,
				"sort_by": r.SortNames(), "created_version": r.Created, "changed_version": r.Changed,
			})
		})},
		{name: "fragments", read: readFragments, columns: `table_name text, name text, stage text, inline bool, rows int8, bytes int8, raw_bytes int8,
			min_time timestamptz, max_time timestamptz, min_version int8, max_version int8, added timestamptz`},
		{name: "commits", read: readCommits, columns: `version int8, id text, committed timestamptz, changes jsonb`},
		{name: "jobs", read: readJobs, columns: `job text, holder text, expires timestamptz`},
		{name: "usage", read: readUsage, columns: `tenant text, events_written int8, bytes_written int8, queries int8, rows_scanned int8,
			bytes_read int8, stored_rows int8, stored_bytes int8`},
		{name: "queries", read: readQueries, columns: `id int8, protocol text, user_name text, application text, started timestamptz,
			elapsed_ms float8, sql text`},
	})
}

func readFragments(c *Catalog, add func(row)) error {
	stages := map[catalog.Stage]string{catalog.Fresh: "fresh", catalog.Merged: "merged", catalog.Compact: "compact"}
	tables, err := c.Snapshot.Tables(c.Context)
	for _, t := range tables {
		fragments, err := c.Snapshot.Fragments(c.Context, t, schema.Everything())
		if err != nil {
			return err
		}
		for _, f := range fragments {
			add(row{
				"table_name": t.Name, "name": f.Name, "stage": stages[f.Stage], "inline": f.Inline, "rows": f.Rows, "bytes": f.Size, "raw_bytes": f.RawSize,
				"min_time": time.Unix(0, f.Times.Low), "max_time": time.Unix(0, f.Times.High),
				"min_version": f.Versions.Low, "max_version": f.Versions.High, "added": f.Added,
			})
		}
	}
	return err
}

func readCommits(c *Catalog, add func(row)) error {
	entries, err := c.Log.Log(c.Context, c.Snapshot.Tenant, c.Snapshot.Version)
	for _, e := range entries {
		changes, err := function.Convert(column.Value{Type: column.Text, Bytes: e.Changes}, column.JSON)
		if err != nil {
			return err
		}
		add(row{"version": e.Version, "id": e.ID, "committed": e.At, "changes": changes})
	}
	return err
}

func readJobs(c *Catalog, add func(row)) error {
	leases, err := c.Log.Leases(c.Context, c.Snapshot.Tenant)
	for _, lease := range leases {
		add(row{"job": lease.Job, "holder": lease.Holder, "expires": lease.Expires})
	}
	return err
}

func (c *Catalog) stored() (rows, bytes int64, err error) {
	tables, err := c.Snapshot.Tables(c.Context)
	for _, t := range tables {
		rows, bytes = rows+t.Rows, bytes+t.Size
	}
	return rows, bytes, err
}

func readUsage(c *Catalog, add func(row)) error {
	u := c.Usage()
	rows, bytes, err := c.stored()
	add(row{
		"tenant": c.Snapshot.Tenant, "events_written": u.EventsWritten, "bytes_written": u.BytesWritten, "queries": u.Queries,
		"rows_scanned": u.RowsScanned, "bytes_read": u.BytesRead, "stored_rows": rows, "stored_bytes": bytes,
	})
	return err
}

func readQueries(c *Catalog, add func(row)) error {
	for _, s := range c.Sessions() {
		if s.Running {
			add(row{
				"id": s.ID, "protocol": s.Protocol, "user_name": s.User, "application": s.Application, "started": s.Started,
				"elapsed_ms": float64(s.Elapsed.Microseconds()) / 1000, "sql": s.SQL,
			})
		}
	}
	return nil
}
