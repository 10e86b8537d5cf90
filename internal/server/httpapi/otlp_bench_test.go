package httpapi_test

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"regexp"
	"testing"

	common "go.opentelemetry.io/proto/otlp/common/v1"
	logs "go.opentelemetry.io/proto/otlp/logs/v1"
	metrics "go.opentelemetry.io/proto/otlp/metrics/v1"
	resource "go.opentelemetry.io/proto/otlp/resource/v1"
	trace "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/varve-db/varve/internal/node/nodetest"
)

// otlpRequests returns a request of each signal, with this many records from each of eight services.
func otlpRequests(each int) map[string]proto.Message {
	r := rand.New(rand.NewPCG(1, 2))
	text := func(format string, args ...any) *common.AnyValue {
		return &common.AnyValue{Value: &common.AnyValue_StringValue{StringValue: fmt.Sprintf(format, args...)}}
	}
	id := func(size int) []byte {
		return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, r.Uint64()), r.Uint64())[:size]
	}
	l, t, m := new(logs.LogsData), new(trace.TracesData), new(metrics.MetricsData)
	for service := range 8 {
		source := &resource.Resource{Attributes: []*common.KeyValue{
			{Key: "service.name", Value: text("service-%d", service)}, {Key: "host.name", Value: text("host-%d", service)}, {Key: "cloud.region", Value: text("eu-1")},
		}}
		records, spans, points := new(logs.ScopeLogs), new(trace.ScopeSpans), new(metrics.Gauge)
		for i := range each {
			at := uint64(noon.UnixNano()) + uint64(i)*1e6 + r.Uint64N(1e6)
			attributes := []*common.KeyValue{
				{Key: "http.request.method", Value: text("GET")}, {Key: "http.route", Value: text("/api/resource%d", r.IntN(30))},
				{Key: "http.response.status_code", Value: &common.AnyValue{Value: &common.AnyValue_IntValue{IntValue: 200 + 100*r.Int64N(4)}}},
				{Key: "user.id", Value: text("u%d", r.IntN(1e4))},
			}
			records.LogRecords = append(records.LogRecords, &logs.LogRecord{
				TimeUnixNano: at, SeverityNumber: 9, SeverityText: "INFO", TraceId: id(16), SpanId: id(8), Attributes: attributes,
				Body: text("Served order %d from the cache in %d ms for 10.0.%d.%d", r.IntN(1e7), r.IntN(500), r.IntN(16), r.IntN(256)),
			})
			spans.Spans = append(spans.Spans, &trace.Span{
				TraceId: id(16), SpanId: id(8), ParentSpanId: id(8), Name: "GET /api", Kind: 2, StartTimeUnixNano: at, EndTimeUnixNano: at + r.Uint64N(1e9), Attributes: attributes,
			})
			points.DataPoints = append(points.DataPoints, &metrics.NumberDataPoint{TimeUnixNano: at, Value: &metrics.NumberDataPoint_AsInt{AsInt: r.Int64N(1e6)}, Attributes: attributes})
		}
		l.ResourceLogs = append(l.ResourceLogs, &logs.ResourceLogs{Resource: source, ScopeLogs: []*logs.ScopeLogs{records}})
		t.ResourceSpans = append(t.ResourceSpans, &trace.ResourceSpans{Resource: source, ScopeSpans: []*trace.ScopeSpans{spans}})
		m.ResourceMetrics = append(m.ResourceMetrics, &metrics.ResourceMetrics{Resource: source, ScopeMetrics: []*metrics.ScopeMetrics{
			{Metrics: []*metrics.Metric{{Name: "http.server.active_requests", Data: &metrics.Metric_Gauge{Gauge: points}}}},
		}})
	}
	return map[string]proto.Message{"logs": l, "traces": t, "metrics": m}
}

var base64ID = regexp.MustCompile(`Id": ?"[^"]*`)

// BenchmarkOTLP sends requests of a Collector's usual size. The NDJSON is the rows that the OTLP stores.
func BenchmarkOTLP(b *testing.B) {
	const events = 8192
	requests := otlpRequests(events / 8)
	for _, signal := range []string{"logs", "traces", "metrics"} {
		config := nodetest.Config(b)
		config.MaxBacklog = 1 << 30
		s, path := nodetest.Start(b, b.TempDir(), config), "/v1/"+signal+"?table=t"
		packed, _ := proto.Marshal(requests[signal])
		spelled, _ := protojson.MarshalOptions{UseEnumNumbers: true}.Marshal(requests[signal])
		spelled = base64ID.ReplaceAllFunc(spelled, func(member []byte) []byte {
			id, _ := base64.StdEncoding.AppendDecode(nil, member[bytes.LastIndexByte(member, '"')+1:])
			return fmt.Appendf(nil, `Id":"%x`, id)
		})
		s.Do("POST", path, packed)
		rows := s.Do("POST", query, []byte(`{"sql":"SELECT * FROM t"}`), "Accept", "application/x-ndjson").Body
		if n := bytes.Count(rows, []byte("\n")); n != events {
			b.Fatalf("%d events were stored", n)
		}
		for _, form := range []struct {
			name, path, contentType string
			body                    []byte
		}{
			{"ndjson", "/api/v1/tables/t/events", "application/x-ndjson", rows}, {"protobuf", path, protobuf, packed}, {"json", path, "application/json", spelled},
		} {
			b.Run(signal+"/"+form.name, func(b *testing.B) {
				b.SetBytes(int64(len(form.body)))
				for b.Loop() {
					if reply := s.Do("POST", form.path, form.body, "Content-Type", form.contentType); reply.Status != 200 {
						b.Fatalf("%d %s", reply.Status, reply.Body)
					}
				}
				b.ReportMetric(float64(events*b.N)/b.Elapsed().Seconds(), "events/s")
			})
		}
	}
}
