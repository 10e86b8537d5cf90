package httpapi_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/varve-db/varve/internal/node/nodetest"
)

// answered checks a reply's status, and that its body has each text.
func answered(t *testing.T, reply nodetest.Reply, status int, texts ...string) {
	t.Helper()
	if reply.Status != status {
		t.Errorf("got %d %.400s, want %d", reply.Status, reply.Body, status)
	}
	for _, text := range texts {
		if !strings.Contains(string(reply.Body), text) {
			t.Errorf("%.600s lacks %s", reply.Body, text)
		}
	}
	if reply.Header.Get("Content-Type") == "application/json" && len(reply.Body) > 0 && !json.Valid(reply.Body) {
		t.Errorf("%.600s is not JSON", reply.Body)
	}
}

// selects checks the rows of a query.
func selects(t *testing.T, s *nodetest.Server, sql string, rows ...string) {
	t.Helper()
	if got, want := s.Query(sql).Lines(), strings.Join(rows, "\n"); got != want {
		t.Errorf("%s\n got %s\nwant %s", sql, got, want)
	}
}

func ndjson(lines ...string) []byte { return []byte(strings.Join(lines, "\n") + "\n") }

func TestElasticsearchHandshakes(t *testing.T) {
	config := nodetest.Config(t)
	config.ElasticsearchVersion = "9.1.2"
	s := nodetest.Start(t, t.TempDir(), config)
	for _, c := range []struct{ request, body, want string }{
		// Logstash
		{"HEAD /", "", ""},
		{"GET /", "", `"build_flavor":"default"`},
		{"GET /_license", "", `"status":"active"`},
		{"GET /_xpack", "", `"ilm":{"available":true,"enabled":true}`},
		{"HEAD /ecs-logstash", "", ""},
		{"PUT /%3Cecs-logstash-%7Bnow%2Fd%7D-000001%3E", `{"aliases":{"ecs-logstash":{"is_write_index":true}}}`, `"acknowledged":true`},
		{"GET /_ilm/policy/logstash-policy", "", `"logstash-policy"`},
		{"HEAD /_template/logstash", "", ""},
		{"GET /_nodes/http", "", `"publish_address":"` + strings.TrimPrefix(s.URL, "http://") + `"`},
		// Filebeat 8, and then 7
		{"GET /", "", `"number":"9.1.2"`},
		{"GET /_license?human=false", "", `"type":"basic"`},
		{"PUT /_ilm/policy/filebeat", `{"policy":{}}`, `"acknowledged":true`},
		{"HEAD /_index_template/filebeat-8.17.0", "", ""},
		{"PUT /_index_template/filebeat-8.17.0", `{"template":{"x":"` + strings.Repeat("x", 1<<20) + `"}}`, `"acknowledged":true`},
		{"GET /_data_stream/filebeat-8.17.0", "", `"name":"filebeat-8.17.0"`},
		{"GET /_ingest/pipeline/filebeat-8.17.0-nginx-access-pipeline", "", "nginx"},
		{"GET /_cat/templates/filebeat-7.17.0", "", "filebeat-7.17.0"},
		{"GET /_alias/a%22b", "", `{"a\"b":{"aliases":{"a\"b"`},
		// Vector, rsyslog and the clients
		{"GET /_cluster/health", "", `"status":"green"`},
		{"HEAD /_cat/health", "", ""},
		{"GET /_nodes/_all/http", "", "publish_address"},
		{"PUT /orders", "", `"index":"orders"`},
		{"POST /orders/_refresh", "", "_shards"},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		reply := s.Do(method, path, []byte(c.body), "Authorization", "ApiKey aWQ6a2V5")
		if answered(t, reply, 200, c.want); reply.Header.Get("X-Elastic-Product") != "Elasticsearch" {
			t.Errorf("%s: the headers are %v", c.request, reply.Header)
		}
	}
	answered(t, s.Do("GET", "/", nil, "Accept", "text/html,*/*;q=0.8"), 200, "<title>Varve</title>")
	answered(t, s.Do("PUT", "/logs", []byte(`{"message":"put here by mistake"}`)), 400, "send events to")
	answered(t, s.Do("GET", "/_bulk", nil), 405, "POST or PUT")
	for _, request := range []string{"POST /logs/_search", "HEAD /_tasks", "DELETE /logs", "GET /logs", "POST /api/logs"} {
		method, path, _ := strings.Cut(request, " ")
		answered(t, s.Do(method, path, nil), 404)
	}
	answered(t, s.Do("GET", "/api/v1/tables", nil), 200, "[]")
}

