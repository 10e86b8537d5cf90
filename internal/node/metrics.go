package node

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/maintain"
	"github.com/varve-db/varve/internal/schema"
)

func (n *Node) metrics() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), tableMetrics{n}, catalogMetrics{n.Storage})
	registerStore(registry, "fragments", n.Storage.Store)
	n.registerRegions(registry)
	registerStore(registry, "archive", n.config.ArchiveStore)
	counter := func(name, help string, read func() int64) {
		registry.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{Name: "varve_" + name, Help: help}, func() float64 { return float64(read()) }))
	}
	gauge := func(name, help string, read func() int64) {
		registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "varve_" + name, Help: help}, func() float64 { return float64(read()) }))
	}
	writer, worker := &n.Writer.Stats, &n.Worker.Stats
	counter("ingest_events_total", "Events stored.", writer.Events.Load)
	counter("ingest_malformed_total", "Events stored as raw lines.", writer.Malformed.Load)
	counter("ingest_dropped_total", "Events that were sent and not stored in their table.", writer.Dropped.Load)
	counter("ingest_duplicates_total", "Of those, the events whose ids came before.", writer.Duplicates.Load)
	gauge("dedupe_memory_bytes", "Memory held by the indexes of ids.", n.Writer.DedupeMemory)
	counter("ingest_bytes_total", "Bytes of stored requests, after decompression.", writer.Bytes.Load)
	counter("ingest_commits_total", "Commits made by the writer.", writer.Commits.Load)
	counter("ingest_written_bytes_total", "Bytes of fresh fragments.", writer.Written.Load)
	counter("compactions_total", "Merges committed.", worker.Compactions.Load)
	counter("compaction_rows_total", "Rows rewritten by merges.", worker.Rows.Load)
	counter("compaction_written_bytes_total", "Bytes of fragments written by merges.", worker.Written.Load)
	counter("collected_objects_total", "Objects deleted from the store.", worker.Collected.Load)
	counter("expired_rows_total", "Rows that retention has taken out of the store.", worker.Expired.Load)
	counter("downsampled_rows_total", "Rows that downsampling has dropped.", worker.Thinned.Load)
	counter("scrubbed_bytes_total", "Bytes of fragments that the scrub has verified.", worker.Scrubbed.Load)
	counter("archived_events_total", "Events written to the archive.", worker.Archived.Load)
	counter("copied_bytes_total", "Bytes of fragments copied to other regions.", worker.Copied.Load)
	counter("repairs_total", "Bad copies of fragments that have been replaced.", n.repairs.mended.Load)
	counter("repair_failures_total", "Bad copies that could not be replaced by a sound one that was found.", n.repairs.failed.Load)
	gauge("tails", "Live tails that are open.", n.Tails.Count)
	counter("spilled_bytes_total", "Bytes that queries have spilled to disk.", n.Root.Disk.Written)
	gauge("spill_bytes", "Disk held by running queries.", n.Root.Disk.Used)
	gauge("queries_running", "Queries, and parts of other nodes' queries, that are running.", n.Root.Slots.Used)
	gauge("queries_waiting", "Those that wait for a place.", n.Root.Slots.Waiting)
	gauge("turns_waiting", "Goroutines of queries, writes and jobs that wait for their turn on a core.", n.Root.Turns.Waiting)
	gauge("query_memory_bytes", "Memory held by running queries.", n.Root.Memory.Used)
	gauge("fragment_cache_bytes", "Memory held by the cache of footers and dictionaries.", n.Root.Cache.Size)
	gauge("result_cache_bytes", "Memory held by the result cache.", n.Root.Engine.Partials.Size)
	if room := n.Storage.Headroom; room != nil {
		gauge("disk_free_bytes", "Free space on the data folder's disk.", func() int64 { return room.Look().Free })
		gauge("disk_full", "1 while writes are refused for want of room.", func() int64 { return column.Bit(room.Look().Full) })
	}
	return registry
}

// tableMetrics reads the totals of each table from the catalog, and those of its jobs.
type tableMetrics struct{ *Node }

func (tableMetrics) Describe(chan<- *prometheus.Desc) {}

func (m tableMetrics) Collect(out chan<- prometheus.Metric) {
	ctx, log := context.Background(), m.Storage.Catalog
	tenants, _ := log.Tenants(ctx) // /readyz reports a catalog that fails; the other metrics matter all the more then
	for _, tenant := range tenants {
		if !m.Worker.Owns(tenant) { // so a cluster shows, and reads, each tenant once
			continue
		}
		for _, j := range m.Worker.Jobs(tenant) {
			metric := func(name, help string, kind prometheus.ValueType, value float64) {
				description := prometheus.NewDesc("varve_job_"+name, help, []string{"tenant", "table", "name"}, nil)
				out <- prometheus.MustNewConstMetric(description, kind, value, tenant, j.Table, j.Name)
			}
			metric("steps_total", "Steps that a background job has taken.", prometheus.CounterValue, float64(j.Steps))
			metric("seconds_total", "Time that its steps have taken.", prometheus.CounterValue, j.Elapsed.Seconds())
			metric("failures_total", "Steps that failed.", prometheus.CounterValue, float64(j.Failures))
			metric("failing", "1 while its last step has failed.", prometheus.GaugeValue, float64(column.Bit(!j.RetryAt.IsZero())))
		}
		damaged, aside := map[int64]int64{}, map[int64]int64{}
		var tables []catalog.Table
		if snap, err := m.Storage.Snapshots.Pin(ctx, tenant); err == nil {
			_ = maintain.EachDamaged(ctx, snap, func(t catalog.Table, _ *catalog.Fragment, d schema.Damage) {
				damaged[t.ID] += column.Bit(d.Problem != "")
				aside[t.ID] += column.Bit(d.Aside)
			})
			tables, _ = snap.Tables(ctx)
			snap.Release()
		}
		for _, t := range tables {
			gauge := func(name, help string, value int64) {
				description := prometheus.NewDesc("varve_table_"+name, help, []string{"tenant", "table"}, nil)
				out <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, float64(value), tenant, t.Name)
			}
			gauge("rows", "Rows in a table.", t.Rows)
			gauge("bytes", "Bytes of a table's fragments.", t.Size)
			gauge("fragments", "Fragments of a table.", int64(t.Fragments))
			gauge("damaged_fragments", "Fragments of a table that are known to be damaged or missing.", damaged[t.ID])
			gauge("set_aside_fragments", "Fragments of a table that queries answer without.", aside[t.ID])
			gauge("backlog", "Fragments of a table that await compaction.", int64(t.Backlog))
			m.collectRules(ctx, out, tenant, t)
		}
	}
}
