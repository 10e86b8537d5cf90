// Command genspans writes requests of OTLP spans to standard output, each after its length in four big-endian bytes.
//
// Traces have 2 to 18 spans across several services. As behind a Collector, a request has the
// spans of one service, so a trace is spread over several requests. The same flags give the same bytes.
package main

import (
	"bufio"
	"encoding/binary"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"

	common "go.opentelemetry.io/proto/otlp/common/v1"
	resource "go.opentelemetry.io/proto/otlp/resource/v1"
	trace "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

const (
	services = 12
	start    = 1796083200e9
	spacing  = 3e6 // nanoseconds between traces
)

func text(key, value string) *common.KeyValue {
	return &common.KeyValue{Key: key, Value: &common.AnyValue{Value: &common.AnyValue_StringValue{StringValue: value}}}
}

func number(key string, value int) *common.KeyValue {
	return &common.KeyValue{Key: key, Value: &common.AnyValue{Value: &common.AnyValue_IntValue{IntValue: int64(value)}}}
}

func newID(random *rand.Rand, size int) (id []byte) {
	for len(id) < size {
		id = binary.BigEndian.AppendUint64(id, random.Uint64())
	}
	return id
}

func newSpan(random *rand.Rand, parent *trace.Span) *trace.Span {
	route := fmt.Sprint("/api/resource", random.IntN(30), "/{id}")
	length := parent.EndTimeUnixNano - parent.StartTimeUnixNano
	began := parent.StartTimeUnixNano + random.Uint64N(length/2+1)
	span := &trace.Span{
		TraceId: parent.TraceId, SpanId: newID(random, 8), ParentSpanId: parent.SpanId, Name: "GET " + route, Kind: trace.Span_SpanKind(1 + random.IntN(3)),
		StartTimeUnixNano: began, EndTimeUnixNano: began + random.Uint64N(length/2+1),
	}
	status := 200
	if random.IntN(100) == 0 {
		status, span.Status = 500, &trace.Status{Code: trace.Status_STATUS_CODE_ERROR, Message: "upstream timed out"}
		span.Events = []*trace.Span_Event{{TimeUnixNano: began, Name: "exception", Attributes: []*common.KeyValue{text("exception.type", "Timeout")}}}
	}
	span.Attributes = []*common.KeyValue{
		text("http.request.method", "GET"), text("http.route", route), number("http.response.status_code", status),
		text("url.path", fmt.Sprint(route[:len(route)-4], random.IntN(1e6))), number("user.id", random.IntN(1e5)),
		text("client.address", fmt.Sprint("10.0.", random.IntN(16), ".", random.IntN(256))),
	}
	return span
}

func request(service int, spans []*trace.Span) []byte {
	name := fmt.Sprint("service-", service)
	data, err := proto.Marshal(&trace.TracesData{ResourceSpans: []*trace.ResourceSpans{{
		Resource: &resource.Resource{Attributes: []*common.KeyValue{
			text("service.name", name), text("service.version", "1.4.2"), text("host.name", name+".internal"), text("deployment.environment.name", "production"),
		}},
		ScopeSpans: []*trace.ScopeSpans{{Scope: &common.InstrumentationScope{Name: "http"}, Spans: spans}},
	}}})
	if err != nil {
		log.Fatal(err)
	}
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...)
}

func main() {
	total := flag.Int("spans", 1_000_000, "how many spans to write")
	batch := flag.Int("batch", 8192, "spans in a request")
	samples := flag.Int("samples", 200, "about how many traces to name on standard error, each with its number of spans")
	flag.Parse()
	random, out := rand.New(rand.NewPCG(1, 2)), bufio.NewWriter(os.Stdout)
	var waiting [services][]*trace.Span
	flush := func(service int) {
		_, _ = out.Write(request(service, waiting[service])) // Flush reports an error
		waiting[service] = nil
	}
	for n, made := 0, 0; made < *total; n++ {
		began := uint64(start + spacing*n)
		root := newSpan(random, &trace.Span{TraceId: newID(random, 16), StartTimeUnixNano: began, EndTimeUnixNano: began + 2e9})
		spans := []*trace.Span{root}
		for size := min(2+random.IntN(17), *total-made); len(spans) < size; {
			spans = append(spans, newSpan(random, spans[random.IntN(len(spans))]))
		}
		for _, span := range spans {
			service := random.IntN(services)
			if waiting[service] = append(waiting[service], span); len(waiting[service]) == *batch {
				flush(service)
			}
		}
		if made += len(spans); n%(*total/10 / *samples + 1) == 0 {
			fmt.Fprintf(os.Stderr, "%x %d\n", root.TraceId, len(spans))
		}
	}
	for service := range waiting {
		flush(service)
	}
	if err := out.Flush(); err != nil {
		log.Fatal(err)
	}
}
