package cli_test

import (
	"context"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/varve-db/varve/internal/cli"
	"github.com/varve-db/varve/internal/node/nodetest"
)

// A terminal has a shell on it, which is this test's own program run again.
type terminal struct {
	t       *testing.T
	file    *os.File
	process *exec.Cmd
	output  chan []byte
	unread  string
}

func startShell(t *testing.T, args ...string) *terminal {
	process := exec.Command(os.Args[0], "-test.run=^TestShell$")
	process.Env = append(os.Environ(), "SHELL_ARGS="+strings.Join(args, "\n"), "TERM=xterm", "INPUTRC="+os.DevNull)
	file, err := pty.StartWithSize(process, &pty.Winsize{Rows: 50, Cols: 200})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = process.Process.Kill(), file.Close() })
	s := &terminal{t: t, file: file, process: process, output: make(chan []byte, 1<<16)}
	go func() {
		defer close(s.output)
		for err := error(nil); err == nil; {
			n, data := 0, make([]byte, 4096)
			n, err = file.Read(data)
			s.output <- data[:n]
		}
	}()
	s.types("", "varve> ")
	return s
}

// types sends keys, and waits for some texts in turn.
func (s *terminal) types(keys string, wanted ...string) {
	s.t.Helper()
	if _, err := s.file.WriteString(keys); err != nil {
		s.t.Fatal(err)
	}
	for _, want := range wanted {
		for !strings.Contains(s.unread, want) {
			select {
			case data, open := <-s.output:
				if s.unread += string(data); open {
					continue
				}
			case <-time.After(time.Minute):
			}
			s.t.Fatalf("after %q there was no %q in %q", keys, want, s.unread[max(len(s.unread)-2000, 0):])
		}
		_, s.unread, _ = strings.Cut(s.unread, want)
	}
}

func TestShell(t *testing.T) {
	if args := os.Getenv("SHELL_ARGS"); args != "" {
		ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt)
		os.Exit(cli.Main(ctx, strings.Split(args, "\n"), cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
	}
	server := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	server.Send("orders", `{"customer":{"name":"ann"},"quantity":41}`)
	server.Send("orders", `{"customer":{"name":"bo"},"quantity":1}`)
	args := []string{"sql", "--url", server.URL, "--history", filepath.Join(t.TempDir(), "history")}
	s := startShell(t, args...)
	s.types("SELECT sum(quan\t) || ';'\rFROM orde\t;\r", "42;\r\n", "(1 row, ", "varve> ")
	s.types("\\x\r", "expanded.", "varve> ")
	s.types("SELECT o.cust\t FROM orders o WHERE quantity = 1;\r", "customer.name  bo", "varve> ")
	s.types("\\d orders\r", "quantity       bigint", "varve> ")
	s.types("SET varve.version = 1;\r", " ms)", "varve> ")
	s.types("SELECT sum(quantity) AS early FROM orders;\r", "early  41", "varve> ")
	s.types("SELECT nope FROM orders;\r", "line 1: SELECT nope", "\n                 ^", "varve> ")

	s.types("SELECT count(*) FROM generate_series(1, 1e15::bigint);\r")
	for server.Root.Memory.Used() == 0 {
		time.Sleep(time.Millisecond)
	}
	s.types("\x03", "canceled", "varve> ")
	s.types("SELECT 6 * 7 AS answer;\r", "answer  42", "varve> ")
	if s.types("\x04"); s.process.Wait() != nil {
		t.Error("Ctrl-D is a failure")
	}
	startShell(t, args...).types("\x1b[A\r", "    42\r\n")
}
