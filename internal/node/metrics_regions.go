package node

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/store/regions"
)

func (n *Node) registerRegions(registry *prometheus.Registry) {
	if n.Storage.Regions != nil {
		registry.MustRegister(regionMetrics{n})
	}
}

// regionMetrics shows those of each region's store, whichever regions there are by then.
type regionMetrics struct{ *Node }

func (regionMetrics) Describe(chan<- *prometheus.Desc) {}

func (m regionMetrics) Collect(out chan<- prometheus.Metric) {
	counter := func(name, help string, value int64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("varve_region_"+name, help, nil, nil), prometheus.CounterValue, float64(value))
	}
	counter("fallback_reads_total", "Reads that another region's store answered.", m.Storage.Regions.Stats.Fallbacks.Load())
	statuses := m.Storage.Regions.Statuses()
	var sets []regions.Set
	for _, status := range statuses {
		sets = append(sets, status.Set())
	}
	var lacking []catalog.Holding
	if m.config.Has(WorkerRole) { // which copy; counting what a new region lacks is too much work for every node
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		lacking, _ = catalog.Lacking(ctx, m.Storage.Catalog, "", sets...) // /readyz reports a catalog that fails
	}
	for i, status := range statuses {
		gauge := func(name, help string, value float64) {
			out <- prometheus.MustNewConstMetric(prometheus.NewDesc("varve_region_"+name, help, []string{"region"}, nil), prometheus.GaugeValue, value, status.Name)
		}
		gauge("up", "1 while this node reaches a region's store.", float64(column.Bit(status.Problem == nil)))
		if lacking != nil {
			gauge("lacking_fragments", "Fragments that are yet to be copied to a region.", float64(lacking[i].Fragments))
			gauge("lacking_bytes", "Their bytes.", float64(lacking[i].Size))
			gauge("lag_seconds", "The time since the first of them was committed.", lacking[i].Age.Seconds())
		}
		if measured, ok := status.Store.(prometheus.Collector); ok {
			label := "fragments"
			if !status.Own && len(statuses) > 1 {
				label += " in " + status.Name
			}
			prometheus.WrapCollectorWith(prometheus.Labels{"store": label}, measured).Collect(out)
		}
	}
}
