package cli_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/varve-db/varve/internal/cli"
	"github.com/varve-db/varve/internal/node/nodetest"
)

// tailing starts varve tail. It returns a function that reads a line, and one that interrupts it.
func tailing(t *testing.T, args ...string) (line func() string, stop func() outcome) {
	ctx, cancel := context.WithCancel(t.Context())
	printed, out := io.Pipe()
	lines, ended := bufio.NewScanner(printed), make(chan outcome, 1)
	go func() {
		var said strings.Builder
		status := cli.Main(ctx, append([]string{"tail"}, args...), cli.Streams{Out: out, Err: &said})
		_ = out.Close()
		ended <- outcome{t: t, status: status, err: said.String()}
	}()
	return func() string { lines.Scan(); return lines.Text() }, func() outcome { cancel(); return <-ended }
}

func TestTailPrintsSafeLines(t *testing.T) {
	server := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	server.Send("t", `{"n":0}`)
	line, stop := tailing(t, "t", "--url", server.URL, "--format=text", "--where", "n > 0", "-n", "5")
	server.Send("t", `{"n":1,"level":"warn","message":"one\u001b[2J\ntwo\n","a b":"x=1","user":{"id":"\u009b7"},"tags":["a"]}`)
	if got, want := line(), ` WARN one\x1b[2J\ntwo "a b"="x=1" n=1 tags=["a"] user.id=\u009b7`; got[min(len(got), len("2026-06-15 12:00:00.000")):] != want {
		t.Errorf("got %s, want%s", got, want)
	}
	stop().says(0, "")
	run(t, "tail", "t", "--url", server.URL, "--where", "n = = 1").says(1, "n = = 1\n              ^")
	run(t, "tail", "t", "--format=csv").says(2, `"text","ndjson"`)
	server.Stop()
	run(t, "tail", "t", "--url", server.URL).says(1, "no answer")
}

func TestTailGoesOnWhereItWas(t *testing.T) {
	var calls atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		switch calls.Add(1) {
		case 1:
			_, _ = io.WriteString(w, "id: 1\ndata: {\"n\":1}\n\n: heartbeat\nid: 2\n\nid: 3\ndata: {\"cut\":")
		case 2:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			_, _ = fmt.Fprintf(w, "data: {\"after\":%s}\n\nevent: failure\ndata: {\"error\":{\"message\":\"enough\"}}\n\n", r.Header.Get("Last-Event-ID"))
		}
	}))
	defer server.Close()
	result := run(t, "tail", "t", "--url", server.URL)
	if result.says(1, "trying again\nwarning: connected again\nerror: enough"); result.out != "{\"n\":1}\n{\"after\":2}\n" {
		t.Errorf("it printed %s", result.out)
	}
}
