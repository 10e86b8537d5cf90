//go:build integration

// Package integration tests the built binary against real clients and a real PostgreSQL.
// make test-integration installs them and runs it. A program that is missing fails a test.
package integration

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
)

// tool returns the full path of something that make has built or installed, given its path from the top of the repository.
func tool(t testing.TB, path string) string {
	t.Helper()
	full, err := filepath.Abs(filepath.Join("..", path))
	if err == nil {
		_, err = os.Stat(full)
	}
	if err != nil {
		t.Fatalf("%v; run make test-integration", err)
	}
	return full
}

// cleanEnv returns the environment without the variables that configure Varve or PostgreSQL's clients.
func cleanEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "PG") || strings.HasPrefix(v, "VARVE_") })
}

// A server is a running varve serve.
type server struct {
	// HTTP and Postgres are addresses on loopback.
	HTTP, Postgres string
	// Ready is the line of its log that has the address of every listener.
	Ready string
}

var readyLine = regexp.MustCompile(`msg=ready http=(\S+) postgresql=(\S+)`)

// startVarve starts bin/varve on a new folder and free ports, with any further flags. It must stop cleanly when the test ends.
func startVarve(t testing.TB, flags ...string) server {
	t.Helper()
	args := append([]string{"serve", "--data", t.TempDir(), "--listen", "127.0.0.1:0", "--pg-listen", "127.0.0.1:0"}, flags...)
	cmd := exec.Command(tool(t, "bin/varve"), args...)
	cmd.Env = cleanEnv()
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	ready, ended := make(chan server, 1), make(chan struct{})
	var log bytes.Buffer
	go func() {
		defer close(ended)
		for lines := bufio.NewReader(stderr); ; {
			line, err := lines.ReadString('\n')
			if log.WriteString(line); err != nil {
				return
			} else if found := readyLine.FindStringSubmatch(line); found != nil {
				ready <- server{found[1], found[2], line}
			}
		}
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // Wait says so if it had ended already
		<-ended
		if err := cmd.Wait(); err != nil || strings.Contains(log.String(), "level=ERROR") {
			t.Errorf("varve serve: %v\n%s", err, &log)
		}
	})
	select {
	case s := <-ready:
		return s
	case <-ended:
		t.Fatal("varve serve ended before it was ready")
		return server{}
	}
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
