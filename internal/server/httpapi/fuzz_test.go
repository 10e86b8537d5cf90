package httpapi_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/server/httpapi"
)

// A hastyClient hangs up on a reply that is streamed, or long.
type hastyClient struct {
	*httptest.ResponseRecorder
	hangUp func()
}

func (c hastyClient) Write(p []byte) (int, error) {
	if c.Body.Len() > 1<<20 {
		c.hangUp()
		return 0, io.ErrClosedPipe
	}
	return c.ResponseRecorder.Write(p)
}

func (c hastyClient) Flush()                         { c.hangUp() }
func (hastyClient) SetReadDeadline(time.Time) error  { return nil }
func (hastyClient) SetWriteDeadline(time.Time) error { return nil }

func addRequests(f *testing.F) {
	const bearer, asJSON = "Authorization: Bearer TOKEN\n", "Content-Type: application/json\n"
	const oneLog = "\x0a\x0b\x12\x09\x12\x07\x2a\x05\x0a\x03abc" // in OTLP's protobuf
	for route := range httpapi.Routes() {
		f.Add(strings.NewReplacer("{table}", "t", "{id}", "a1", "{", "", "}", "").Replace(route), bearer, "{}")
	}
	for _, request := range [][3]string{
		{"POST /api/v1/query", bearer + "Accept: text/csv;q=0.5, application/x-ndjson", `{"sql":"SELECT $1, $2, n FROM t","params":[1.5,{"a":[]}],"version":1,"cache":false}`},
		{"POST /api/v1/query", bearer + "Accept: application/parquet", `{"sql":"SELECT * FROM t","rollups":false}`},
		{"POST /api/v1/query", bearer, `{"sql":"SELECT n FROM t ORDER BY n","page_size":1,"cursor":"eyJxIjoxLCJ2IjoxLCJyIjoxLCJ0IjoxLCJ5IjoyLCJrIjoiMSJ9"}`},
		{"POST /api/v1/tables/u/events?format=csv&separator=%3B&header=1&decimal=,&text_columns=a&timezone=%2B02:00&date_order=dmy&first_line=3&strict", bearer + "Idempotency-Key: k", "a;date\n1;01/02/2026"},
		{"POST /api/v1/tables/u/events?pattern=(?P<a>.)&year=2020&time_field=a&records=none", bearer + "Content-Encoding: identity", "x"},
		{"GET /api/v1/tables/t/tail?where=n>1&last=5&excluded=false", bearer + "Last-Event-ID: 1", ""},
		{"GET /api/v1/tables/t/tail?since=1h", bearer + "Origin: http://localhost\nX-Varve-Tenant: default", ""},
		{`GET /api/traces?service=s&operation=o&start=0&end=2000000000000000&minDuration=1ms&maxDuration=1h&limit=5&tags={"error":"false"}&tag=a:1`, bearer, ""},
		{"GET /api/traces?traceID=a1&traceID=B2", bearer + "X-Varve-Table: spans", ""},
		{"GET /api/dependencies?endTs=2000000000000&lookback=2000000000000", bearer, ""},
		{"GET /api/v3/operations?service=s&span_kind=server", bearer, ""},
		{"GET /api/v1/backup/fragments/f?offset=0&length=1&tenant=default", bearer, ""},
		{"POST /api/v1/tokens", bearer, `{"name":"n","scopes":["read"],"priority":"low"}`},
		{"POST /i/_bulk?table=u", "Authorization: Basic dTpw", "{\"index\":{\"_id\":\"1\"}}\n{}\n"},
		{"POST /i/_bulk", "Authorization: ApiKey TOKEN", "{\"index\":{\"_id\":\"1\"}}\n{}\n{\"delete\":{}}\n"},
		{"POST /services/collector/raw?host=h&sourcetype=s&time=1", "Authorization: Splunk TOKEN", "a\nb"},
		{"POST /api/v2/logs?ddtags=a:b&service=s", "Dd-Api-Key: TOKEN\n" + asJSON, `[{"message":"m"}]`},
		{"POST /loki/api/v1/push", bearer + asJSON + "X-Scope-OrgID: default", `{"streams":[{"stream":{"a":"b"},"values":[["1","m"]]}]}`},
		{"POST /api/v1/write", bearer + "Content-Type: application/x-protobuf;proto=io.prometheus.write.v2.Request", "\x00"},
		{"POST /v1/logs", bearer, oneLog},
		{"POST /opentelemetry.proto.collector.logs.v1.LogsService/Export", bearer + "Content-Type: application/grpc", string(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(oneLog)))) + oneLog},
		{"POST /opentelemetry.proto.collector.trace.v1.TraceService/Export", bearer + "Content-Type: application/grpc\nGrpc-Encoding: deflate", "\x01\x00\x00\x00\x02\x03\x00"},
	} {
		f.Add(request[0], request[1], request[2])
	}
}

