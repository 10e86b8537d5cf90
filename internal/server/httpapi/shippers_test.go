package httpapi_test

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zlib"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/varve-db/varve/internal/node/nodetest"
)

const lokiPush, datadogLogs, hecEvents = "/loki/api/v1/push", "/api/v2/logs", "/services/collector/event"

func wireBytes[T string | []byte](number protowire.Number, parts ...T) []byte {
	var content []byte
	for _, part := range parts {
		content = append(content, part...)
	}
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), content)
}

func wireWord(number protowire.Number, word uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), word)
}

func lokiEntry(seconds uint64, line string, metadata ...[]byte) []byte {
	return wireBytes(2, wireBytes(1, wireWord(1, seconds), wireWord(2, 5)), wireBytes(2, line), slices.Concat(metadata...))
}

func deflated(t *testing.T, withHeader bool, text string) []byte {
	var packed bytes.Buffer
	var w io.WriteCloser = zlib.NewWriter(&packed)
	if !withHeader {
		w, _ = flate.NewWriter(&packed, flate.DefaultCompression) // only the level can fail
	}
	if _, err := io.WriteString(w, text); err != nil || w.Close() != nil {
		t.Fatal("cannot compress")
	}
	return packed.Bytes()
}

func TestLokiProtobuf(t *testing.T) {
	s := start(t)
	request := slices.Concat(
		wireBytes(1, wireBytes(1, `{service_name="cart", "k8s.pod"="a\"b\n", code="200"}`), wireWord(3, 99),
			lokiEntry(1767323045, "level=warn code=500 took=1.5", wireBytes(3, wireBytes(1, "trace_id"), wireBytes(2, "ab12"))),
			lokiEntry(1767323046, "caf\xe9")),
		wireBytes(1, lokiEntry(1767323047, "labels last"), wireBytes(1, `{job="x"`)))
	packed := snappy.Encode(nil, request)
	answered(t, s.Do("POST", lokiPush, packed, "Content-Type", "application/x-protobuf", "X-Scope-OrgID", "team-a"), 204)
	selects(t, s, `SELECT timestamp, message, level, service, k8s.pod, code, code_extracted, took, trace_id, _labels FROM logs ORDER BY 1`,
		`["2026-01-02T03:04:05.000000005Z","level=warn code=500 took=1.5","warn","cart","a\"b\n","200",500,1.5,"ab12",null]`,
		`["2026-01-02T03:04:06.000000005Z","café",null,"cart","a\"b\n","200",null,null,null,null]`,
		`["2026-01-02T03:04:07.000000005Z","labels last",null,null,null,null,null,null,null,"{job=\"x\""]`)

	answered(t, s.Do("POST", lokiPush+"?table=t", packed, "Content-Encoding", "snappy"), 204)
	answered(t, s.Do("POST", lokiPush+"?table=t", pack(t, "gzip", string(packed)), "Content-Encoding", "gzip"), 204)
	answered(t, s.Do("POST", lokiPush+"?table=t", snappy.Encode(nil, request[:len(request)-1])), 400, "PushRequest")
	answered(t, s.Do("POST", lokiPush+"?table=t", []byte(`{"streams":[]}`)), 400, "Content-Type: application/json")
	answered(t, s.Do("POST", lokiPush+"?table=t", snappy.Encode(nil, nil)), 422, "no streams")
	wantRows(t, s, 6)
}

