package demo_test

import (
	"strings"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/demo"
	"github.com/varve-db/varve/internal/node/nodetest"
)

func now() time.Time { return time.Date(2026, 6, 15, 12, 0, 0, 0, time.UTC) }

func TestTourFindsTheIncident(t *testing.T) {
	if testing.Short() {
		t.Skip("writes a day of logs")
	}
	s := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	var counts [2]string
	for i := range counts {
		if _, err := demo.Start(t.Context(), s.Storage, s.Writer, now); err != nil {
			t.Fatal(err)
		}
		counts[i] = s.Query("SELECT count(*) FROM logs").Lines()
	}
	if counts[0] != counts[1] {
		t.Errorf("a second start took the table from %s rows to %s", counts[0], counts[1])
	}
	for i, want := range []string{`"2026-06-15T09:00:00Z"`, `"payments","eu-west","2.14.0"`, "max_connections changed from 50 to 5"} {
		rows := strings.Split(s.Query(demo.Tour()[i].SQL).Lines(), "\n")
		if top := strings.Join(rows[:min(len(rows), 2)], "\n"); !strings.Contains(top, want) {
			t.Errorf("%s\n%s\nlacks %s", demo.Tour()[i].Question, top, want)
		}
	}
	for _, strays := range []string{
		"SELECT count(*) FROM logs l WHERE trace_id IS NOT NULL AND NOT EXISTS (SELECT FROM spans s WHERE s.trace_id = l.trace_id AND s.span_id = l.span_id)",
		"SELECT count(*) FROM spans c WHERE parent_span_id IS NOT NULL AND NOT EXISTS (SELECT FROM spans p WHERE p.span_id = c.parent_span_id AND p.duration_ms > c.duration_ms)",
	} {
		if got := s.Query(strays).Lines(); got != "[0]" {
			t.Errorf("%s: %s", strays, got)
		}
	}
}

func TestLeavesOtherDataAlone(t *testing.T) {
	for _, table := range []string{demo.Table, demo.SpanTable} {
		s := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
		s.Send(table, "{}")
		if _, err := demo.Start(t.Context(), s.Storage, s.Writer, now); err == nil || s.Query("SELECT sum(rows) FROM varve.tables").Lines() != "[1]" {
			t.Errorf("the demo wrote beside the user's table %s (%v)", table, err)
		}
	}
}
