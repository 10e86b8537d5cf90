package pgwire_test

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
)

func TestSettings(t *testing.T) {
	newPeer(t, start(t)).script(
		"-- nothing", "EmptyQueryResponse; I",
		"SELECT 1 AS n WHERE false", "<n 20>; SELECT 0; I",
		"SET TIME ZONE -7; SELECT '2026-01-01Z'::timestamptz t", "SET; <t 1184>; [2025-12-31 17:00:00-07]; SELECT 1; TimeZone=<-07>+07; I",
		"SET timezone = 'GMT-05:30'; SELECT '2026-01-01Z'::timestamptz t", "SET; <t 1184>; [2026-01-01 05:30:00+05:30]; SELECT 1; TimeZone=GMT-05:30; I",
		"SET TIME ZONE INTERVAL '+02:00' HOUR TO MINUTE", "SET; TimeZone=<+02>-02; I",
		"RESET ALL", "RESET; TimeZone=UTC; I",
		"SET timezone = 'Mars/Olympus'", "ERROR 22023; I",
		"SET DateStyle = 'German'", "ERROR 22023; I",
		"SET search_path = elsewhere", "ERROR 22023; I",
		"SET server_version = '9'", "ERROR 55P02; I",
		"SHOW work_mem", "ERROR 42704; I",
		"SET statement_timeout = 60000; SHOW statement_timeout", "SET; <statement_timeout 25>; [1min]; SHOW; I",
		"BEGIN; SET application_name = 'a'; SET LOCAL application_name = 'b'", "BEGIN; SET; SET; application_name=b; T",
		"COMMIT", "COMMIT; application_name=a; I",
		"BEGIN; SET application_name = 'c'; ROLLBACK", "BEGIN; SET; ROLLBACK; I",
		"SET LOCAL application_name = 'd'", "WARNING; SET; I",
		"DISCARD ALL", "DISCARD ALL; application_name=; I",
	)
}

func TestTransactions(t *testing.T) {
	s := start(t)
	p, other := newPeer(t, s), newPeer(t, s)
	const list = "SELECT array_agg(n ORDER BY n) l FROM t"
	has := func(rows, status string) string { return "<l 1016>; [" + rows + "]; SELECT 1; " + status }
	p.script(
		"CREATE TABLE t (n bigint NOT NULL)", "CREATE TABLE; I",
		"BEGIN; INSERT INTO t VALUES (1); SAVEPOINT a; INSERT INTO t VALUES (2)", "BEGIN; INSERT 0 1; SAVEPOINT; INSERT 0 1; T",
		list, has("{1,2}", "T"),
		"SELECT 1 / 0 AS n", "<n 20>; ERROR 22012; E",
		"SELECT 1", "ERROR 25P02; E",
		"ROLLBACK TO b", "ERROR 3B001; E",
		"ROLLBACK TO a; RELEASE a", "ROLLBACK; RELEASE; T",
	)
	other.script(list, has("", "I"))
	p.script(
		"COMMIT", "COMMIT; I",
		"COMMIT", "WARNING; COMMIT; I",
		"SAVEPOINT a", "ERROR 25P01; I",
		"BEGIN; INSERT INTO t VALUES (3); INSERT INTO t VALUES (NULL)", "BEGIN; INSERT 0 1; ERROR 23502; E",
		"COMMIT", "ROLLBACK; I",
		"INSERT INTO t VALUES (4); INSERT INTO t VALUES (NULL)", "INSERT 0 1; ERROR 23502; I",
		"BEGIN READ ONLY; COMMIT AND CHAIN; DROP TABLE t", "BEGIN; COMMIT; ERROR 25006; E",
		"ROLLBACK; BEGIN ISOLATION LEVEL SERIALIZABLE", "ROLLBACK; ERROR 22023; I",
		"BEGIN ISOLATION LEVEL REPEATABLE READ; "+list, "BEGIN; "+has("{1}", "T"),
	)
	other.script("INSERT INTO t VALUES (5); VACUUM", "INSERT 0 1; VACUUM; I")
	p.script(
		list, has("{1}", "T"),
		"COMMIT; "+list, "COMMIT; "+has("{1,5}", "I"),
		"SET varve.batch_id = 'x'; INSERT INTO t VALUES (6)", "SET; INSERT 0 1; I",
		"SET varve.batch_id = 'x'; INSERT INTO t VALUES (6)", "SET; WARNING; INSERT 0 1; I",
		list, has("{1,5,6}", "I"),
		"BEGIN; CREATE TABLE u AS SELECT 1 AS n; DECLARE h CURSOR WITH HOLD FOR TABLE u; COMMIT; VACUUM; FETCH h",
		"BEGIN; SELECT 1; DECLARE CURSOR; COMMIT; VACUUM; <n 20>; [1]; FETCH 1; I",
	)
	equal(t, "a request that ends in a transaction", s.Ask("BEGIN; INSERT INTO t VALUES (7)").Error.Code, "open_transaction")
	equal(t, "a request with a transaction", s.Query("BEGIN; INSERT INTO t VALUES (8); COMMIT; "+list).Lines(), "[[1,5,6,8]]")

	conn := connect(t, s, "").PgConn()
	for range 2 {
		check(t, conn.Exec(t.Context(), "SET varve.batch_id = 'y'").Close())
		_, err := conn.CopyFrom(t.Context(), strings.NewReader("9\n"), "COPY t FROM STDIN")
		check(t, err)
	}
	equal(t, "a COPY that is retried with its batch id", s.Query(list).Lines(), "[[1,5,6,8,9]]")
}

