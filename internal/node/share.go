package node

import (
	"context"
	"os"
	"path"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/postgres"
	"github.com/varve-db/varve/internal/column"
)

// share makes the node one of several on its catalog, until Close. It must come before any work.
func (n *Node) share(ctx context.Context) error {
	host, _ := os.Hostname() // only for those who read the catalog
	stop, err := n.Storage.Snapshots.Share(ctx, catalog.Sharing{
		Node: host, Log: n.config.Log, OnLoss: n.forget,
		Warm: func(ctx context.Context, fragments []*catalog.Fragment) {
			n.Storage.Prefetch(ctx, fragments, n.Root.Cache)
		},
	})
	if err == nil {
		n.unshare = stop
	}
	return err
}

// forget drops a tenant's partials, which alone of what is cached by a fragment's name depend on the version that added it.
func (n *Node) forget(tenant string) {
	names := map[string]bool{}
	n.Root.Engine.Partials.Fragments(func(name string) { names[name] = path.Dir(name) == tenant })
	n.Root.Engine.Partials.Forget(names)
}

// catalogMetrics are those of a cluster's catalog.
type catalogMetrics struct{ *catalog.Storage }

func (catalogMetrics) Describe(chan<- *prometheus.Desc) {}

func (m catalogMetrics) Collect(out chan<- prometheus.Metric) {
	log, ok := m.Catalog.(*postgres.Catalog)
	if !ok {
		return
	}
	metric := func(kind prometheus.ValueType, name, help string, value float64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("varve_catalog_"+name, help, nil, nil), kind, value)
	}
	counter := func(name, help string, value int64) { metric(prometheus.CounterValue, name, help, float64(value)) }
	gauge := func(name, help string, value int64) { metric(prometheus.GaugeValue, name, help, float64(value)) }
	s := log.Stats()
	gauge("up", "1 while the catalog is in reach.", column.Bit(s.Reachable))
	gauge("connections", "Connections in the pool.", s.Connections)
	counter("calls_total", "Reads and transactions.", s.Calls)
	counter("statements_total", "Statements in them.", s.Statements)
	counter("round_trips_total", "Round trips that they took.", s.RoundTrips)
	metric(prometheus.CounterValue, "seconds_total", "Time that they took.", s.Elapsed.Seconds())
	counter("failures_total", "Calls that did not reach the primary, or lost it.", s.Failures)
	counter("batches_total", "Transactions that had commits.", s.Batches)
	counter("commits_total", "Commits applied.", s.Commits)
	counter("conflicts_total", "Commits refused over a precondition.", s.Conflicts)
	counter("lock_timeouts_total", "Transactions that gave up on a lock.", s.LockWaits)
	counter("evictions_total", "Transactions of stalled nodes that this one has ended.", s.Evictions)
	counter("unreplicated_total", "Transactions whose wait for a synchronous standby was canceled.", s.Unreplicated)
	counter("losses_total", "Times that a tenant lacked a commit which this node had seen.", m.Snapshots.Stats.Losses.Load())
	counter("stale_snapshots_total", "Snapshots given to queries while the catalog was out of reach.", m.Snapshots.Stats.Stale.Load())
	metric(prometheus.GaugeValue, "silence_seconds", "Time since this node last renewed its pins.", m.Snapshots.Silence().Seconds())
	if head, err := log.Head(context.Background(), ""); err == nil {
		gauge("inline_bytes", "Bytes of all inline fragments.", head.InlineSize)
	}
}
