// Package kafka consumes topics into tables, and keeps the buffer that intake can acknowledge from.
//
// The consumer group only shares out the work. That each record is stored once follows from these:
//
//   - A tenant's offset in a partition moves only in the commit of the records that it passes, and only from the value that was read.
//   - A session reads a partition without gaps, from no later than any record that is still needed, and stores a tenant's records in order.
//   - A record below its tenant's offset is skipped.
//
// So a writer that has lost a partition, or never learns that it has, can waste work but do no harm.
// Whatever would break the second rule ends the session, and the next starts from the catalog again.
package kafka

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/time/rate"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/ingest"
)

// Config sets up a Server.
type Config struct {
	Settings
	Writer  *ingest.Writer
	Catalog catalog.Catalog
	Access  *access.Directory
	Memory  budget.Size // for the records that wait to be stored
	Log     *slog.Logger
	Now     func() time.Time
}

// A Server is a node's use of Kafka. It is also the prometheus.Collector of its own metrics.
type Server struct {
	config     Config
	sources    map[string]*source
	connection []kgo.Opt
	buffer     *buffer // or nil
	complaints sync.Map
	metrics

	mu      sync.Mutex
	session *session
	// truncated has where partitions were cut back to, until the offsets have been moved there.
	truncated map[catalog.Partition]int64
}

// New returns a Server. If there is a buffer, the writer uses it from now on, so Serve must be called.
func New(ctx context.Context, config Config) (s *Server, err error) {
	s = &Server{config: config, metrics: newMetrics(), truncated: map[catalog.Partition]int64{}}
	if s.sources, err = config.sources(); err != nil {
		return nil, err
	} else if s.connection, err = config.connection(); err != nil {
		return nil, err
	}
	for _, src := range s.sources {
		if !src.isBuffer() {
			if err := config.Access.CheckTenant(ctx, src.tenant); err != nil {
				return nil, fmt.Errorf("--kafka-topic %s: %w", src.topic, err)
			}
		}
	}
	s.connection = append(s.connection, kgo.WithLogger(clientLog{s}))
	if config.Buffer != "" {
		if s.buffer, err = newBuffer(s); err != nil {
			return nil, err
		}
		config.Writer.UseBuffer(s.buffer)
	}
	return s, nil
}

// Serve consumes until ctx ends. No trouble with Kafka or the catalog ends it.
func (s *Server) Serve(ctx context.Context, _ time.Duration) error {
	var others sync.WaitGroup
	defer others.Wait()
	if s.buffer != nil {
		others.Go(func() { s.buffer.run(ctx) })
	}
	for ctx.Err() == nil {
		if err := s.consume(ctx); ctx.Err() == nil {
			s.config.Log.Warn("joining the Kafka group again", "because", err)
			pause(ctx, time.Second)
		}
	}
	return nil
}

// Close ends the use of the buffer. It comes after the last request, which may be later than the end of Serve.
func (s *Server) Close() {
	if s.buffer != nil {
		s.buffer.client.Close()
	}
}

// pause reports whether the time has passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// backOff returns the wait after one of some length, which is 0 at first.
func backOff(last time.Duration) time.Duration {
	return min(max(2*last, 20*time.Millisecond), 2*time.Second)
}

// complain logs trouble that is likely to last, but each kind only now and then.
func (s *Server) complain(message string, args ...any) {
	limiter, _ := s.complaints.LoadOrStore(message, &rate.Sometimes{Interval: 30 * time.Second})
	limiter.(*rate.Sometimes).Do(func() { s.config.Log.Warn(message, args...) })
}

// clientLog passes on the client's warnings, which alone say why a broker cannot be reached.
type clientLog struct{ *Server }

func (clientLog) Level() kgo.LogLevel { return kgo.LogLevelWarn }

func (l clientLog) Log(_ kgo.LogLevel, message string, args ...any) {
	l.complain("Kafka's client: "+message, args...)
}

type metrics struct{ records, unreadable, lost, incidents, retries *prometheus.CounterVec }

func newMetrics() metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: "varve_kafka_" + name, Help: help}, append([]string{"topic"}, labels...))
	}
	return metrics{
		records:    counter("records_total", "Records that this writer has stored."),
		unreadable: counter("unreadable_total", "Records, or lines of them, that were kept as text."),
		lost:       counter("lost_offsets_total", "Offsets that Kafka dropped before they were read."),
		incidents:  counter("incidents_total", "Times that a partition was found dropped from, cut back or recreated.", "kind"),
		retries:    counter("retries_total", "Commits of records that failed, and were tried again."),
	}
}

// Describe implements prometheus.Collector.
func (*Server) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (s *Server) Collect(out chan<- prometheus.Metric) {
	for topic := range s.sources { // so that an alert has a series to watch before the first incident
		for _, kind := range []string{dropped, cutBack, recreated} {
			s.incidents.WithLabelValues(topic, kind)
		}
	}
	for _, counters := range []*prometheus.CounterVec{s.records, s.unreadable, s.lost, s.incidents, s.retries} {
		counters.Collect(out)
	}
	s.mu.Lock()
	current := s.session
	s.mu.Unlock()
	lag := prometheus.NewDesc("varve_kafka_lag", "Offsets that are yet to be stored, in a partition of this writer's.", []string{"topic", "partition"}, nil)
	for _, p := range current.progress() {
		out <- prometheus.MustNewConstMetric(lag, prometheus.GaugeValue, float64(max(p.End-p.Next, 0)), p.Topic, strconv.Itoa(int(p.Number)))
	}
}