func TestBulkFromEachShipper(t *testing.T) {
	s := start(t)
	const created = `"errors":false,"items":[{"`

	filebeat := pack(t, "gzip", string(ndjson(`{"create":{"_index":"filebeat-8.17.0"}}`,
		`{"@timestamp":"2026-01-02T03:04:05.678Z","message":"{\"message\":\"paid\",\"log.level\":\"warn\",\"timestamp\":\"2020-01-01 00:00\"}",`+
			`"host":{"name":"web-1"},"service":{"name":"cart"},"log":{"offset":7},"trace":{"id":"0AF7651916CD43DD8448EB211C80319C"}}`)))
	answered(t, s.Do("POST", "/_bulk?filter_path=errors,items.*.error,items.*.status", filebeat, "Content-Encoding", "gzip", "Content-Type", "application/json"),
		200, created+`create":{"_index":"filebeat-8.17.0","result":"created","status":201}}]}`)
	selects(t, s, "SELECT timestamp, message, level, service, host, trace_id, log.offset FROM filebeat",
		`["2026-01-02T03:04:05.678Z","paid","warn","cart","web-1","0af7651916cd43dd8448eb211c80319c",7]`)

	answered(t, s.Do("POST", "/_bulk", ndjson(
		`{"index":{"_id":null,"_index":"logstash-2026.01.02","routing":null}}`, `{"@timestamp":"2026-01-02T23:59:59Z","@version":"1","message":"one"}`,
		`{"index":{"_id":null,"_index":"logstash-2026.01.03","routing":null}}`, `{"@timestamp":"2026-01-03T00:00:00Z","@version":"1","message":"two"}`,
		`{"index":{"_index":"vector-2026.01.03","_id":"v1"}}`, `{"timestamp":"2026-01-03T00:00:01Z","host":"db-1","message":"level=error took=12"}`,
	)), 200, created)
	selects(t, s, "SELECT message, _version FROM logstash ORDER BY timestamp", `["one",2]`, `["two",2]`)
	selects(t, s, "SELECT timestamp, _id, host, level, took, _version FROM vector", `["2026-01-03T00:00:01Z","v1","db-1","error",12,2]`)

	answered(t, s.Do("POST", "/_bulk/?pipeline=x", ndjson(
		`{"create":{"_index":"fluent-bit","_type":"_doc"}}`, `{"@timestamp":"2026-01-02T03:04:05.000Z","log":"started","stream":"stdout"}`,
		`{"update":{"_index":"fluent-bit","_id":"k"}}`, `{"doc_as_upsert":true,"doc":{"@timestamp":"2026-01-02T03:04:06.000Z","log":"again"}}`,
	), "Content-Type", "application/x-ndjson"), 200, created, `{"update":{"_index":"fluent-bit","_id":"k",`)
	selects(t, s, `SELECT message, _id FROM "fluent-bit" ORDER BY timestamp`, `["started",null]`, `["again","k"]`)

	rsyslog := `{"message":" accepted","fromhost":"gw","facility":"auth","priority":"notice","timereported":"2026-01-02T03:04:05+01:00","timegenerated":"2026-01-02T03:04:09+01:00"}`
	answered(t, s.Do("POST", "/_bulk", ndjson(`{"index":{"_index": "system","_type":"events"}}`, rsyslog), "Content-Type", "text/json; charset=utf-8"), 200, created)
	answered(t, s.Do("POST", "/system/events", []byte(rsyslog)), 201, `"result":"created"`)
	answered(t, s.Do("POST", "/system/_doc", []byte(rsyslog)), 201, `"_index":"system"`)
	selects(t, s, "SELECT timestamp, host, level, count(*) FROM system GROUP BY 1, 2, 3", `["2026-01-02T02:04:05Z","gw","notice",3]`)

	answered(t, s.Do("PUT", "/orders/_bulk?refresh=true&time_field=placed&timezone=Europe/Berlin", ndjson(`{"index":{"_id":7}}`, `{"placed":"2026-01-02 12:00"}`),
		"Content-Type", "application/vnd.elasticsearch+x-ndjson; compatible-with=8"), 200, `"_index":"orders","_id":"7"`)
	answered(t, s.Do("PUT", "/orders/_doc/a%2Fb", []byte("{\n  \"@timestamp\": \"2026-01-03T00:00:00Z\"\n}\n")), 201, `"_id":"a/b"`)
	selects(t, s, "SELECT _id, timestamp FROM orders ORDER BY 1", `["7","2026-01-02T11:00:00Z"]`, `["a/b","2026-01-03T00:00:00Z"]`)

	answered(t, s.Do("POST", "/_bulk", ndjson(`{"index":{"_index":"a-2026.01.02"}}`, `{}`, `{"index":{"_index":"b"}}`, `{}`), "X-Varve-Table", "mine"), 200, created)
	selects(t, s, "SELECT _index FROM mine ORDER BY 1", `["a-2026.01.02"]`, `["b"]`)
}

