package httpapi_test

import (
	"strings"
	"testing"
)

func TestExplorerPage(t *testing.T) {
	s := start(t)
	page := s.Do("GET", "/?table=logs", nil, "Accept", "text/html,*/*;q=0.8")
	answered(t, page, 200, "<title>Varve</title>")
	if policy := page.Header.Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the page's policy is %q", policy)
	}
	refused(t, s.Do("GET", "/_explorer/missing.js", nil), 404, "unknown_route", "missing.js")
}
