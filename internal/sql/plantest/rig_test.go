// Package plantest_test checks, on a whole node, that how a query is planned never changes its answer.
package plantest_test

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/varve-db/varve/internal/node/nodetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type rig struct {
	*nodetest.Server
	*nodetest.Clock
	*rand.Rand
	t *testing.T
}

func start(t *testing.T, fragmentRows int) *rig {
	t.Parallel()
	r, config := &rig{Clock: new(nodetest.Clock), Rand: rand.New(rand.NewPCG(7, 7)), t: t}, nodetest.Config(t)
	config.FragmentRows, config.Now = fragmentRows, r.Now
	r.Server = nodetest.StartApart(t, t.TempDir(), config, r.Now, nil)
	return r
}

func rounds(n int) int {
	if testing.Short() {
		return n / 5
	}
	return n
}

func (r *rig) pick(choices ...string) string { return choices[r.IntN(len(choices))] }

// some returns up to most of the choices, each once.
func (r *rig) some(most int, choices ...string) (picked []string) {
	for _, i := range r.Perm(len(choices))[:r.IntN(most+1)] {
		picked = append(picked, choices[i])
	}
	return picked
}

func clause(word, between string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	return " " + word + " " + strings.Join(items, between)
}

// same fails unless two replies have the same columns and rows. Floats may differ as the order of their additions can make them.
func (r *rig) same(sql string, got, want nodetest.Reply) {
	r.t.Helper()
	equal := len(got.Rows) == len(want.Rows) && len(got.Columns) == len(want.Columns)
	for i := 0; equal && i < len(want.Columns); i++ {
		equal = got.Columns[i] == want.Columns[i]
	}
	for i := 0; equal && i < len(want.Rows); i++ {
		var a, b []json.RawMessage
		equal = json.Unmarshal(got.Rows[i], &a) == nil && json.Unmarshal(want.Rows[i], &b) == nil
		for j := 0; equal && j < len(b); j++ {
			var x, y float64
			equal = string(a[j]) == string(b[j]) || want.Columns[j].Type == "double precision" && string(a[j]) != "null" && string(b[j]) != "null" &&
				json.Unmarshal(a[j], &x) == nil && json.Unmarshal(b[j], &y) == nil && math.Abs(x-y) <= 1e-9*max(math.Abs(y), 1)
		}
	}
	if !equal {
		r.t.Fatalf("%s\ngave %v\n%.1500s\nwant %v\n%.1500s", sql, got.Columns, got.Lines(), want.Columns, want.Lines())
	}
}

// check compares a query's answers with rollups and without, and returns its plan.
func (r *rig) check(settings, sql string) string {
	r.t.Helper()
	r.same(settings+sql, r.Query(settings+sql), r.Query(settings+sql, "rollups", false))
	return r.Query(settings + "EXPLAIN " + sql).Lines()
}

// shows is check for a query whose plan must have some text.
func (r *rig) shows(text, sql string) {
	r.t.Helper()
	if plan := r.check("", sql); !strings.Contains(plan, text) {
		r.t.Errorf("the plan of %s lacks %q:\n%s", sql, text, plan)
	}
}
