package httpapi_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"math"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/varve-db/varve/internal/node/nodetest"
)

const protobuf = "application/x-protobuf"

// attributes spells keys and values in turn as OTLP does.
func attributes(pairs ...any) string {
	var list []string
	for pair := range slices.Chunk(pairs, 2) {
		value := fmt.Sprintf(`"stringValue":%q`, pair[1])
		switch pair[1].(type) {
		case int:
			value = fmt.Sprintf(`"intValue":"%d"`, pair[1])
		case float64:
			value = fmt.Sprintf(`"doubleValue":%v`, pair[1])
		case bool:
			value = fmt.Sprintf(`"boolValue":%v`, pair[1])
		}
		list = append(list, fmt.Sprintf(`{"key":%q,"value":{%s}}`, pair[0], value))
	}
	return `"attributes":[` + strings.Join(list, ",") + `]`
}

// otlpJSON returns a request of a signal, which is Logs, Spans or Metrics.
func otlpJSON(signal, resource string, records ...string) []byte {
	list := map[string]string{"Logs": "logRecords", "Spans": "spans", "Metrics": "metrics"}[signal]
	return fmt.Appendf(nil, `{"resource%s":[{"scope%[1]s":[{%q:[%s],"scope":{"name":"lib"}}],"resource":{%s}}]}`, signal, list, strings.Join(records, ","), resource)
}

func export(t *testing.T, s *nodetest.Server, path string, body []byte) {
	t.Helper()
	if reply := s.Do("POST", path, body, "Content-Type", "application/json"); reply.Status != 200 || string(reply.Body) != "{}\n" {
		t.Fatalf("%s: %d %s", path, reply.Status, reply.Body)
	}
}

// documented returns the queries on a page of the manual.
func documented(t *testing.T, page string, want int) (queries []string) {
	text, err := os.ReadFile("../../../docs/" + page)
	for _, block := range regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllSubmatch(text, -1) {
		queries = append(queries, string(block[1]))
	}
	if len(queries) != want {
		t.Fatalf("%s has %d queries, and the test knows %d: %v", page, len(queries), want, err)
	}
	return queries
}

// noon is the time of the servers that startAtNoon starts.
var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func startAtNoon(t *testing.T) *nodetest.Server {
	config := nodetest.Config(t)
	config.Now = func() time.Time { return noon }
	return nodetest.Start(t, t.TempDir(), config)
}

func logRequest(line string) []byte {
	return wireBytes(1, wireBytes(2, wireBytes(2, wireBytes(5, wireBytes(1, line)))))
}

func TestOTLPLogs(t *testing.T) {
	s := start(t)
	export(t, s, "/otlp/v1/logs", otlpJSON("Logs", attributes("service.name", "cart", "host.name", "h1", "region", "eu", "zone", "a"),
		`{"observedTimeUnixNano":"1700000000000000001","severityNumber":17,"traceId":"0AF7651916CD43DD8448EB211C80319C","body":{"stringValue":"took=5 ok=false"},`+
			attributes("region", "us", "zone", "a")+`}`))
	selects(t, s, documented(t, "otlp.md", 1)[0], `["cart","error","took=5 ok=false"]`)
	selects(t, s, `SELECT timestamp, host, took, region, resource.region, zone, field('resource.zone'), otel.scope.name FROM logs`,
		`["2023-11-14T22:13:20.000000001Z","h1",5,"us","eu","a",null,"lib"]`)

	reply := s.Do("POST", "/v1/logs?table=t", pack(t, "gzip", string(logRequest("packed"))), "Content-Type", protobuf, "Content-Encoding", "gzip")
	if reply.Status != 200 || len(reply.Body) > 0 || reply.Header.Get("Content-Type") != protobuf {
		t.Errorf("got %d %q %v", reply.Status, reply.Body, reply.Header)
	}
	selects(t, s, `SELECT message FROM t`, `["packed"]`)
}

