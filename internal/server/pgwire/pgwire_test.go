package pgwire_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"go.uber.org/goleak"

	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/server/pgwire"
)

func TestMain(m *testing.M) {
	// A cache's goroutine ends when the cache is collected.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/maypok86/otter/v2.(*cache[...]).periodicCleanUp"))
}

// endless is a query that runs until it is stopped.
const endless = "SELECT count(*) FROM generate_series(1, 1000000) a, generate_series(1, 1000000) b WHERE a + b = 0"

func start(t *testing.T) *nodetest.Server { return nodetest.Start(t, t.TempDir(), nodetest.Config(t)) }

func startWith(t *testing.T, config node.Config, limits pgwire.Limits) *nodetest.Server {
	n, err := node.Open(t.Context(), t.TempDir(), config)
	check(t, err)
	return nodetest.ServeWith(t, n, limits)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

// state returns the SQLSTATE of an error, or else its text.
func state(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return fmt.Sprint(err)
}

// eventually waits for something that another goroutine is about to do.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never happened that %s", what)
		}
	}
}

func dial(t *testing.T, s *nodetest.Server, options string) (*pgx.Conn, error) {
	conn, err := pgx.Connect(t.Context(), "postgresql://tester@"+s.Postgres+"/any?"+options)
	if err == nil {
		t.Cleanup(func() { _ = conn.Close(context.Background()) })
	}
	return conn, err
}

func connect(t *testing.T, s *nodetest.Server, options string) *pgx.Conn {
	t.Helper()
	conn, err := dial(t, s, options)
	check(t, err)
	return conn
}

// A peer sends messages one by one, and spells the answers.
type peer struct {
	t      *testing.T
	socket net.Conn
	*pgproto3.Frontend
}

func rawPeer(t *testing.T, s *nodetest.Server) *peer {
	socket, err := new(net.Dialer).DialContext(t.Context(), "tcp", s.Postgres)
	check(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	return &peer{t, socket, pgproto3.NewFrontend(socket, socket)}
}

func newPeer(t *testing.T, s *nodetest.Server) *peer {
	p := rawPeer(t, s)
	p.exchange(&pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{"user": "tester"}})
	return p
}

func (p *peer) write(bytes string) {
	_, err := p.socket.Write([]byte(bytes))
	check(p.t, err)
}

// exchange sends messages, and returns what comes back up to ReadyForQuery or the end of the connection.
func (p *peer) exchange(messages ...pgproto3.FrontendMessage) string {
	for _, m := range messages {
		p.Send(m)
	}
	check(p.t, p.Flush())
	for words := []string{}; ; {
		message, err := p.Receive()
		word := strings.TrimPrefix(fmt.Sprintf("%T", message), "*pgproto3.")
		switch m := message.(type) {
		case nil:
			return strings.Join(append(words, map[bool]string{true: "closed"}[err != nil]), "; ")
		case *pgproto3.ReadyForQuery:
			return strings.Join(append(words, string(m.TxStatus)), "; ")
		case *pgproto3.ErrorResponse:
			word = m.Severity + " " + m.Code
		case *pgproto3.NoticeResponse:
			word = m.Severity
		case *pgproto3.CommandComplete:
			word = string(m.CommandTag)
		case *pgproto3.ParameterStatus:
			word = m.Name + "=" + m.Value
		case *pgproto3.ParameterDescription:
			word = fmt.Sprint(m.ParameterOIDs)
		case *pgproto3.NegotiateProtocolVersion:
			word = fmt.Sprintf("Negotiate %x %v", m.NewestMinorProtocol, m.UnrecognizedOptions)
		case *pgproto3.RowDescription:
			word = ""
			for _, f := range m.Fields {
				word += fmt.Sprintf("<%s %d>", f.Name, f.DataTypeOID)
			}
		case *pgproto3.DataRow:
			word = fmt.Sprintf("%s", m.Values)
		}
		words = append(words, word)
	}
}

// script runs simple queries. Each is followed by the answer that it must get.
func (p *peer) script(lines ...string) {
	p.t.Helper()
	for i := 0; i < len(lines); i += 2 {
		equal(p.t, lines[i], p.exchange(&pgproto3.Query{String: lines[i]}), lines[i+1])
	}
}

