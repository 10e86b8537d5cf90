package httpapi_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/node/nodetest"
)

// These are the limits that no flag changes, each at its value and past it.

func TestTheLimitOnATablesName(t *testing.T) {
	s := start(t)
	s.Send(strings.Repeat("n", 63), "{}")
	refused(t, s.Do("POST", "/api/v1/tables/"+strings.Repeat("n", 64)+"/events", []byte("{}")), 400, "invalid_table_name", "63")
	for _, name := range []string{"pg_catalog.pg_class", "information_schema.columns", "Varve.jobs", "public.x"} {
		refused(t, s.Do("POST", "/api/v1/tables/"+name+"/events", []byte("{}")), 400, "invalid_table_name", "schema")
		refused(t, s.Ask(`CREATE TABLE "`+name+`" ()`), 400, "invalid_table_name", "schema")
	}
	s.Send("varve", "{}")
}

func TestTheLimitOnTheLinesOfAnEvent(t *testing.T) {
	s := start(t)
	for lines, want := range map[int]int{10_000: 1, 10_001: 2} {
		if got := s.Send("t?format=log", "2026-01-31 15:04:05 ERROR failed\n"+strings.Repeat("\tat a.b(c)\n", lines-1)).Accepted; got != want {
			t.Errorf("%d lines became %d events", lines, got)
		}
	}
}

func TestTheLimitOnTheCellsOfARow(t *testing.T) {
	s, path := start(t), events+"?format=csv&strict&header=none&separator=comma"
	answered(t, s.Do("POST", path, []byte("1"+strings.Repeat(",", 65_535))), 200)
	refused(t, s.Do("POST", path, []byte("1"+strings.Repeat(",", 65_536))), 400, "malformed", "65536 cells")
}

func TestTheLimitOnLinesThatAReplyNames(t *testing.T) {
	reply := start(t).Send("t?format=ndjson", "{}\n"+strings.Repeat("}\n", 1000))
	if named := strings.Count(strings.Join(reply.Warnings, "\n"), "line "); reply.Malformed != 1000 || named != 5 {
		t.Errorf("got %s", reply.Body)
	}
}

func TestTheLimitOnTheRateOfInlineFragments(t *testing.T) {
	dir, config, clock := t.TempDir(), nodetest.Config(t), new(nodetest.Clock)
	config.Now = clock.Now
	s, noise, random := nodetest.StartApart(t, dir, config, clock.Now, nil), make([]byte, 110<<10), rand.NewChaCha8([32]byte{})
	files := func(writes int) int {
		for range writes {
			_, _ = random.Read(noise)
			s.Send("t", fmt.Sprintf(`{"noise":"%x"}`, noise))
		}
		found, _ := filepath.Glob(filepath.Join(dir, node.StoreFolder, "default", "*.frag"))
		return len(found)
	}
	if within, past := files(60), files(100); within != 0 || past == 0 {
		t.Errorf("%d files within the burst of 16 MiB, and %d past it", within, past)
	}
	wantRows(t, s, 160)
}

func TestTheLimitOnTheSpansOfAReply(t *testing.T) {
	config := nodetest.Config(t)
	config.MaxRequestSize = 1000
	s := nodetest.Start(t, t.TempDir(), config)
	for _, want := range []int{200, 400} {
		s.Send("spans", fmt.Sprintf(`{"trace_id":%q,"name":%q}`, firstTrace, strings.Repeat("x", 600)))
		if reply := s.Do("GET", "/api/traces/"+firstTrace, nil); reply.Status != want || strings.Contains(string(reply.Body), "--max-request-size") != (want == 400) {
			t.Errorf("got %d %.200s, want %d", reply.Status, reply.Body, want)
		}
	}
}
