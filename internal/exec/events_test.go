package exec_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/exec"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/sql"
)

var eventsNow = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func matchLines(t *testing.T, q *sql.EventQuery, lines ...string) (rows []uint32, failed int) {
	t.Helper()
	batch, err := (&intake.Parser{Limits: budget.DefaultLimits()}).Parse([]byte(strings.Join(lines, "\n")), intake.Options{Format: "ndjson"}, eventsNow)
	if err != nil {
		t.Fatal(err)
	}
	run := new(exec.Engine).OverEvents(t.Context(), &batch.Events, eventsNow)
	defer run.Close()
	if rows, err = run.Match(nil, q, column.Sequence(make([]uint32, len(lines)), 0)); err != nil {
		t.Fatal(err)
	}
	return rows, run.Failed
}

// Each event must meet a condition, or not, whichever others come with it.
func TestConditionsOverEvents(t *testing.T) {
	lines := []string{
		`{"level":"debug","n":1,"message":"Timed out after 5s","user":{"id":7},"ok":true,"tags":["a","b"]}`,
		`{"level":"info","n":0,"message":"done","timestamp":"2026-02-01T00:00:00Z","ok":"maybe","_weight":2.5}`,
		`{"Level":"debug","n":"x","other":"timed out","order":{"user":"ann"},"ok":false}`,
		`{"level":30,"n":4.5,"message":404}`,
	}
	var names []string
	for i := range 2100 {
		names = append(names, fmt.Sprintf(`"f%d":%d`, i, i))
	}
	lines = append(lines, "{"+strings.Join(names, ",")+`,"loose":"timed out"}`)
	for condition, want := range map[string]string{
		`level = 'debug'`: "[0 2] 0", `"level" = 'debug'`: "[0] 0", `logs.level <> 'debug'`: "[1 3] 0", `level > 20`: "[3] 0",
		`level IN ('info', 'warn')`: "[1] 0", `missing IS NULL AND n >= 1`: "[0 3] 0", `missing = 1 OR NOT missing = 'a'`: "[] 0",
		`search('timed out')`: "[0 2 4] 0", `search(message, 'timed')`: "[0] 0", `search('404')`: "[3 4] 0", `NOT message ~ '^[dT]'`: "[3] 0",
		`user.id = 7`: "[0] 0", `order.user LIKE 'a%'`: "[2] 0", `user ->> 'id' = '7'`: "[0] 0", `tags ? 'b'`: "[0] 0", `ok`: "[0] 0", `ok = false`: "[2] 0",
		`timestamp < now() - interval '1 day'`: "[1] 0", `timestamp >= 'today'`: "[0 2 3 4] 0", `10 / n > 1`: "[0 3] 1", `n = 'x'`: "[2] 0",
		`_event ->> 'other' = 'timed out'`: "[2] 0", `_weight > 1`: "[1] 0", `field('f2099') = 2099 AND upper(loose) = 'TIMED OUT'`: "[4] 0",
		`true`: "[0 1 2 3 4] 0", `logs ->> 'message' = 'done'`: "[1] 0",
	} {
		q, err := sql.ParseCondition(schema.Table{Name: "logs"}, condition, budget.DefaultLimits())
		if err != nil {
			t.Errorf("%s: %v", condition, err)
			continue
		}
		together, failed := matchLines(t, q, lines...)
		if got := fmt.Sprint(together, failed); got != want {
			t.Errorf("%s gives %s, want %s", condition, got, want)
		}
		for row, line := range lines {
			if alone, _ := matchLines(t, q, line); len(alone) == 1 != slices.Contains(together, uint32(row)) {
				t.Errorf("%s: row %d alone gives %v", condition, row, alone)
			}
		}
	}
}

func TestConditionOverSeveralBlocks(t *testing.T) {
	var lines []string
	var want []uint32
	for i := range 20000 {
		if lines = append(lines, fmt.Sprintf(`{"n":%d,"m%d":"item %d"}`, i%5000, i%2, i%7)); i%2 == 1 && i%7 == 3 {
			want = append(want, uint32(i))
		}
	}
	q, err := sql.ParseCondition(schema.Table{Name: "logs"}, `10000 / n > 0 AND m1 LIKE '%m 3'`, budget.DefaultLimits())
	if err != nil {
		t.Fatal(err)
	}
	if rows, failed := matchLines(t, q, lines...); !slices.Equal(rows, want) || failed != 4 {
		t.Errorf("%d rows match and %d fail, want %d and 4", len(rows), failed, len(want))
	}
}

func TestWrongConditions(t *testing.T) {
	for condition, at := range map[string]int{
		`a IN (SELECT 1)`: 3, `count(*) > 1`: 1, `a ORDER BY 1`: 3, `a; DROP TABLE logs`: 2, `a = $1`: 5, `a = = 1`: 5, `nope(a)`: 1, `a UNION SELECT`: 3, `a ~ '('`: 3, `1 + 1`: 3,
	} {
		if _, err := sql.ParseCondition(schema.Table{Name: "logs"}, condition, budget.DefaultLimits()); !fault.Is(err, fault.Invalid) || fault.From(err).Position != at {
			t.Errorf("%s: %#v, want an error at %d", condition, err, at)
		}
	}
}
