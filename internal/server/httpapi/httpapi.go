// Package httpapi serves the HTTP routes. docs/http.md describes them.
package httpapi

import (
	"context"
	_ "embed"
	"encoding/json"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/pprof"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/ingest"
	"github.com/varve-db/varve/internal/query/tail"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/statement"
)

// patience is how long a client may leave a request unsent or a reply unread.
const patience = time.Minute

//go:embed openapi.json
var openAPI []byte

// An API is the layers that the routes call.
type API struct {
	Storage *catalog.Storage
	Writer  *ingest.Writer
	Runner  *statement.Runner
	Tails   *tail.Hub
	Metrics *prometheus.Registry
	Log     *slog.Logger
	// ElasticsearchVersion is what Elasticsearch's clients are told that the server is.
	ElasticsearchVersion string

	// stopping ends when the server begins to shut down. It would otherwise wait for tails, which have no end.
	stopping context.Context
}

// A route returns an error only if it has sent nothing.
type route func(w http.ResponseWriter, r *http.Request) error

func (a *API) routes() map[string]route {
	routes := map[string]route{
		"POST /api/v1/tables/{table}/events":      a.events,
		"POST /api/v1/query":                      a.query,
		"GET /api/v1/tables":                      a.tables,
		"GET /api/v1/tables/{table}":              a.table,
		"GET /api/v1/tables/{table}/loads/{file}": a.load,
		"GET /api/v1/tables/{table}/tail":         a.tail,
		"GET /api/v1/openapi.json":                fixed(jsonType, openAPI),
		"GET /healthz":                            fixed(textType, []byte("ok\n")),
		"GET /readyz":                             a.ifReady(textType, "ok\n"),
		"GET /{$}":                                a.root,
		explorerAssets:                            explorerAsset,
		"GET /metrics":                            served(promhttp.HandlerFor(a.Metrics, promhttp.HandlerOpts{}).ServeHTTP),
		"GET /debug/pprof/profile":                served(pprof.Profile),
		"GET /debug/pprof/heap":                   served(pprof.Handler("heap").ServeHTTP),
		"GET /debug/pprof/goroutine":              served(pprof.Handler("goroutine").ServeHTTP),
	}
	for _, protocol := range []map[string]route{
		a.elasticRoutes(), a.lokiRoutes(), a.datadogRoutes(), a.splunkRoutes(), a.otlpRoutes(), a.remoteWriteRoutes(), a.jaegerRoutes(),
		a.backupRoutes(),
	} {
		maps.Copy(routes, protocol)
	}
	return routes
}

// root tells a browser from one of Elasticsearch's clients, which all begin here.
func (a *API) root(w http.ResponseWriter, r *http.Request) error {
	if w.Header().Set("Vary", "Accept"); strings.Contains(r.Header.Get("Accept"), "text/html") {
		return explorerPage(w, r)
	}
	return elastic(a.elasticInfo)(w, r)
}

// Server returns a server for the routes.
func (a *API) Server() *http.Server {
	durations := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "varve_http_request_duration_seconds", Help: "Time taken to answer HTTP requests, by route and error code.",
		Buckets: prometheus.ExponentialBuckets(0.0005, 4, 10),
	}, []string{"route", "outcome"})
	a.Metrics.MustRegister(durations)
	handle := func(mux *http.ServeMux, pattern string, serve route) {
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
	mux, methods := http.NewServeMux(), map[string][]string{}
	for pattern, serve := range a.routes() {
		handle(mux, pattern, serve)
		method, path, _ := strings.Cut(pattern, " ")
		methods[path] = append(methods[path], method)
	}
	for path, allowed := range methods {
		slices.Sort(allowed)
		handle(mux, path, func(w http.ResponseWriter, _ *http.Request) error {
			w.Header().Set("Allow", strings.Join(allowed, ", "))
			return fault.Invalid.New(wrongMethod, "this route takes %s", strings.Join(allowed, " or "))
		})
	}
	// An index can have any name, so the paths that start with one get only what no other route wants.
	rest := http.NewServeMux()
	for pattern, serve := range a.indexRoutes() {
		handle(rest, pattern, serve)
	}
	handle(rest, "/", unknownRoute)
	mux.Handle("/", rest)
	server := &http.Server{
		Handler: mux, ReadHeaderTimeout: patience / 4, IdleTimeout: 2 * patience, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(a.Log.Handler(), slog.LevelWarn),
	}
	stopping, stop := context.WithCancel(context.Background())
	a.stopping = stopping
	server.RegisterOnShutdown(stop)
	return server
}

func unknownRoute(_ http.ResponseWriter, r *http.Request) error {
	return fault.NotFound.New("unknown_route", "no route %s; /api/v1/openapi.json lists them", fault.Quote(r.URL.Path))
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

// tenantOf returns the tenant that a request acts for. There are no tokens, so it
// ignores each protocol's credentials, and Loki's X-Scope-OrgID, which is only a claim.
func tenantOf(*http.Request) string { return schema.DefaultTenant }

const (
	jsonType    = "application/json"
	textType    = "text/plain; charset=utf-8"
	wrongMethod = "wrong_method"
)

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

// ifReady returns a health check, which answers only while the catalog does.
func (a *API) ifReady(contentType, body string) route {
	return func(w http.ResponseWriter, r *http.Request) error {
		if _, err := a.Storage.Catalog.Head(r.Context(), schema.DefaultTenant); err != nil {
			return err
		}
		return fixed(contentType, []byte(body))(w, r)
	}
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
