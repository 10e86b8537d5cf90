package pgwire_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/varve-db/varve/internal/catalog"
)

func TestSystemTables(t *testing.T) {
	s := start(t)
	s.Send("logs", `{"timestamp": "2026-01-01T00:00:00Z", "n": 1}`+"\n"+`{"timestamp": "2026-01-02T00:00:00Z", "n": 2}`)
	s.Query("SELECT sum(n) FROM logs")
	equal(t, "usage", s.Query("SELECT tenant, events_written, bytes_written > 0, queries, rows_scanned, stored_rows FROM varve.usage").Lines(), `["default",2,true,1,2,2]`)
	s.Query(`CREATE TABLE "Odd" (a smallint NOT NULL, b numeric(5,1), c timestamp(3)); CREATE VIEW v AS SELECT ARRAY[n] AS l FROM logs`)
	_, err := s.Storage.Catalog.Acquire(t.Context(), catalog.Lease{Tenant: "default", Job: "test", Holder: "me"}, time.Hour)
	check(t, err)
	for query, want := range map[string]string{
		"SELECT name, kind, rows, fragments FROM varve.tables":                                                    `["Odd","declared",0,0]` + "\n" + `["logs","events",2,1]` + "\n" + `["v","view",0,0]`,
		"SELECT table_name, stage, rows, max_time FROM varve.fragments":                                           `["logs","fresh",2,"2026-01-02T00:00:00Z"]`,
		"SELECT array_agg(version), count(changes) FROM varve.commits":                                            `[[1,2,3],3]`,
		"SELECT lease, holder FROM varve.leases":                                                                  `["test","me"]`,
		"SELECT protocol, sql FROM varve.queries":                                                                 `["http","SELECT protocol, sql FROM varve.queries"]`,
		`SELECT array_agg(format_type(atttypid, atttypmod)) FROM pg_attribute WHERE attrelid = '"Odd"'::regclass`: `[["smallint","numeric(5,1)","timestamp(3) without time zone"]]`,
		"SELECT data_type, udt_name FROM information_schema.columns WHERE table_name = 'v'":                       `["ARRAY","_int8"]`,
		"SELECT oid::regclass FROM pg_class WHERE relname = 'Odd'":                                                `["\"Odd\""]`,
		"SELECT 'public.logs'::regclass::text, 'int'::regtype::text":                                              `["logs","integer"]`,
		"SELECT to_regclass('nope'), to_regtype('integer[]'), 20::regtype, pg_cancel_backend(0)":                  `[null,1007,"bigint",false]`,
	} {
		equal(t, query, s.Query(query).Lines(), want)
	}

	conn := connect(t, s, "")
	rows, _ := conn.Query(t.Context(), "SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname <> 'public'")
	names, err := pgx.CollectRows(rows, pgx.RowTo[string])
	check(t, err)
	for _, name := range names {
		result, err := conn.PgConn().Exec(t.Context(), "SELECT * FROM "+name).ReadAll()
		check(t, err)
		listed := s.Query("SELECT count(*) FROM pg_attribute WHERE attrelid = $1::regclass", "params", []any{name}).Lines()
		statement, err := conn.Prepare(t.Context(), "", "SELECT * FROM "+name)
		check(t, err)
		equal(t, "the columns of "+name, listed, fmt.Sprintf("[%d]", len(statement.Fields)))
		equal(t, "the tag of "+name, result[0].CommandTag.RowsAffected(), int64(len(result[0].Rows)))
	}
}

func TestASessionsFunctionsStayOutOfAnothersCachedResults(t *testing.T) {
	s := start(t)
	s.Send("logs", `{"name": "application_name"}`)
	s.Query("VACUUM")
	for _, name := range []string{"a", "b"} {
		equal(t, "the name", s.Query("SET application_name = "+name+"; SELECT max(current_setting(name)) FROM logs").Lines(), `["`+name+`"]`)
	}
}
