package cache

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
)

type counts struct {
	hit, missed, failures atomic.Int64
	failing               atomic.Bool
}

// Stats say how a cache stands.
type Stats struct {
	Memory, Disk int64
	// Hit and Missed are the bytes that were read from the cache, and from the store for it.
	Hit, Missed int64
	Failures    int64
}

// Stats returns them.
func (s *Store) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Stats{s.memory, s.disk, s.counts.hit.Load(), s.counts.missed.Load(), s.counts.failures.Load()}
}

// Describe implements prometheus.Collector.
func (s *Store) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector. It also gives the metrics of the store beneath.
func (s *Store) Collect(out chan<- prometheus.Metric) {
	metric := func(name, help string, kind prometheus.ValueType, value int64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("varve_range_cache_"+name, help, nil, nil), kind, float64(value))
	}
	stats := s.Stats()
	metric("memory_bytes", "Memory held by the cache of byte ranges.", prometheus.GaugeValue, stats.Memory)
	metric("disk_bytes", "Disk held by the cache of byte ranges.", prometheus.GaugeValue, stats.Disk)
	metric("hit_bytes_total", "Bytes that queries have read from it.", prometheus.CounterValue, stats.Hit)
	metric("missed_bytes_total", "Bytes that queries have fetched from the store.", prometheus.CounterValue, stats.Missed)
	metric("failures_total", "Reads and writes of its disk that failed, or found damage.", prometheus.CounterValue, stats.Failures)
	if measured, ok := s.Store.(prometheus.Collector); ok {
		measured.Collect(out)
	}
}
