package httpapi_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/node/tenanttest"
	"github.com/varve-db/varve/internal/server/httpapi"
)

func TestNoRouteOrSystemTableGivesAwayAnotherTenantsThings(t *testing.T) {
	config := nodetest.Config(t)
	config.InlineSize = 0
	s := nodetest.Start(t, t.TempDir(), config)
	s.Maintain()
	tenanttest.Walk(t, slices.Sorted(maps.Keys(httpapi.Routes())), s.URL)
}

func TestEachProtocolsOwnHeaderCarriesTheToken(t *testing.T) {
	s := start(t)
	shop, stranger := s.As("shop", access.Admin), s.As("stranger", access.Admin)
	token := s.As("shop", access.Write).Token
	encoded := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	const bulk, loki = "{\"index\":{}}\n{\"message\":\"x\"}\n", `{"streams":[{"stream":{},"values":[["1","x"]]}]}`
	sends := []struct{ path, body, header, value string }{
		{"/_bulk", bulk, "Authorization", "Basic " + encoded("elastic:"+token)},
		{"/_bulk", bulk, "Authorization", "ApiKey " + encoded("id:"+token)},
		{"/_bulk", bulk, "Authorization", "ApiKey " + token},
		{lokiPush, loki, "Authorization", "Basic " + encoded(token+":")},
		{lokiPush, loki, "Authorization", "bearer " + token},
		{datadogLogs, `[{"message":"x"}]`, "DD-API-KEY", token},
		{"/v1/input/" + token, `[{"message":"x"}]`, "Accept", "*/*"},
		{datadogLogs + "?dd-api-key=" + token, `[{"message":"x"}]`, "Accept", "*/*"},
		{hecEvents, `{"event":"x"}`, "Authorization", "Splunk " + token},
		{"/v1/logs", string(otlpJSON("Logs", attributes(), `{"body":{"stringValue":"x"}}`)), "Authorization", "Bearer " + token},
		{"/api/v1/write", string(snappy.Encode(nil, series("__name__=up", 1))), "Authorization", "Basic " + encoded("prometheus:"+token)},
	}
	for _, c := range sends {
		contentType := map[bool]string{false: "application/json", true: protobuf}[c.path == "/api/v1/write"]
		for _, named := range [][]string{{"X-Scope-OrgID", "shop"}, {"X-Scope-OrgID", "stranger"}, {"X-Scope-OrgID", "shop|stranger"}, {"THANOS-TENANT", "stranger"}} {
			reply := s.Do("POST", c.path, []byte(c.body), "Content-Type", contentType, "X-Varve-Table", "t", c.header, c.value, named[0], named[1])
			if accepted := reply.Status < 300; accepted != (named[1] == "shop") || !accepted && reply.Status != http.StatusForbidden {
				t.Errorf("%s with %s and %v: %d %s", access.Mask(c.path), c.header, named, reply.Status, reply.Body)
			}
		}
	}
	wantRows(t, shop, len(sends))
	selects(t, stranger, "SELECT count(*) FROM varve.tables", "[0]")
	if metrics := string(s.As("shop", access.Monitor).Do("GET", "/metrics", nil).Body); !strings.Contains(metrics, "/v1/input/{key}") || strings.Contains(metrics, token) {
		t.Errorf("the metrics should name the route, and not the token:\n%s", metrics)
	}
}

func TestGRPCNeedsAToken(t *testing.T) {
	s := start(t)
	reader := s.As("shop", access.Read)
	for token, want := range map[string]string{"": "16", "hunter2": "16", reader.Token: "7", s.As("shop", access.Write).Token: "0"} {
		holder := *s
		holder.Token = token
		if header, _ := serveGRPC(t, &holder)(exportLogs, "", framed(0, logRequest("x"))); header.Get("Grpc-Status") != want {
			t.Errorf("got %v, want the status %s", header, want)
		}
	}
	wantRows(t, reader, 1)
}

