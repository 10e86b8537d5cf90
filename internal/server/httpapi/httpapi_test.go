package httpapi_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"go.uber.org/goleak"

	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/server/httpapi"
)

const events, query = "/api/v1/tables/t/events", "/api/v1/query"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(t *testing.T) *nodetest.Server { return nodetest.Start(t, t.TempDir(), nodetest.Config(t)) }

func refused(t *testing.T, reply nodetest.Reply, status int, code, text string) {
	t.Helper()
	if reply.Status != status || reply.Error.Code != code || !strings.Contains(reply.Error.Message, text) {
		t.Errorf("got %d %.300s, want %d %s with %q", reply.Status, reply.Body, status, code, text)
	}
}

func wantRows(t *testing.T, s *nodetest.Server, want int) {
	t.Helper()
	if got := s.Query("SELECT count(*) FROM t").Lines(); got != fmt.Sprintf("[%d]", want) {
		t.Errorf("the table has %s rows, want %d", got, want)
	}
}

func pack(t *testing.T, codec, text string) []byte {
	var packed bytes.Buffer
	var w io.WriteCloser = gzip.NewWriter(&packed)
	if codec == "zstd" {
		w, _ = zstd.NewWriter(&packed) // only an option can fail
	}
	if _, err := io.WriteString(w, text); err != nil || w.Close() != nil {
		t.Fatal("cannot compress")
	}
	return packed.Bytes()
}

func TestCompressedBodies(t *testing.T) {
	config := nodetest.Config(t)
	config.MaxRequestSize = 64 << 10
	for _, codec := range []string{"gzip", "zstd"} {
		s, body := nodetest.Start(t, t.TempDir(), config), pack(t, codec, "{\"n\":1}\n{\"n\":2}\n")
		s.Do("POST", events, body, "Content-Encoding", codec)
		s.Do("POST", events, slices.Concat(body, body))
		for size := 5; size < len(body); size++ {
			refused(t, s.Do("POST", events, body[:size]), 400, "malformed", codec)
		}
		body[len(body)-1] ^= 1
		refused(t, s.Do("POST", events, body), 400, "malformed", codec)
		refused(t, s.Do("POST", events, pack(t, codec, strings.Repeat("\n", 8<<20))), 413, "request_too_large", "--max-request-size")
		refused(t, s.Do("POST", events, body, "Content-Encoding", "br"), 400, "unsupported_format", "br")
		wantRows(t, s, 6)
	}
}

func TestRefusalsStoreNothing(t *testing.T) {
	config := nodetest.Config(t)
	config.MaxRequestSize, config.MaxEventSize, config.MaxNameSize, config.MaxSQLSize = 1000, 100, 10, 100
	config.MaxRequestEvents, config.MaxNesting = 5, 4
	s := nodetest.Start(t, t.TempDir(), config)
	s.Send("t", `{"a":{"b":[[1]]}}`)
	for _, c := range []struct {
		path, body string
		status     int
		code, text string
	}{
		{events, strings.Repeat(" ", 1001), 413, "request_too_large", "--max-request-size"},
		{events, strings.Repeat("{}\n", 6), 413, "request_too_large", "line 6: a request may have 5 events (--max-request-events)"},
		{events, "a\n" + strings.Repeat("b", 101), 413, "event_too_large", "line 2"},
		{events, `{"abcde":{"fghij":1}}`, 413, "name_too_long", "--max-name-size"},
		{events + "?format=csv", "abcdefghijk,b\n1,2", 413, "name_too_long", "--max-name-size"},
		{events, `{"a":{"b":[[[1]]]}}`, 400, "too_deep", "--max-nesting"},
		{events, `{"a":{"a":{"a":{"a":{}}}}}`, 400, "too_deep", "--max-nesting"},
		{events, "[{},\n{\"a\" 1}]", 400, "malformed", "line 2: invalid JSON at column 6"},
		{events + "?strict=true", "{}\n{", 400, "malformed", "line 2"},
		{events + "?strict&first_line=10", "{}\n{\"ts\":\"soon\"}", 400, "malformed", "line 11: cannot read"},
		{events + "?strict&time_field=x", "{}", 400, "malformed", "no event has the time field"},
		{events, "date,n\n01/02/2026,1", 400, "ambiguous_date", "date_order"},
		{events, "PAR1\x15", 400, "malformed", "Parquet"},
		{events + "?format=xml", "{}", 400, "invalid_option", "xml"},
		{events + "?stric=true", "{}", 400, "invalid_option", "stric"},
		{events + "?strict=true;format=csv", "{}", 400, "invalid_option", "semicolon"},
		{events + "?timezone=Mars", "{}", 400, "unknown_time_zone", "Mars"},
		{query, "SELECT 1", 400, "malformed", "at byte 1"},
		{query, `{"sql":1}`, 400, "malformed", "sql cannot be a JSON number"},
		{query, `{"query":"SELECT 1"}`, 400, "malformed", `unknown field "query"`},
		{query, `{"sql":"SELECT 1"}}`, 400, "malformed", "more after"},
		{query, `{"sql":"SELECT 1` + strings.Repeat(" ", 100) + `"}`, 413, "sql_too_large", "--max-sql-size"},
		{query, strings.Repeat(" ", 1601), 413, "sql_too_large", "--max-sql-size"},
	} {
		refused(t, s.Do("POST", c.path, []byte(c.body)), c.status, c.code, c.text)
	}
	wantRows(t, s, 1)
}

