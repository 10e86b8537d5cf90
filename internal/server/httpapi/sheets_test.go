package httpapi_test

import (
	"testing"

	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/render"
)

func TestEscapeFormulas(t *testing.T) {
	s := start(t)
	for option, want := range map[string]string{"": "f\n'=A1\n", `,"escape_formulas":false`: "f\n=A1\n"} {
		if reply := s.Do("POST", query, []byte(`{"sql":"SELECT '=A1' AS f"`+option+"}"), "Accept", "text/csv"); string(reply.Body) != want {
			t.Errorf("got %q, want %q", reply.Body, want)
		}
	}
}

func TestParquetIsHeldToTheLimitOnceUnpacked(t *testing.T) {
	config := nodetest.Config(t)
	config.MaxRequestSize = 1 << 20
	s := nodetest.Start(t, t.TempDir(), config)
	file := s.Do("POST", query, []byte(`{"sql":"SELECT repeat('x', 1000) AS s FROM generate_series(1, 2000)"}`), "Accept", render.ParquetType)
	if got := file.Header.Get("Content-Type"); got != render.ParquetType || len(file.Body) > 20_000 {
		t.Fatalf("%d bytes of %s", len(file.Body), got)
	}
	refused(t, s.Do("POST", "/api/v1/tables/t/events", file.Body), 413, "request_too_large", "use varve load")
}
