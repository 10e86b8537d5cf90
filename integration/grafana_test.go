//go:build integration

package integration

import (
	"bytes"
	"strings"
	"testing"
)

// Grafana itself is not run. These queries have the shapes of those that its PostgreSQL data source sends.
func TestGrafanaQueries(t *testing.T) {
	t.Parallel()
	s := startShop(t)
	s.send(t, "logs", `{"timestamp": "2020-01-01T00:00:00Z", "service": "old", "ms": 7}`)
	conn := s.connect(t).PgConn()
	ask := func(query string) string {
		t.Helper()
		results, err := conn.Exec(t.Context(), query).ReadAll()
		if err != nil || !results[0].CommandTag.Select() && !strings.HasPrefix(query, "EXPLAIN") {
			t.Fatalf("%s: %v", query, err)
		}
		var lines []string
		for _, row := range results[0].Rows {
			lines = append(lines, string(bytes.Join(row, []byte("|"))))
		}
		return strings.Join(lines, "\n")
	}
	const onPath = `quote_ident(table_schema) IN (
		SELECT CASE WHEN trim(s[i]) = '"$user"' THEN user ELSE trim(s[i]) END
		FROM generate_series(array_lower(string_to_array(current_setting('search_path'), ','), 1),
			array_upper(string_to_array(current_setting('search_path'), ','), 1)) AS i, string_to_array(current_setting('search_path'), ',') s)`
	columnsOf := func(table string) string {
		return strings.ReplaceAll(`SELECT quote_ident(column_name) AS "column", data_type AS "type" FROM information_schema.columns
			WHERE CASE WHEN array_length(parse_ident('@'), 1) = 2
				THEN quote_ident(table_schema) = (parse_ident('@'))[1] AND quote_ident(table_name) = (parse_ident('@'))[2]
				ELSE quote_ident(table_name) = '@' AND `+onPath+` END`, "@", table)
	}
	const during = " FROM logs WHERE \"timestamp\" BETWEEN '2026-01-02T03:00:00.678Z' AND '2026-01-02T04:00:00Z' "
	series := func(bucket string) string {
		return "SELECT " + bucket + ` AS "time", service AS metric, avg(ms)` + during + "GROUP BY 1, 2 ORDER BY 1"
	}
	for query, want := range map[string]string{
		"SELECT current_setting('server_version_num')::int/100 as version":  "1800",
		"SELECT extversion FROM pg_extension WHERE extname = 'timescaledb'": "",
		`SELECT CASE WHEN ` + onPath + ` THEN quote_ident(table_name) ELSE quote_ident(table_schema) || '.' || quote_ident(table_name) END AS "table"
			FROM information_schema.tables WHERE quote_ident(table_schema) NOT IN ('information_schema', 'pg_catalog', '_timescaledb_cache')
			ORDER BY CASE WHEN ` + onPath + ` THEN 0 ELSE 1 END, 1 LIMIT 4`: "failures\nlogs\norders\nvarve.commits",
		columnsOf("logs"):            "\"timestamp\"|timestamp with time zone\nservice|text\n\"http.status\"|bigint\nms|double precision",
		columnsOf("public.failures"): "service|text",
		`SELECT extract(epoch from "timestamp") as "time"` + during + "AND service = 'pay'":                   "1767323460",
		series(`floor(extract(epoch from "timestamp")/300)*300`):                                              "1767322800|cart|1.5\n1767323400|pay|20",
		series(`floor(extract(epoch from "timestamp")/0.5)*0.5`):                                              "1767323045|cart|1.5\n1767323460|pay|20",
		series(`time_bucket('300.000s',"timestamp")`):                                                         "2026-01-02 03:00:00+00|cart|1.5\n2026-01-02 03:10:00+00|pay|20",
		`SELECT floor(extract(epoch from "timestamp")/2.592e+06)*2.592e+06, count(*)` + during + "GROUP BY 1": "1765152000|2",
	} {
		if got := ask(query); got != want {
			t.Errorf("%s gave\n%s\nand not\n%s", query, got, want)
		}
	}
	plan := ask("EXPLAIN ANALYZE " + series(`floor(extract(epoch from "timestamp")/300)*300`))
	for _, want := range []string{"Time: from 2026-01-02 03:00:00.678+00", "), 1 pruned", "_bucket("} {
		if !strings.Contains(plan, want) {
			t.Errorf("the plan lacks %q:\n%s", want, plan)
		}
	}
}