func TestLokiJSON(t *testing.T) {
	s := start(t)
	push := func(body []byte, headers ...string) nodetest.Reply {
		return s.Do("POST", lokiPush, body, append(headers, "Content-Type", "application/json; charset=utf-8")...)
	}
	answered(t, push(deflated(t, false, `{"streams": [
		{"values": [["1767323045000000001", "{\"message\":\"paid\",\"n\":1}", {"job": "b", "spanID": "CD"}], [1767323046000000000, "plain", null]], "stream": {"job": "a", "host": "h"}},
		{"stream": {}, "values": [["2026-01-02T03:04:07Z", "spelled"]]}]}`), "Content-Encoding", "deflate"), 204)
	selects(t, s, "SELECT timestamp, message, job, job_extracted, host, span_id, n FROM logs ORDER BY 1",
		`["2026-01-02T03:04:05.000000001Z","paid","a","b","h","cd",1]`, `["2026-01-02T03:04:06Z","plain","a",null,"h",null,null]`,
		`["2026-01-02T03:04:07Z","spelled",null,null,null,null,null]`)

	answered(t, push([]byte(`{"streams":[{"stream":{},"values":[["1"],["soon","late"],["1",{"a":1}],["1","good"]]}]}`), "X-Varve-Table", "t"), 204)
	selects(t, s, "SELECT message, _error IS NOT NULL, _timestamp FROM t ORDER BY 1",
		`["[\"1\",{\"a\":1}]",true,null]`, `["[\"1\"]",true,null]`, `["good",false,null]`, `["late",false,"soon"]`)

	answered(t, push([]byte(`{"streams":[{"stream":{},"values":[["1","a"]]}`)), 400, "not of the form")
	answered(t, push([]byte(`{"streams":[{"labels":"{}","entries":[]}]}`)), 400, `no "values"`)
	answered(t, push([]byte(`{"message":"a"}`)), 422, "no streams")
	selects(t, s, "SELECT count(*) FROM logs", "[3]")
	answered(t, s.Do("GET", "/ready", nil), 200, "ready")
}

func TestDatadog(t *testing.T) {
	s := start(t)
	send := func(path string, body []byte, headers ...string) nodetest.Reply {
		return s.Do("POST", path, body, append([]string{"DD-API-KEY", "k", "Content-Type", "application/json"}, headers...)...)
	}
	answered(t, s.Do("GET", "/api/v1/validate", nil), 200, `"valid":true`)
	for _, probe := range []string{"", "{}", "[]", "[{}]"} {
		answered(t, send(datadogLogs, []byte(probe)), 202, "{}")
	}
	answered(t, send(datadogLogs, pack(t, "zstd", `[
		{"message":"{\"level\":\"error\",\"env\":\"dev\"}","status":"info","timestamp":1767323045123,"hostname":"web-1","service":"cart","ddsource":"go","ddtags":"env:prod,team:a,team:b,canary,service:cart,url:http://x"},
		{"message":"plain","status":"warn","timestamp":1767323046000}]`), "Content-Encoding", "zstd"), 202)
	answered(t, send("/v1/input/k?ddtags=env:test&service=billing", deflated(t, true, `{"log":"one","status":"shipped","timestamp":1767323047000}`), "Content-Encoding", "deflate"), 200)
	selects(t, s, "SELECT timestamp, level, host, service, env, env_extracted, team, url, length(ddtags), left(message, 5) FROM logs ORDER BY 1",
		`["2026-01-02T03:04:05.123Z","error","web-1","cart","prod","dev",["a","b"],"http://x",55,"{\"lev"]`,
		`["2026-01-02T03:04:06Z","warn",null,null,null,null,null,null,null,"plain"]`,
		`["2026-01-02T03:04:07Z",null,null,"billing","test",null,null,null,8,"one"]`)

	deep := strings.Repeat(`{"a":`, 200) + "1" + strings.Repeat("}", 200)
	answered(t, send(datadogLogs+"?table=t", []byte(`[{"message":"a"},{"n":NaN},7,`+deep+`,{"message":"b"}]`)), 202)
	answered(t, send(datadogLogs+"?table=t", []byte("[INFO] c\r\nd"), "Content-Type", "text/plain"), 202)
	answered(t, send(datadogLogs+"?table=t", []byte(`[{"message":`)), 400, `{"errors":[{"status":"400","title":"Bad Request","detail":"the body is not`)
	selects(t, s, "SELECT left(message, 9), left(_error, 14) FROM t ORDER BY 1", `["7","invalid JSON a"]`, `["[INFO] c",null]`, `["a",null]`, `["b",null]`, `["d",null]`,
		`["{\"a\":{\"a\"","an event nests"]`, `["{\"n\":NaN}","invalid JSON a"]`)
}

