//go:build integration

package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// A cluster is a real PostgreSQL and a real S3 server, with nodes that reach each through a proxy.
type cluster struct {
	// Catalog and Store are the addresses that nodes are given.
	Catalog, Store string
	// ToCatalog and ToStore can slow, hang and cut the way there.
	ToCatalog, ToStore *proxy
	Postgres           server
	S3                 *s3Server

	t *testing.T
}

// startCluster starts the services, and no node. All is stopped when the test ends.
func startCluster(t *testing.T) *cluster {
	t.Helper()
	c := &cluster{t: t, Postgres: startPostgres(t), S3: startS3(t)}
	c.ToCatalog, c.ToStore = startProxy(t, c.Postgres.Postgres), startProxy(t, c.S3.Endpoint)
	c.Catalog, c.Store = c.ToCatalog.Via(c.Postgres.URL()), c.ToStore.Via(c.S3.Bucket())
	return c
}

// Start starts a node with some roles, such as "writer,worker", and any further flags.
func (c *cluster) Start(roles string, flags ...string) *process {
	c.t.Helper()
	return startProcess(c.t, append([]string{"--catalog", c.Catalog, "--store", c.Store, "--roles", roles, "--memory", "512MiB"}, flags...)...)
}

// A process is a varve serve that a test may kill, freeze and start again. Unless it was killed, it must stop cleanly when the test ends.
type process struct {
	server

	t     testing.TB
	args  []string
	cmd   *exec.Cmd
	ended chan error

	mu    sync.Mutex
	log   bytes.Buffer
	ready chan server
}

func startProcess(t testing.TB, flags ...string) *process {
	t.Helper()
	p := &process{t: t, args: append([]string{"serve", "--data", t.TempDir(), "--listen", "127.0.0.1:0", "--pg-listen", "127.0.0.1:0"}, flags...)}
	t.Cleanup(func() {
		if p.Stop(); t.Failed() {
			t.Logf("the log of %s ends:\n%s", p.HTTP, lastLines(p.Log(), 15))
		}
	})
	p.server = p.start()
	p.args = append(p.args, "--listen", p.HTTP, "--pg-listen", p.Postgres) // for Restart
	return p
}

func lastLines(text string, n int) string {
	lines := slices.Collect(strings.Lines(text))
	return strings.Join(lines[max(len(lines)-n, 0):], "")
}

// Write takes the process's log.
func (p *process) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for line := range strings.Lines(string(text)) {
		if found := readyLine.FindStringSubmatch(line); found != nil {
			p.ready <- server{found[1], found[2], strings.TrimSpace(line) + " "}
		}
	}
	return p.log.Write(text)
}

// Log returns all that it has logged.
func (p *process) Log() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

func (p *process) start() server {
	p.t.Helper()
	cmd, ended := exec.Command(tool(p.t, "bin/varve"), p.args...), make(chan error, 1)
	cmd.Env, cmd.Stderr, p.ready = cleanEnv(), p, make(chan server, 1)
	if err := cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	go func() { ended <- cmd.Wait() }()
	select {
	case s := <-p.ready:
		p.cmd, p.ended = cmd, ended
		return s
	case err := <-ended:
		p.t.Fatalf("varve serve ended before it was ready: %v\n%s", err, p.Log())
		return server{}
	}
}

// Restart starts it again after Kill or Stop, with the same folder and client addresses.
func (p *process) Restart() { p.t.Helper(); p.start() }

func (p *process) end(signals ...syscall.Signal) error {
	if p.cmd == nil {
		return nil
	}
	for _, signal := range signals {
		_ = p.cmd.Process.Signal(signal) // the outcome says so if it had ended already
	}
	p.cmd = nil
	return <-p.ended
}

// Stop asks it to end, and waits until it has.
func (p *process) Stop() {
	if err := p.end(syscall.SIGCONT, syscall.SIGTERM); err != nil || strings.Contains(p.Log(), "internal error") {
		p.t.Errorf("varve serve: %v\n%s", err, p.Log())
	}
}

// Kill ends it at once.
func (p *process) Kill() { _ = p.end(syscall.SIGKILL) }

// Freeze stops it in its tracks until Thaw.
func (p *process) Freeze() { _ = p.cmd.Process.Signal(syscall.SIGSTOP) }

// Thaw ends Freeze.
func (p *process) Thaw() { _ = p.cmd.Process.Signal(syscall.SIGCONT) }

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

// await waits until a check gives no error, and returns how long that took.
func await(t testing.TB, what string, check func() error) time.Duration {
	t.Helper()
	for began := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		if err := check(); err == nil {
			return time.Since(began)
		} else if time.Since(began) > 2*time.Minute {
			t.Fatalf("%s: %v", what, err)
		}
	}
}

// awaitAnswer waits until SQL gives some rows.
func (s server) awaitAnswer(t testing.TB, sql, want string) time.Duration {
	t.Helper()
	return await(t, sql, func() error { return expect(s, sql, want) })
}
