package maintain_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/schema"
)

// A changing is a rig with the checks that tests of rollups share.
type changing struct {
	*rig
	*testing.T
}

func startChanging(t *testing.T, statements ...string) changing {
	t.Parallel()
	c := changing{start(t, 0), t}
	for _, sql := range statements {
		c.Query(sql)
	}
	return c
}

func (c changing) refuses(sql, why string) {
	c.Helper()
	if reply := c.Ask(sql); reply.Status < 400 || !strings.Contains(string(reply.Body), why) {
		c.Errorf("%s: got %d %s, want an error with %q", sql, reply.Status, reply.Body, why)
	}
}

// verifies checks how many rollups agree with their sources, and that nothing is damaged.
func (c changing) verifies(rollups int) {
	c.Helper()
	if got := c.Query("CALL varve.verify()").Lines(); strings.Count(got, `"rollup","ok"`) != rollups || strings.Contains(got, `"damaged"`) {
		c.Errorf("want %d sound rollups, got %s", rollups, got)
	}
}

// throughout runs a check now, after the jobs, and after VACUUM.
func (c changing) throughout(rollups int, check func()) {
	c.Helper()
	for _, then := range []func(){func() {}, c.Tend, func() { c.Query("VACUUM") }} {
		then()
		check()
		c.verifies(rollups)
	}
}

// whileWriting runs a statement over and over during some work, and returns how often.
func (c changing) whileWriting(sql string, work func()) (writes int) {
	var writing sync.WaitGroup
	var done atomic.Bool
	writing.Go(func() {
		for ; writes == 0 || !done.Load(); writes++ {
			c.Query(sql)
		}
	})
	work()
	done.Store(true)
	writing.Wait()
	return writes
}

const (
	hourly = `CREATE MATERIALIZED VIEW hourly WITH (history = '1 day') AS
		SELECT who, time_bucket('1 hour', timestamp) AS hour, count(*) AS n, max(ms), avg(ms), sketch(ms), hll(ms) FROM e GROUP BY 1, 2`
	stats = `CREATE TABLE t (day date, k int, tag text, n bigint, v text, PRIMARY KEY (day, k, tag)) WITH (aggregate = 'sum(n), last(v)');
		CREATE INDEX i ON t (tag); CREATE MATERIALIZED VIEW monthly AS SELECT date_trunc('month', day) AS month, sum(n) FROM t GROUP BY 1`
	someStats = `INSERT INTO t SELECT date '2026-01-30' + g % 4, g, 'x' || g % 3, 1, 'v' || g FROM generate_series(1, 1200) g`
)

func (c changing) sendHoursAgo(hours int, who string, ms float64) int64 {
	c.Send("e", fmt.Sprintf(`{"timestamp":%q,"who":%q,"ms":%.1f}`, c.Now().Add(-time.Duration(hours)*time.Hour).Format(time.RFC3339), who, ms))
	return c.head()
}

func (c changing) head() int64 {
	head, err := c.Storage.Catalog.Head(c.Context(), schema.DefaultTenant)
	if err != nil {
		c.Fatal(err)
	}
	return head.Version
}

func TestDeleteCorrectsViews(t *testing.T) {
	c := startChanging(t, "CREATE TABLE e ()", hourly, "CREATE MATERIALIZED VIEW total AS SELECT count(*), max(who) FROM e")
	c.sendHoursAgo(9, "ann", 1)
	c.sendHoursAgo(5, "ann", 2)
	early := c.sendHoursAgo(5, "zed", 900)
	c.sendHoursAgo(5, "ann", 4)
	c.Query("VACUUM; DELETE FROM e WHERE who = 'zed'")
	c.throughout(2, func() {
		c.Expect("SELECT sum(n), max(max), (SELECT max FROM total) FROM hourly", `[3,4,"ann"]`)
		c.Expect(fmt.Sprintf("SET varve.version = %d; SELECT sum(n), max(max) FROM hourly", early), `[2,2]`)
	})
	c.Query(`BEGIN; INSERT INTO e (who, ms) VALUES ('bob', 8.0), ('cy', 16.0), ('di', 32.0); DELETE FROM e WHERE ms IN (1, 16);
		SAVEPOINT s; DELETE FROM e; ROLLBACK TO s; DELETE FROM e WHERE ms = (SELECT max(max) FROM hourly);
		INSERT INTO e (who, ms) VALUES ('bob', 5.0); COMMIT; BEGIN; DELETE FROM e; ROLLBACK`)
	c.throughout(2, func() { c.Expect("SELECT sum(n), max(max), (SELECT count FROM total) FROM hourly", `[4,8,4]`) })

	writes := c.whileWriting("INSERT INTO e (who, ms) VALUES ('fay', 1.0), ('gus', 1.0)", func() {
		for range 4 {
			c.Query("DELETE FROM e WHERE who = 'gus'")
		}
	})
	c.throughout(2, func() { c.Expect("SELECT sum(n) FROM hourly WHERE who = 'fay'", fmt.Sprintf("[%d]", writes)) })
	c.refuses("CREATE MATERIALIZED VIEW late AS SELECT count(*) FROM e WITH NO DATA; DELETE FROM e", "late is still being filled")
	c.refuses("DELETE FROM total", "delete from that")
	c.refuses("ALTER TABLE e ALTER ms TYPE bigint", "the view hourly holds values")
	c.Query("ALTER TABLE e ALTER other TYPE text")
}