func TestBacklogAsksForARetry(t *testing.T) {
	config := nodetest.Config(t)
	config.MaxBacklog = 2
	s := nodetest.Start(t, t.TempDir(), config)
	s.Send("t", "{}")
	s.Send("t", "{}")
	reply := s.Do("POST", events, []byte("{}"))
	if refused(t, reply, 503, "busy", "--max-backlog"); reply.Header.Get("Retry-After") == "" {
		t.Error("no Retry-After")
	}
	s.Query("VACUUM")
	s.Send("t", "{}")
	wantRows(t, s, 3)
}

func TestIdempotencyKey(t *testing.T) {
	s := start(t)
	first := s.Do("POST", events, []byte("{}\n{"), "Idempotency-Key", "k")
	s.Send("t", "{}")
	again := s.Do("POST", events, pack(t, "gzip", "{}\n{"), "Idempotency-Key", "k")
	if !bytes.Equal(first.Body, again.Body) || first.Header.Get(httpapi.ReplayedHeader) != "" || again.Header.Get(httpapi.ReplayedHeader) != "true" {
		t.Errorf("first %v %s, then %v %s", first.Header, first.Body, again.Header, again.Body)
	}
	refused(t, s.Do("POST", events, []byte("{}"), "Idempotency-Key", "k"), 422, "key_reused", `"k"`)
	refused(t, s.Do("POST", events, []byte("{}"), "Idempotency-Key", strings.Repeat("k", 256)), 400, "invalid_key", "255")
	wantRows(t, s, 3)
	s.Send("t", "{}") // again, and without a key
	wantRows(t, s, 4)
}

func TestHostAndOrigin(t *testing.T) {
	s := start(t)
	for _, host := range []string{"example.com", "localhost.example.com:7440", "127.0.0.1.example.com"} {
		refused(t, s.Do("POST", events, []byte("{}"), "Host", host), 403, "forbidden_host", "")
	}
	for _, origin := range []string{"https://example.com", "null", "http://127.0.0.1:1"} {
		refused(t, s.Do("POST", events, []byte("{}"), "Origin", origin), 403, "forbidden_origin", origin)
	}
	s.Do("POST", events, []byte("{}"), "Origin", s.URL)
	s.Do("POST", events, []byte("{}"), "Host", "localhost")
	s.Do("POST", events, []byte("{}"), "Host", "[::1]:7440")
	wantRows(t, s, 3)
}

