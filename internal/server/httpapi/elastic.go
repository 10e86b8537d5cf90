package httpapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake"
)

// Before they send, Elasticsearch's clients ask what the server is and set up templates, policies and pipelines.
// Varve has none of those. It says that each exists, which makes most clients skip it, and acknowledges the rest.

const (
	elasticLicense = `{"uid":"varve","type":"basic","mode":"basic","status":"active"}`
	elasticHealth  = `{"cluster_name":"varve","status":"green","timed_out":false,"number_of_nodes":1,"number_of_data_nodes":1}`
	// maxSetupSize is far above Filebeat's template, of about a megabyte.
	maxSetupSize = 16 << 20
)

// setupReplies has, for each thing that can be set up, the reply that says that it exists. %s is its name.
var setupReplies = map[string]string{
	"/_index_template/{name}":     `{"index_templates":[{"name":%s,"index_template":{"index_patterns":[],"composed_of":[]}}]}`,
	"/_component_template/{name}": `{"component_templates":[{"name":%s,"component_template":{"template":{}}}]}`,
	"/_template/{name}":           `{%s:{}}`,
	"/_ilm/policy/{name}":         `{%s:{"policy":{"phases":{}}}}`,
	"/_ingest/pipeline/{name}":    `{%s:{"processors":[]}}`,
	"/_data_stream/{name}":        `{"data_streams":[{"name":%s}]}`,
}

func (a *API) elasticRoutes() map[string]route {
	routes := map[string]route{
		"POST /_bulk": a.bulk, "PUT /_bulk": a.bulk, "POST /_bulk/{$}": a.bulk,

		"GET /_license":              fixed(jsonType, []byte(`{"license":`+elasticLicense+`}`)),
		"GET /_xpack":                fixed(jsonType, []byte(`{"license":`+elasticLicense+`,"features":{"ilm":{"available":true,"enabled":true}}}`)),
		"GET /_cluster/health":       a.ifReady(jsonType, elasticHealth),
		"GET /_cat/health":           a.ifReady(textType, "varve green\n"),
		"GET /_nodes":                a.elasticNodes,
		"GET /_nodes/{filter...}":    a.elasticNodes,
		"GET /_alias/{name}":         exists(`{%[1]s:{"aliases":{%[1]s:{"is_write_index":true}}}}`),
		"GET /_cat/templates/{name}": exists(`[{"name":%s}]`),
	}
	for path, reply := range setupReplies {
		routes["GET "+path], routes["PUT "+path] = exists(reply), acknowledge
	}
	for pattern, serve := range routes {
		routes[pattern] = elastic(serve)
	}
	return routes
}

// indexRoutes are those whose path starts with the name of an index.
func (a *API) indexRoutes() map[string]route {
	routes := map[string]route{
		"POST /{index}/_bulk": a.bulk, "PUT /{index}/_bulk": a.bulk, "POST /{index}/_doc/_bulk": a.bulk,

		"POST /{index}/_doc": a.document, "POST /{index}/_doc/{id}": a.document, "PUT /{index}/_doc/{id}": a.document,
		"POST /{index}/_create/{id}": a.document, "PUT /{index}/_create/{id}": a.document,
		"POST /{index}/events": a.document, // rsyslog's default type

		"HEAD /{index}": fixed(jsonType, nil), "PUT /{index}": a.createIndex,
		"POST /{index}/_refresh": fixed(jsonType, []byte(`{"_shards":`+oneShard+`}`)),
	}
	for pattern, serve := range routes {
		serve = elastic(serve)
		routes[pattern] = func(w http.ResponseWriter, r *http.Request) error {
			if strings.HasPrefix(r.PathValue("index"), "_") { // one of the many routes that Varve lacks
				return unknownRoute(w, r)
			}
			return serve(w, r)
		}
	}
	return routes
}

// elastic returns a route that answers as Elasticsearch. Its clients refuse a reply without the header.
func elastic(serve route) route {
	return speaking(elasticError, func(w http.ResponseWriter, r *http.Request) error {
		w.Header().Set("X-Elastic-Product", "Elasticsearch")
		return serve(w, r)
	})
}

