package s3

import "github.com/prometheus/client_golang/prometheus"

type metrics struct {
	requests, seconds, bytes  *prometheus.CounterVec
	retries, hedges, failures prometheus.Counter
}

func newMetrics() *metrics {
	describe := func(name, help string) prometheus.CounterOpts {
		return prometheus.CounterOpts{Name: "varve_s3_" + name + "_total", Help: help}
	}
	return &metrics{
		requests: prometheus.NewCounterVec(describe("requests", "Requests sent to S3, with retries and hedges."), []string{"kind"}),
		seconds:  prometheus.NewCounterVec(describe("request_seconds", "Time from sending requests to the start of their replies."), []string{"kind"}),
		bytes:    prometheus.NewCounterVec(describe("bytes", "Bytes of the bodies of requests and replies."), []string{"direction"}),
		retries:  prometheus.NewCounter(describe("retries", "Requests that failed and were sent again.")),
		hedges:   prometheus.NewCounter(describe("hedges", "Reads that were slow and were sent a second time.")),
		failures: prometheus.NewCounter(describe("failures", "Operations that were given up.")),
	}
}

// Describe implements prometheus.Collector.
func (s *Store) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (s *Store) Collect(out chan<- prometheus.Metric) {
	m := s.transport.metrics
	for _, c := range []prometheus.Collector{m.requests, m.seconds, m.bytes, m.retries, m.hedges, m.failures} {
		c.Collect(out)
	}
}