// FuzzRequest holds both servers to answering anything, in the form that they name, and never with an internal error.
func FuzzRequest(f *testing.F) {
	addRequests(f)
	config := nodetest.Config(f)
	config.Log = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})) // which has the stack of a panic
	config.Memory, config.MaxRequestSize, config.MaxQueryTime = 256<<20, 1<<20, time.Second
	config.MaxBacklog = 200 // so tables stay small
	s := nodetest.Start(f, f.TempDir(), config).As("default", access.Admin)
	s.Send("t", "{\"n\":1}\n{\"n\":2,\"s\":\"=x\"}")
	s.Send("spans", `{"trace_id":"000000000000000000000000000000a1","span_id":"01","service":"s","name":"o","kind":"server","duration_ms":2,"a":1,"events":[{"name":"e"}]}`)
	api := &httpapi.API{Access: s.Access, Storage: s.Storage, Writer: s.Writer, Runner: s.Runner, Tails: s.Tails, Metrics: prometheus.NewRegistry(), Log: config.Log, MaxConnections: 8}
	routes := api.Server().Handler
	calls, _ := api.GRPCServer()

	f.Fuzz(func(t *testing.T, line, headers, body string) {
		head := line + " HTTP/1.1\nHost: localhost\n" + strings.ReplaceAll(headers, "TOKEN", s.Token) + "\n\n"
		r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(head)))
		if err != nil {
			return // no handler would see it
		}
		ctx, hangUp := context.WithTimeout(t.Context(), time.Minute)
		defer hangUp()
		r.Body, r.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
		handler, reply := routes, hastyClient{httptest.NewRecorder(), hangUp}
		if strings.HasPrefix(r.URL.Path, "/opentelemetry") {
			handler, r.ProtoMajor = calls.Handler, 2
		}
		defer func() {
			if cause := recover(); cause != nil && (cause != http.ErrAbortHandler || bytes.Contains(reply.Body.Bytes(), []byte("internal error"))) { //nolint:errorlint // it is the very value
				panic(cause)
			}
		}()
		handler.ServeHTTP(reply, r.WithContext(ctx))

		header := reply.Header()
		switch whole := ctx.Err() == nil && r.Method != http.MethodHead; {
		case ctx.Err() == context.DeadlineExceeded:
			t.Error("the request hung")
		case reply.Code == http.StatusInternalServerError || header.Get("Grpc-Status") == "13":
			t.Errorf("an internal error: %s%s", reply.Body, header.Get("Grpc-Message"))
		case reply.Code == http.StatusServiceUnavailable && header.Get("Retry-After") == "":
			t.Errorf("a 503 without Retry-After: %s", reply.Body)
		case header.Get("Content-Type") == "application/grpc" && header.Get("Grpc-Status") == "":
			t.Error("a call has no status")
		case whole && header.Get("Content-Type") == "application/json" && !json.Valid(reply.Body.Bytes()):
			t.Errorf("the reply is not JSON: %s", reply.Body)
		case s.Root.Memory.Used() != 0 || s.Root.Slots.Used() != 0:
			t.Errorf("%d bytes and %d places are still held", s.Root.Memory.Used(), s.Root.Slots.Used())
		}
	})
}
