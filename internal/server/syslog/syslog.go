// Package syslog receives syslog over UDP, TCP and TLS.
//
// The protocol has no reply, so a sender never learns what was stored. What the package promises instead:
// a message that has been read is stored or counted as dropped, unless the process is killed; and
// a stream is not read while there is no room, so a slow writer holds its senders up and loses nothing.
package syslog

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/ingest"
	"github.com/varve-db/varve/internal/moment"
	"github.com/varve-db/varve/internal/schema"
)

// Settings are those of both listeners. The tags define their flags.
type Settings struct {
	SyslogTable          string      `default:"logs" help:"Table for what the syslog listeners receive."`
	SyslogTenant         string      `placeholder:"TENANT" help:"Take messages that have no token, from anyone who can reach the listeners, for this tenant."`
	SyslogTimezone       string      `default:"UTC" help:"Zone of the syslog times that name none."`
	MaxSyslogSize        budget.Size `default:"256KiB" group:"Limits" help:"Longest syslog message; a longer one is cut."`
	MaxSyslogConnections int         `default:"1024" group:"Limits" help:"Most connections to each syslog listener."`
}

// Validate refuses settings that no message could be stored under.
func (s Settings) Validate() error {
	if s.MaxSyslogSize < 1 || s.MaxSyslogSize > 16<<20 || s.MaxSyslogConnections < 1 {
		return errors.New("--max-syslog-size must be from 1 byte to 16MiB, and --max-syslog-connections above 0")
	} else if _, err := moment.Zone(s.SyslogTimezone); err != nil {
		return err
	}
	return schema.CheckTableName(s.SyslogTable)
}

// Writer is what ingest.Writer does.
type Writer interface {
	Write(context.Context, ingest.Request) (*ingest.Reply, error)
}

// Sockets are where a Server listens.
type Sockets struct {
	Streams net.Listener
	TLS     *tls.Config    // for the streams, or nil
	Packets net.PacketConn // or nil
}

// A Server serves one address. It is also the prometheus.Collector of its own metrics.
type Server struct {
	prometheus.CollectorFunc

	sockets  Sockets
	settings Settings
	writer   Writer
	log      *slog.Logger
	access   *access.Directory
	now      func() time.Time
	// Each tenant has a queue and a goroutine that empties it, so that one that is held up holds up no other.
	queues  sync.Map
	writing context.Context
	writers sync.WaitGroup
	// Trouble comes with every message or not at all, so each kind is logged only now and then.
	complaints sync.Map

	received, cut, refused, retries prometheus.Counter
	dropped                         *prometheus.CounterVec
	connections                     prometheus.Gauge
}

// New returns a Server, whose metrics have the label listener. The settings must be valid.
func New(sockets Sockets, settings Settings, writer Writer, directory *access.Directory, log *slog.Logger, now func() time.Time) *Server {
	labels := prometheus.Labels{"listener": "plain"}
	if sockets.TLS != nil {
		labels["listener"] = "tls"
	}
	options := func(name, help string) prometheus.CounterOpts {
		return prometheus.CounterOpts{Name: "varve_syslog_" + name, Help: help, ConstLabels: labels}
	}
	s := &Server{
		sockets: sockets, settings: settings, writer: writer, log: log, access: directory, now: now,
		received:    prometheus.NewCounter(options("messages_total", "Syslog messages received.")),
		cut:         prometheus.NewCounter(options("cut_messages_total", "Syslog messages over --max-syslog-size.")),
		refused:     prometheus.NewCounter(options("refused_connections_total", "Syslog connections over the limit, or that spoke another protocol.")),
		retries:     prometheus.NewCounter(options("retries_total", "Writes of syslog messages that were tried again.")),
		dropped:     prometheus.NewCounterVec(options("dropped_total", "Syslog messages received and not stored."), []string{"reason"}),
		connections: prometheus.NewGauge(prometheus.GaugeOpts(options("connections", "Open syslog connections."))),
	}
	for _, reason := range []string{overloaded, failed, stopping, unauthorized} { // an alert on a rate needs the zero
		s.dropped.WithLabelValues(reason)
	}
	s.CollectorFunc = func(out chan<- prometheus.Metric) {
		for _, c := range []prometheus.Collector{s.received, s.cut, s.refused, s.retries, s.dropped, s.connections} {
			c.Collect(out)
		}
	}
	return s
}

// The reasons for dropping a message.
const overloaded, failed, stopping, unauthorized = "overloaded", "write_failed", "shutdown", "unauthorized"

func (s *Server) drop(n int, reason string, details ...any) {
	s.dropped.WithLabelValues(reason).Add(float64(n))
	s.complain("dropping syslog messages: "+reason, details...)
}

func (s *Server) complain(what string, details ...any) {
	limit, ok := s.complaints.Load(what)
	if !ok {
		limit, _ = s.complaints.LoadOrStore(what, &rate.Sometimes{Interval: 10 * time.Second})
	}
	limit.(*rate.Sometimes).Do(func() { s.log.Warn(what, details...) })
}

// Serve receives until ctx ends, and closes the sockets. It then stores what has arrived, for as long as the grace.
func (s *Server) Serve(ctx context.Context, grace time.Duration) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// A sender that never pauses is read for part of the grace, which leaves time to store what it sent.
	reading, stopReading := after(ctx, grace/4)
	defer stopReading()
	writing, stopWriting := after(ctx, grace)
	defer stopWriting()

	var readers sync.WaitGroup
	s.writing = writing
	if s.sockets.Packets != nil {
		readers.Go(func() { s.readPackets(draining{ctx, reading}) })
	}
	err := s.accept(draining{ctx, reading}, &readers)
	stop()
	readers.Wait()
	for _, q := range s.queues.Range {
		q.(*queue).close()
	}
	s.writers.Wait()
	return err
}

// after returns a context that ends some time after another.
func after(ctx context.Context, delay time.Duration) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		<-ctx.Done()
		select {
		case <-time.After(delay):
			cancel()
		case <-later.Done():
		}
	}()
	return later, cancel
}
