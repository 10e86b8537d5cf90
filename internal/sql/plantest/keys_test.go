package plantest_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/varve-db/varve/internal/node/nodetest"
)

// withKeys makes the aggregate table a, and the view ref, which works out the same rows from a plain table.
func (r *rig) withKeys() {
	const columns = "day date, id bigint, name text, price numeric, n bigint, top float8"
	r.Query(`CREATE TABLE a (` + columns + `, PRIMARY KEY (day, id, name, price)) WITH (aggregate = 'sum(n), max(top)'); CREATE TABLE plain (` + columns + `);
		CREATE VIEW ref AS SELECT day, id, name, price, sum(n)::bigint AS n, max(top) AS top FROM plain GROUP BY 1, 2, 3, 4;
		CREATE INDEX by_name ON a (name, price); CREATE MATERIALIZED VIEW weeks AS SELECT date_trunc('week', day) AS week, id, sum(n), max(top) FROM a GROUP BY 1, 2`)
	for i := range 12 {
		var rows []string
		for range 40 {
			rows = append(rows, fmt.Sprintf("(date '2026-06-15' - %d, %d, '%s', %s, %d, %d)", i*7%20+r.IntN(6), r.IntN(7)-2,
				r.pick("", "a", "ab", "b", strings.Repeat("long", 70)+r.pick("1", "2")), r.pick("-1.5", "0", "2.25", "10"), r.IntN(100)-20, r.IntN(1000)))
		}
		r.Query("INSERT INTO a VALUES " + strings.Join(rows, ", ") + "; INSERT INTO plain VALUES " + strings.Join(rows, ", "))
		if i == 3 {
			r.Query("VACUUM")
		}
	}
}

func (r *rig) keyQuery() string {
	day := func() string { return fmt.Sprintf("date '2026-06-15' - %d", r.IntN(24)) }
	where := clause("WHERE", " AND ", r.some(2, "day = "+day(), "day >= "+day(), "day < "+day(), "day IN ("+day()+", "+day()+")", "id = 1", "id IN (-1, 3)", "id > 0",
		"name = 'a'", "name IN ('', 'b')", "name > 'a'", "price = 2.250", "price <= 0", "n > 10", "(day, id) "+r.pick(">", "<=")+" ("+day()+", 1)",
		"(name, price, day) "+r.pick(">=", "<")+" ('ab', 0, "+day()+")"))
	limit, down := r.pick("", "", " LIMIT 5", " LIMIT 70 OFFSET 30"), r.pick("", "", " DESC")
	if r.IntN(2) == 0 {
		order := r.pick("day, id, name, price", "name, price, day, id", "day, n, name, id, price", "id, name, price, day", "day, id DESC, name, price")
		if !strings.Contains(order, "DESC") {
			order = strings.ReplaceAll(order, ",", down+",") + down
		}
		return "SELECT " + r.pick("*", "day, id, top", "name") + " FROM @" + where + " ORDER BY " + order + limit
	}
	keys := r.some(2, "day", "id", "name", "price", "date_trunc('month', day)", "id % 2")
	outputs := append(r.some(2, "max(top)", "sum(n) FILTER (WHERE id > 0)", "count(DISTINCT id)", "min(name)", "count(*)", "min(top)"), "sum(n)")
	return "SELECT " + strings.Join(append(outputs, keys...), ", ") + " FROM @" + where + clause("GROUP BY", ", ", keys) + clause("ORDER BY", down+", ", keys) + limit
}

// paged reads a query in pages, with rollups for only some. It also returns the most rows that one page read.
func (r *rig) paged(sql string, size int) (all nodetest.Reply, most int64) {
	for cursor := ""; ; {
		reply := r.Query(sql, "page_size", size, "cursor", cursor, "rollups", r.IntN(3) > 0)
		var rest struct{ Cursor string }
		if err := json.Unmarshal(reply.Body, &rest); err != nil {
			r.t.Fatal(err)
		}
		all.Columns, all.Rows, most = reply.Columns, append(all.Rows, reply.Rows...), max(most, reply.Stats.RowsScanned)
		if cursor = rest.Cursor; cursor == "" {
			return all, most
		}
	}
}

