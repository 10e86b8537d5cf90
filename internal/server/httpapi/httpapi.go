// Package httpapi serves the HTTP routes. docs/http.md describes them.
package httpapi

import (
	_ "embed"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/ingest"
	"github.com/varve-db/varve/internal/render"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/statement"
)

// patience is how long a client may leave a request unsent or a reply unread.
const patience = time.Minute

//go:embed openapi.json
var openAPI []byte

const welcome = `This is a Varve server.

Send events:  POST /api/v1/tables/{table}/events
Query them:   POST /api/v1/query  {"sql": "SELECT count(*) FROM logs"}
All routes:   GET  /api/v1/openapi.json
`

// An API is the layers that the routes call.
type API struct {
	Storage *catalog.Storage
	Writer  *ingest.Writer
	Runner  *statement.Runner
	Metrics *prometheus.Registry
	Log     *slog.Logger
}

// A route returns an error only if it has sent nothing.
type route func(w http.ResponseWriter, r *http.Request) error

func (a *API) routes() map[string]route {
	return map[string]route{
		"POST /api/v1/tables/{table}/events":      a.events,
		"POST /api/v1/query":                      a.query,
		"GET /api/v1/tables":                      a.tables,
		"GET /api/v1/tables/{table}":              a.table,
		"GET /api/v1/tables/{table}/loads/{file}": a.load,
		"GET /api/v1/openapi.json":                fixed(jsonType, openAPI),
		"GET /healthz":                            fixed(textType, []byte("ok\n")),
		"GET /readyz":                             a.ready,
		"GET /{$}":                                fixed(textType, []byte(welcome)),
		"GET /metrics":                            served(promhttp.HandlerFor(a.Metrics, promhttp.HandlerOpts{}).ServeHTTP),
		"GET /debug/pprof/profile":                served(pprof.Profile),
		"GET /debug/pprof/heap":                   served(pprof.Handler("heap").ServeHTTP),
		"GET /debug/pprof/goroutine":              served(pprof.Handler("goroutine").ServeHTTP),
	}
}

// Server returns a server for the routes.
func (a *API) Server() *http.Server {
	durations := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "varve_http_request_duration_seconds", Help: "Time taken to answer HTTP requests, by route and error code.",
		Buckets: prometheus.ExponentialBuckets(0.0005, 4, 10),
	}, []string{"route", "outcome"})
	a.Metrics.MustRegister(durations)
	mux := http.NewServeMux()
	handle := func(pattern string, serve route) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			started, outcome := time.Now(), "aborted"
			defer func() { durations.WithLabelValues(pattern, outcome).Observe(time.Since(started).Seconds()) }()
			w.Header().Set("X-Content-Type-Options", "nosniff")
			err := checkOrigin(r)
			if err == nil {
				err = serve(w, r)
			}
			if outcome = "ok"; err != nil {
				outcome = a.fail(w, r, err)
			}
		})
	}
	for pattern, serve := range a.routes() {
		handle(pattern, serve)
		method, path, _ := strings.Cut(pattern, " ")
		handle(path, func(w http.ResponseWriter, _ *http.Request) error {
			w.Header().Set("Allow", method)
			return fault.Invalid.New(wrongMethod, "this route takes %s", method)
		})
	}
	handle("/", func(_ http.ResponseWriter, r *http.Request) error {
		return fault.NotFound.New("unknown_route", "no route %s; /api/v1/openapi.json lists them", fault.Quote(r.URL.Path))
	})
	return &http.Server{
		Handler: mux, ReadHeaderTimeout: patience / 4, IdleTimeout: 2 * patience, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(a.Log.Handler(), slog.LevelWarn),
	}
}

// IsLoopback reports whether a host name or address can only mean this machine.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback() || strings.EqualFold(host, "localhost")
}

// checkOrigin keeps out web pages. A browser names the page's site in Origin;
// and if that site's name has been pointed at this machine, it shows in Host.
func checkOrigin(r *http.Request) error {
	if host := (&url.URL{Host: r.Host}).Hostname(); !IsLoopback(host) {
		return fault.Forbidden.New("forbidden_host", "this server answers only to localhost and loopback addresses, not %s", fault.Quote(host))
	}
	if origin := r.Header.Get("Origin"); origin != "" && !strings.EqualFold(origin, "http://"+r.Host) {
		return fault.Forbidden.New("forbidden_origin", "a page from %s may not use this server", fault.Quote(origin))
	}
	return nil
}

