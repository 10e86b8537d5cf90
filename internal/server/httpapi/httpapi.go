// Package httpapi serves the HTTP routes. docs/http.md describes them.
package httpapi

import (
	"context"
	_ "embed"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/ingest"
	"github.com/varve-db/varve/internal/query/tail"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/statement"
)

//go:embed openapi.json
var openAPI []byte

// An API is the layers that the routes call.
type API struct {
	Access *access.Directory
	// Owner, if it is set, is who every request is taken for. It is for a listener that only this process can reach.
	Owner *access.Grant

	Storage *catalog.Storage
	Writer  *ingest.Writer
	Runner  *statement.Runner
	Tails   *tail.Hub
	Metrics *prometheus.Registry
	Log     *slog.Logger
	// MaxConnections is for each server.
	MaxConnections int
	// ElasticsearchVersion is what Elasticsearch's clients are told that the server is.
	ElasticsearchVersion string

	// stopping ends when the server begins to shut down. It would otherwise wait for tails, which have no end.
	stopping context.Context
	// tailPlaces keeps one tenant from opening all the tails that there can be.
	tailPlaces *access.Pool
	// outageLogged is in Unix seconds. An outage fails every request, and so is logged only once a second.
	outageLogged atomic.Int64
}

// A route returns an error only if it has sent nothing.
type route func(w http.ResponseWriter, r *http.Request) error

func (a *API) sections() []section {
	return []section{
		{public, nil, map[string]route{
			"GET /api/v1/openapi.json": fixed(jsonType, openAPI),
			"GET /healthz":             fixed(textType, []byte("ok\n")),
			"GET /readyz":              a.ifReady(textType, "ok\n"),
			"GET /ready":               speaking(lokiError, a.ifReady(textType, "ready\n")),
			"GET /{$}":                 a.root,
			explorerAssets:             explorerAsset,
		}},
		{public, splunkError, a.splunkHealthRoutes()},
		{anyToken, nil, map[string]route{"GET /api/v1/whoami": a.whoami}},
		{anyData, nil, map[string]route{"POST /api/v1/query": a.query}}, // each statement has its own need
		{access.Read, nil, map[string]route{
			"GET /api/v1/tables":              a.tables,
			"GET /api/v1/tables/{table}":      a.table,
			"GET /api/v1/tables/{table}/tail": a.tail,
		}},
		{access.Read, jaegerRefusal, a.jaegerRoutes()},
		{access.Write, nil, map[string]route{
			"POST /api/v1/tables/{table}/events":      a.events,
			"GET /api/v1/tables/{table}/loads/{file}": a.load,
		}},
		{access.Write, elasticError, a.elasticRoutes()},
		{access.Write, lokiError, a.lokiRoutes()},
		{access.Write, datadogError, a.datadogRoutes()},
		{access.Write, splunkError, a.splunkRoutes()},
		{access.Write, otlpError, a.otlpRoutes()},
		{access.Write, remoteWriteError, a.remoteWriteRoutes()},
		{access.Admin, nil, a.backupRoutes()},
		{access.Admin, nil, a.tokenRoutes()},
		{access.Monitor, nil, map[string]route{"GET /metrics": served(promhttp.HandlerFor(a.Metrics, promhttp.HandlerOpts{}).ServeHTTP)}},
		{access.Operator, nil, a.tenantRoutes()},
		{access.Operator, nil, map[string]route{
			"GET /debug/pprof/profile":   served(pprof.Profile),
			"GET /debug/pprof/heap":      served(pprof.Handler("heap").ServeHTTP),
			"GET /debug/pprof/goroutine": served(pprof.Handler("goroutine").ServeHTTP),
		}},
	}
}

// indexSection has the paths that start with an index. That can have any name, so they get only what no other route wants.
func (a *API) indexSection() section { return section{access.Write, elasticError, a.indexRoutes()} }

// root tells a browser from one of Elasticsearch's clients, which all begin here.
func (a *API) root(w http.ResponseWriter, r *http.Request) error {
	if w.Header().Set("Vary", "Accept"); strings.Contains(r.Header.Get("Accept"), "text/html") {
		return explorerPage(w, r)
	}
	return a.guarded(section{needs: anyToken, dialect: elasticError}, elastic(a.elasticInfo))(w, r)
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
			err := serve(w, r)
			if outcome = "ok"; err != nil {
				outcome = a.fail(w, r, err)
			}
		})
	}
	mux, methods := http.NewServeMux(), map[string][]string{}
	for _, s := range a.sections() {
		for pattern, serve := range s.routes {
			handle(mux, pattern, a.guarded(s, serve))
			method, path, _ := strings.Cut(pattern, " ")
			methods[path] = append(methods[path], method)
		}
	}
	for path, allowed := range methods {
		slices.Sort(allowed)
		handle(mux, path, func(w http.ResponseWriter, _ *http.Request) error {
			w.Header().Set("Allow", strings.Join(allowed, ", "))
			return fault.Invalid.New(wrongMethod, "this route takes %s", strings.Join(allowed, " or "))
		})
	}
	rest, indexes := http.NewServeMux(), a.indexSection()
	for pattern, serve := range indexes.routes {
		handle(rest, pattern, a.guarded(indexes, serve))
	}
	handle(rest, "/", unknownRoute)
	mux.Handle("/", rest)
	server := a.newServer(mux)
	stopping, stop := context.WithCancel(context.Background())
	a.stopping = stopping
	a.tailPlaces = access.NewPool(int64(a.Tails.Limits.MaxTails), func(l access.Limits) int64 { return int64(l.Tails) })
	server.RegisterOnShutdown(stop)
	return server
}

func unknownRoute(_ http.ResponseWriter, r *http.Request) error {
	return fault.NotFound.New("unknown_route", "no route %s; /api/v1/openapi.json lists them", fault.Quote(r.URL.Path))
}

// ifReady returns a health check, which answers only while the catalog does, or a buffer that writes can go to without it.
func (a *API) ifReady(contentType, body string) route {
	return func(w http.ResponseWriter, r *http.Request) error {
		if !a.Writer.Buffers() {
			if _, err := a.Storage.Catalog.Head(r.Context(), schema.DefaultTenant); err != nil {
				return err
			}
		}
		return fixed(contentType, []byte(body))(w, r)
	}
}