func TestStartup(t *testing.T) {
	s := start(t)
	for _, options := range []string{"sslmode=prefer", "max_protocol_version=3.2&min_protocol_version=3.2"} {
		conn := connect(t, s, options+"&timezone=Asia/Kolkata&options=-c%20application_name%3Dmy%5C%20app%20--varve.cache%3Doff")
		var got string
		check(t, conn.QueryRow(t.Context(), `SELECT concat_ws('|', current_user, current_database(), current_setting('application_name'),
			current_setting('varve.cache'), '2026-01-01T00:00:00Z'::timestamptz)`).Scan(&got))
		equal(t, options, got, "tester|any|my app|off|2026-01-01 05:30:00+05:30")
	}
	for options, want := range map[string]string{"client_encoding=LATIN1": "22023", "work_mem=1": "42704", "options=-x": "22023", "replication=true": "0A000"} {
		_, err := dial(t, s, options)
		equal(t, options, state(err), want)
	}

	p := rawPeer(t, s)
	body := "\x00\x03\x27\x0fuser\x00u\x00_pq_.new\x001\x00\x00"
	p.write("\x00\x00\x00" + string(rune(len(body)+4)) + body)
	if got := p.exchange(); !strings.HasPrefix(got, "Negotiate 30002 [_pq_.new]; AuthenticationOk;") || !strings.HasSuffix(got, "BackendKeyData; I") {
		t.Errorf("a later version got %s", got)
	}
	for first, want := range map[string]string{"GET / HTTP/1.1\r\n\r\n": "08P01", "\x00\x00\x00\x08\x00\x02\x00\x00": "0A000", "\x00\x00\x00\x09\x00\x03\x00\x00\x00": "08P01"} {
		p := rawPeer(t, s)
		p.write(first)
		equal(t, first, p.exchange(), "FATAL "+want+"; closed")
	}
}

func TestErrorsHaveCodesAndPositions(t *testing.T) {
	conn := connect(t, start(t), "")
	for query, want := range map[string]string{
		"SELECT 'é', nope": "42703 13", "SELECT * FROM nope": "42P01 15", "SELEC 1": "42601 1", "SELECT nope()": "42883 8", "SELECT 1; SELECT 2": "42601 0",
	} {
		_, err := conn.Prepare(t.Context(), "", query)
		e, _ := errors.AsType[*pgconn.PgError](err)
		equal(t, query, fmt.Sprint(e.Code, " ", e.Position), want)
	}
}

func TestLimits(t *testing.T) {
	config, limits := nodetest.Config(t), pgwire.DefaultLimits()
	config.MaxRequestSize, limits.MaxConnections = 1000, 2
	s := startWith(t, config, limits)
	p, other := newPeer(t, s), newPeer(t, s)
	_, err := dial(t, s, "sslmode=disable")
	equal(t, "a third connection", state(err), "53300")
	p.script("SELECT 1"+strings.Repeat(" ", 1000), "ERROR 54000; I", "SELECT 1", "<?column? 20>; [1]; SELECT 1; I")

	p.script("BEGIN", "BEGIN; T")
	for i := range 17 {
		got := p.exchange(&pgproto3.Query{String: fmt.Sprintf("DECLARE c%d CURSOR FOR VALUES (1), (2); MOVE c%[1]d", i)})
		equal(t, "a cursor", got, map[bool]string{true: "DECLARE CURSOR; MOVE 1; T", false: "DECLARE CURSOR; ERROR 54000; E"}[i < 16])
	}
	p.script("ROLLBACK; SET idle_in_transaction_session_timeout = 1; BEGIN", "ROLLBACK; SET; BEGIN; T")
	equal(t, "idle in a transaction", p.exchange(), "FATAL 25P03; closed")
	other.write("?\x00\x00\x00\x04")
	equal(t, "an unknown message", other.exchange(), "FATAL 08P01; closed")
	p = newPeer(t, s)
	for i := range 10_000 {
		p.Send(&pgproto3.Parse{Name: fmt.Sprint(i)})
	}
	_, last, _ := strings.Cut(p.exchange(&pgproto3.Parse{Name: "more"}, sync), strings.Repeat("ParseComplete; ", 10_000))
	equal(t, "too many statements", last, "ERROR 54000; I")
	equal(t, "leaving", p.exchange(new(pgproto3.Terminate)), "closed")
	equal(t, "memory after the sessions", s.Root.Memory.Used(), 0)
	metrics := string(s.Do(http.MethodGet, "/metrics", nil).Body)
	for _, line := range []string{"varve_pg_connections 0", "varve_pg_refused_connections_total 1", `_count{outcome="request_too_large"} 1`} {
		equal(t, "the metrics have "+line, strings.Contains(metrics, line), true)
	}

	limits.MaxIdleInTransaction = time.Millisecond
	p = newPeer(t, startWith(t, config, limits))
	p.script("BEGIN", "BEGIN; T")
	equal(t, "idle in a transaction, by the flag", p.exchange(), "FATAL 25P03; closed")
	limits.MaxIdleTime = time.Millisecond
	equal(t, "idle", newPeer(t, startWith(t, config, limits)).exchange(), "FATAL 57P05; closed")
}

