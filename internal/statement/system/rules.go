package system

import (
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/ingest/rules"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/sql"
)

func readRules(c *Catalog, add func(row)) error {
	tables, err := c.Snapshot.Tables(c.Context)
	for _, t := range tables {
		listed, err := rules.StatusOf(c.Context, c.Log, c.Snapshot.Tenant, t.Table)
		if err != nil {
			return err
		}
		for i, s := range listed {
			r := row{
				"table_name": t.Name, "position": i + 1, "name": s.Name, "condition": s.Where, "action": s.Text,
				"matched": s.Count.Matched, "dropped": s.Count.Dropped, "redacted": s.Count.Redacted, "errors": s.Count.Errors,
			}
			if s.Count.Matched > 0 {
				r["last_matched"] = time.Unix(0, s.Count.Last)
			}
			if s.ID == schema.QuotaID {
				r["used_today"] = t.Used.On(catalog.DayOf(c.Snapshot.Now)).Of(t.Quota)
			} else if s.Action != "" {
				r["definition"] = sql.RuleDefinition(t.Name, s.Rule)
			}
			add(present(r))
		}
	}
	return err
}