var elasticErrorTypes = map[string]string{
	"busy": "es_rejected_execution_exception", "invalid_index_name": "invalid_index_name_exception",
	"too_deep": "document_parsing_exception", "name_too_long": "document_parsing_exception",
}

// appendElasticCause appends the members of an error.
func appendElasticCause(dst []byte, e *fault.Error) []byte {
	kind := "illegal_argument_exception"
	if statuses[e.Kind] >= http.StatusInternalServerError {
		kind = "exception"
	} else if e.Kind == fault.Forbidden {
		kind = "security_exception"
	}
	dst = column.AppendJSONString(append(dst, `"type":`...), cmp.Or(elasticErrorTypes[e.Code], kind))
	return column.AppendJSONString(append(dst, `,"reason":`...), e.Message)
}

func elasticError(_ *http.Request, e *fault.Error, status int) (int, string, []byte) {
	return status, jsonType, fmt.Appendf(nil, `{"error":{"root_cause":[{%[1]s}],%[1]s},"status":%d}`, appendElasticCause(nil, e), status)
}

// elasticInfo has every member that the typed clients require. Older ones compare the tagline.
func (a *API) elasticInfo(w http.ResponseWriter, _ *http.Request) error {
	return sendJSON(w, map[string]any{
		"name": "Varve", "cluster_name": "varve", "cluster_uuid": "varve", "tagline": "You Know, for Search",
		"version": map[string]any{
			"number": a.ElasticsearchVersion, "build_flavor": "default", "build_type": "tar", "build_hash": "varve",
			"build_date": "1970-01-01T00:00:00Z", "build_snapshot": false, "lucene_version": "9.0.0",
			"minimum_wire_compatibility_version": "7.17.0", "minimum_index_compatibility_version": "7.0.0",
		},
	})
}

// elasticNodes sends a client that looks for the cluster's nodes back to the address that it used.
func (a *API) elasticNodes(w http.ResponseWriter, r *http.Request) error {
	return sendJSON(w, map[string]any{"cluster_name": "varve", "nodes": map[string]any{"varve": map[string]any{
		"name": "Varve", "version": a.ElasticsearchVersion, "roles": []string{"data", "ingest", "master"},
		"http": map[string]any{"publish_address": r.Host},
	}}})
}

func exists(reply string) route {
	return func(w http.ResponseWriter, r *http.Request) error {
		send(w, http.StatusOK, jsonType, fmt.Appendf(nil, reply, jsonString(r.PathValue("name"))))
		return nil
	}
}

func jsonString(text string) []byte {
	return column.AppendJSONString(nil, strings.ToValidUTF8(text, "\ufffd"))
}

func acknowledge(w http.ResponseWriter, r *http.Request) error {
	_, _ = io.CopyN(io.Discard, bodyOf(w, r), maxSetupSize) // the client may read no reply until it has sent all
	return fixed(jsonType, []byte(`{"acknowledged":true}`))(w, r)
}

// createIndex stores nothing, so it must not seem to accept events that were put there by mistake.
func (a *API) createIndex(w http.ResponseWriter, r *http.Request) error {
	const copies = 4 // the window of its compression, the decoder's buffer as it grows, and the members
	account := a.queryMemory(r)
	defer account.Close()
	if err := account.Reserve(r.Context(), copies*maxSetupSize); err != nil {
		return err
	}
	body, _, err := intake.Decompress(bodyOf(w, r))
	if err != nil {
		return err
	}
	defer body.Close() //nolint:errcheck // it only frees a decoder
	var index struct{ Aliases, Mappings, Settings json.RawMessage }
	decoder := json.NewDecoder(io.LimitReader(body, maxSetupSize))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&index); isStalled(err) {
		return err
	} else if err != nil && !errors.Is(err, io.EOF) || decoder.More() {
		return fault.Invalid.New("malformed", "this route takes an index's aliases, mappings and settings; send events to /_bulk or /api/v1/tables/{table}/events")
	}
	send(w, http.StatusOK, jsonType, fmt.Appendf(nil, `{"acknowledged":true,"shards_acknowledged":true,"index":%s}`, jsonString(r.PathValue("index"))))
	return nil
}
