package tenanttest

import (
	"net/http"
	"slices"
	"strings"

	"github.com/varve-db/varve/internal/statement/system"
)

// walkStatements runs each kind on the owner's table: with each of the owner's tokens that is too weak, and with the other tenant's strongest.
func (w *world) walkStatements() {
	for need, statements := range map[string][]string{
		"read": {
			"SELECT * FROM private", "TABLE private", "EXPLAIN ANALYZE SELECT * FROM private", "SELECT mesage FROM private", "SELECT 'private'::regclass",
			"SET varve.cache = off; SELECT * FROM private", "PREPARE p AS SELECT * FROM private; EXECUTE p", "COPY private TO STDOUT",
			"BEGIN; DECLARE c CURSOR FOR SELECT * FROM private; FETCH ALL FROM c", "SELECT * FROM " + owner + ".public.private",
			"PREPARE p AS SELECT $1::text; EXECUTE p((SELECT message FROM private))",
		},
		"write": {
			"INSERT INTO private (message) VALUES ('x')", "PREPARE p AS INSERT INTO private (message) VALUES ('x'); EXECUTE p",
			"BEGIN; INSERT INTO private (message) VALUES ('x'); COMMIT", "COPY private (message) FROM STDIN",
		},
		"admin": { // or both of the others
			"INSERT INTO logs (message) SELECT message FROM private", "INSERT INTO logs (message) VALUES ((SELECT message FROM private))",
			"DELETE FROM private", "PREPARE p AS DELETE FROM private; EXECUTE p", "DROP TABLE private", "VACUUM private",
			"ALTER TABLE private SET (retention = '1 second')", "CREATE TABLE copied AS SELECT * FROM private", "CREATE VIEW seen AS SELECT * FROM private",
			"CREATE MATERIALIZED VIEW counted AS SELECT message, count(*) FROM private GROUP BY 1", "CREATE RULE all_gone ON private DO EXCLUDE",
			"CALL varve.verify('private')", "CALL varve.set_aside('" + w.fragment + "')", "CALL varve.give_up('" + w.fragment + "')",
			"COPY logs FROM ARCHIVE private",
		},
	} {
		for _, sql := range statements {
			for _, scope := range []string{"read", "write"} {
				if scope == need {
					continue
				} else if r := w.call(w.tokens[owner+" "+scope], queryRoute, queryOf(sql)); r.status != http.StatusForbidden || shows("", r) {
					w.t.Errorf("%s with %s alone: %d %s", sql, scope, r.status, r.body)
				}
			}
			if need == "write" { // which would make the other tenant a table of that name
				continue
			} else if r := w.call(w.tokens[other+" admin"], queryRoute, queryOf(sql)); r.status != http.StatusBadRequest && r.status != http.StatusNotFound || shows("", r) {
				w.t.Errorf("%s for another tenant: %d %s", sql, r.status, r.body)
			}
		}
	}
}

// telling are the system tables in which the owner must find its own things. So the walk can fail.
var telling = []string{
	"varve.tables", "varve.fragments", "varve.damage", "varve.commits", "varve.retention", "varve.rules", "varve.rollups", "varve.versions", "varve.jobs",
	"varve.usage", "varve.daily_usage", "varve.queries", "pg_catalog.pg_stat_activity", "pg_catalog.pg_class", "pg_catalog.pg_attribute", "pg_catalog.pg_database",
	"information_schema.tables", "information_schema.columns",
}

// forOperators are those that show more than one tenant's things.
var forOperators = []string{"varve.nodes"}

func (w *world) walkSystemTables() {
	admin := w.tokens[owner+" admin"]
	tells := func(r reply) bool { return shows("", r) || strings.Contains(r.text, owner) }
	ask := func(token, table string) reply { return w.call(token, queryRoute, queryOf("SELECT * FROM "+table)) }
	w.await("a job", func() bool { return tells(ask(admin, "varve.jobs")) })

	// A result that is not read keeps its statement running, at no cost.
	stalled, err := w.open(admin, queryRoute, queryOf("SELECT repeat('"+marker+"', 100), n FROM generate_series(1, 100000000) n"))
	if err != nil {
		w.t.Fatal(err)
	}
	defer stalled.Body.Close() //nolint:errcheck // it is only read
	for _, table := range telling {
		if r := ask(admin, table); !tells(r) {
			w.t.Errorf("%s shows the owner nothing of its own: %d %.300s", table, r.status, r.body)
		}
	}
	for _, table := range system.Names() {
		for _, who := range []string{other + " admin", other + " read", other + " write", owner + " write", "monitor"} {
			want := http.StatusForbidden
			if (who == other+" admin" || who == other+" read") && !slices.Contains(forOperators, table) {
				want = http.StatusOK
			}
			if r := ask(w.tokens[who], table); r.status != want || tells(r) {
				w.t.Errorf("%s with %s: %d %.300s", table, who, r.status, r.body)
			}
		}
	}
	const running = "SELECT id FROM varve.queries WHERE sql LIKE 'SELECT repeat%'"
	cancel := "SELECT pg_cancel_backend(" + strings.Trim(w.rows(admin, running), "[]") + ")"
	for _, who := range []string{other + " admin", owner + " read", "operator"} {
		if got := w.rows(w.tokens[who], running) + w.rows(w.tokens[who], cancel); got != "[][[false]]" {
			w.t.Errorf("%s sees or cancels the statement of the owner's admin: %s", who, got)
		}
	}
	if got := w.rows(admin, cancel); got != "[[true]]" {
		w.t.Errorf("the owner's admin cannot cancel its own statement: %s", got)
	}
}

// checkResultCache has both tenants ask the same of tables that have the same name, id and versions.
func (w *world) checkResultCache() {
	const sql = "SELECT name, count(*) FROM spans GROUP BY 1"
	for range 2 {
		if got := w.rows(w.tokens[owner+" read"], sql) + w.rows(w.tokens[other+" read"], sql); got != `[["`+marker+`",2]][["plain",2]]` {
			w.t.Errorf("%s gives the two tenants %s", sql, got)
		}
	}
}