func TestBulkAnswersEachItem(t *testing.T) {
	config := nodetest.Config(t)
	config.MaxEventSize, config.MaxNesting = 200, 4
	s := nodetest.Start(t, t.TempDir(), config)
	reply := s.Do("POST", "/t/_bulk", ndjson(
		`{"index":{}}`, `{"n":1,"date":"01/02/2026"}`,
		`{"delete":{"_id":"1"}}`,
		`{"update":{"_id":"1"}}`, `{"script":{"source":"ctx._source.n++"},"upsert":{"n":0}}`,
		`{"create":{}}`, `{"n":NaN}`,
		`{"index":{}}`, `{"s":"`+strings.Repeat("x", 200)+`"}`,
		`{"index":{}}`, `{"a":[[[[1]]]]}`,
		`{"index":{}}`, ``,
		`{"index":{"_index":"`+strings.Repeat("x", 256)+`"}}`, `{}`,
		`{"index":{}}`, `{"index":{"n":2}}`,
	))
	answered(t, reply, 200, `"errors":true`)
	var got struct {
		Items []map[string]struct {
			Status int
			Error  struct{ Type, Reason string }
		}
	}
	want := []string{
		"index 201", "delete 400 delete is not", "update 400 an update by script", "create 201", "index 400 line 9: an event is larger",
		"index 400 line 11: an event nests", "index 400 an action has no document", "index 400 the index", "index 201",
	}
	if err := json.Unmarshal(reply.Body, &got); err != nil || len(got.Items) != len(want) {
		t.Fatalf("%v: %s", err, reply.Body)
	}
	for i, item := range got.Items {
		for action, result := range item {
			if text := fmt.Sprint(action, " ", result.Status, " ", result.Error.Reason); !strings.HasPrefix(text, want[i]) || (result.Error.Type == "") != (result.Status == 201) {
				t.Errorf("item %d is %s of type %q, want %s", i, text, result.Error.Type, want[i])
			}
		}
	}
	selects(t, s, "SELECT n, _timestamp, index.n, message, _error FROM t ORDER BY 1, 3", `[1,"01/02/2026",null,null,null]`, `[null,null,2,null,null]`,
		`[null,null,null,"{\"n\":NaN}","invalid JSON at column 6: expected a value, found 'N'"]`)

	answered(t, s.Do("POST", "/t/_bulk", ndjson(`{"index":{}}`, `{}`, `{"n":3}`)), 400, `"type":"illegal_argument_exception","reason":"line 3: expected an action`, `"status":400`)
	answered(t, s.Do("POST", "/t/_bulk", nil), 400, "no actions")
	answered(t, s.Do("POST", "/t/_doc", []byte(`{"a":[[[[1]]]]}`)), 400, "--max-nesting")
	wantRows(t, s, 3)

	const many = 5000 // enough for a reply in several pieces
	reply = s.Do("POST", "/t/_bulk", []byte(strings.Repeat("{\"index\":{}}\n{}\n", many)))
	if answered(t, reply, 200); strings.Count(string(reply.Body), `"status":201`) != many {
		t.Errorf("the reply ends %s", reply.Body[len(reply.Body)-100:])
	}
}