func TestCursorsAndPreparedStatementsInSQL(t *testing.T) {
	newPeer(t, start(t)).script(
		"PREPARE p (int) AS SELECT $1 + 1 AS n, $2 || '!' AS s; EXECUTE p (1 + 1, 'a')", "PREPARE; <n 20><s 25>; [3 a!]; SELECT 1; I",
		"PREPARE p AS SELECT 1", "ERROR 42P05; I",
		"EXECUTE p (1)", "ERROR 42P02; I",
		"DEALLOCATE p; EXECUTE p", "DEALLOCATE; ERROR 26000; I",
		"DECLARE c CURSOR FOR SELECT 1", "ERROR 25P01; I",
		"BEGIN; DECLARE c CURSOR FOR SELECT * FROM generate_series(1, 1000000000000) n", "BEGIN; DECLARE CURSOR; T",
		"FETCH 2 c; MOVE 100000 c; FETCH c", "<n 20>; [1]; [2]; FETCH 2; MOVE 100000; <n 20>; [100003]; FETCH 1; T",
		"DECLARE h CURSOR WITH HOLD FOR SELECT * FROM generate_series(1, 3) n; COMMIT", "DECLARE CURSOR; COMMIT; I",
		"FETCH c", "ERROR 34000; I",
		"FETCH PRIOR h", "ERROR 0A000; I",
		"FETCH h; FETCH ALL h; FETCH h; CLOSE h", "<n 20>; [1]; FETCH 1; <n 20>; [2]; [3]; FETCH 2; <n 20>; FETCH 0; CLOSE CURSOR; I",
	)
}

var (
	sync           = new(pgproto3.Sync)
	execute        = new(pgproto3.Execute)
	describePortal = &pgproto3.Describe{ObjectType: 'P'}
)