func TestOTLPReplies(t *testing.T) {
	config := nodetest.Config(t)
	config.MaxRequestSize, config.MaxBacklog = 4096, 1
	s, good := nodetest.Start(t, t.TempDir(), config), logRequest("x")
	for _, c := range []struct {
		path, contentType, body string
		status                  int
		text                    string
	}{
		{"/v1/logs", protobuf, "", 200, ""},
		{"/v1/logs", "application/json; charset=utf-8", `{"resourceLogs":[]}`, 200, "{}"},
		{"/v1/logs", "application/json", `{"message":"x"}`, 200, `"errorMessage":"the request has no resourceLogs`},
		{"/v1/logs", protobuf, string(good) + string(good[:5]), 400, "\x08\x03\x12"},
		{"/v1/logs", protobuf, string(wireBytes(1, wireBytes(2, wireBytes(2, wireBytes(1, "a span's trace id"))))), 400, "not a request of OTLP logs"},
		{"/v1/logs", "application/json", string(otlpJSON("Spans", "", "{}")), 400, "send those to /v1/traces"},
		{"/v1/logs", "application/json", string(otlpJSON("Logs", "", "{}", "{")), 400, `{"code":3,"message":"line 1, column`},
		{"/v1/logs", "text/plain", "x", 415, "Content-Type"},
		{"/v1/logs", protobuf, string(logRequest(strings.Repeat("x", 5000))), 413, "--max-request-size"},
		{"/v1/metrics", "application/json", string(otlpJSON("Metrics", "", `{"name":"h","histogram":{"dataPoints":[{"bucketCounts":[1,2]}]}}`)), 200, `"rejectedDataPoints":"1"`},
		{"/v1/logs", protobuf, string(good), 200, ""},
		{"/v1/logs", protobuf, string(good), 503, "\x08\x0e\x12"},
	} {
		answered(t, s.Do("POST", c.path, []byte(c.body), "Content-Type", c.contentType), c.status, c.text)
	}
	selects(t, s, `SELECT count(*) FROM logs`, `[1]`)
	s.Query("VACUUM")
	answered(t, s.Do("POST", "/v1/logs", good, "Content-Type", protobuf), 200) // a retry is stored again
	selects(t, s, `SELECT count(*) FROM logs`, `[2]`)
}

const exportLogs = "/opentelemetry.proto.collector.logs.v1.LogsService/Export"

func framed(flag byte, message []byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{flag}, uint32(len(message))), message...)
}

// serveGRPC returns a function that calls a method for the table t, and gives the headers with the trailers, and the body.
func serveGRPC(t *testing.T, s *nodetest.Server) func(method, coding string, body []byte) (http.Header, string) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	served, transport := make(chan error), &http.Transport{Protocols: new(http.Protocols)}
	go func() { served <- s.OTLPService(listener).Serve(ctx, time.Second) }()
	t.Cleanup(func() { transport.CloseIdleConnections(); stop(); <-served })
	transport.Protocols.SetUnencryptedHTTP2(true)
	return func(method, coding string, body []byte) (http.Header, string) {
		req, _ := http.NewRequestWithContext(ctx, "POST", "http://"+listener.Addr().String()+method, bytes.NewReader(body))
		req.Header = http.Header{"Content-Type": {"application/grpc"}, "Grpc-Encoding": {coding}, "X-Varve-Table": {"t"}, "Authorization": {"Bearer " + s.Token}}
		response, err := transport.RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		body, _ = io.ReadAll(response.Body)
		_ = response.Body.Close()
		maps.Copy(response.Header, response.Trailer)
		return response.Header, string(body)
	}
}

func TestRulesOverGRPC(t *testing.T) {
	s := start(t)
	s.Query(`CREATE TABLE t () WITH (daily_quota = '1 events'); CREATE RULE quiet ON t WHERE search('noise') DO EXCLUDE; CREATE RULE secrets ON t DO REDACT password`)
	call := serveGRPC(t, s)
	for _, line := range []string{"noise", "password=hunter2", "over"} {
		header, body := call(exportLogs, "", framed(0, logRequest(line)))
		if header.Get("Grpc-Status") != "0" || strings.Contains(body, "quota") != (line == "over") || line == "noise" && len(body) != 5 {
			t.Errorf("%s gives %v %q", line, header, body)
		}
	}
	selects(t, s, `SELECT message FROM t`, `["password=[REDACTED]"]`)
	selects(t, s, `SELECT message, _rule FROM t$excluded ORDER BY 1`, `["noise","quiet"]`, `["over","quota"]`)
}

