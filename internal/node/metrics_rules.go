package node

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/ingest/rules"
)

func (m tableMetrics) collectRules(ctx context.Context, out chan<- prometheus.Metric, tenant string, t catalog.Table) {
	listed, _ := rules.StatusOf(ctx, m.Storage.Catalog, tenant, t.Table) // as in Collect
	for _, s := range listed {
		counter := func(name, help string, value int64) {
			description := prometheus.NewDesc("varve_rule_"+name, help, []string{"tenant", "table", "rule"}, nil)
			out <- prometheus.MustNewConstMetric(description, prometheus.CounterValue, float64(value), tenant, t.Name, s.Name)
		}
		counter("matched_total", "Events that a rule has applied to.", s.Count.Matched)
		counter("dropped_total", "Events that a rule, the quota or retention has kept out of a table.", s.Count.Dropped)
		counter("redacted_total", "Events that a rule has changed.", s.Count.Redacted)
		counter("errors_total", "Events on which a rule has failed.", s.Count.Errors)
	}
	if !t.Quota.IsSet() {
		return
	}
	head, err := m.Storage.Catalog.Head(ctx, tenant)
	if err != nil {
		return
	}
	unit := "events"
	if t.Quota.Bytes > 0 {
		unit = "bytes"
	}
	gauge := func(name, help string, value int64) {
		description := prometheus.NewDesc("varve_quota_"+name, help, []string{"tenant", "table", "unit"}, nil)
		out <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, float64(value), tenant, t.Name, unit)
	}
	gauge("limit", "A table's daily quota.", t.Quota.Limit())
	gauge("used", "How much of it has been used today.", t.Used.On(catalog.DayOf(head.Now)).Of(t.Quota))
}