func TestBulkAsAFile(t *testing.T) {
	s := start(t)
	body := ndjson(`{ "index" : { "_index" : "a", "_id" : "1" } }`, `{"n":1}`, `{"delete":{"_id":"1"}}`, `oops`, `{"create":{"_index":"b","_id":"2"}}`, `{"n":2}`)
	answered(t, s.Do("POST", events, body, "Content-Type", "application/x-ndjson"), 200, `"accepted":3,"malformed":1,"dropped":1`, `"format":"bulk"`, "delete is not supported")
	selects(t, s, "SELECT _index, _id, n, message FROM t ORDER BY n", `["a","1",1,null]`, `["b","2",2,null]`, `[null,null,null,"oops"]`)
	refused(t, s.Do("POST", events+"?strict=true", body), 400, "unsupported", "line 3: delete")

	s.Query("CREATE TABLE d (_id bigint, n bigint)")
	s.Send("d", string(ndjson(`{"index":{"_index":"a","_id":"5"}}`, `{"n":1}`, `{"index":{}}`, `{"n":2}`)))
	refused(t, s.Do("POST", "/api/v1/tables/d/events", ndjson(`{"index":{}}`, `{"n":3}`, `{"index":{}}`, `{"n":`)), 400, "malformed", "line 4")
	selects(t, s, "SELECT * FROM d ORDER BY n", "[5,1]", "[null,2]")
}

// BenchmarkBulk sends the same events as NDJSON and to _bulk. Compare their events/s.
func BenchmarkBulk(b *testing.B) {
	const count = 20000
	for _, c := range []struct{ name, path, action, id string }{
		{"ndjson", events, "", ""},
		{"bulk", "/_bulk", `{"create":{"_index":"t-2026.01.02"}}` + "\n", ""},
		{"ndjson with ids", events, "", `"_id":"ID",`},
		{"bulk with ids", "/_bulk", `{"index":{"_index":"t-2026.01.02","_id":"ID"}}` + "\n", ""},
	} {
		b.Run(c.name, func(b *testing.B) {
			var body []byte
			for i := range uint64(count) {
				random := i * 0x9e3779b97f4a7c15
				body = fmt.Appendf(append(body, strings.Replace(c.action+"{"+c.id, "ID", fmt.Sprintf("ROUND%016x", random), 1)...),
					`"@timestamp":"2026-01-02T03:%02d:%02d.%03dZ","level":"info","service":"api-%d","host":"web-%d","trace_id":"%016x%016x",`+
						`"http":{"method":"GET","status":%d},"duration_ms":%d.5,"message":"served /orders/%d to user %d from the cache"}`+"\n",
					i/6000, i/100%60, i%100*10, random>>61, random>>58, random, random*31, 200+random>>62, random>>55, random>>44, random>>50)
			}
			config := nodetest.Config(b)
			config.MaxBacklog = 1 << 30
			s := nodetest.Start(b, b.TempDir(), config)
			if c.id != "" { // as _bulk does by itself
				s.Query("CREATE TABLE t () WITH (dedupe_key = '_id')")
			}
			for round := 0; b.Loop(); round++ {
				b.StopTimer()
				unseen := bytes.ReplaceAll(body, []byte("ROUND"), fmt.Appendf(nil, "%05x", round))
				b.StartTimer()
				if err := post(s.URL+c.path, unseen); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.N*count)/b.Elapsed().Seconds(), "events/s")
			if got := s.Query("SELECT count(trace_id) FROM t").Lines(); got != fmt.Sprintf("[%d]", b.N*count) {
				b.Errorf("%s events were stored", got)
			}
		})
	}
}

// post reads the reply without parsing it, which is the client's work and not the server's.
func post(url string, body []byte) error {
	reply, err := http.Post(url, "application/x-ndjson", bytes.NewReader(body))
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, reply.Body)
	return errors.Join(err, reply.Body.Close())
}