func TestAggregateTablesAgreeWithAGrouping(t *testing.T) {
	r := start(t, 25)
	r.withKeys()
	seen := map[string]int{"Rollup: ": 0, "Index: ": 0, "Key range": 0, "Key seek": 0, "a range of keys at a time": 0}
	for i := range rounds(180) {
		if i == rounds(140) {
			r.Query("ALTER TABLE a SET (retention = '17 days'); DELETE FROM plain WHERE day < (SELECT min(day) FROM a)")
		}
		text := r.keyQuery()
		sql, want := strings.Replace(text, "@", "a", 1), r.Query(strings.Replace(text, "@", "ref", 1))
		if r.same(sql, r.Query(sql), want); i%4 == 0 && strings.Contains(sql, "ORDER BY") {
			all, _ := r.paged(sql, 1+len(want.Rows)/4)
			r.same("in pages, "+sql, all, want)
		}
		plan := r.Query("EXPLAIN " + sql).Lines()
		for part := range seen {
			seen[part] += min(strings.Count(plan, part), 1)
		}
	}
	for part, n := range seen {
		if t.Logf("%d plans have %q", n, part); n < rounds(5) {
			t.Error("too few")
		}
	}
}

func TestOnlyTheWantedKeysAreRead(t *testing.T) {
	const rows = 100_000
	r := start(t, 30_000)
	r.Query(fmt.Sprintf(`CREATE TABLE a (g int, k text, n bigint, unused bigint, PRIMARY KEY (g, k)) WITH (aggregate = 'sum(n), sum(unused)');
		INSERT INTO a SELECT i %% 2, 'k' || 100000 + i, 1, 9223372036854775807 FROM generate_series(1, %d) i; INSERT INTO a VALUES (0, 'k100002', 1, 1); VACUUM`, rows))
	for _, sql := range []string{
		"SELECT n FROM a LIMIT 3", "SELECT n FROM a ORDER BY g, k LIMIT 3", "SELECT n FROM a ORDER BY g DESC, k DESC LIMIT 3", "SELECT n FROM a WHERE g = 1 ORDER BY k LIMIT 3",
		"SELECT n FROM a WHERE k IN ('k100100', 'k100101')", "SELECT n FROM a WHERE (g, k) > (1, 'k199000')",
	} {
		if reply := r.Query(sql, "cache", false); len(reply.Rows) == 0 || reply.Stats.RowsScanned > rows/2 {
			t.Errorf("%s read %d rows, and gave %d", sql, reply.Stats.RowsScanned, len(reply.Rows))
		}
	}
	if all, most := r.paged("SELECT k, n FROM a ORDER BY g, k", 9000); len(all.Rows) != rows || most > rows*3/4 {
		t.Errorf("the pages had %d rows, and one read %d", len(all.Rows), most)
	}
	for _, order := range []string{"g, k", "g DESC, k DESC", "g, n, k"} {
		sql := "SELECT g, k, n FROM a ORDER BY %s LIMIT 20 OFFSET 49990"
		r.same(order, r.Query(fmt.Sprintf(sql, order)), r.Query(fmt.Sprintf(sql, "0 * g, "+order)))
	}
	r.Expect("SELECT count(*), count(DISTINCT k) FROM (SELECT k FROM a LIMIT 200000) s", fmt.Sprintf("[%d,%[1]d]", rows))
	r.Expect("SELECT sum(n) FROM generate_series(0, 40) i, LATERAL (SELECT n FROM a WHERE k = 'k' || 100000 + i ORDER BY g LIMIT 1) s", "[41]")
	r.Expect("SELECT sum(unused)::text FROM a WHERE k = 'k100002'", `["9223372036854775808"]`)
	r.Expect("SELECT count(*), sum(n) FROM a", fmt.Sprintf("[%d,%d]", rows, rows+1))
}
