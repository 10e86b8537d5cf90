// Package nodetest runs a node for a test, and talks to it over HTTP as a user would.
package nodetest

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/query"
	"github.com/varve-db/varve/internal/render"
	"github.com/varve-db/varve/internal/server/pgwire"
)

// Config returns the default settings, with a log that goes to the test's, and no scrub.
func Config(t testing.TB) node.Config {
	settings := node.DefaultSettings()
	settings.ScrubRate = 0
	return node.Config{Settings: settings, Log: slog.New(slog.NewTextHandler(t.Output(), nil)), Now: time.Now}
}

// A Server is a node that listens on loopback. It runs no background jobs unless Maintain is called.
type Server struct {
	*node.Node
	URL string
	// Postgres is the address for PostgreSQL's protocol.
	Postgres string
	// Token, unless it is "", is sent with each request.
	Token string
	// Stop may be called early; it is also called when the test ends.
	Stop func()

	t      testing.TB
	client *http.Client
}

// Start opens a data folder and serves it.
func Start(t testing.TB, dir string, config node.Config) *Server {
	t.Helper()
	n, err := node.Open(t.Context(), dir, config)
	if err != nil {
		t.Fatal(err)
	}
	return Serve(t, n)
}

// Serve serves a node, which Stop closes.
func Serve(t testing.TB, n *node.Node) *Server {
	t.Helper()
	return ServeWith(t, n, pgwire.DefaultLimits())
}

// ServeWith is Serve with other limits on connections, and perhaps further services.
func ServeWith(t testing.TB, n *node.Node, limits pgwire.Limits, others ...node.Service) *Server {
	t.Helper()
	listener, postgres := Listen(t), Listen(t)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() {
		served <- n.ServeAll(ctx, listener, append(others, n.PostgresService(postgres, limits, nil))...)
	}()
	s := &Server{Node: n, URL: "http://" + listener.Addr().String(), Postgres: postgres.Addr().String(), t: t, client: &http.Client{Transport: new(http.Transport)}}
	s.Stop = sync.OnceFunc(func() {
		s.client.CloseIdleConnections()
		cancel()
		for _, err := range []error{<-served, n.Close()} {
			if err != nil {
				t.Errorf("stop the node: %v", err)
			}
		}
	})
	t.Cleanup(s.Stop)
	return s
}

// At returns a Server, with no Node, that talks to another process.
func At(t testing.TB, url, token string) *Server {
	return &Server{URL: url, Token: token, t: t, client: http.DefaultClient}
}

// A Reply is any route's answer. The fields after Body are set if that is JSON.
type Reply struct {
	Status int         `json:"-"`
	Header http.Header `json:"-"`
	Body   []byte      `json:"-"`

	Accepted, Malformed, Dropped int
	Version                      int64
	Warnings                     []string
	Columns                      []struct{ Name, Type string }
	Rows                         []json.RawMessage
	Stats                        query.Stats
	Error                        render.Problem
}

// Lines returns the rows as the server spelled them, one JSON array a line.
func (r Reply) Lines() string {
	lines := make([]string, len(r.Rows))
	for i, row := range r.Rows {
		lines[i] = string(row)
	}
	return strings.Join(lines, "\n")
}

// Do sends a request. The headers are names and values in turn. If there is no whole reply, the test fails and the status is 0.
func (s *Server) Do(method, path string, body []byte, headers ...string) (reply Reply) {
	s.t.Helper()
	req, err := http.NewRequestWithContext(s.t.Context(), method, s.URL+path, bytes.NewReader(body))
	if err != nil {
		s.t.Error(err)
		return reply
	}
	if s.Token != "" {
		req.Header.Set("Authorization", "Bearer "+s.Token)
	}
	for i := 0; i < len(headers); i += 2 {
		if req.Header.Set(headers[i], headers[i+1]); headers[i] == "Host" {
			req.Host = headers[i+1]
		}
	}
	response, err := s.client.Do(req)
	if err == nil {
		defer response.Body.Close() //nolint:errcheck // it was only read
		reply.Body, err = io.ReadAll(response.Body)
	}
	if err != nil {
		s.t.Errorf("%s %s: %v", method, path, err)
		return reply
	}
	_ = json.Unmarshal(reply.Body, &reply) // not every reply is JSON, or has these fields
	reply.Status, reply.Header = response.StatusCode, response.Header
	return reply
}

// Ask posts to the query route. The options are further members of the request, as names and values in turn.
func (s *Server) Ask(sql string, options ...any) Reply {
	s.t.Helper()
	members := map[string]any{"sql": sql}
	for i := 0; i < len(options); i += 2 {
		members[options[i].(string)] = options[i+1]
	}
	body, err := json.Marshal(members)
	if err != nil {
		s.t.Error(err)
	}
	return s.Do(http.MethodPost, "/api/v1/query", body)
}

// Query is Ask for SQL that must succeed.
func (s *Server) Query(sql string, options ...any) Reply {
	s.t.Helper()
	return s.must(sql, s.Ask(sql, options...))
}

// Send posts events that must be accepted. The table may be followed by ?options.
func (s *Server) Send(table, events string) Reply {
	s.t.Helper()
	table, options, _ := strings.Cut(table, "?")
	return s.must("send to "+table, s.Do(http.MethodPost, "/api/v1/tables/"+table+"/events?"+options, []byte(events)))
}

func (s *Server) must(what string, reply Reply) Reply {
	s.t.Helper()
	if reply.Status != http.StatusOK {
		s.t.Errorf("%.300s: status %d: %.500s", what, reply.Status, reply.Body)
	}
	return reply
}
