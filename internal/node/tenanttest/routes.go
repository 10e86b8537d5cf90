package tenanttest

import (
	"bufio"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
)

// needs is what the manual promises, written apart from the server's own table. A route that is not here must need
// write, as the shippers' do; so a new one of any other kind fails the walk until it is listed.
var needs = map[string][]string{
	"nothing": {
		"GET /healthz", "GET /readyz", "GET /ready", "GET /api/v1/openapi.json", "GET /_explorer/{file}",
		"GET /services/collector/health", "GET /services/collector/health/1.0", "OPTIONS /services/collector/event/1.0",
	},
	"token": {"GET /", "GET /api/v1/whoami"},
	"read": {
		queryRoute, "GET /api/v1/tables", "GET /api/v1/tables/{table}", "GET /api/v1/tables/{table}/tail",
		"GET /api/services", "GET /api/services/{service}/operations", "GET /api/traces", "GET /api/traces/{id}", "GET /api/dependencies",
		"GET /api/v3/services", "GET /api/v3/operations", "GET /api/v3/traces/{id}",
	},
	"admin": {
		"GET /api/v1/backup", "GET /api/v1/backup/roll", "GET /api/v1/backup/fragments/{file}",
		"GET /api/v1/tokens", "POST /api/v1/tokens", "PATCH /api/v1/tokens/{id}", "DELETE /api/v1/tokens/{id}",
	},
	"monitor": {"GET /metrics"},
	"operator": {
		"GET /api/v1/tenants", "POST /api/v1/tenants", "PATCH /api/v1/tenants/{tenant}", "DELETE /api/v1/tenants/{tenant}",
		"GET /debug/pprof/profile", "GET /debug/pprof/heap", "GET /debug/pprof/goroutine",
	},
}

func needOf(route string) string {
	for need, routes := range needs {
		if slices.Contains(routes, route) {
			return need
		}
	}
	return "write"
}

func allows(scope, need string) bool {
	return need == "nothing" || need == "token" || scope == need || scope == "admin" && (need == "read" || need == "write")
}

// aimed returns a request for a route that names the owner's things, with one of its tables.
func (w *world) aimed(route, table string) (request, body string) {
	id := traceID
	if strings.Contains(route, "/tokens/") {
		id = idOf(w.tokens[owner+" read"])
	}
	file := "file"
	if strings.Contains(route, "/fragments/") {
		file = path.Base(w.fragment) + "?offset=0&length=1"
	}
	request = strings.NewReplacer("{table}", table, "{index}", table, "{tenant}", owner, "{service}", "shop", "{id}", id, "{file}", file, "{", "", "}", "").Replace(route)
	switch route {
	case "GET /api/traces", "GET /api/v3/operations":
		return request + "?service=shop", ""
	case queryRoute:
		return request, queryOf("SELECT * FROM " + table)
	}
	if strings.HasPrefix(route, "P") {
		body = `{"name":"taken"}` // an event, a tenant, or a change to a token
	}
	return request, body
}

// shows reports whether a reply has something of the owner's.
func shows(route string, r reply) bool {
	return strings.Contains(r.text, marker) || strings.Contains(route, "/fragments/") && r.status == http.StatusOK
}

// each sends a request for every route, all at once: an unknown token waits for the catalog.
func (w *world) each(routes []string, check func(route string)) {
	var running sync.WaitGroup
	for _, route := range routes {
		running.Go(func() { check(route) })
	}
	if running.Wait(); w.t.Failed() { // a node that has died would otherwise fail thousands more
		w.t.FailNow()
	}
}