func TestRulesOverRemoteWrite(t *testing.T) {
	s := start(t)
	s.Query(`CREATE TABLE t () WITH (daily_quota = '2 events'); CREATE RULE quiet ON t WHERE name = 'noise' DO EXCLUDE; CREATE RULE secrets ON t DO REDACT email`)
	body := slices.Concat(series("__name__=noise email=a@b.c", 1), series("__name__=up email=a@b.c", 2, 3, 4))
	answered(t, s.Do("POST", "/api/v1/write?table=t", snappy.Encode(nil, body)), 204)
	selects(t, s, `SELECT name, email, sum(value) FROM t GROUP BY 1, 2`, `["up","[REDACTED]",5]`)
	selects(t, s, `SELECT name, email, _rule FROM t$excluded ORDER BY 1`, `["noise","[REDACTED]","quiet"]`, `["up","[REDACTED]","quota"]`)
}

func TestGRPCFraming(t *testing.T) {
	config := nodetest.Config(t)
	config.MaxRequestSize = 4096
	s := nodetest.Start(t, t.TempDir(), config)
	call, method := serveGRPC(t, s), exportLogs
	good := logRequest("x")
	for _, c := range []struct {
		method, coding string
		body           []byte
		status, text   string
	}{
		{method, "gzip", framed(0, good), "0", ""},
		{method, "zstd", framed(1, pack(t, "zstd", string(good))), "0", ""},
		{method, "", framed(0, nil), "0", ""},
		{method, "", framed(0, slices.Concat(good, good))[:5+len(good)], "3", "unexpected EOF"},
		{method, "", slices.Concat(framed(0, good), framed(0, good)), "3", "more than one"},
		{method, "", nil, "3", "does not start"},
		{method, "lz4", framed(1, good), "12", "lz4"},
		{method, "", framed(0, make([]byte, 5000)), "8", "--max-request-size"},
		{"/é", "", framed(0, good), "12", "%C3%A9"},
	} {
		header, _ := call(c.method, c.coding, c.body)
		if status := header.Get("Grpc-Status"); status != c.status || !strings.Contains(header.Get("Grpc-Message"), c.text) {
			t.Errorf("got %v, want %s with %q", header, c.status, c.text)
		}
	}
	wantRows(t, s, 2)
}

// series returns version 1 of a series that has a sample every 20 seconds, from a minute before noon.
func series(labels string, values ...float64) []byte {
	var parts [][]byte
	for _, label := range strings.Fields(labels) {
		name, value, _ := strings.Cut(label, "=")
		parts = append(parts, wireBytes(1, wireBytes(1, name), wireBytes(2, value)))
	}
	for i, value := range values {
		sample := protowire.AppendFixed64(protowire.AppendTag(nil, 1, protowire.Fixed64Type), math.Float64bits(value))
		parts = append(parts, wireBytes(2, sample, wireWord(2, uint64(noon.UnixMilli()+int64(i-3)*20_000))))
	}
	return wireBytes(1, parts...)
}

func TestRemoteWriteReplies(t *testing.T) {
	config := nodetest.Config(t)
	config.MaxBacklog = 3
	s, good := nodetest.Start(t, t.TempDir(), config), snappy.Encode(nil, series("__name__=up", 1, math.NaN()))
	reply := s.Do("POST", "/api/v1/write?table=t", good, "Content-Type", protobuf, "Content-Encoding", "snappy")
	if answered(t, reply, 204); reply.Header.Get("X-Prometheus-Remote-Write-Samples-Written") != "2" {
		t.Errorf("the headers are %v", reply.Header)
	}
	answered(t, s.Do("POST", "/api/v1/push?table=t", snappy.Encode(nil, slices.Concat(series("job=a", 1), series("__name__=b", 2)))), 400, "1 stored, 1 not", "__name__")
	answered(t, s.Do("POST", "/api/v1/write?table=t", good, "Content-Type", protobuf+";proto=io.prometheus.write.v2.Request"), 400, "other version")
	answered(t, s.Do("POST", "/api/v1/write?table=t", good, "Content-Type", protobuf+";proto=io.prometheus.write.v3.Request"), 415)
	answered(t, s.Do("POST", "/api/v1/write?table=t", good, "Content-Encoding", "br"), 415)
	answered(t, s.Do("POST", "/api/v1/write?table=t", series("__name__=up", 1)), 400, "could not be read")
	for range 2 {
		selects(t, s, `SELECT name, type, avg(value), sum(value) FILTER (WHERE value <> 'NaN') FROM t GROUP BY 1, 2 ORDER BY 1`, `["b","unknown",2,2]`, `["up","unknown","NaN",1]`)
		s.Query("VACUUM")
	}
	for _, status := range []int{204, 204, 204, 503} { // a retry is stored again, until the backlog is full
		answered(t, s.Do("POST", "/api/v1/write?table=t", good), status)
	}
	wantRows(t, s, 9)
}