func TestAccept(t *testing.T) {
	s, body := start(t), []byte(`{"sql":"SELECT $1 AS a, '' AS b, NULL AS c, 'x,y' AS a","params":[9007199254740993]}`)
	const asCSV = "a,b,c,a\n9007199254740993,\"\",,\"x,y\"\n"
	for accept, want := range map[string]string{
		"text/csv":                  asCSV,
		"*/*;q=0.1, text/csv":       asCSV,
		"application/x-ndjson":      `{"a":9007199254740993,"b":"","a_2":"x,y"}` + "\n",
		"text/html, */*;q=0.8":      `"rows":[[9007199254740993,"",null,"x,y"]]`,
		"text/csv;q=0, */*;q=0.001": `"rows":[[`,
	} {
		if reply := s.Do("POST", query, body, "Accept", accept); !strings.Contains(string(reply.Body), want) || reply.Header.Get("Varve-Version") == "" {
			t.Errorf("%s: got %v %s, want %s", accept, reply.Header, reply.Body, want)
		}
	}
	refused(t, s.Do("POST", query, body, "Accept", "text/xml"), 400, "unsupported", "text/xml")
}

func TestFailureAfterTheFirstByte(t *testing.T) {
	const rows = 20000
	s := start(t)
	var text strings.Builder
	for n := range rows {
		fmt.Fprintf(&text, "{\"n\":%d}\n", n)
	}
	s.Send("t", text.String())
	sql := fmt.Sprintf(`{"sql":"SELECT '%s', 1 / (n - %d) FROM (SELECT n FROM t ORDER BY n LIMIT %d) s"}`, strings.Repeat("x", 300), rows-1, rows)
	for accept, parses := range map[string]func(body []byte) bool{
		"application/json":     json.Valid,
		"application/x-ndjson": func(body []byte) bool { return json.Valid(body[bytes.LastIndexByte(body[:len(body)-1], '\n')+1:]) },
		"text/csv":             func(body []byte) bool { _, err := csv.NewReader(bytes.NewReader(body)).ReadAll(); return err == nil },
	} {
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+query, strings.NewReader(sql))
		req.Header.Set("Accept", accept)
		reply, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(reply.Body)
		_ = reply.Body.Close()
		if reply.StatusCode != http.StatusOK || err == nil || parses(body) || !bytes.Contains(body, []byte("division by zero")) {
			t.Errorf("%s: status %d, error %v, and it ends %q", accept, reply.StatusCode, err, body[max(len(body)-100, 0):])
		}
	}
}

func TestOtherRoutes(t *testing.T) {
	s := start(t)
	s.Send("t", "{\"n\":1}\n{")
	refused(t, s.Do("GET", "/api/v1/tables/u", nil), 404, "unknown_table", `"u"`)
	refused(t, s.Do("GET", "/api", nil), 404, "unknown_route", "openapi.json")
	reply := s.Do("GET", query, nil)
	if refused(t, reply, 405, "wrong_method", "POST"); reply.Header.Get("Allow") != "POST" {
		t.Errorf("Allow is %q", reply.Header.Get("Allow"))
	}
	for path, texts := range map[string][]string{
		"/": {"Varve"}, "/healthz": {"ok"}, "/readyz": {"ok"},
		"/api/v1/tables":   {`"name":"t","rows":2`},
		"/api/v1/tables/t": {`{"name":"n","type":"bigint"}`},
		"/metrics": {
			"varve_ingest_events_total 2", "varve_ingest_malformed_total 1", `varve_table_rows{table="t",tenant="default"} 2`,
			`varve_http_request_duration_seconds_count{outcome="unknown_route",route="/"} 1`,
		},
	} {
		for _, text := range texts {
			if reply := s.Do("GET", path, nil); reply.Status != 200 || !strings.Contains(string(reply.Body), text) {
				t.Errorf("%s lacks %s: %d %s", path, text, reply.Status, reply.Body)
			}
		}
	}
}

func TestOpenAPIListsTheRoutes(t *testing.T) {
	var description struct{ Paths map[string]map[string]any }
	if err := json.Unmarshal(start(t).Do("GET", "/api/v1/openapi.json", nil).Body, &description); err != nil {
		t.Fatal(err)
	}
	listed := map[string]bool{}
	for path, methods := range description.Paths {
		for method := range methods {
			listed[strings.ToUpper(method)+" "+path] = true
		}
	}
	if served := httpapi.Routes(); !maps.EqualFunc(listed, served, func(bool, string) bool { return true }) {
		t.Errorf("listed %v\nserved %v", listed, served)
	}
}