func TestDeleteFailsIfAViewIsMadeMeanwhile(t *testing.T) {
	c := startChanging(t, "CREATE TABLE e (n int); INSERT INTO e VALUES (1), (2)")
	var made atomic.Bool
	c.hook.Store(new(func(operation string, call func() error) error {
		if operation == "put" && made.CompareAndSwap(false, true) {
			c.Query("CREATE MATERIALIZED VIEW v AS SELECT sum(n) FROM e WITH NO DATA")
		}
		return call()
	}))
	c.refuses("DELETE FROM e WHERE n = 1", "has changed meanwhile")
}

func TestViewThatHasOutlivedRows(t *testing.T) {
	c := startChanging(t, "CREATE TABLE e ()", hourly, "CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM e")
	c.sendHoursAgo(50, "ann", 1)
	c.sendHoursAgo(2, "bob", 2)
	c.Query("ALTER TABLE e SET (retention = '1 day')")
	c.verifies(1)
	c.refuses("DELETE FROM e", "DROP MATERIALIZED VIEW total")
	c.refuses("REFRESH MATERIALIZED VIEW hourly", "counts rows that e has lost")
	c.Query("DROP MATERIALIZED VIEW total; DELETE FROM e")
	c.throughout(1, func() { c.Expect("SELECT who FROM hourly", `["ann"]`) })
}

func TestDeleteFromAggregateTable(t *testing.T) {
	c := startChanging(t, stats, someStats, "CREATE VERSION one", someStats, someStats, "INSERT INTO t VALUES ('2026-01-31', 1, 'x1', 4)", "VACUUM")
	c.Expect("SELECT count(*) FROM t WHERE n = 7", "[1]")
	c.Query("DELETE FROM t WHERE n = 7 OR tag = 'x0'")
	c.Query("BEGIN; INSERT INTO t VALUES ('2026-03-01', 0, 'y', 9), ('2026-03-01', 1, 'y', 10); DELETE FROM t a USING (VALUES (9)) o (n) WHERE a.n = o.n; COMMIT")
	c.throughout(2, func() {
		const totals = "SELECT count(*), sum(n), (SELECT sum(n) FROM i), (SELECT sum(sum) FROM monthly) FROM t"
		c.Expect(totals, "[800,2407,2407,2407]")
		c.Expect("SET varve.version = 'one'; "+totals, "[799,799,799,799]")
	})
	c.refuses("WITH t AS (SELECT 1) DELETE FROM t", "not a stored table")
}

func TestNamedVersions(t *testing.T) {
	c := startChanging(t)
	c.refuses("CREATE VERSION v", "nothing to keep")
	c.Query(stats + "; INSERT INTO t VALUES ('2026-01-01', 1, 'a', 1)")
	first := c.head()
	c.Query(`INSERT INTO t VALUES ('2026-01-01', 1, 'a', 2); CREATE VERSION "2026-06"; INSERT INTO t VALUES ('2026-01-01', 1, 'a', 4)`)
	c.Query(fmt.Sprintf("CREATE VERSION May AS %d; CREATE INDEX late ON t (k); ALTER TABLE t ADD m int, SET (aggregate = 'sum(m)')", first))
	c.Advance(3 * day)
	c.throughout(3, func() {
		c.Expect("SET varve.version = 'May'; SELECT n, sum FROM i, monthly", "[1,1]")
		if got := c.Query("SELECT n FROM t", "version", "2026-06").Lines(); got != "[3]" {
			t.Errorf("got %s at a name", got)
		}
	})
	c.Expect("SELECT name, tables FROM varve.versions LIMIT 1", `["may",["i","monthly","t"]]`)
	for sql, why := range map[string]string{
		"CREATE VERSION may": "already", "CREATE VERSION x AS 1": "nothing to keep", "CREATE VERSION x AS 9999": "no version 9999 yet",
		"CREATE VERSION latest": "cannot name", `CREATE VERSION "12"`: "cannot name", "CREATE VERSION x AS -1": "the number of a version", "CREATE VERSION": "the name",
		"DROP VERSION x": "no version is named", "SET varve.version = 'x'": "no version is named", "SET varve.version = 'may'; TABLE late": "before its history",
		"BEGIN; " + someStats + "; CREATE VERSION x": "no version until it commits",
	} {
		c.refuses(sql, why)
	}
	c.Query("DROP VERSION may; DROP VERSION IF EXISTS may")
	c.refuses(fmt.Sprintf("SET varve.version = %d; TABLE t", first), "before its history")
}

