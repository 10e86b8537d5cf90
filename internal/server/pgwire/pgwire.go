// Package pgwire serves PostgreSQL's protocol, versions 3.0 and 3.2. Each connection is a goroutine and a session.
package pgwire

import (
	"context"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/statement"
)

// Limits are the settings that bound connections. The tags define their flags.
type Limits struct {
	MaxConnections       int           `default:"256" help:"Most PostgreSQL connections."`
	MaxIdleTime          time.Duration `default:"24h" help:"Longest that a PostgreSQL connection may be idle."`
	MaxIdleInTransaction time.Duration `default:"1h" help:"The same inside a transaction, which holds memory and old versions."`
}

// DefaultLimits returns the limits that apply when no flag changes them.
func DefaultLimits() Limits {
	return Limits{MaxConnections: 256, MaxIdleTime: 24 * time.Hour, MaxIdleInTransaction: time.Hour}
}

// Validate refuses limits that no client could work under.
func (l Limits) Validate() error {
	if l.MaxConnections < 1 || l.MaxIdleTime <= 0 || l.MaxIdleInTransaction <= 0 {
		return errors.New("each --max-… limit must be above 0")
	}
	return nil
}

// A Server serves one listener. It is also the prometheus.Collector of its own metrics.
type Server struct {
	// TLS, if it is set before Serve, is required of every client.
	TLS *tls.Config

	access *access.Directory
	places *access.Pool // of sessions
	runner *statement.Runner
	limits Limits
	log    *slog.Logger

	mu       sync.Mutex
	conns    map[*conn]bool
	sessions map[int32]*conn // those of conns that have started up

	connections prometheus.Gauge
	refused     prometheus.Counter
	durations   *prometheus.HistogramVec
}

// New returns a Server.
func New(runner *statement.Runner, directory *access.Directory, limits Limits, log *slog.Logger) *Server {
	return &Server{
		access: directory, places: access.NewPool(int64(limits.MaxConnections), func(l access.Limits) int64 { return int64(l.Connections) }),
		runner: runner, limits: limits, log: log, conns: map[*conn]bool{}, sessions: map[int32]*conn{},
		connections: prometheus.NewGauge(prometheus.GaugeOpts{Name: "varve_pg_connections", Help: "Open PostgreSQL connections."}),
		refused:     prometheus.NewCounter(prometheus.CounterOpts{Name: "varve_pg_refused_connections_total", Help: "Connections over --max-connections or their tenant's limit."}),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "varve_pg_request_duration_seconds", Help: "Time taken by Query and Execute messages, and by others that fail, by error code.",
			Buckets: prometheus.ExponentialBuckets(0.0005, 4, 10),
		}, []string{"outcome"}),
	}
}

// Describe implements prometheus.Collector.
func (s *Server) Describe(out chan<- *prometheus.Desc) {
	s.connections.Describe(out)
	s.refused.Describe(out)
	s.durations.Describe(out)
}

// Collect implements prometheus.Collector.
func (s *Server) Collect(out chan<- prometheus.Metric) {
	s.connections.Collect(out)
	s.refused.Collect(out)
	s.durations.Collect(out)
}

// Serve accepts connections until ctx ends. It then closes the idle ones, and gives the others a grace to finish what they are doing.
func (s *Server) Serve(ctx context.Context, listener net.Listener, grace time.Duration) error {
	working, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	defer abort(nil)
	var watching, running sync.WaitGroup
	watching.Go(func() { s.watch(working) })
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	err := s.accept(ctx, listener, func(c *conn) { c.serve(working) }, &running)

	s.each(func(c *conn) { c.stopFor(errStopping()) })
	late := time.AfterFunc(grace, func() {
		s.log.Warn("canceling the PostgreSQL statements that are still running")
		abort(errStopping())
		s.each(func(c *conn) { time.AfterFunc(farewell, func() { _ = c.socket.Close() }) })
	})
	running.Wait()
	late.Stop()
	abort(nil)
	watching.Wait()
	return err
}

func errStopping() error {
	return fault.Unavailable.New("shutting_down", "the server is shutting down")
}

func (s *Server) accept(ctx context.Context, listener net.Listener, serve func(*conn), running *sync.WaitGroup) error {
	// Beyond the sessions there is room for sockets that are starting up, if only to cancel a statement or to be refused.
	const spare = 64
	room := make(chan struct{}, s.limits.MaxConnections+spare)
	for {
		select {
		case room <- struct{}{}:
		case <-ctx.Done():
			return nil
		}
		socket, err := listener.Accept()
		switch {
		case err == nil:
			c := newConn(s, socket)
			s.locked(func() { s.conns[c] = true })
			running.Go(func() {
				serve(c)
				s.locked(func() { delete(s.conns, c) })
				<-room
			})
		case ctx.Err() != nil:
			return nil //nolint:nilerr // the listener was closed in order to stop
		case errors.Is(err, net.ErrClosed):
			return err
		default: // such as running out of files, which passes
			s.log.Warn("cannot accept a PostgreSQL connection", "error", err)
			<-room
			time.Sleep(100 * time.Millisecond)
		}
	}
}

func (s *Server) locked(use func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use()
}

func (s *Server) each(use func(*conn)) {
	s.locked(func() {
		for c := range s.conns {
			use(c)
		}
	})
}

// watch cancels the statements of clients that have gone. A connection does not read while it runs one, so it cannot tell.
func (s *Server) watch(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		s.locked(func() {
			for _, c := range s.sessions {
				if c.session.IsRunning() && hasHungUp(c.socket) {
					c.session.Cancel()
				}
			}
		})
	}
}

// admit gives a connection one of the places for sessions.
func (s *Server) admit(c *conn) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if caller := c.grant.Caller(); !s.places.TryAcquire(caller, 1) {
		s.refused.Inc()
		return fault.Unavailable.New("too_many_connections",
			"the tenant may have %d connections, if the node has room (--max-connections, or its own limit); try again", s.places.Size(caller))
	}
	s.sessions[c.session.ID] = c
	s.connections.Set(float64(len(s.sessions)))
	return nil
}

func (s *Server) dismiss(c *conn) {
	s.locked(func() {
		if s.sessions[c.session.ID] == c {
			s.places.Release(c.grant.Caller(), 1)
		}
		delete(s.sessions, c.session.ID)
		s.connections.Set(float64(len(s.sessions)))
	})
}

func (s *Server) cancel(request *pgproto3.CancelRequest) {
	s.locked(func() {
		if c := s.sessions[int32(request.ProcessID)]; c != nil && subtle.ConstantTimeCompare(c.secret, request.SecretKey) == 1 {
			c.session.Cancel()
		}
	})
}