func (w *world) walkRoutes(routes []string) {
	for _, listed := range needs {
		for _, route := range listed {
			if !slices.Contains(routes, route) {
				w.t.Errorf("there is no route %s", route)
			}
		}
	}
	try := func(who, token, route, table string, mayShow bool, statuses []int, headers ...string) {
		request, body := w.aimed(route, table)
		r := w.call(token, request, body, headers...)
		admitted := r.status != http.StatusUnauthorized && r.status != http.StatusForbidden && r.status != http.StatusInternalServerError
		if statuses == nil && !admitted || statuses != nil && !slices.Contains(statuses, r.status) || shows(route, r) != mayShow ||
			len(token) > 26 && strings.Contains(r.text, token[len(token)-26:]) {
			w.t.Errorf("%s: %s with %s %v: %d %.300s", w.url, request, who, headers, r.status, r.body)
		}
	}
	// Each request that reads does get at the owner's things, given the right token. So the rest of the walk can fail.
	for _, route := range append(slices.Clone(needs["read"]), "GET /api/v1/backup", "GET /api/v1/backup/fragments/{file}", "GET /api/v1/tokens",
		"GET /api/v1/whoami", "GET /api/v1/tables/{table}/loads/{file}") {
		try("the owner's token", w.tokens[owner+" admin"], route, "logs", true, []int{http.StatusOK})
	}
	valid := w.tokens[owner+" admin"]
	for who, token := range map[string]string{
		"no token": "", "a password": "hunter2", "half a token": valid[:len(valid)-1], "a revoked token": w.tokens["revoked"],
		"a wrong secret": valid[:len(valid)-26] + strings.Repeat("a", 26),
	} {
		w.each(routes, func(route string) {
			refusal := []int{http.StatusUnauthorized}
			if needOf(route) == "nothing" {
				refusal = nil
			} else if strings.Contains(route, " /services/collector") && token != "" { // as Splunk does
				refusal = []int{http.StatusForbidden}
			}
			try(who, token, route, "logs", false, refusal)
		})
	}
	for _, who := range []string{"monitor", owner + " read", owner + " write", owner + " admin", other + " read", other + " write", other + " admin"} {
		scope := who[strings.LastIndex(who, " ")+1:]
		w.each(routes, func(route string) {
			if !allows(scope, needOf(route)) {
				try(who, w.tokens[who], route, "logs", false, []int{http.StatusForbidden})
			} else if strings.HasPrefix(who, other) {
				try(who, w.tokens[who], route, "logs", false, nil)
			}
			if who == other+" admin" && needOf(route) == "read" { // of a table that only the owner has
				try(who, w.tokens[who], route, "private", false, nil)
			}
		})
	}
	for _, header := range []string{"X-Varve-Tenant", "X-Scope-OrgID"} {
		w.each(routes, func(route string) {
			if needOf(route) != "nothing" {
				try("the other's token", w.tokens[other+" admin"], route, "logs", false, []int{http.StatusForbidden}, header, owner)
			}
		})
	}
	w.each(routes, func(route string) { // some take this option from an operator, and the others must ignore or refuse it
		request, body := w.aimed(route, "logs")
		if request += "?tenant=" + owner; strings.Count(request, "?") > 1 {
			request = strings.Replace(request, "?tenant=", "&tenant=", 1)
		}
		if r := w.call(w.tokens[other+" admin"], request, body); shows(route, r) || r.status == http.StatusOK && strings.Contains(r.text, owner) {
			w.t.Errorf("%s with the other's token: %d %.300s", request, r.status, r.body)
		}
	})
	for _, name := range []string{"../" + w.fragment, w.fragment} {
		if r := w.call(w.tokens[other+" admin"], "GET /api/v1/backup/fragments/"+url.PathEscape(name)+"?offset=0&length=1", ""); r.status != http.StatusNotFound {
			w.t.Errorf("the fragment %s: %d %s", name, r.status, r.body)
		}
	}
	if r := w.call(w.tokens["monitor"], "GET /metrics", ""); !strings.Contains(r.body, "varve_ingest_events_total") {
		w.t.Errorf("the metrics: %d %.300s", r.status, r.body)
	}
}

// walkTokens has an admin ask for more than it has.
func (w *world) walkTokens() {
	for _, c := range [][2]string{
		{"GET /api/v1/tokens?tenant=" + owner, ""},
		{"GET /api/v1/tokens?tenant=nobody", ""},
		{"POST /api/v1/tokens", `{"tenant":"` + owner + `","scopes":["read"]}`},
		{"POST /api/v1/tokens", `{"scopes":["operator"]}`},
		{"POST /api/v1/tokens", `{"scopes":["read","monitor"]}`},
		{"POST /api/v1/tokens", `{"scopes":["read"],"pool":"reserved"}`},
	} {
		if r := w.call(w.tokens[other+" admin"], c[0], c[1]); r.status != http.StatusForbidden {
			w.t.Errorf("%s %s: %d %s", c[0], c[1], r.status, r.body)
		}
	}
}

// checkTail follows a table while both tenants write to one of its name.
func (w *world) checkTail(writer string) {
	through := *w
	through.url = writer
	write := func(tenant, message string) {
		through.must(w.tokens[tenant+" write"], "POST /api/v1/tables/live/events", fmt.Sprintf(`{"message":%q}`, message))
	}
	write(other, "first")
	response, err := w.open(w.tokens[other+" read"], "GET /api/v1/tables/live/tail?last=0", "")
	if err != nil {
		w.t.Fatal(err)
	}
	defer response.Body.Close() //nolint:errcheck // it is only read
	lines := bufio.NewReader(response.Body)
	text := readUntil(lines, "event: live")
	write(owner, marker)
	write(other, "second")
	if text += readUntil(lines, "second"); strings.Contains(text, marker) || !strings.Contains(text, "second") {
		w.t.Errorf("the other tenant's tail has %s", text)
	}
}

// checkKeys has both tenants use one idempotency key.
func (w *world) checkKeys() {
	for _, tenant := range []string{owner, other} {
		w.must(w.tokens[tenant+" write"], "POST /api/v1/tables/keyed/events", `{"tenant":"`+tenant+`"}`, "Idempotency-Key", "shared")
		if got := w.rows(w.tokens[tenant+" read"], "SELECT tenant FROM keyed"); got != `[["`+tenant+`"]]` {
			w.t.Errorf("under a key that another has used, %s stored %s", tenant, got)
		}
	}
}
