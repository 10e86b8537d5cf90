package httpapi_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/node/nodetest"
)

const firstTrace = "0af7651916cd43dd8448eb211c80319c"

// span returns one that started some seconds before noon and took some milliseconds. Ids are padded.
func span(trace string, id, parent int, name string, ago, took int, more ...string) string {
	start := noon.Add(-time.Duration(ago) * time.Second)
	return fmt.Sprintf(`{"traceId":"%032s","spanId":"%016x","parentSpanId":"%016x","name":%q,"startTimeUnixNano":"%d","endTimeUnixNano":"%d"%s}`,
		trace, id, parent, name, start.UnixNano(), start.Add(time.Duration(took)*time.Millisecond).UnixNano(), strings.Join(append([]string{""}, more...), ","))
}

func startWithTraces(t *testing.T) *nodetest.Server {
	s := startAtNoon(t)
	export(t, s, "/v1/traces", otlpJSON("Spans", attributes("service.name", "web"),
		span(firstTrace, 1, 0, "GET /", 30, 500, `"kind":2`), span("b", 3, 0, "GET /", 20, 500, `"kind":2`, attributes("code", "n/a")), span("c", 4, 0, "it's", 10, 1)))
	export(t, s, "/v1/traces", otlpJSON("Spans", attributes("service.name", "cart", "host.name", "h1", "k8s.pod.name", "p1"),
		span(firstTrace, 2, 1, "add", 29, 250, `"kind":2`, `"status":{"code":2,"message":"full"}`, attributes("code", 507, "name", "x", "ratio", 0.5, "hit", true, "k8s.pod.name", "p2"),
			`"events":[{"timeUnixNano":"1772366371100000000","name":"exception",`+attributes("exception.type", "Full")+`}]`,
			`"links":[{"traceId":"0000000000000000000000000000000b","spanId":"0000000000000003"}]`)))
	return s
}

func TestTheManualsQueriesOfSpans(t *testing.T) {
	s, queries := startWithTraces(t), documented(t, "traces.md", 3)
	selects(t, s, queries[0], `["web","GET /",500]`, `["cart","add",250]`)
	selects(t, s, queries[1], `["web","GET /",0,500]`, `["cart","add",1,250]`)
	selects(t, s, queries[2], `["cart","Full",1]`)
}

func TestJaegerLists(t *testing.T) {
	empty, s := start(t), startWithTraces(t)
	for path, want := range map[string]string{
		"/api/services":                                        `"data":["cart","web"]`,
		"/api/services/web/operations":                         `"data":["GET /","it's"]`,
		"/api/services/a%2Fb/operations":                       `"data":[]`,
		"/api/v3/services":                                     `{"services":["cart","web"]}`,
		"/api/v3/operations?service=web&spanKind=server":       `{"operations":[{"name":"GET /","spanKind":"server"}]}`,
		"/api/dependencies":                                    `"data":[{"parent":"web","child":"cart","callCount":1}]`,
		"/api/dependencies?endTs=1772366400000&lookback=25000": `"data":[]`,
		"/api/traces?table=none":                               `"data":[]`,
	} {
		answered(t, s.Do("GET", path, nil), 200, want)
		answered(t, empty.Do("GET", path, nil), 200, `":[]`)
	}
	s.Send("other", `{"trace_id":7,"service":true,"events":"x"}`)
	answered(t, s.Do("GET", "/api/services?table=other", nil), 200, `["true"]`)
	for path, want := range map[string]string{
		"/api/traces/xyz": "hex digits", "/api/traces?limit=1501": "limit must be", "/api/traces?minDuration=5": "such as 250ms", "/api/traces?tags=a": "JSON object",
		"/api/traces?start=yesterday": "microseconds", `/api/services?table=a"b`: "cannot name a table", "/api/traces?" + strings.Repeat("&tag=a:b", 33): "32 tags",
	} {
		answered(t, s.Do("GET", path, nil), 400, `"code":400`, want)
	}
	answered(t, s.Do("GET", "/api/traces/ff", nil), 404, `"msg":"trace not found"`)
	answered(t, empty.Do("GET", "/api/v3/traces/ff", nil), 404, `"httpCode":404`)
}

