//go:build integration

package integration

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// output runs a program in a folder, and returns what it prints.
func output(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), tool(t, program), args...)
	var said bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(cleanEnv(), "TZ=UTC"), &said
	printed, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, &said)
	}
	return string(printed)
}

func duckDB(t *testing.T, dir, sql string) string {
	t.Helper()
	return output(t, dir, ".tools/duckdb/bin/duckdb", "-init", os.DevNull, "-list", "-noheader", "-c", "SET autoinstall_known_extensions = false; "+sql)
}

func TestDuckDBReadsOurParquet(t *testing.T) {
	dir, url := t.TempDir(), "--url=http://"+startVarve(t).HTTP
	export := func(sql string) {
		if err := os.WriteFile(filepath.Join(dir, "out.parquet"), []byte(output(t, dir, "bin/varve", "sql", url, "--format=parquet", sql)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var selected, checks []string
	for i, c := range [][3]string{
		{"true", "BOOLEAN", "true"},
		{"-9223372036854775807", "BIGINT", "-9223372036854775807"},
		{"1.5::float8", "DOUBLE", "1.5"},
		{"'Zürich'", "VARCHAR", "'Zürich'"},
		{"NULL::bigint", "BIGINT", "NULL"},
		{"-12345678901234567890.125", "DECIMAL(38,3)", "-12345678901234567890.125"},
		{"timestamptz '2026-01-31 15:04:05.123456+01'", "TIMESTAMP WITH TIME ZONE", "'2026-01-31 14:04:05.123456+00'"},
		{"timestamp '2026-01-31 15:04:05.123456789'", "TIMESTAMP_NS", "'2026-01-31 15:04:05.123456789'"},
		{"date '1969-12-31'", "DATE", "'1969-12-31'"},
		{"interval '1 month 2 days 3.5 seconds'", "INTERVAL", "'1 month 2 days 3.5 seconds'"},
		{`'{"a":[1]}'::jsonb`, "JSON", `'{"a":[1]}'`},
		{"ARRAY['a', NULL]", "VARCHAR[]", "['a', NULL]"},
	} {
		name := fmt.Sprint("c", i)
		selected = append(selected, c[0]+" AS "+name)
		checks = append(checks, fmt.Sprintf("SELECT '%[1]s', typeof(%[1]s), %[1]s::varchar FROM 'out.parquet' WHERE typeof(%[1]s) <> '%s' OR %[1]s IS DISTINCT FROM %[3]s", name, c[1], c[2]))
	}
	export("SELECT " + strings.Join(selected, ", "))
	if got := duckDB(t, dir, strings.Join(checks, " UNION ALL ")+"; SELECT count(*) FROM 'out.parquet'"); got != "1\n" {
		t.Errorf("DuckDB has other types or values:\n%s", got)
	}

	// Several row groups, and a dictionary that overflows. The conditions make DuckDB rely on the statistics.
	export("SELECT n, 'text ' || n AS s, ((n - 300000) / 100.0)::numeric(12,2) AS d FROM generate_series(1, 600000) n")
	got := duckDB(t, dir, `SELECT count(*), sum(n), count(DISTINCT s), sum(d) FROM 'out.parquet';
		SELECT n FROM 'out.parquet' WHERE d = -0.01; SELECT n FROM 'out.parquet' WHERE s = 'text 599999'`)
	if want := "600000|180000300000|600000|3000.00\n299999\n599999\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWeReadDuckDBsParquet(t *testing.T) {
	dir, url := t.TempDir(), "--url=http://"+startVarve(t).HTTP
	script := `CREATE TABLE t AS SELECT i, timestamptz '2026-01-01 00:00:00+00' + to_seconds(i) AS created_at, date '2026-01-01' + i::int AS due,
		(i * 1000000000000000001::hugeint)::decimal(30,0) * 0.01 AS amount, uuid '550e8400-e29b-41d4-a716-446655440000' AS id, 18446744073709551615::ubigint AS big,
		CASE WHEN i % 3 > 0 THEN 'name ' || i END AS name, {'status': 200 + i % 2, 'peer': {'port': i}} AS http,
		CASE WHEN i % 2 = 1 THEN [[i, NULL], []] END AS lists, MAP {'k': i / 2} AS labels, '{"a": {"b": true}}'::json AS extra FROM range(5000) r(i);`
	var files []string
	for i, codec := range []string{"uncompressed", "snappy", "gzip", "zstd", "brotli", "lz4"} {
		files = append(files, codec+".parquet")
		script += fmt.Sprintf("COPY t TO '%s' (COMPRESSION %s, PARQUET_VERSION v%d, ROW_GROUP_SIZE 2048);", files[i], codec, 1+i%2)
	}
	duckDB(t, dir, script+"COPY (SELECT due, amount, http FROM t) TO 'declared.parquet'")
	ask := func(sql, want string) {
		t.Helper()
		if got := output(t, dir, "bin/varve", "sql", url, "--format=ndjson", sql); got != want+"\n" {
			t.Errorf("%s\ngot  %swant %s", sql, got, want)
		}
	}
	output(t, dir, "bin/varve", append([]string{"load", url, "--batch-size=500KiB", "e"}, files...)...)
	ask(`SELECT count(*) AS n, count(name) AS names, sum(http.peer.port) AS ports, count(DISTINCT _event::text) AS kinds FROM e`,
		`{"n":30000,"names":19998,"ports":74985000,"kinds":5000}`)
	ask(`SELECT timestamp, due, amount, id, big, name, http.status, lists, labels.k, extra.a.b FROM e WHERE i = 4999 LIMIT 1`,
		`{"timestamp":"2026-01-01T01:23:19Z","due":"2039-09-09","amount":49990000000000000049.99,"id":"550e8400-e29b-41d4-a716-446655440000",`+
			`"big":18446744073709551615,"name":"name 4999","http.status":201,"lists":[[4999,null],[]],"labels.k":2499.5,"extra.a.b":true}`)

	output(t, dir, "bin/varve", "sql", url, "CREATE TABLE d (due date, amount numeric, http jsonb)")
	output(t, dir, "bin/varve", "load", url, "d", "declared.parquet")
	ask("SELECT sum(amount), max(due) FROM d", fmt.Sprintf(`{"sum":%s,"max":"2039-09-09"}`, strings.TrimSpace(duckDB(t, dir, "SELECT sum(amount) FROM 'declared.parquet'"))))
}
