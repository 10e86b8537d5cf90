package pgwire_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/server/pgwire"
)

// A replay is a client that has said all that it will. It hangs up on a server that says too much.
type replay struct {
	net.Conn
	said    io.Reader
	heard   bytes.Buffer
	dropped chan struct{}
}

func (r *replay) Read(p []byte) (int, error) { return r.said.Read(p) }

func (r *replay) Write(p []byte) (int, error) {
	if r.heard.Len() > 1<<20 {
		return 0, io.ErrClosedPipe
	}
	return r.heard.Write(p)
}

func (r *replay) Close() error                   { close(r.dropped); return nil }
func (*replay) RemoteAddr() net.Addr             { return new(net.TCPAddr) }
func (*replay) SetReadDeadline(time.Time) error  { return nil }
func (*replay) SetWriteDeadline(time.Time) error { return nil }

// A replays is a listener of them.
type replays chan net.Conn

func (r replays) Accept() (net.Conn, error) {
	if conn, open := <-r; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (r replays) Close() error { close(r); return nil }
func (replays) Addr() net.Addr { return new(net.TCPAddr) }

// between parts a script's messages, which have no lengths, so that a mutation leaves them framed.
const between = "\xfe\xfd"

// framed gives each message of a script its length, which follows that many bytes of its type.
func framed(dst []byte, script string, typeSize int) []byte {
	for message := range strings.SplitSeq(script, between) {
		if message != "" {
			dst = binary.BigEndian.AppendUint32(append(dst, message[:typeSize]...), uint32(len(message)-typeSize+4))
			dst = append(dst, message[typeSize:]...)
		}
	}
	return dst
}

func scriptOf(f *testing.F, messages ...pgproto3.FrontendMessage) (script string) {
	for _, m := range messages {
		encoded, err := m.Encode(nil)
		if err != nil {
			f.Fatal(err)
		}
		script += string(encoded[:1]) + string(encoded[5:]) + between
	}
	return script
}

func addConversations(f *testing.F) {
	const hello = "\x00\x03\x00\x00user\x00u\x00\x00"
	add := func(messages ...pgproto3.FrontendMessage) { f.Add(hello, scriptOf(f, messages...), "") }
	query := func(sql string) *pgproto3.Query { return &pgproto3.Query{String: sql} }
	f.Add("\x04\xd2\x16\x30"+between+"\x04\xd2\x16\x2f"+between+"\x00\x03\x00\x02user\x00u\x00_pq_.x\x001\x00options\x00-c timezone=Asia/Kolkata --varve.cache=off\x00\x00", "", "X\x00\x00\x00\x04")
	f.Add("\x04\xd2\x16\x2e\x00\x00\x00\x01keys", "", "")
	f.Add(hello, "F\x00\x00\x00\x01", "Q\x00\x00\x00\x20SELECT")
	add(query("SET TIME ZONE -7; SELECT * FROM t; SHOW timezone"), query("BEGIN; DECLARE c CURSOR FOR TABLE t; FETCH 1 c"),
		&pgproto3.Describe{ObjectType: 'P', Name: "c"}, &pgproto3.Execute{Portal: "c"}, sync)
	add(query("BEGIN"), &pgproto3.Parse{Name: "s", Query: "SELECT * FROM t WHERE n >= $1"}, &pgproto3.Describe{ObjectType: 'S', Name: "s"},
		&pgproto3.Bind{DestinationPortal: "p", PreparedStatement: "s", Parameters: [][]byte{[]byte("1")}, ResultFormatCodes: []int16{1}},
		&pgproto3.Describe{ObjectType: 'P', Name: "p"}, new(pgproto3.Flush), &pgproto3.Execute{Portal: "p", MaxRows: 1}, query("MOVE 0 p"), &pgproto3.Execute{Portal: "p"},
		&pgproto3.Close{ObjectType: 'P', Name: "p"}, &pgproto3.Close{ObjectType: 'S', Name: "s"}, sync)
	const eight = "\x00\x00\x00\x00\x00\x00\x00\x07"
	for oid, forms := range map[uint32][2]string{
		0: {"a", "a"}, 16: {"t", "\x01"}, 17: {`\x00`, "\x00"}, 20: {"7", eight}, 21: {"7", eight[6:]}, 26: {"7", eight[4:]}, 25: {"é", "é"}, 700: {"0.1", "\x3d\xcc\xcc\xcd"},
		869: {"10.0.0.1/8", "\x02\x08\x00\x04\x0a\x00\x00\x01"}, 1082: {"2026-01-01", eight[4:]}, 1114: {"infinity", eight}, 1184: {"2026-01-01Z", eight},
		1186: {"1 day", eight + eight}, 1700: {"1.5", "\x00\x02\x00\x00\x00\x00\x00\x01\x00\x01\x13\x88"}, 2950: {"0", eight + eight}, 3802: {`{"a":[1]}`, "\x01{\"a\":[1]}"},
		1016: {"{7,NULL}", "\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00\x14\x00\x00\x00\x02\x00\x00\x00\x01\x00\x00\x00\x08" + eight + "\xff\xff\xff\xff"},
	} {
		add(&pgproto3.Parse{Query: "SELECT $1, $2", ParameterOIDs: []uint32{oid, oid}},
			&pgproto3.Bind{Parameters: [][]byte{[]byte(forms[0]), []byte(forms[1])}, ParameterFormatCodes: []int16{0, 1}, ResultFormatCodes: []int16{1, 0}}, describePortal, execute, sync)
	}
	for options, data := range map[string]string{
		"":                           "1\ta\\tb\\x41\\101\t1.5\t2026-01-01\t{}\n2\t\\N\t\\N\t\\N\t\\N\n\\.\n",
		"(FORMAT csv, HEADER match)": "n,s,d,at,j\r\n1,\"a\"\"\nb\",,,\r\n",
		`(FORMAT csv, DELIMITER ';', QUOTE '''', ESCAPE '\', NULL 'x')`: `1;'a\'b';x;x;x`,
		"(FORMAT binary)": "PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x05\x00\x00\x00\x08" + eight + "\x00\x00\x00\x01a" + strings.Repeat("\xff", 14),
	} {
		// In a transaction that never ends, so that no run waits for the disk.
		add(query("BEGIN; COPY t FROM STDIN "+options), &pgproto3.CopyData{Data: []byte(data[:3])}, &pgproto3.CopyData{Data: []byte(data[3:])}, new(pgproto3.CopyDone),
			query("COPY t TO STDOUT "+options))
	}
	add(query("BEGIN"), &pgproto3.Parse{Query: "COPY logs (a, b) FROM STDIN CSV"}, new(pgproto3.Bind), execute, sync, &pgproto3.CopyData{Data: []byte("1,x\n")}, &pgproto3.CopyFail{Message: "no"}, sync)
}

// FuzzConversation holds the server to answering anything with messages that a client can read, none
// of them an internal error, and to keeping nothing of a client that has gone.
func FuzzConversation(f *testing.F) {
	addConversations(f)
	config := nodetest.Config(f)
	config.Log = slog.New(slog.NewTextHandler(os.Stderr, nil)) // which has the stack of a panic
	config.Memory, config.MaxRequestSize, config.MaxQueryTime = 256<<20, 1<<20, time.Second
	s := nodetest.Start(f, f.TempDir(), config)
	s.Send("logs", `{"a": 1, "b": "x"}`)
	s.Query(`CREATE TABLE t (n bigint, s text, d numeric(9,2), at timestamptz, j jsonb); INSERT INTO t VALUES (1, 'a', 1.5, now(), '[]'), (2, NULL, NULL, NULL, NULL)`)

	listener, served := make(replays), make(chan error)
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		served <- pgwire.New(s.Runner, s.Access, pgwire.DefaultLimits(), config.Log).Serve(ctx, listener, time.Minute)
	}()
	f.Cleanup(func() { stop(); <-served })

	f.Fuzz(func(t *testing.T, opening, script, unframed string) {
		client := &replay{said: bytes.NewReader(append(framed(framed(nil, opening, 0), script, 1), unframed...)), dropped: make(chan struct{})}
		listener <- client
		select {
		case <-client.dropped:
		case <-time.After(time.Minute):
			t.Fatal("the server has not ended the connection")
		}
		equal(t, "the memory that is still held", s.Root.Memory.Used(), 0)
		equal(t, "the queries that still run", s.Root.Slots.Used(), 0)
		checkAnswers(t, client.heard.Bytes())
	})
}

func checkAnswers(t *testing.T, heard []byte) {
	heard = bytes.TrimLeft(heard, "N") // the refusals of encryption
	for rest := heard; len(rest) > 0; rest = rest[1+binary.BigEndian.Uint32(rest[1:]):] {
		if len(rest) < 5 || int(binary.BigEndian.Uint32(rest[1:])) >= len(rest) {
			t.Fatalf("the answer ends inside a message: %q", rest)
		}
	}
	for answers := pgproto3.NewFrontend(bytes.NewReader(heard), io.Discard); ; {
		message, err := answers.Receive()
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return
		}
		check(t, err)
		if e, failed := message.(*pgproto3.ErrorResponse); failed && (strings.HasPrefix(e.Code, "XX") || len(e.Code) != 5 || e.Message == "" || !utf8.ValidString(e.Message)) {
			t.Fatalf("the server said %s %s", e.Code, e.Message)
		}
	}
}