func TestVerifyFindsARollupThatDiffers(t *testing.T) {
	c := startChanging(t, stats, someStats, someStats)
	snap, err := c.Storage.Snapshots.Pin(t.Context(), schema.DefaultTenant)
	if err != nil {
		t.Fatal(err)
	}
	defer snap.Release()
	tables, _ := snap.Tables(t.Context())
	for _, name := range []string{"i", "monthly"} {
		table, _ := catalog.Find(tables, name, 0)
		fragments, err := snap.Fragments(t.Context(), table, schema.Everything())
		if err == nil {
			_, err = c.Storage.Commit(t.Context(), &catalog.Commit{Tenant: snap.Tenant, Changes: []catalog.Change{{TableID: table.ID, Remove: []string{fragments[0].Name}}}})
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	got := c.Query("CALL varve.verify('t')").Lines()
	for _, want := range []string{`"rollup","damaged","i"`, "REINDEX INDEX i", "differs from t in 2 of its keys", "REFRESH MATERIALIZED VIEW monthly"} {
		if !strings.Contains(got, want) {
			t.Errorf("no %s in %s", want, got)
		}
	}
	c.Query("CREATE VERSION v; REINDEX INDEX i; REFRESH MATERIALIZED VIEW monthly")
	c.verifies(2)
	c.Expect("SELECT tables FROM varve.versions", `[["t"]]`)
}

func TestGivingUpAFragmentRefillsRollups(t *testing.T) {
	c := startChanging(t, stats, "INSERT INTO t VALUES ('2026-01-01', 1, 'a', 1)", "INSERT INTO t VALUES ('2026-01-01', 1, 'a', 2)")
	for _, table := range []string{"monthly", "t"} {
		name := strings.Trim(c.Query("SELECT name FROM varve.fragments WHERE table_name = '"+table+"' ORDER BY max_version LIMIT 1").Lines(), `["]`)
		c.Query(fmt.Sprintf("CALL varve.set_aside('%s'); CALL varve.give_up('%[1]s')", name))
		c.Query("VACUUM monthly, i")
		c.verifies(2)
	}
	c.Expect("SELECT n, sum FROM i, monthly", "[2,2]")
}

func TestRoutedAndRestoredEventsReachViews(t *testing.T) {
	c := startChanging(t, "CREATE TABLE e (); CREATE TABLE front () WITH (archive = on); CREATE RULE r ON front WHERE who = 'ann' DO ROUTE TO e", hourly)
	c.Send("front", `{"who":"ann","ms":1.5}`+"\n"+`{"who":"bob","ms":2.5}`)
	c.Query("INSERT INTO front (who, ms) VALUES ('ann', 3.5)")
	c.Expect("SELECT sum(n) FROM hourly", "[2]")
	c.Query("COPY e FROM ARCHIVE front WHERE who = 'bob'")
	c.throughout(1, func() { c.Expect("SELECT sum(n) FROM hourly", "[3]") })
}

func TestDropKey(t *testing.T) {
	c := startChanging(t, stats, someStats, "CREATE VERSION one", someStats, "VACUUM", someStats)
	c.Query("ALTER TABLE t DROP COLUMN k")
	last := c.Query("SELECT v FROM t ORDER BY day, tag").Lines()
	c.throughout(2, func() {
		c.Expect("SELECT count(*), sum(n), (SELECT count(*) FROM i) FROM t", "[12,3600,12]")
		c.Expect("SELECT n FROM t WHERE day = '2026-01-31' AND tag = 'x1'", "[300]")
		c.Expect("SELECT v FROM t ORDER BY day, tag", last)
		c.Expect("SET varve.version = 'one'; SELECT sum(n) FROM i", "[1200]")
	})
	c.refuses("ALTER TABLE t DROP COLUMN day", "would break the view monthly")
	c.refuses("ALTER TABLE t SET (retention = '200 years'); ALTER TABLE t DROP COLUMN day CASCADE", "retention needs a first key")
	c.Query("ALTER TABLE t RESET (retention); ALTER TABLE t DROP COLUMN day CASCADE")
	c.throughout(1, func() { c.Expect("SELECT min(n), count(*) FROM t", "[1200,3]") })
	c.refuses("ALTER TABLE t DROP COLUMN tag", "only key")
	c.refuses("ALTER TABLE t ADD COLUMN c bigint", "ALTER TABLE t ADD COLUMN c bigint, SET (aggregate = 'sum(c)')")
}

func TestRetentionWaitsForANewFirstKey(t *testing.T) {
	c := startChanging(t, `CREATE TABLE t (k int, at timestamptz, tag text, n int, PRIMARY KEY (k, at, tag)) WITH (aggregate = 'sum(n)');
		CREATE MATERIALIZED VIEW v AS SELECT tag, at, sum(n) FROM t GROUP BY 1, 2;
		INSERT INTO t VALUES (1, now(), 'a', 1), (2, now(), 'a', 2), (3, now() - interval '9 days', 'b', 4)`)
	c.Query("ALTER TABLE t DROP k, SET (retention = '2 days'); INSERT INTO t VALUES (now(), 'c', 8); DELETE FROM t WHERE tag = 'c'; VACUUM")
	c.Expect("SELECT tag, n FROM t", `["a",3]`)
	c.Expect("SELECT tag, sum FROM v ORDER BY 1", "[\"a\",3]\n[\"b\",4]")
	c.verifies(1)
}

func TestChangeType(t *testing.T) {
	c := startChanging(t, stats, "CREATE MATERIALIZED VIEW by_k AS SELECT k, sum(n) FROM t GROUP BY 1", someStats, "CREATE VERSION one", someStats, "VACUUM", someStats)
	c.refuses("ALTER TABLE t ALTER tag TYPE int", "was left as it is")
	c.refuses("ALTER TABLE t ALTER k TYPE numeric(2)", "out of range")
	c.refuses("ALTER TABLE t ALTER n TYPE text", "combined by sum")
	c.refuses("BEGIN; ALTER TABLE t ALTER n TYPE numeric", "inside a transaction")
	c.Query("BEGIN; ALTER TABLE t ALTER k TYPE bigint; COMMIT")
	writes := c.whileWriting("INSERT INTO t VALUES ('2026-02-01', '7', 'w', 1); SELECT sum(sum) FROM by_k", func() {
		c.Query("ALTER TABLE t ALTER n TYPE numeric(18,2), ALTER k TYPE text, ALTER day TYPE timestamptz")
	})
	c.Query("INSERT INTO t VALUES ('2026-02-02', '7', 'x1', 0.5)")
	c.throughout(3, func() {
		c.Expect("SELECT n::float8 FROM t WHERE day = '2026-02-02' AND k = '7'", "[3.5]")
		c.Expect("SELECT (sum * 2)::int, (SELECT sum(n)::float8 - 0.5 FROM i) FROM by_k WHERE k = '7'", fmt.Sprintf("[%d,%d]", 7+2*writes, 3600+writes))
		c.Expect("SET varve.version = 'one'; SELECT sum(sum)::int, (SELECT sum(n)::int FROM t) FROM monthly", "[1200,1200]")
	})
	c.refuses("ALTER TABLE t ALTER n TYPE bigint", "would become")
}

func TestKeysAndRollupsAreListed(t *testing.T) {
	c := startChanging(t, stats)
	c.Expect("SELECT indexdef FROM pg_indexes WHERE indexname = 'i'", `["CREATE INDEX i ON public.t USING btree (tag, day, k)"]`)
	c.Expect("SELECT pg_get_constraintdef(oid) FROM pg_constraint", `["PRIMARY KEY (day, k, tag)"]`)
	c.Expect("SELECT reloptions, (SELECT matviewname FROM pg_matviews) FROM pg_class WHERE relname = 't'", `[["aggregate=sum(n), last(v)","history=24 hours"],"monthly"]`)
	for _, want := range []string{`"keys":["day","k","tag"]`, `"function":"last"`, `"rollups":["i","monthly"]`} {
		if got := c.Do("GET", "/api/v1/tables/t", nil).Body; !strings.Contains(string(got), want) {
			t.Errorf("no %s in %s", want, got)
		}
	}
}

func TestIndexExpiresWithItsTable(t *testing.T) {
	c := startChanging(t, `CREATE TABLE t (day date, k int, n int, PRIMARY KEY (day, k)) WITH (aggregate = 'sum(n)'); CREATE INDEX a ON t (k);
		INSERT INTO t VALUES (current_date, 1, 1), (current_date - 9, 1, 2), (current_date - 20, 1, 4)`)
	const sums = "SELECT sum(n), (SELECT sum(n) FROM a) FROM t"
	c.Query("ALTER TABLE t SET (retention = '15 days')")
	c.Expect(sums, "[3,3]")
	c.Tend()
	c.Expect("SELECT rows FROM varve.tables WHERE name = 'a'", "[2]")
	c.Query("ALTER TABLE t SET (retention = '5 days'); ALTER TABLE t RESET (retention)")
	c.throughout(1, func() { c.Expect(sums, "[1,1]") })
	c.Query("ALTER TABLE t DROP day")
	c.throughout(1, func() { c.Expect(sums, "[1,1]") })
}
