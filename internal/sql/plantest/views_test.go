package plantest_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// fill sends events from the last hundred days, which have a change of the clocks in Europe. Most are of the last three.
func (r *rig) fill(n int, ms func() string) {
	var text strings.Builder
	for range n {
		ago := time.Duration(r.Int64N(int64([]time.Duration{2400, 72, 72, 2}[r.IntN(4)] * time.Hour))).Truncate([]time.Duration{1, time.Second, time.Hour}[r.IntN(3)])
		fmt.Fprintf(&text, `{"timestamp":%q,"service":%s,"status":%s,"ms":%s,"uid":%d,"ok":%v}`+"\n", r.Now().Add(-ago).Format(time.RFC3339Nano),
			r.pick(`"cart"`, `"auth"`, `"web"`, "null"), r.pick("200", "200", "404", "500", "null"), ms(), r.IntN(40), r.IntN(9) > 0)
	}
	r.Send("t", text.String())
}

func (r *rig) eventQuery() string {
	keys := r.some(2, "service", "status", "status / 100", "upper(service)", "coalesce(service, 'none')")
	if r.IntN(4) > 0 {
		keys = append(keys, r.pick("time_bucket('1 minute', timestamp)", "time_bucket('5 minutes', timestamp)", "time_bucket('90 seconds', timestamp)",
			"time_bucket('7 hours', timestamp)", "time_bucket('1 week', timestamp)", "time_bucket('1 month', timestamp)", "time_bucket('1 day', timestamp, 'Asia/Kathmandu')",
			"date_trunc('hour', timestamp)", "date_trunc('day', timestamp)", "date_trunc('month', timestamp)", "date_trunc('week', timestamp, 'Europe/Berlin')",
			"date_bin('1 hour', timestamp, '2026-01-01 00:30+00')", "date_bin('1 hour', timestamp, '2026-01-01 00:00:10+00')", "timestamp::date",
			"floor(extract(epoch FROM timestamp) / 300) * 300", "extract(hour FROM timestamp)", "extract(dow FROM timestamp)"))
	}
	moment := func(hours int) string {
		return "'" + r.Now().Add(-time.Duration(r.Int64N(int64(hours)*int64(time.Hour)))).Truncate([]time.Duration{1e3, time.Minute, time.Hour}[r.IntN(3)]).Format(time.RFC3339Nano) + "'"
	}
	where := r.some(3, "timestamp >= "+moment(2400), "timestamp > "+moment(100), "timestamp < "+moment(30), "timestamp <= "+moment(3),
		"service = 'cart'", "service IN ('web', 'auth')", "status >= 400", "(status = 200 OR service IS NULL)", "NOT ok")
	outputs := append(r.some(3, "count(ms)", "sum(ms)", "avg(ms)", "min(ms)", "max(ms)", "approx_percentile(ms, 0.9)", "approx_percentile(ms, 0.5)", "approx_count_distinct(uid)",
		"count(*) FILTER (WHERE status >= 500)", "sum(ms) FILTER (WHERE service = 'web')", "count(*) FILTER (WHERE NOT ok AND status = 200)", "bool_and(ok)", "count(service)",
		"count(DISTINCT service)", "count(DISTINCT status) FILTER (WHERE service = 'web')", "max(status)", "min(service)", "count(*) FILTER (WHERE timestamp >= "+moment(50)+")"), "count(*)")
	return "SELECT " + strings.Join(append(outputs, keys...), ", ") + " FROM t" + clause("WHERE", " AND ", where) + clause("GROUP BY", ", ", keys) + clause("ORDER BY", ", ", keys)
}

