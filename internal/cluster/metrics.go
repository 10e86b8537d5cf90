package cluster

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/varve-db/varve/internal/column"
)

// Stats count the calls between this node and the others. Retries and LastResorts are for the caller to add to.
type Stats struct {
	Calls, Lost, Received, SecondChoices atomic.Int64
	Retries, LastResorts                 atomic.Int64
	Answered                             atomic.Int64
}

// Describe implements prometheus.Collector.
func (c *Cluster) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(c, out) }

// Collect implements prometheus.Collector.
func (c *Cluster) Collect(out chan<- prometheus.Metric) {
	metric := func(kind prometheus.ValueType, name, help string, value int64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("varve_cluster_"+name, help, nil, nil), kind, float64(value))
	}
	const counter, gauge = prometheus.CounterValue, prometheus.GaugeValue
	s := &c.Stats
	metric(counter, "calls_total", "Calls that this node has made to readers.", s.Calls.Load())
	metric(counter, "lost_calls_total", "Calls to a reader that could not be reached, fell silent or broke off.", s.Lost.Load())
	metric(counter, "retries_total", "Calls whose work was then done elsewhere.", s.Retries.Load())
	metric(counter, "last_resorts_total", "Scans, or shares of one, that the root did for want of a reader.", s.LastResorts.Load())
	metric(counter, "second_choices_total", "Fragments given to their second reader because the first was loaded.", s.SecondChoices.Load())
	metric(counter, "received_bytes_total", "Bytes of partials that readers have sent to this node.", s.Received.Load())
	metric(counter, "answered_calls_total", "Calls that other nodes have made to this one.", s.Answered.Load())
	metric(gauge, "running_calls", "Calls that this node is answering.", c.running.Load())
	var avoided, foreign int64
	peers := *c.peers.Load()
	for _, p := range peers {
		avoided, foreign = avoided+column.Bit(p.avoided.Load()), foreign+column.Bit(p.Protocol != Protocol)
	}
	metric(gauge, "nodes", "Nodes that are listed.", int64(len(peers)))
	metric(gauge, "avoided_nodes", "Listed nodes that do not answer this one.", avoided)
	metric(gauge, "other_protocol_nodes", "Listed nodes that speak another version of the protocol.", foreign)
}