func TestWithTokensAnyHostIsServedAndThePageNeedsNone(t *testing.T) {
	s := start(t)
	answered(t, s.Do("GET", "/api/v1/whoami", nil), 200, `"tenant":"default"`, `"tokens_required":false`)
	refused(t, s.Do("GET", "/api/v1/tables", nil, "X-Varve-Tenant", "shop"), 403, "wrong_tenant", "without tokens")
	shop := s.As("shop", access.Admin)
	answered(t, s.Do("GET", "/", nil, "Accept", "text/html", "Host", "varve.example"), 200, "<title>Varve</title>")
	reply := s.Do("GET", "/api/v1/whoami", nil)
	if refused(t, reply, 401, "missing_token", "varve token create"); !strings.HasPrefix(reply.Header.Get("WWW-Authenticate"), "Bearer") {
		t.Errorf("the headers are %v", reply.Header)
	}
	answered(t, shop.Do("GET", "/api/v1/whoami", nil, "Host", "varve.example"), 200, `"tenant":"shop"`, `"scopes":["read","write","admin"]`, `"tokens_required":true`)
	// A browser adds a password that it has kept to the requests of any page.
	basic := "Basic " + base64.StdEncoding.EncodeToString([]byte(":"+shop.Token))
	refused(t, s.Do("POST", events, []byte("{}"), "Authorization", basic, "Origin", "https://example.com"), 403, "forbidden_origin", "")
}

func TestErrorsDoNotRepeatASecret(t *testing.T) {
	shop := start(t).As("shop", access.Admin)
	secret := shop.Token
	for _, reply := range []nodetest.Reply{
		shop.Do("GET", "/api/"+secret, nil), shop.Do("GET", "/api/v1/tables/"+secret, nil), shop.Do("GET", "/api/v1/tables", nil, "X-Varve-Tenant", secret),
		shop.Do("POST", "/api/v1/tokens", fmt.Appendf(nil, `{%q:1}`, secret)), shop.Ask("SELECT " + secret), shop.Ask("SELECT '" + secret + "'::int"),
		shop.Query("SELECT sql FROM varve.queries WHERE sql <> '" + secret + "'"),
	} {
		if body := string(reply.Body); !strings.Contains(body, secret[:19]+"…") || strings.Contains(body, secret[19:29]) {
			t.Errorf("got %d %s", reply.Status, body)
		}
	}
}

func TestARevocationEndsWhatRunsUnderTheToken(t *testing.T) {
	s := start(t)
	admin, reader := s.As("shop", access.Admin), s.As("shop", access.Read)
	admin.Send("t", "{}")
	req, _ := http.NewRequestWithContext(t.Context(), "GET", s.URL+"/api/v1/tables/t/tail", nil)
	req.Header.Set("Authorization", "Bearer "+reader.Token)
	tail, err := new(http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil || tail.StatusCode != 200 {
		t.Fatal(tail, err)
	}
	defer tail.Body.Close() //nolint:errcheck // it is only read
	ended := make(chan nodetest.Reply)
	go func() {
		ended <- reader.Ask("SELECT count(*) FROM generate_series(1, 1000000) a, generate_series(1, 1000000) b WHERE a + b = 0")
	}()
	for admin.Query("SELECT count(*) FROM varve.queries").Lines() == "[1]" {
		time.Sleep(time.Millisecond)
	}
	id, _ := access.IDOf(reader.Token)
	answered(t, admin.Do("DELETE", "/api/v1/tokens/"+id, nil), 200)
	refused(t, <-ended, 401, "invalid_token", "revoked")
	_, _ = io.Copy(io.Discard, tail.Body) // it would otherwise never end
}

func TestTheCauseOfAnInternalErrorIsForThoseWhoRunTheServer(t *testing.T) {
	var away atomic.Bool
	s := nodetest.StartApart(t, t.TempDir(), nodetest.Config(t), time.Now, func(_ string, call func() error) error {
		if away.Load() {
			return errors.New("no route to db.internal")
		}
		return call()
	})
	away.Store(true)
	refused(t, s.Do("POST", events, []byte("{}")), 500, "internal", "db.internal")
	reply := s.As("shop", access.Write).Do("POST", events, []byte("{}"))
	if refused(t, reply, 500, "internal", "the server's log"); strings.Contains(reply.Error.Message, "db.internal") {
		t.Errorf("a tenant was told %s", reply.Body)
	}
}