func TestExtendedQueries(t *testing.T) {
	s := start(t)
	s.Send("logs", `{"n": 1, "s": "a"}`)
	p := newPeer(t, s)
	equal(t, "inference", p.exchange(
		&pgproto3.Parse{Query: "SELECT $1 AS p FROM logs WHERE n = $2 AND timestamp > $3 AND s = ANY($4) LIMIT $5", ParameterOIDs: []uint32{23}},
		&pgproto3.Describe{ObjectType: 'S'}, &pgproto3.Bind{Parameters: [][]byte{nil, []byte("1"), []byte("-infinity"), []byte("{a}"), []byte("9")}}, execute, sync,
	), "ParseComplete; [23 20 1184 1009 20]; <p 20>; BindComplete; []; SELECT 1; I")
	equal(t, "skipping to Sync", p.exchange(&pgproto3.Parse{Query: "nonsense"}, new(pgproto3.Bind), execute, sync), "ERROR 42601; I")
	equal(t, "an empty query", p.exchange(new(pgproto3.Parse), new(pgproto3.Bind), describePortal, execute, sync), "ParseComplete; BindComplete; NoData; EmptyQueryResponse; I")
	equal(t, "too few parameters", p.exchange(&pgproto3.Parse{Query: "SELECT $1::int"}, new(pgproto3.Bind), sync), "ParseComplete; ERROR 08P01; I")
	equal(t, "a short integer", p.exchange(&pgproto3.Bind{Parameters: [][]byte{{1}}, ParameterFormatCodes: []int16{1}}, sync), "ERROR 22P03; I")
	equal(t, "bytes that are not text", p.exchange(&pgproto3.Bind{Parameters: [][]byte{{0xff}}}, sync), "ERROR 22021; I")

	p.exchange(&pgproto3.Parse{Name: "early", Query: "FETCH later"}, sync)
	p.script("DECLARE later CURSOR WITH HOLD FOR SELECT 1", "DECLARE CURSOR; I")
	equal(t, "rows that were never described", p.exchange(&pgproto3.Bind{PreparedStatement: "early"}, execute, sync), "BindComplete; ERROR 0A000; I")

	p.script("BEGIN", "BEGIN; T")
	two := &pgproto3.Execute{Portal: "rows", MaxRows: 2}
	equal(t, "a row limit", p.exchange(
		&pgproto3.Parse{Query: "SELECT * FROM generate_series(1, 3) n"}, &pgproto3.Bind{DestinationPortal: "rows"}, &pgproto3.Describe{ObjectType: 'P', Name: "rows"}, sync,
	)+p.exchange(two, sync), "ParseComplete; BindComplete; <n 20>; T[1]; [2]; PortalSuspended; T")
	p.script("SELECT 9 AS n", "<n 20>; [9]; SELECT 1; T")
	equal(t, "the rest", p.exchange(two, two, sync), "[3]; SELECT 1; SELECT 0; T")
	p.script("COMMIT", "COMMIT; I")
	equal(t, "a portal after its transaction", p.exchange(two, sync), "ERROR 34000; I")
}

func TestAResultThatChangesIsNeverMisread(t *testing.T) {
	s := start(t)
	s.Send("logs", `{"timestamp": "2026-01-01T00:00:00Z", "n": 1, "s": "a"}`)
	p := newPeer(t, s)
	for name, query := range map[string]string{"n": "SELECT n FROM logs LIMIT 0", "s": "SELECT s FROM logs ORDER BY timestamp", "all": "SELECT * FROM logs LIMIT 0"} {
		p.exchange(&pgproto3.Parse{Name: name, Query: query}, &pgproto3.Describe{ObjectType: 'S', Name: name}, sync)
	}
	conn := connect(t, s, "")
	read := func() (any, error) {
		rows, _ := conn.Query(t.Context(), "SELECT n, n FROM logs ORDER BY timestamp LIMIT 1")
		return pgx.CollectOneRow(rows, func(row pgx.CollectableRow) (n any, err error) { return n, row.Scan(&n, nil) })
	}
	first, err := read()
	check(t, err)
	equal[any](t, "at first", first, int64(1))

	s.Send("logs", `{"n": "many", "s": 2, "new": true}`)
	bind := func(name string, formats ...int16) *pgproto3.Bind {
		return &pgproto3.Bind{PreparedStatement: name, ResultFormatCodes: formats}
	}
	equal(t, "text that became mixed", p.exchange(bind("s", 1), execute, sync), "BindComplete; [a]; [2]; SELECT 2; I")
	equal(t, "a number that became mixed", p.exchange(bind("n", 1), execute, sync), "BindComplete; ERROR 0A000; I")
	equal(t, "a new field", p.exchange(bind("all", 1, 1, 0), describePortal, execute, sync), "BindComplete; ERROR 0A000; I")
	equal(t, "with a new description", p.exchange(bind("n"), describePortal, execute, sync), "BindComplete; <n 25>; SELECT 0; I")
	_, err = read()
	equal(t, "pgx's cached statement", state(err), "0A000")
	later, err := read()
	check(t, err)
	equal[any](t, "once pgx has prepared it again", later, "1")
}

func TestABatchIsOneCommit(t *testing.T) {
	s := start(t)
	before := s.Query("CREATE TABLE t (n bigint NOT NULL)").Version
	conn := connect(t, s, "")
	for _, last := range []any{nil, 3} {
		batch := new(pgx.Batch)
		for _, n := range []any{1, 2, last} {
			batch.Queue("INSERT INTO t VALUES ($1)", n)
		}
		equal(t, "the batch fails", conn.SendBatch(t.Context(), batch).Close() != nil, last == nil)
	}
	after := s.Query("SELECT sum(n) FROM t")
	equal(t, "the sum", after.Lines(), "[6]")
	equal(t, "the version", after.Version, before+1)
}