func TestRandomQueriesAreTheSameFromViews(t *testing.T) {
	r := start(t, 300)
	whole := func() string { return r.pick(fmt.Sprint(r.IntN(1000)), fmt.Sprint(r.IntN(20)-5), "null") }
	r.fill(200, whole)
	const all = "count(*) AS n, count(*) FILTER (WHERE NOT ok) AS bad, avg(ms), min(ms), max(ms), sketch(ms), hll(uid), bool_and(ok) FROM t"
	r.Query(`CREATE MATERIALIZED VIEW minutes AS SELECT service, status, time_bucket('1 minute', timestamp) AS at, ` + all + ` GROUP BY 1, 2, 3;
		CREATE MATERIALIZED VIEW hours AS SELECT date_trunc('hour', timestamp) AS at, service, ` + all + ` GROUP BY 1, 2;
		CREATE MATERIALIZED VIEW days AS SELECT timestamp::date AS at, status, ` + all + ` GROUP BY 1, 2;
		CREATE MATERIALIZED VIEW berlin AS SELECT date_trunc('day', timestamp, 'Europe/Berlin') AS at, ` + all + ` GROUP BY 1;
		CREATE MATERIALIZED VIEW failures AS SELECT time_bucket('30 seconds', timestamp) AS at, service, ` + all + ` WHERE NOT ok GROUP BY 1, 2;
		CREATE MATERIALIZED VIEW totals AS SELECT service, status, ` + all + ` GROUP BY 1, 2`)
	for _, change := range []func(){
		func() { r.fill(200, whole) },
		func() {
			r.fill(100, func() string { return fmt.Sprint(float64(r.IntN(4000)) / 4) })
			r.Query("VACUUM; DELETE FROM t WHERE uid < 4 OR status = 404")
		},
		func() {
			r.Query("ALTER TABLE t SET (retention = '50 days 7 minutes'); ALTER MATERIALIZED VIEW minutes SET (retention = '40 hours 30 seconds')")
			r.fill(50, whole)
		},
	} {
		change()
		n, used, ragged := rounds(70), 0, 0
		for range n {
			plan := r.check(r.pick("", "", "SET TimeZone = 'Europe/Berlin'; ", "SET TimeZone = 'Asia/Kolkata'; "), r.eventQuery())
			used, ragged = used+min(strings.Count(plan, "Rollup: "), 1), ragged+min(strings.Count(plan, "Edge: "), 1)
		}
		if t.Logf("%d of %d used a view, %d with edges", used, n, ragged); used < n/2 || ragged < n/10 {
			t.Error("too few")
		}
	}
}

func TestExplainSaysWhichViewOrWhyNot(t *testing.T) {
	r := start(t, 1000)
	r.Send("t", `{"k":1,"j":"7","n":2,"m":4}`+"\n"+`{"k":2,"j":"07","n":3,"m":0}`)
	before := r.Query("SELECT 1").Version
	r.Query("CREATE MATERIALIZED VIEW v AS SELECT k, j, n / 2 AS half, count(*), sum(n), sum(n / m) AS ratio FROM t GROUP BY 1, 2, 3")
	r.shows("Rollup: v", "SELECT k, sum(n) FROM t GROUP BY 1 ORDER BY 1")
	r.shows("Rollup: v", "SELECT (SELECT count(*) FROM t WHERE k IN (SELECT 1))")
	r.shows("Rollup: v", "WITH c AS MATERIALIZED (SELECT k, count(*) AS n FROM t GROUP BY ROLLUP (k)) SELECT * FROM c ORDER BY 1")
	r.shows("Rollup: v", "SELECT count(*), sum(n) FROM t WHERE k = 9")
	r.shows("m is not among its keys", "SELECT count(*) FROM t WHERE m = 4")
	r.shows("it does not keep max(n)", "SELECT max(n) FROM t")
	r.shows("the query does not group", "SELECT k FROM t ORDER BY 1")
	r.shows("it has no bucket of time", "SELECT count(*) FROM t WHERE timestamp > '2020-01-01'")
	r.shows("before its history", fmt.Sprintf("SELECT count(*) FROM t WHERE _version < %d", before))
	if reply := r.Ask("SELECT sum(n / m) FROM t"); reply.Status < 400 {
		t.Errorf("a division by zero gave %s", reply.Lines())
	}
	if plan := r.Query("SET varve.rollups = off; EXPLAIN SELECT count(*) FROM t").Lines(); !strings.Contains(plan, "varve.rollups is off") {
		t.Error(plan)
	}
	if plan := r.Query("CREATE MATERIALIZED VIEW late AS SELECT max(m) FROM t WITH NO DATA; EXPLAIN SELECT max(m) FROM t").Lines(); !strings.Contains(plan, "still being filled") {
		t.Error(plan)
	}

	r.Send("t", `{"k":"x","n":0.5,"m":1}`)
	r.shows("Rollup: v", "SELECT k, sum(n) FROM t GROUP BY 1 ORDER BY 1")
	r.shows("n has changed its type", "SELECT n / 2, count(*) FROM t GROUP BY 1 ORDER BY 1")
	if reply := r.Ask("ALTER TABLE t ALTER COLUMN j TYPE bigint"); reply.Status < 400 {
		t.Error("a key of the view was pinned, which the planner cannot tell")
	}
}

func TestAViewWithAFragmentSetAsideIsNotUsed(t *testing.T) {
	r := start(t, 1000)
	r.Send("t", `{"n":2}`)
	r.Query("CREATE MATERIALIZED VIEW v AS SELECT sum(n) FROM t")
	for _, table := range []string{"t", "v"} {
		name := strings.Trim(r.Query("SELECT name FROM varve.fragments WHERE table_name = '"+table+"'").Lines(), `["]`)
		r.Query("CALL varve.set_aside('" + name + "')")
		r.shows("set aside", "SELECT sum(n) FROM t")
		r.Query("CALL varve.put_back('" + name + "')")
		r.shows("Rollup: v", "SELECT sum(n) FROM t")
	}
}
