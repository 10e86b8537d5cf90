//go:build integration

package integration

import (
	"bytes"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

var readyLine = regexp.MustCompile(`msg=ready http=(\S+) postgresql=(\S+)`)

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

// startProcess starts bin/varve on a new folder and free ports, with any further flags.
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

// startVarve is startProcess for a test that breaks nothing, so the server must also log no error.
func startVarve(t testing.TB, flags ...string) server {
	t.Helper()
	p := startProcess(t, flags...)
	t.Cleanup(func() {
		if p.Stop(); strings.Contains(p.Log(), "level=ERROR") {
			t.Errorf("varve serve logged an error:\n%s", p.Log())
		}
	})
	return p.server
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