func TestJaegerTrace(t *testing.T) {
	s := startWithTraces(t)
	export(t, s, "/v1/traces", otlpJSON("Spans", attributes("service.name", "web"), span(firstTrace, 1, 0, "GET /", 30, 500, `"kind":2`))) // a retry
	reply := s.Do("GET", "/api/traces/"+strings.ToUpper(firstTrace[1:])+"?start=1&end=2", nil)
	answered(t, reply, 200, `"startTime":1772366371000000`, `"duration":250000`, `"operationName":"add"`, `"processID":"p2"`,
		`"references":[{"refType":"CHILD_OF","spanID":"0000000000000001","traceID":"`+firstTrace+`"},{"refType":"FOLLOWS_FROM","spanID":"0000000000000003"`,
		`{"key":"code","type":"int64","value":507},{"key":"hit","type":"bool","value":true},{"key":"k8s.pod.name","type":"string","value":"p2"},{"key":"name","type":"string","value":"x"}`,
		`{"key":"ratio","type":"float64","value":0.5},{"key":"error","type":"bool","value":true},{"key":"span.kind","type":"string","value":"server"}`,
		`"logs":[{"fields":[{"key":"event","type":"string","value":"exception"},{"key":"exception.type","type":"string","value":"Full"}],"timestamp":1772366371100000}]`,
		`"p2":{"serviceName":"cart","tags":[{"key":"host.name","type":"string","value":"h1"},{"key":"k8s.pod.name","type":"string","value":"p1"}]}`)
	if n := strings.Count(string(reply.Body), "operationName"); n != 2 {
		t.Errorf("the trace has %d spans", n)
	}

	// What version 3 gives is OTLP, and stores the same spans again.
	var v3 struct{ Result json.RawMessage }
	if err := json.Unmarshal(s.Do("GET", "/api/v3/traces/"+firstTrace, nil).Body, &v3); err != nil {
		t.Fatal(err)
	}
	export(t, s, "/v1/traces?table=again", v3.Result)
	const events = `SELECT DISTINCT _event FROM %s WHERE trace_id = '` + firstTrace + `' ORDER BY 1`
	selects(t, s, fmt.Sprintf(events, "again"), s.Query(fmt.Sprintf(events, "spans")).Lines())
}

func TestJaegerSearch(t *testing.T) {
	s := startWithTraces(t)
	var crowd []string // more spans than the first look of a search for two traces takes
	for i := range 50 {
		crowd = append(crowd, span("d", 10+i, 0, "poll", 1, 1))
	}
	export(t, s, "/v1/traces", otlpJSON("Spans", "", crowd...))
	for query, want := range map[string]string{
		"": "d50 c1 b1 a2", "limit=2": "d50 c1", "service=cart": "a2", "service=unknown_service": "d50", "operation=it's": "c1", "service=web&operation=add": "",
		"minDuration=250ms&maxDuration=0.25s": "a2", "start=1772366380000000&end=1772366390000000": "c1 b1", "traceID=b&traceID=c&traceID=b": "b1 c1",
		`tags={"error":"true"}`: "a2", `service=cart&tags={"error":false}`: "", `tags={"code":"507","hit":"true"}`: "a2", "tag=code:n/a": "b1", "tag=name:x": "a2",
		"tag=k8s.pod.name:p1": "a2", "tag=span.kind:server": "b1 a2", "tag=otel.status_code:ERROR": "a2", "tag=ratio:0.5": "a2", "tag=');--:'": "",
	} {
		var found struct {
			Data []struct {
				TraceID string
				Spans   []any
			}
		}
		reply := s.Do("GET", "/api/traces?"+strings.NewReplacer("%3D", "=", "%26", "&").Replace(url.QueryEscape(query)), nil)
		var got []string
		err := json.Unmarshal(reply.Body, &found)
		for _, trace := range found.Data {
			got = append(got, fmt.Sprint(strings.TrimLeft(trace.TraceID, "0")[:1], len(trace.Spans)))
		}
		if err != nil || reply.Status != 200 || strings.Join(got, " ") != want {
			t.Errorf("%s gives %v, want %s: %.200s", query, got, want, reply.Body)
		}
	}
}

func TestATraceIsFoundThroughTheFilters(t *testing.T) {
	const requests, each = 8, 200
	config := nodetest.Config(t)
	config.FragmentRows = 4 * each
	s := nodetest.Start(t, t.TempDir(), config)
	id := func(n int) string { return fmt.Sprintf("%016x%016x", uint64(n)*0x9e3779b97f4a7c15, n) }
	for i := range requests {
		var spans []string
		for n := i * each; n < (i+1)*each; n++ {
			spans = append(spans, span(id(n/(1+i%2*2)+i*1e6), n+1, 0, "op", n, 1)) // with and without a dictionary
		}
		export(t, s, "/v1/traces", otlpJSON("Spans", "", spans...))
	}
	for _, stage := range []string{"fresh", "compacted"} {
		reply := s.Query(`SELECT span_id FROM spans WHERE field('trace_id')::text = $1`, "params", []string{id(5)})
		if len(reply.Rows) != 1 || reply.Stats.Fragments > 1 || reply.Stats.FragmentsPruned == 0 {
			t.Errorf("%s: %s", stage, reply.Body)
		}
		s.Query("VACUUM")
	}
}
