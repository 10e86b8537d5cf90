package demo

import (
	"encoding/json"
	"fmt"
	"math"
	"time"
)

const (
	statusBadGateway  = 502
	statusUnavailable = 503
	// poolPatience is how long payments waits for a connection, at each attempt.
	poolPatience = 1600 * time.Millisecond
)

// An origin is what a log line shares with the span in which it was written.
type origin struct {
	Service string `json:"service"`
	Region  string `json:"region"`
	Host    string `json:"host"`
	Version string `json:"version"`
	TraceID string `json:"trace_id,omitempty"`
	SpanID  string `json:"span_id,omitempty"`
}

type request struct {
	Method string `json:"method"`
	Route  string `json:"route"`
	Status int    `json:"status,omitempty"`
}

type logLine struct {
	Timestamp time.Time `json:"timestamp"`
	Level     string    `json:"level"`
	Message   string    `json:"message"`
	origin
	HTTP   request `json:"http,omitzero"`
	Millis float64 `json:"duration_ms,omitempty"`
	UserID int     `json:"user_id,omitempty"`
}

// A span has the fields that one sent in OTLP gets.
type span struct {
	Timestamp time.Time `json:"timestamp"`
	Name      string    `json:"name"`
	origin
	Parent        string  `json:"parent_span_id,omitempty"`
	Kind          string  `json:"kind"`
	Status        string  `json:"status"`
	StatusMessage string  `json:"status_message,omitempty"`
	Millis        float64 `json:"duration_ms"`
	HTTP          request `json:"http,omitzero"`
}

type records struct {
	logs  []logLine
	spans []span
}

func ndjson[T logLine | span](rows []T) (data []byte) {
	for _, row := range rows {
		encoded, _ := json.Marshal(row) // its fields all have a JSON form
		data = append(append(data, encoded...), '\n')
	}
	return data
}

// A trace is one request on its way through the services. now moves on as they work.
type trace struct {
	*shop
	out        *records
	id, region string
	user       int
	now        time.Time
}

// spend lets about this many milliseconds pass.
func (t *trace) spend(millis float64) {
	t.now = t.now.Add(time.Duration(1000*millis*math.Exp(0.5*t.random.NormFloat64())) * time.Microsecond)
}

func (t *trace) begin(name, kind, parent string, where origin) span {
	where.TraceID, where.SpanID = t.id, fmt.Sprintf("%016x", t.random.Uint64())
	return span{Timestamp: t.now, Name: name, origin: where, Parent: parent, Kind: kind, Status: "unset"}
}

func (t *trace) end(s *span, failure string) {
	if s.Millis = float64(t.now.Sub(s.Timestamp).Microseconds()) / 1000; failure != "" {
		s.Status, s.StatusMessage = "error", failure
	}
	t.out.spans = append(t.out.spans, *s)
}

func (t *trace) log(in *span, level, message string) {
	t.out.logs = append(t.out.logs, logLine{t.now, level, message, in.origin, in.HTTP, in.Millis, t.user})
}

// serve makes a call, and returns its HTTP status.
func (t *trace) serve(c *call, parent string) int {
	where := origin{Service: c.service, Region: t.region, Version: c.version, Host: fmt.Sprintf("%s-%s-%d", c.service, t.region, 1+t.random.IntN(3))}
	if c == charge && t.region == badRegion && !t.now.Before(t.incident) && t.now.Before(t.incident.Add(incidentLength)) {
		where.Version = badVersion
	}
	s := t.begin(c.method+" "+c.route, "server", parent, where)
	s.HTTP = request{Method: c.method, Route: c.route}
	status, message := t.work(c, &s)
	level, failure := "info", ""
	if s.HTTP.Status = status; status >= 500 {
		level, failure = "error", message
	} else if status >= 400 {
		level = "warn"
	}
	t.end(&s, failure)
	t.log(&s, level, message)
	return status
}

func (t *trace) work(c *call, s *span) (status int, message string) {
	r := t.random
	for _, inner := range c.calls {
		if t.spend(0.8); t.serve(inner, s.SpanID) == statusUnavailable {
			t.spend(2)
			return statusBadGateway, fmt.Sprintf("%s failed: %s answered %d", c.service, inner.service, statusUnavailable)
		}
	}
	if s.Version == badVersion && !t.waitForConnection(s) {
		return statusUnavailable, says("timed out waiting for a database connection: pool exhausted, %d waiting", 80)(r)
	}
	if c.statement != "" {
		t.spend(1)
		query := t.begin(c.statement, "client", s.SpanID, s.origin)
		t.spend(8)
		t.end(&query, "")
	}
	t.spend(c.millis)
	switch luck := r.Float64(); {
	case c == login && luck < 0.08:
		return 401, says("failed password from 198.51.100.%d", 254)(r)
	case c == product && luck < 0.02:
		return 404, says("no product %d", 900000)(r)
	case luck > 0.999:
		return 500, says("connection reset by peer 10.0.%d.%d:5432", 8, 254)(r)
	}
	return 200, c.message(r)
}

func (t *trace) waitForConnection(s *span) bool {
	for attempt := 1; attempt <= attempts; attempt++ {
		t.spend(15)
		wait := t.begin("db.pool.acquire", "internal", s.SpanID, s.origin)
		if t.random.Float64() < 0.05 {
			t.spend(400)
			t.end(&wait, "")
			return true
		}
		t.now = t.now.Add(poolPatience)
		t.end(&wait, "all 5 connections are in use")
		t.log(s, "warn", fmt.Sprintf("no free database connection after %d ms, attempt %d of %d", poolPatience.Milliseconds(), attempt, attempts))
		t.spend(1)
	}
	return false
}
