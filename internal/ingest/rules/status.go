package rules

import (
	"context"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/schema"
)

// A Status is a rule, and what it has done. A table's retention and its quota are shown as rules without an Action.
type Status struct {
	schema.Rule
	Count catalog.Count
}

// StatusOf lists what stands between a table and its events, in the order in which they meet it.
func StatusOf(ctx context.Context, log catalog.Catalog, tenant string, table schema.Table) (all []Status, err error) {
	listed := table.Clone().Rules
	if table.Retention.Age.IsSet() || table.Retention.Size > 0 || table.State.Cutoff != nil {
		listed = append(listed, schema.Rule{ID: schema.RetentionID, Name: schema.ByRetention, Text: table.Retention.Age.Text})
	}
	if table.Quota.IsSet() {
		listed = append(listed, schema.Rule{ID: schema.QuotaID, Name: schema.ByQuota, Text: table.Quota.Text})
	}
	if len(listed) == 0 {
		return nil, nil
	}
	counts, err := log.Counts(ctx, tenant, table.ID)
	if err != nil {
		return nil, err
	}
	for _, rule := range listed {
		all = append(all, Status{rule, catalog.CountOf(counts, rule.ID)})
	}
	return all, nil
}
