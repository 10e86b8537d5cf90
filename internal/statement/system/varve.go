package system

import (
	"maps"
	"math"
	"time"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/schema"
)

func varveTables() []*table {
	return inSchema(varve, []*table{
		{name: "tables", columns: `name text, kind text, rows int8, bytes int8, fragments int8, backlog int8, sort_by text[],
			created_version int8, changed_version int8, archived_version int8`, read: eachRelation(func(_ *Catalog, r relation) row {
			var archived any
			if r.Archive {
				archived = r.State.Archived
			}
			return only(r.system == nil, row{
				"name": r.name, "kind": string(r.Kind()), "rows": r.Rows, "bytes": r.Size, "fragments": r.Fragments, "backlog": r.Backlog,
				"sort_by": r.SortNames(), "created_version": r.Created, "changed_version": r.Changed, "archived_version": archived,
			})
		})},
		{name: "fragments", read: readFragments, columns: `table_name text, name text, stage text, inline bool, rows int8, bytes int8, raw_bytes int8,
			min_time timestamptz, max_time timestamptz, min_version int8, max_version int8, added timestamptz, regions text[]`},
		{name: "regions", read: readRegions, columns: `name text, state text, own bool, lacking_fragments int8, lacking_bytes int8, lag_seconds float8`},
		{name: "nodes", read: readNodes, scope: access.Operator, columns: `id text, address text, roles text[], pool text, region text, protocol int8, state text, own bool`},
		{name: "damage", read: readDamage, columns: `table_name text, fragment text, set_aside bool, problem text, found timestamptz,
			rows int8, bytes int8, min_time timestamptz, max_time timestamptz`},
		{name: "scrubs", columns: `table_name text, running bool, last_ended timestamptz`, read: readScrubs},
		{name: "commits", read: readCommits, columns: `version int8, id text, committed timestamptz, changes jsonb`},
		{name: "retention", read: readRetention, columns: `table_name text, policy text, column_name text, setting text, applied_before timestamptz`},
		{name: "rules", read: readRules, columns: `table_name text, position int8, name text, condition text, action text,
			matched int8, dropped int8, redacted int8, errors int8, last_matched timestamptz, used_today int8, definition text`},
		{name: "rollups", read: eachRelation(rollupRow), columns: `name text, kind text, source text, query text, ready bool,
			rows_read int8, rows_to_read int8, earliest_version int8`},
		{name: "versions", read: readVersions, columns: `name text, version int8, tables text[]`},
		{name: "jobs", read: readJobs, columns: `job text, table_name text, state text, steps int8, seconds float8, last_run timestamptz,
			failures int8, last_failure timestamptz, last_error text, retry_at timestamptz`},
		{name: "leases", read: readLeases, columns: `lease text, holder text, expires timestamptz`},
		{name: "usage", read: readUsage, columns: "tenant text, " + usageColumns + ", stored_rows int8, stored_bytes int8"},
		{name: "daily_usage", read: readDailyUsage, columns: "tenant text, day date, " + usageColumns},
		{name: "queries", read: readQueries, columns: `id int8, protocol text, user_name text, token text, application text, started timestamptz,
			elapsed_ms float8, sql text`},
	})
}

func readFragments(c *Catalog, add func(row)) error {
	stages := map[catalog.Stage]string{catalog.Fresh: "fresh", catalog.Merged: "merged", catalog.Compact: "compact"}
	tables, err := c.Snapshot.Tables(c.Context)
	statuses := c.Regions.Statuses()
	for _, t := range tables {
		var fragments []*catalog.Fragment
		if len(statuses) > 1 { // a snapshot may not know of the latest copies
			fragments, err = c.Log.Fragments(c.Context, c.Snapshot.Tenant, t.ID, c.Snapshot.Version, schema.Everything())
		} else {
			fragments, err = c.Snapshot.Fragments(c.Context, t, schema.Everything())
		}
		if err != nil {
			return err
		}
		for _, f := range fragments {
			add(row{
				"table_name": t.Name, "name": f.Name, "stage": stages[f.Stage], "inline": f.Inline, "rows": f.Rows, "bytes": f.Size, "raw_bytes": f.RawSize,
				"min_time": time.Unix(0, f.Times.Low), "max_time": time.Unix(0, f.Times.High),
				"min_version": f.Versions.Low, "max_version": f.Versions.High, "added": f.Added, "regions": holdersOf(f, statuses),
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

// present returns a row without its empty texts and zero times, which are then NULL.
func present(r row) row {
	maps.DeleteFunc(r, func(_ string, value any) bool { return value == "" || value == time.Time{} })
	return r
}

func readRetention(c *Catalog, add func(row)) error {
	tables, err := c.Snapshot.Tables(c.Context)
	for _, t := range tables {
		show := func(policy, name, setting string, before int64) {
			r := row{"table_name": t.Name, "policy": policy, "column_name": name, "setting": setting}
			if before != math.MinInt64 {
				r["applied_before"] = time.Unix(0, before)
			}
			add(present(r))
		}
		if t.Retention.Age.IsSet() {
			show("retention", "", t.Retention.Age.Text, t.State.Earliest())
		}
		if t.Retention.Size > 0 {
			show("retention_size", "", budget.Size(t.Retention.Size).String(), t.State.Earliest())
		}
		for _, f := range t.Retention.Fields {
			show("retention", t.NameOf(f.Field), f.Age.Text, t.State.AgedBy(f.Policy()).Before)
		}
		for _, step := range t.Retention.Steps {
			show("downsample", "", step.Policy()+" after "+step.Age.Text, t.State.AgedBy(step.Policy()).Before)
		}
	}
	return err
}

func rollupRow(_ *Catalog, r relation) row {
	if r.Rollup == nil {
		return nil
	}
	described := present(row{
		"name": r.name, "kind": string(r.Kind()), "source": r.Rollup.Source, "query": r.Rollup.Query, "ready": r.IsReadable(), "earliest_version": r.State.Horizon,
	})
	if b := r.State.Build; b != nil {
		described["rows_read"], described["rows_to_read"] = b.Rows, b.Total
	}
	return described
}

func readJobs(c *Catalog, add func(row)) error {
	jobs, err := c.Jobs(c.Context)
	for _, j := range jobs {
		add(present(row{
			"job": j.Name, "table_name": j.Table, "state": j.State(), "steps": j.Steps, "seconds": j.Elapsed.Seconds(), "last_run": j.LastRun,
			"failures": j.Failures, "last_failure": j.LastFailure, "last_error": j.LastError, "retry_at": j.RetryAt,
		}))
	}
	return err
}

func readLeases(c *Catalog, add func(row)) error {
	leases, err := c.Log.Leases(c.Context, c.Snapshot.Tenant)
	for _, lease := range leases {
		add(row{"lease": lease.Job, "holder": lease.Holder, "expires": lease.Expires})
	}
	return err
}

func sizeOf(tables []catalog.Table) (rows, bytes int64) {
	for _, t := range tables {
		rows, bytes = rows+t.Rows, bytes+t.Size
	}
	return rows, bytes
}

func readQueries(c *Catalog, add func(row)) error {
	for _, s := range c.Sessions() {
		if s.Running {
			add(row{
				"id": s.ID, "protocol": s.Protocol, "user_name": s.User, "token": when(s.Token != "", s.Token), "application": s.Application, "started": s.Started,
				"elapsed_ms": float64(s.Elapsed.Microseconds()) / 1000, "sql": s.SQL,
			})
		}
	}
	return nil
}
