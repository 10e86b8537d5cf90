//go:build integration

package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// A server is a running varve serve.
type server struct {
	// HTTP and Postgres are addresses on loopback.
	HTTP, Postgres string
	// Ready is the line of its log that has the address of every listener.
	Ready string
}

// address returns that of a listener, by its name in the ready line.
func (s server) address(name string) string {
	_, rest, _ := strings.Cut(s.Ready, " "+name+"=")
	address, _, _ := strings.Cut(rest, " ")
	return address
}

// URL returns the server's address as PostgreSQL's clients take it.
func (s server) URL() string { return "postgresql://tester@" + s.Postgres + "/default" }

// connect returns a connection, which is closed when the test ends.
func (s server) connect(t testing.TB) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), s.URL())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.PgConn().Conn().Close() })
	return conn
}

// send posts events to a table.
func (s server) send(t testing.TB, table, events string) {
	t.Helper()
	response, err := http.Post(fmt.Sprintf("http://%s/api/v1/tables/%s/events", s.HTTP, table), "application/x-ndjson", strings.NewReader(events))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close() //nolint:errcheck // it is only read
	if body, err := io.ReadAll(response.Body); err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("send to %s: %v %s", table, err, body)
	}
}

func (s server) get(path string) (status int, body string, err error) {
	response, err := patientClient.Get("http://" + s.HTTP + path)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close() //nolint:errcheck // it is only read
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

// A result is the reply to a query over HTTP.
type result struct {
	Rows     [][]any
	Version  int64
	Warnings []string
	Error    *struct{ Code, Message string }
}

// String gives the rows as [[1 a] [2 b]].
func (a result) String() string { return fmt.Sprint(a.Rows) }

var patientClient = &http.Client{Timeout: 2 * time.Minute}

// try runs SQL, at a version unless that is 0.
func (s server) try(sql string, version int64) (a result, err error) {
	request := map[string]any{"sql": sql}
	if version != 0 {
		request["version"] = version
	}
	body, _ := json.Marshal(request)
	response, err := patientClient.Post("http://"+s.HTTP+"/api/v1/query", "application/json", bytes.NewReader(body))
	if err != nil {
		return a, err
	}
	defer response.Body.Close() //nolint:errcheck // it is only read
	decoder := json.NewDecoder(response.Body)
	decoder.UseNumber()
	if err = decoder.Decode(&a); err == nil && a.Error != nil {
		err = fmt.Errorf("%s: %d %s: %s", sql, response.StatusCode, a.Error.Code, a.Error.Message)
	}
	return a, err
}

// ask runs SQL that must succeed.
func (s server) ask(t testing.TB, sql string) result {
	t.Helper()
	a, err := s.try(sql, 0)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

// offer posts events under an idempotency key, and returns the status and body of the reply.
func (s server) offer(client *http.Client, table, key, events string) (status int, reply string, err error) {
	request, _ := http.NewRequest(http.MethodPost, fmt.Sprintf("http://%s/api/v1/tables/%s/events", s.HTTP, table), strings.NewReader(events))
	request.Header.Set("Idempotency-Key", key)
	response, err := client.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close() //nolint:errcheck // it is only read
	body, err := io.ReadAll(response.Body)
	return response.StatusCode, string(body), err
}

// awaitAnswer waits until SQL gives some rows.
func (s server) awaitAnswer(t testing.TB, sql, want string) time.Duration {
	t.Helper()
	return await(t, sql, func() error { return expect(s, sql, want) })
}

// expect gives an error unless SQL gives some rows.
func expect(s server, sql, want string) error {
	a, err := s.try(sql, 0)
	if err == nil && a.String() != want {
		err = fmt.Errorf("%s gives %s, and not %s", sql, a, want)
	}
	return err
}
