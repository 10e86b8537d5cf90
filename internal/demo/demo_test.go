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
}

func TestLeavesOtherDataAlone(t *testing.T) {
	s := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	s.Send(demo.Table, "{}")
	if _, err := demo.Start(t.Context(), s.Storage, s.Writer, now); err == nil || s.Query("SELECT count(*) FROM logs").Lines() != "[1]" {
		t.Errorf("the demo wrote to a table of the user's (%v)", err)
	}
}
