// Package tenanttest checks, over HTTP alone, that a server or a cluster keeps tenants apart and holds tokens to their scopes.
//
// One tenant, the owner, has a marker in everything that it stores or names. No request holds the marker, so a reply that does has read it.
package tenanttest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

const (
	owner, other = "aviary", "burrow"
	marker       = "quetzal"
	traceID      = "0af7651916cd43dd8448eb211c80319c"
)

// A world is two tenants, with a token of each scope.
type world struct {
	t      *testing.T
	client *http.Client
	url    string            // of the node that is being walked
	tokens map[string]string // secrets, by names such as "aviary read"
	// fragment is the name of one of the owner's.
	fragment string
}

// Walk makes the tenants through the first of some nodes, which must take writes, have no tokens yet, and keep no fragment inline.
// Some node must run jobs. It then tries the routes, each a method and a path, and every system table, on each node.
func Walk(t *testing.T, routes []string, urls ...string) {
	w := &world{t: t, url: urls[0], tokens: map[string]string{}}
	w.client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: len(routes)}, Timeout: 5 * time.Minute}
	defer w.client.CloseIdleConnections()
	w.makeTokens()
	w.fill()
	before := w.holdings()
	for _, w.url = range urls {
		w.await("the revocation", func() bool { return w.call(w.tokens["revoked"], "GET /api/v1/whoami", "").status == 401 })
		w.walkRoutes(routes)
		w.walkTokens()
		w.walkStatements()
		w.walkSystemTables()
		w.checkResultCache()
		w.checkTail(urls[0])
	}
	if after := w.holdings(); after != before {
		t.Errorf("the owner had\n%s\nand now has\n%s", before, after)
	}
	w.url = urls[0]
	w.checkKeys()
}

func (w *world) makeTokens() {
	create := func(name, tenant, scope, label string) {
		var made struct{ Secret string }
		text := w.must(w.tokens["operator"], "POST /api/v1/tokens", fmt.Sprintf(`{"tenant":%q,"scopes":[%q],"name":%q}`, tenant, scope, label))
		if err := json.Unmarshal([]byte(text), &made); err != nil {
			w.t.Fatal(err)
		}
		w.tokens[name] = made.Secret
	}
	create("operator", "default", "operator", "")
	create("monitor", "default", "monitor", "")
	for tenant, label := range map[string]string{owner: marker, other: "plain"} {
		w.must(w.tokens["operator"], "POST /api/v1/tenants", fmt.Sprintf(`{"name":%q}`, tenant))
		for _, scope := range []string{"read", "write", "admin"} {
			create(tenant+" "+scope, tenant, scope, label)
		}
	}
	create("revoked", owner, "admin", "")
	w.must(w.tokens["operator"], "DELETE /api/v1/tokens/"+idOf(w.tokens["revoked"]), "")
}

func idOf(secret string) string { return strings.Split(secret, "_")[1] }

// fill gives both tenants the tables logs and spans, in the same shape, and the owner one of everything besides.
func (w *world) fill() {
	for tenant, word := range map[string]string{owner: marker, other: "plain"} {
		token := w.tokens[tenant+" write"]
		w.must(token, "POST /api/v1/tables/logs/events", fmt.Sprintf(`{"message":%q,%[1]q:1}`, word), "Idempotency-Key", "varve-load:file:000000001:"+word)
		span := func(service, id, parent string) string {
			return fmt.Sprintf(`{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":%q}}]},"scopeSpans":[{"spans":[
				{"traceId":%q,"spanId":%q,"parentSpanId":%q,"name":%q,"startTimeUnixNano":"%d","endTimeUnixNano":"%[6]d"}]}]}`,
				service, traceID, id, parent, word, time.Now().Add(-time.Minute).UnixNano())
		}
		w.must(token, "POST /v1/traces", `{"resourceSpans":[`+span(word, "00000000000000a1", "")+","+span("shop", "00000000000000a2", "00000000000000a1")+"]}")
	}
	admin := w.tokens[owner+" admin"]
	for _, table := range []string{"private", marker, marker + "_damaged"} {
		w.must(admin, "POST /api/v1/tables/"+table+"/events", `{"message":"`+marker+`","`+marker+`":1}`)
	}
	for _, sql := range []string{
		"ALTER TABLE {} SET (retention = '30 days')", "CREATE RULE {} ON {} WHERE message = 'noise' DO EXCLUDE", "CREATE VIEW {}_view AS SELECT message FROM logs",
		"CREATE MATERIALIZED VIEW {}_rollup AS SELECT message, count(*) FROM {} GROUP BY 1", "CREATE VERSION {}", "VACUUM",
	} {
		w.rows(admin, strings.ReplaceAll(sql, "{}", marker))
	}
	fragmentOf := func(table string) string {
		return strings.Trim(w.rows(admin, "SELECT min(name) FROM varve.fragments WHERE NOT inline AND table_name = '"+table+"'"), `[]"`)
	}
	w.fragment = fragmentOf("private")
	w.rows(admin, "CALL varve.set_aside('"+fragmentOf(marker+"_damaged")+"')")
}

// holdings describes all that the walk must leave as it is.
func (w *world) holdings() string {
	admin := w.tokens[owner+" admin"]
	return strings.Join([]string{
		w.rows(admin, "SELECT name, kind, rows FROM varve.tables WHERE name <> 'live' ORDER BY 1"), w.rows(admin, "SELECT * FROM private"),
		w.rows(admin, "SELECT name FROM varve.rules"), w.rows(admin, "SELECT name FROM varve.versions"), w.rows(admin, "SELECT fragment FROM varve.damage"),
		w.must(admin, "GET /api/v1/tokens", ""), w.must(w.tokens["operator"], "GET /api/v1/tenants", ""),
	}, "\n")
}

func (w *world) await(what string, holds func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("%s: waited in vain for %s", w.url, what)
		}
	}
}