func TestTheManualsQueriesOfMetrics(t *testing.T) {
	s := startAtNoon(t)
	answered(t, s.Do("POST", "/api/v1/write", snappy.Encode(nil, slices.Concat(
		series("__name__=http_requests_total code=200 instance=a", 100, 130, 160),
		series("__name__=http_requests_total code=200 instance=b", 500, 30, 60, math.Float64frombits(0x7ff0000000000002)),
		series("__name__=http_request_seconds_bucket le=0.1", 1000, 1090), series("__name__=http_request_seconds_bucket le=1", 1000, 1099),
		series("__name__=http_request_seconds_bucket le=+Inf", 1000, 1100),
	))), 204)
	point := func(ago time.Duration, members string) string {
		return fmt.Sprintf(`{"timeUnixNano":"%d",%s}`, noon.Add(-ago).UnixNano(), members)
	}
	export(t, s, "/v1/metrics", otlpJSON("Metrics", attributes("service.name", "cart"),
		`{"name":"http.server.request.duration","exponentialHistogram":{"aggregationTemporality":2,"dataPoints":[`+
			point(time.Minute, `"count":1000,"scale":1,"positive":{"offset":20,"bucketCounts":[1000]}`)+`,`+
			point(time.Second, `"count":1200,"scale":0,"positive":{"offset":8,"bucketCounts":[200,0,1000]}`)+`]}}`,
		`{"name":"db.client.operation.duration","histogram":{"aggregationTemporality":2,"dataPoints":[`+
			point(time.Minute, `"count":1,"explicitBounds":[0.1,0.5],"bucketCounts":[1,0,0]`)+`,`+
			point(time.Second, `"count":10,"explicitBounds":[0.1,0.5],"bucketCounts":[3,6,1]`)+`]}}`,
		`{"name":"gc","summary":{"dataPoints":[`+point(0, `"count":2,"sum":3,"quantileValues":[{"value":1},{"quantile":0.5,"value":2}],`+attributes("name", "young"))+`]}}`,
		`{"name":"queue","sum":{"aggregationTemporality":1,"dataPoints":[`+point(0, `"asInt":"-3"`)+`,`+point(0, `"flags":1`)+`]}}`,
	))
	queries := documented(t, "metrics.md", 4)
	for range 2 {
		selects(t, s, queries[0], `["2026-03-01T11:59:00Z","200",2]`)
		selects(t, s, "SELECT p99 BETWEEN 256 AND 512 FROM ("+queries[1]+") q", `[true]`)
		selects(t, s, queries[2], `[0.9]`)
		selects(t, s, queries[3], `[1]`)
		selects(t, s, `SELECT round(sketch_percentile(sketch, 0.5), 1), service FROM metrics WHERE count = 10`, `[0.3,"cart"]`)
		selects(t, s, `SELECT type, sum, quantiles, attributes.name FROM metrics WHERE name = 'gc'`, `["summary",3,{"0":1,"0.5":2},"young"]`)
		selects(t, s, `SELECT type, temporality, value, stale FROM metrics WHERE name = 'queue' ORDER BY stale`,
			`["updowncounter","delta",-3,false]`, `["updowncounter","delta",null,true]`)
		s.Query("VACUUM")
	}
}