func TestSplunk(t *testing.T) {
	s := start(t)
	send := func(path, body string) nodetest.Reply {
		return s.Do("POST", path, []byte(body), "Authorization", "Splunk token", "X-Splunk-Request-Channel", "c")
	}
	answered(t, s.Do("GET", "/services/collector/health/1.0", nil), 200, `"code":17`)
	answered(t, s.Do("OPTIONS", hecEvents+"/1.0", nil), 200)
	answered(t, send("/services/collector/ack", `{"acks":[7]}`), 400, `{"text":"ACK is disabled","code":14}`)

	const success = `{"text":"Success","code":0}`
	answered(t, send(hecEvents+"?index=main", `{"event":"level=info n=1","time":1767323045.123456789,"host":"web-1","sourcetype":"app","fields":{"env":"prod"}}`+
		`{"time":"1767323046","host":"web-2","index":"other","event":{"log":"from a file","host":"pod-1","timestamp":5}}`), 200, success)
	answered(t, send(hecEvents+"/1.0", `{"event":{"line":"from a container","source":"stdout","tag":"f00"},"time":"1767323047.000000","host":"docker"}`), 200, success)
	answered(t, send("/services/collector", "[{\n  \"time\": 1.767323048E9,\n  \"event\":\n{\"message\": \"indented\"}\n}]"), 200, success)
	answered(t, send("/services/collector/raw?host=raw-1&time=1767323049", "n=2 env=dev\n\n"), 200, success)
	selects(t, s, "SELECT timestamp, message, level, host, host_extracted, index, env, n FROM logs ORDER BY 1",
		`["2026-01-02T03:04:05.123456789Z","level=info n=1","info","web-1",null,"main","prod",1]`,
		`["2026-01-02T03:04:06Z","from a file",null,"web-2","pod-1","other",null,null]`,
		`["2026-01-02T03:04:07Z","from a container",null,"docker",null,null,null,null]`,
		`["2026-01-02T03:04:08Z","indented",null,null,null,null,null,null]`,
		`["2026-01-02T03:04:09Z","n=2 env=dev",null,"raw-1",null,null,"dev",2]`)

	for body, code := range map[string]string{
		" ": `"code":5}`, "text": `"code":6,"invalid-event-number":0`, `{"event":{"a"}}`: `"code":6`, `{"host":"h"}`: `"code":12`, `{"event":""}`: `"code":13`,
	} {
		answered(t, send(hecEvents+"?table=t", body), 400, code)
	}
	answered(t, send(hecEvents+"?table=t", "{\"event\":\"cut sh\n{\"host\":\"h\"}{\"event\":\"\"} {\"event\":\"good\"}"), 200, success)
	selects(t, s, "SELECT message, _error IS NOT NULL FROM t ORDER BY 1", `["",false]`, `["good",false]`, `["{\"event\":\"cut sh",true]`, `["{\"host\":\"h\"}",true]`)
}

func TestShippersAreAskedToRetry(t *testing.T) {
	config := nodetest.Config(t)
	config.MaxBacklog = 1
	s := nodetest.Start(t, t.TempDir(), config)
	s.Send("logs", "{}")
	requests := []struct{ path, body, want string }{
		{"/_bulk", string(ndjson(`{"index":{"_index":"idle"}}`, `{}`, `{"index":{"_index":"logs"}}`, `{}`)), `"status":503`},
		{lokiPush, `{"streams":[{"stream":{},"values":[["1","a"]]}]}`, "--max-backlog"},
		{datadogLogs, `[{"message":"a"}]`, `"status":"503"`},
		{hecEvents, `{"event":"a"}`, `"code":9`},
	}
	for _, c := range requests {
		reply := s.Do("POST", c.path, []byte(c.body), "Content-Type", "application/json")
		if answered(t, reply, 503, c.want); reply.Header.Get("Retry-After") == "" {
			t.Errorf("%s: no Retry-After", c.path)
		}
	}
	selects(t, s, "SELECT count(*) FROM logs", "[1]")
	answered(t, s.Do("GET", "/api/v1/tables/idle", nil), 404)

	for _, c := range slices.Concat(requests, requests) { // a retry is stored again
		s.Query("VACUUM")
		if reply := s.Do("POST", c.path, []byte(c.body), "Content-Type", "application/json"); reply.Status >= 300 {
			t.Errorf("%s: got %d %s", c.path, reply.Status, reply.Body)
		}
	}
	selects(t, s, "SELECT count(*) FROM logs", "[9]")
}
