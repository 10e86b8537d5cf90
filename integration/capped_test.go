//go:build integration && linux

package integration

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sys/unix"

	"github.com/varve-db/varve/internal/node/nodetest"
)

const (
	// cappedMemory is the server's --memory.
	cappedMemory = 512 << 20
	// mostResident leaves room for garbage that a loaded machine is late to collect.
	mostResident = cappedMemory + cappedMemory/4
	// cappedData is where the system ends it. That counts all that it has ever mapped, touched or not.
	cappedData = 3 * cappedMemory
)

// A capped is a server with little memory, all its listeners on, and the default limits.
type capped struct {
	*testing.T
	server
	api    *nodetest.Server
	client *http.Client
	// stored counts the events of the table kept that have been acknowledged.
	stored atomic.Int64
}

// withCapped runs a test against a new server, which must afterwards be as well as it was.
func withCapped(t *testing.T, test func(c *capped), flags ...string) {
	const free = "127.0.0.1:0"
	cmd := exec.Command(tool(t, "bin/varve"), append([]string{"serve", "--data", t.TempDir(), "--memory", strconv.Itoa(cappedMemory),
		"--listen", free, "--pg-listen", free, "--otlp-grpc-listen", free, "--syslog-listen", free}, flags...)...)
	cmd.Env = append(cleanEnv(), "GOMAXPROCS=4") // so that the test means the same on any machine
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	lines, log := bufio.NewReader(stderr), make(chan []byte)
	ready, _ := lines.ReadString('\n')
	go func() { rest, _ := io.ReadAll(lines); log <- rest }()
	c := &capped{T: t, server: server{Ready: ready}, client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true, ExpectContinueTimeout: time.Minute}}}
	defer func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // Wait says so if it had ended already
		if said, err := <-log, cmd.Wait(); err != nil || bytes.Contains(said, []byte("level=ERROR")) {
			t.Errorf("varve serve: %v\n%s%.2000s", err, ready, said)
		}
	}()
	c.must(unix.Prlimit(cmd.Process.Pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: cappedData, Max: cappedData}, nil))
	c.HTTP, c.Postgres = c.address("http"), c.address("postgresql")
	c.api = nodetest.At(t, "http://"+c.HTTP, "")

	c.write()
	test(c)
	c.write()
	c.await("SELECT count(*) FROM kept", fmt.Sprintf("[%d]", c.stored.Load()))
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
	c.must(err)
	peak, _ := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)[1]))
	if t.Logf("at most %d MiB were resident", peak>>10); peak<<10 > mostResident {
		t.Errorf("that is over %d MiB", mostResident>>20)
	}
}

func (c *capped) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

// eventually is for what takes the server a moment, such as noticing that clients have gone.
func (c *capped) eventually(want string, got func() string) {
	c.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if text := got(); strings.Contains(text, want) {
			return
		} else if time.Now().After(deadline) || strings.Contains(text, "connection refused") {
			c.Fatalf("got %.300s, want %s", text, want)
		}
	}
}

func (c *capped) write() {
	c.Helper()
	c.eventually(`"accepted":1`, func() string { return c.post(keptEvents, strings.NewReader("{}")) })
	c.stored.Add(1)
}

func (c *capped) await(sql, want string) {
	c.Helper()
	c.eventually(want, func() string { return c.post(queryRoute, strings.NewReader(sqlRequest(sql))) })
}

const keptEvents, queryRoute = "/api/v1/tables/kept/events", "/api/v1/query"

func sqlRequest(sql string) string { return fmt.Sprintf(`{"sql":%q}`, sql) }

// post returns the status and the start of the reply, or why there is none. The headers are names and values in turn.
func (c *capped) post(path string, body io.Reader, headers ...string) string {
	return exchange(c.client, "http://"+c.HTTP+path, body, headers...)
}

// export is post for a call of gRPC with one message.
func (c *capped) export(message []byte, coding string) string {
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	transport := &http.Transport{Protocols: &protocols}
	defer transport.CloseIdleConnections()
	head := binary.BigEndian.AppendUint32([]byte{byte(min(len(coding), 1))}, uint32(len(message)))
	return exchange(&http.Client{Transport: transport}, "http://"+c.address("otlp_grpc")+"/opentelemetry.proto.collector.logs.v1.LogsService/Export",
		io.MultiReader(bytes.NewReader(head), bytes.NewReader(message)), "Content-Type", "application/grpc", "Grpc-Encoding", coding)
}

func exchange(client *http.Client, url string, body io.Reader, headers ...string) string {
	req, err := http.NewRequest(http.MethodPost, url, body)
	if err != nil {
		return err.Error()
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	if req.ContentLength > 1<<20 { // as curl does; a refusal then does not race with the rest of the body
		req.Header.Set("Expect", "100-continue")
	}
	reply, err := client.Do(req)
	if err != nil {
		return err.Error()
	}
	defer reply.Body.Close() //nolint:errcheck // it is only read
	text, _ := io.ReadAll(io.LimitReader(reply.Body, 4096))
	if status := reply.Header.Get("Grpc-Status") + reply.Trailer.Get("Grpc-Status"); status != "" {
		return "grpc " + status + " " + reply.Header.Get("Grpc-Message")
	}
	return fmt.Sprintf("%d %s", reply.StatusCode, text)
}

// is checks the start of a reply against a regular expression.
func (c *capped) is(what, got, want string) {
	c.Helper()
	if !regexp.MustCompile(`(?s)^(` + want + `)`).MatchString(got) {
		c.Errorf("%s: got %.300s, want %s", what, got, want)
	}
}

// dial opens a connection, and sends something. What the server makes of that is for the caller to read.
func (c *capped) dial(address, first string) net.Conn {
	c.Helper()
	conn, err := net.Dial("tcp", address)
	c.must(err)
	c.Cleanup(func() { _ = conn.Close() })
	c.must(conn.SetDeadline(time.Now().Add(2 * time.Minute)))
	_, _ = io.WriteString(conn, first) // the server may have closed it already
	return conn
}

// copyFrom returns the tag of a COPY, or its error.
func (c *capped) copyFrom(sql string, data io.Reader) string {
	conn, err := pgconn.Connect(c.Context(), c.URL())
	if err != nil {
		return err.Error()
	}
	defer conn.Close(c.Context()) //nolint:errcheck // its work is done
	tag, err := conn.CopyFrom(c.Context(), data, sql)
	if err != nil {
		return err.Error()
	}
	return tag.String()
}

// repeated reads as some text many times over, without holding that.
func repeated(text string, times int) io.Reader {
	parts := make([]io.Reader, times)
	for i := range parts {
		parts[i] = strings.NewReader(text)
	}
	return io.MultiReader(parts...)
}

// together runs something many times at once.
func together(times int, run func(i int)) {
	var running sync.WaitGroup
	for i := range times {
		running.Go(func() { run(i) })
	}
	running.Wait()
}
