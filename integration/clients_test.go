//go:build integration

package integration

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
)

// startShop starts a server with an event table, a declared table and a view.
func startShop(t *testing.T) server {
	t.Helper()
	s := startVarve(t)
	s.send(t, "logs", `{"timestamp": "2026-01-02T03:04:05.123456789Z", "service": "cart", "http": {"status": 200}, "ms": 1.5}
		{"timestamp": "2026-01-02T03:11:00Z", "service": "pay", "http": {"status": 500}, "ms": 20}`)
	if _, err := s.connect(t).Exec(t.Context(), `
		CREATE TABLE orders (id integer NOT NULL, item varchar(20) DEFAULT 'none', price numeric(10,2), placed timestamptz);
		CREATE VIEW failures AS SELECT service FROM logs WHERE http.status >= 500`); err != nil {
		t.Fatal(err)
	}
	return s
}

// runClient runs a program that must succeed, in a folder, and returns all that it printed.
func runClient(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = dir, append(cleanEnv(), "LC_ALL=C")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", filepath.Base(program), err, out)
	}
	return string(out)
}

func TestPsql(t *testing.T) {
	t.Parallel()
	s, dir := startShop(t), t.TempDir()
	const rows = "id,item,price,placed\n1,\"tea, green\",4.50,2026-01-02 03:04:05+00\n2,,,\n"
	if err := os.WriteFile(filepath.Join(dir, "in.csv"), []byte(rows), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range [][2]string{
		{`\dt`, "public|logs|table|tester\npublic|orders|table|tester"},
		{`\d`, "public|failures|view|tester\npublic|logs|table|tester\npublic|orders|table|tester"},
		{`\dv`, "public|failures|view|tester"},
		{`\dt+ orders`, "public|orders|table|tester|permanent|varve|0 bytes|"},
		{`\dn`, "public|tester\nvarve|tester"},
		{`\l`, "default|tester|UTF8|libc|C|C|||"},
		{`\du`, "tester|"},
		{`\df`, ""},
		{`\d logs`, "timestamp|timestamp with time zone||not null|\nservice|text|||\nhttp.status|bigint|||\nms|double precision|||"},
		{`\d orders`, "id|integer||not null|\nitem|character varying(20)|||'none'::text\nprice|numeric(10,2)|||\nplaced|timestamp with time zone|||"},
		{`\d+ failures`, "service|text||||plain|"},
		{`\d varve.leases`, "lease|text|||\nholder|text|||\nexpires|timestamp with time zone|||"},
		{`\sv failures`, "CREATE OR REPLACE VIEW public.failures AS\nSELECT service FROM logs WHERE http.status >= 500"},
		{`\dconfig varve.c*`, "varve.cache|on"},
		{`SELECT ms, ARRAY[service] AS a FROM logs \gdesc`, "ms|double precision\na|text[]"},
		{`SELECT service FROM logs WHERE http.status = $1 \bind 500 \g`, "pay"},
		{"\\set FETCH_COUNT 1\nSELECT min(timestamp) FROM logs", "2026-01-02 03:04:05.123456+00"},
		{`\copy orders FROM in.csv CSV HEADER`, "COPY 2"},
		{`\copy (SELECT * FROM orders ORDER BY id) TO STDOUT CSV HEADER`, strings.TrimSpace(rows)},
	} {
		if err := os.WriteFile(filepath.Join(dir, "script"), []byte(c[0]+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		got := runClient(t, dir, tool(t, ".tools/postgres/bin/psql"), "-XAt", "-v", "ON_ERROR_STOP=1", "-f", "script", s.URL()+"?max_protocol_version=latest")
		if got = strings.TrimSpace(got); got != c[1] {
			t.Errorf("%s gave\n%s\nand not\n%s", c[0], got, c[1])
		}
	}
}

func TestPsycopg(t *testing.T) {
	t.Parallel()
	runClient(t, "clients", tool(t, ".tools/psycopg/bin/python"), "check_psycopg.py", startShop(t).URL())
}

func TestJDBC(t *testing.T) {
	t.Parallel()
	driver := os.Getenv("VARVE_TEST_JDBC")
	if driver == "" {
		t.Fatal("VARVE_TEST_JDBC must name the driver's jar; run make test-integration")
	}
	for _, zone := range []string{"America/New_York", "GMT+05:30"} {
		runClient(t, "clients", "java", "-Duser.timezone="+zone, "-cp", driver, "CheckJdbc.java", "jdbc:postgresql://"+startShop(t).Postgres+"/default?user=tester")
	}
}

func TestPgx(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"cache_statement", "cache_describe", "describe_exec", "exec", "simple_protocol"} {
		t.Run(mode, func(t *testing.T) {
			must := func(_ any, err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			config, err := pgx.ParseConfig(startShop(t).URL() + "?target_session_attrs=read-write&default_query_exec_mode=" + mode)
			must(nil, err)
			config.BuildContextWatcherHandler = func(c *pgconn.PgConn) ctxwatch.Handler {
				return &pgconn.CancelRequestContextWatcherHandler{Conn: c, DeadlineDelay: time.Minute}
			}
			ctx, placed := t.Context(), time.Date(2026, 1, 2, 3, 4, 5, 6000, time.UTC)
			conn, err := pgx.ConnectConfig(ctx, config)
			must(nil, err)
			defer conn.Close(ctx) //nolint:errcheck // the server's exit is checked

			batch := new(pgx.Batch)
			for id := range 3 {
				batch.Queue("INSERT INTO orders VALUES ($1, $2, $3, $4)", id, "it's", 1.25, placed)
			}
			must(nil, conn.SendBatch(ctx, batch).Close())
			must(conn.CopyFrom(ctx, pgx.Identifier{"orders"}, []string{"id", "item", "price", "placed"}, pgx.CopyFromRows([][]any{{3, "it's", 2.5, placed}})))
			var ids []int32
			var total float64
			var latest time.Time
			must(nil, conn.QueryRow(ctx, "SELECT array_agg(id ORDER BY id), sum(price), max(placed) FROM orders WHERE id = ANY($1) AND item = $2 AND placed > $3",
				[]int64{1, 3}, "it's", time.Time{}).Scan(&ids, &total, &latest))
			if len(ids) != 2 || ids[1] != 3 || total != 3.75 || !latest.Equal(placed) {
				t.Errorf("got %v, %v, %v", ids, total, latest)
			}

			// The first row shows that the query runs, and there is no last.
			waiting, cancel := context.WithCancel(ctx)
			defer cancel()
			rows, _ := conn.Query(waiting, "SELECT * FROM generate_series(1, 1000000000000)")
			for rows.Next() {
				cancel()
			}
			if e, _ := errors.AsType[*pgconn.PgError](rows.Err()); e == nil || e.Code != "57014" {
				t.Errorf("a canceled query gave %v", rows.Err())
			}
			must(nil, conn.Ping(ctx))
		})
	}
}