func TestAStalledClientIsDropped(t *testing.T) {
	config := nodetest.Config(t)
	config.MaxQueryTime = 200 * time.Millisecond
	s := nodetest.Start(t, t.TempDir(), config)
	silent, deaf := newPeer(t, s), newPeer(t, s)
	silent.write("Q\x00\x00\x00\x20SELECT")
	deaf.Send(&pgproto3.Query{String: "SELECT repeat('x', 4000) FROM generate_series(1, 1000000000)"})
	check(t, deaf.Flush())
	equal(t, "half a message", silent.exchange(), "FATAL 08006; closed")
	eventually(t, "both are gone", func() bool {
		return strings.Contains(string(s.Do(http.MethodGet, "/metrics", nil).Body), "varve_pg_connections 0")
	})
}

func TestCancel(t *testing.T) {
	s := start(t)
	running := func() string { return s.Query("SELECT id FROM varve.queries WHERE protocol = 'postgresql'").Lines() }
	for name, cancel := range map[string]func(*pgconn.PgConn){
		"request": func(c *pgconn.PgConn) { check(t, c.CancelRequest(t.Context())) },
		"function": func(c *pgconn.PgConn) {
			wrong := rawPeer(t, s)
			equal(t, "a wrong key", wrong.exchange(&pgproto3.CancelRequest{ProcessID: c.PID(), SecretKey: []byte("wrong")}), "closed")
			s.Query(fmt.Sprintf("EXPLAIN SELECT pg_cancel_backend(%d)", c.PID()))
			equal(t, "pg_cancel_backend", s.Query("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE query = $1 AND state = 'active'", "params", []any{endless}).Lines(), "[true]")
		},
	} {
		conn, failed := connect(t, s, ""), make(chan error)
		go func() { _, err := conn.Exec(t.Context(), endless); failed <- err }()
		eventually(t, "the query runs", func() bool { return running() == fmt.Sprintf("[%d]", conn.PgConn().PID()) })
		cancel(conn.PgConn())
		equal(t, name, state(<-failed), "57014")
		check(t, conn.Ping(t.Context()))
	}

	p := newPeer(t, s)
	// The time may be up before the rows are described.
	timedOut := p.exchange(&pgproto3.Query{String: "SET LOCAL statement_timeout = '1ms'; " + endless})
	equal(t, "a timeout", strings.Replace(timedOut, "<count 20>; ", "", 1), "SET; ERROR 57014; I")
	p.Send(&pgproto3.Query{String: endless})
	check(t, p.Flush())
	eventually(t, "the query runs", func() bool { return running() != "" })
	check(t, p.socket.Close())
	eventually(t, "a query ends with its client", func() bool { return running() == "" })
}

func TestStoppingLetsWorkFinish(t *testing.T) {
	s := start(t)
	idle, busy := newPeer(t, s), newPeer(t, s)
	busy.script("CREATE TABLE t (n bigint)", "CREATE TABLE; I")
	busy.Send(&pgproto3.Query{String: "COPY t FROM STDIN"})
	check(t, busy.Flush())
	_, err := busy.Receive()
	check(t, err)
	idle.Send(new(pgproto3.Parse))
	idle.Send(new(pgproto3.Flush))
	check(t, idle.Flush())
	_, err = idle.Receive()
	check(t, err)
	go s.Stop()
	equal(t, "an idle connection", idle.exchange(), "FATAL 57P01; closed")
	equal(t, "a COPY", busy.exchange(&pgproto3.CopyData{Data: []byte("1\n")}, new(pgproto3.CopyDone)), "COPY 1; I")
	equal(t, "and then", busy.exchange(), "FATAL 57P01; closed")
}

func TestAPanicFailsOneConnection(t *testing.T) {
	config, broken := nodetest.Config(t), make(chan bool, 1)
	config.Now = func() time.Time {
		select {
		case <-broken:
			panic("the clock broke")
		default:
			return time.Now()
		}
	}
	s := nodetest.Start(t, t.TempDir(), config)
	p, other := newPeer(t, s), newPeer(t, s)
	broken <- true
	p.script("SELECT 1", "FATAL XX000; closed")
	other.script("SELECT count(*) FROM pg_stat_activity", "<count 20>; [1]; SELECT 1; I")
}