// tenantOf returns the tenant that a request acts for.
func tenantOf(*http.Request) string { return schema.DefaultTenant }

const (
	jsonType    = "application/json"
	textType    = "text/plain; charset=utf-8"
	wrongMethod = "wrong_method"
)

var statuses = map[fault.Kind]int{
	fault.Invalid: http.StatusBadRequest, fault.Exhausted: http.StatusBadRequest, fault.NotFound: http.StatusNotFound,
	fault.Forbidden: http.StatusForbidden, fault.TooLarge: http.StatusRequestEntityTooLarge,
	fault.Mismatch: http.StatusUnprocessableEntity, fault.Conflict: http.StatusConflict,
	fault.Unavailable: http.StatusServiceUnavailable, fault.Canceled: http.StatusServiceUnavailable,
	fault.Internal: http.StatusInternalServerError, fault.Corrupt: http.StatusInternalServerError,
}

// fail sends an error, and returns its code.
func (a *API) fail(w http.ResponseWriter, r *http.Request, err error) string {
	e := a.logged(r, err)
	status := statuses[e.Kind]
	if e.Code == wrongMethod {
		status = http.StatusMethodNotAllowed
	} else if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	// Many clients read no reply until they have sent the whole request.
	const maxDrained = 256 << 20
	if r.Header.Get("Expect") == "" && http.NewResponseController(w).SetReadDeadline(time.Now().Add(2*time.Second)) == nil {
		_, _ = io.CopyN(io.Discard, r.Body, maxDrained)
	}
	send(w, status, jsonType, append(render.AppendProblem([]byte("{"), e), "}\n"...))
	return e.Code
}

// logged logs an error that is the server's own trouble. The stack of a panic goes only there.
func (a *API) logged(r *http.Request, err error) *fault.Error {
	e := fault.From(err)
	if e.Kind == fault.Internal || e.Kind == fault.Corrupt || e.Kind == fault.Unavailable && e.Code != "busy" {
		a.Log.Error("request failed", "route", r.Pattern, "error", err)
		e.Message, _, _ = strings.Cut(e.Message, "\n")
	}
	return e
}

func send(w http.ResponseWriter, status int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_ = write(w, body) // a client that has gone needs no reply
}

func write(w http.ResponseWriter, body []byte) error {
	err := http.NewResponseController(w).SetWriteDeadline(time.Now().Add(patience))
	if err == nil {
		_, err = w.Write(body)
	}
	if err != nil {
		return fault.Canceled.New("canceled", "the client stopped reading: %v", err)
	}
	return nil
}

func sendJSON(w http.ResponseWriter, value any) error {
	body, err := json.Marshal(value)
	if err == nil {
		send(w, http.StatusOK, jsonType, append(body, '\n'))
	}
	return err
}

func served(handler http.HandlerFunc) route {
	return func(w http.ResponseWriter, r *http.Request) error {
		handler(w, r)
		return nil
	}
}

func fixed(contentType string, body []byte) route {
	return func(w http.ResponseWriter, _ *http.Request) error {
		send(w, http.StatusOK, contentType, body)
		return nil
	}
}

func (a *API) ready(w http.ResponseWriter, r *http.Request) error {
	if _, err := a.Storage.Catalog.Head(r.Context(), schema.DefaultTenant); err != nil {
		return err
	}
	return fixed(textType, []byte("ok\n"))(w, r)
}

// patientBody is a request's body that fails if the client stalls.
type patientBody struct {
	io.Reader
	control *http.ResponseController
}

func bodyOf(w http.ResponseWriter, r *http.Request) io.Reader {
	return patientBody{r.Body, http.NewResponseController(w)}
}

func (b patientBody) Read(p []byte) (int, error) {
	if err := b.control.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return 0, err
	}
	n, err := b.Reader.Read(p)
	if err == io.EOF {
		_ = b.control.SetReadDeadline(time.Time{}) // or the server would take a long query for a client that has gone
	}
	return n, err
}
