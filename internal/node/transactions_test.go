package node_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/varve-db/varve/internal/node/nodetest"
)

// sessionOn returns a function that runs statements in one session, and gives their error or "".
func sessionOn(t *testing.T, server *nodetest.Server) func(sql string, params ...any) string {
	conn, err := pgx.Connect(t.Context(), "postgres://varve@"+server.Postgres+"/varve?sslmode=disable")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close(t.Context()) })
	return func(sql string, params ...any) string {
		if _, err := conn.Exec(t.Context(), sql, params...); err != nil {
			return err.Error()
		}
		return ""
	}
}

func TestCommitNeedsItsDefinitionsToStand(t *testing.T) {
	for meanwhile, want := range map[string]string{
		"INSERT INTO a VALUES (5); VACUUM":     "",
		"ALTER TABLE a ADD y int":              "the definition of a has changed",
		"DROP TABLE a; CREATE TABLE a (x int)": "the table a has been dropped",
		"CREATE TABLE c ()":                    "c already exists",
	} {
		server := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
		server.Query("CREATE TABLE a (x int); CREATE TABLE b (x int)")
		run := sessionOn(t, server)
		// The rows of b are too many to stay in memory, so VACUUM meets uploads that are not committed.
		if problem := run("BEGIN; INSERT INTO b SELECT generate_series(1, 3000000); INSERT INTO a VALUES (1); CREATE TABLE c (x int)"); problem != "" {
			t.Fatal(problem)
		}
		expectRows(t, server, "SELECT count(*) FROM b", "[0]")
		server.Query(meanwhile)
		if got := run("COMMIT"); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("after %s, COMMIT gave %q, want %q", meanwhile, got, want)
		}
		expectRows(t, server, "SELECT max(x) FROM b WHERE x % 2 = 0", map[bool]string{true: "[3000000]", false: "[null]"}[want == ""])
	}
}

func TestInsertInfersItsParameters(t *testing.T) {
	server := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	server.Query("CREATE TABLE d (n int, m numeric(5,2), at timestamptz, ok bool)")
	server.Send("e", `{"timestamp":0,"n":1}`)
	run, at := sessionOn(t, server), time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	if problems := run("INSERT INTO d VALUES ($1, $2, $3, $4)", 1, 2.5, at, true) + run("INSERT INTO d (n, ok) SELECT $1, $2", 2, nil) +
		run("INSERT INTO e (timestamp, n, note) VALUES ($1, $2, $3)", at, 2, "007"); problems != "" {
		t.Fatal(problems)
	}
	expectRows(t, server, "SELECT * FROM d ORDER BY n", `[1,2.50,"2026-01-02T03:04:05Z",true]`+"\n[2,null,null,null]")
	expectRows(t, server, "SELECT * FROM e WHERE n = 2", `["2026-01-02T03:04:05Z",2,"007"]`)
}

func TestConcurrentInsertsAreEachStoredOnce(t *testing.T) {
	server := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	server.Query("CREATE TABLE d (n int); CREATE TABLE e ()")
	var all sync.WaitGroup
	for i := range 60 {
		all.Go(func() {
			server.Query(fmt.Sprintf("SET varve.batch_id = 'b%d'; INSERT INTO d VALUES (%[1]d); INSERT INTO e (n) VALUES (%[1]d)", i%20))
		})
	}
	all.Wait()
	expectRows(t, server, "SELECT count(*), sum(n), (SELECT sum(n) FROM e) FROM d", "[20,190,570]")
}
