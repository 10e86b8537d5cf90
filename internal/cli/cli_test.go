package cli_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/varve-db/varve/internal/cli"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/node/nodetest"
)

type outcome struct {
	t        *testing.T
	status   int
	out, err string
}

func runWith(t *testing.T, in io.Reader, args ...string) outcome {
	var out, err strings.Builder
	status := cli.Main(t.Context(), args, cli.Streams{In: in, Out: &out, Err: &err})
	return outcome{t, status, out.String(), err.String()}
}

func run(t *testing.T, args ...string) outcome { return runWith(t, strings.NewReader(""), args...) }

// prints checks for success and the whole of standard output.
func (o outcome) prints(want string) {
	o.t.Helper()
	if o.status != 0 || o.out != want {
		o.t.Errorf("status %d, output\n%s%s\nwant\n%s", o.status, o.out, o.err, want)
	}
}

// says checks the status and a part of standard error.
func (o outcome) says(status int, want string) {
	o.t.Helper()
	if o.status != status || !strings.Contains(o.err, want) {
		o.t.Errorf("status %d, and it said\n%s\nwant %d and\n%s", o.status, o.err, status, want)
	}
}

func file(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func server(t *testing.T) string {
	return "--url=" + nodetest.Start(t, t.TempDir(), nodetest.Config(t)).URL
}

func TestLoadThenQuery(t *testing.T) {
	path := file(t, "sales.csv", "sold_on,city,n\n13/02/2026,Zürich,1\n01/03/2026,東京,20\nbroken\n")
	for _, target := range []string{"--data=" + t.TempDir(), server(t)} {
		o := run(t, "load", target, "--batch-size=40", "t", path)
		o.says(0, "line 4 was kept as text")
		o.says(0, `(csv, time from "sold_on", 1 kept as raw lines)`)
		const sql = "SELECT timestamp, city, n FROM t WHERE n > $1 ORDER BY 1"
		run(t, "sql", target, "--param=0", sql).prints("" +
			"timestamp             city     n\n" +
			"────────────────────  ──────  ──\n" +
			"2026-02-13T00:00:00Z  Zürich   1\n" +
			"2026-03-01T00:00:00Z  東京    20\n")
		runWith(t, strings.NewReader(sql), "sql", target, "--param=1", "--format=ndjson").prints(`{"timestamp":"2026-03-01T00:00:00Z","city":"東京","n":20}` + "\n")
	}
}

func TestResumeAddsNoDuplicates(t *testing.T) {
	var text strings.Builder
	for n := range 6000 {
		fmt.Fprintf(&text, "{\"n\":%d,\"s\":%q}\n", n, strings.Repeat("x", 80))
	}
	for _, target := range []string{"--data=" + t.TempDir(), server(t)} {
		load := []string{"load", target, "--batch-size=50KiB", "t", "-", "--resume"}
		count := func() outcome {
			return run(t, "sql", target, "--format=csv", "SELECT count(*) a, count(DISTINCT n) b FROM t")
		}
		broken := func() io.Reader {
			return io.MultiReader(strings.NewReader(text.String()[:400_000]), iotest.ErrReader(errors.New("unplugged")))
		}
		for _, want := range []string{"6000,6000", "12000,6000"} { // a load without --resume is a new one
			runWith(t, broken(), load[:5]...).says(1, "run the same command with --resume")
			runWith(t, strings.NewReader(text.String()), load...).says(0, "more were stored already")
			runWith(t, strings.NewReader(text.String()), load...).says(0, "loaded 0 events")
			count().prints("a,b\n" + want + "\n")
		}
		runWith(t, strings.NewReader(strings.Replace(text.String(), ":10,", ":11,", 1)), load...).says(1, "has changed")
		count().prints("a,b\n12000,6000\n")
	}
}

func TestOutputIsSafe(t *testing.T) {
	url := server(t)
	run(t, "sql", url, "--param=\x1b[2J\n\u202e", "SELECT $1 AS a").prints("a\n" + strings.Repeat("─", 15) + "\n" + `\x1b[2J\n\u202e` + "\n")
	run(t, "sql", url, "--format=csv", "SELECT '=1' a, '@x' b, '-1+2' c, '-1.5' d, -2 e, '-' f").prints("a,b,c,d,e,f\n'=1,'@x,'-1+2,-1.5,-2,-\n")
	run(t, "sql", url, "SELECT 1,\n'東京', nope").says(1, "\n  line 2: '東京', nope\n                  ^\n")
}

func TestExitStatuses(t *testing.T) {
	url, missing := server(t), filepath.Join(t.TempDir(), "missing")
	run(t).says(2, "Usage")
	run(t, "--help").says(0, "")
	run(t, "version").says(0, "")
	run(t, "lode").says(2, "load")
	run(t, "sql", url, "--format=xml").says(2, "--format")
	run(t, "sql", url, "--data", missing).says(2, "not both")
	run(t, "sql", "--url=nowhere").says(2, "--url")
	run(t, "sql", "--data", missing, "SELECT 1").says(1, "not a data folder")
	run(t, "sql", "--data", filepath.Join(t.TempDir(), "new"), "CREATE TABLE u (n int)").says(0, "")
	run(t, "load", url, "t", missing).says(1, "no such file")
	run(t, "load", url, "--strict", "t", file(t, "bad", "{}\n{\n")).says(1, "line 2")
	run(t, "load", url, "t", file(t, "empty", "")).says(0, "loaded 0 events")
	run(t, "serve", "--data", missing, "--listen=127.0.0.1:0", "--memory=1MiB").says(2, "--memory")
}

func TestMistakesAreFoundBeforeAnythingIsMade(t *testing.T) {
	dir, events := filepath.Join(t.TempDir(), "data"), file(t, "events", "{}")
	for flag, want := range map[string]string{
		"--timezone=Mars": "no time zone", "--year=5": "1970", "--pattern=(": "cannot be read", "--format=xml": `one of "bulk"`, "--config=" + dir: "error: cannot use --config",
	} {
		o := run(t, "load", "--data", dir, "t", events, flag)
		o.says(2, want)
		o.says(2, "Run varve load --help")
	}
	if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the data folder: %v", err)
	}
	run(t, "load").says(2, "give a table and then files")
	run(t, "sql", "--file", events, "--file-format=xml", "TABLE t").says(2, "--file-format")
	run(t, "token", "create", "--data", dir, "--scopes=all").says(2, "no scope")
}

func TestHelp(t *testing.T) {
	run(t, "--version").matches("^varve ")
	run(t, "help").matches("Commands:")
	run(t, "help", "token", "create").matches("--scopes")
	run(t, "load", "--help").matches("--separator")
	run(t, "sql", "--help").matches("--separator")
}

func TestOnlyLoopbackIsServed(t *testing.T) {
	// There is no such port, so nothing would listen even if the address were let through.
	dir := t.TempDir()
	for _, address := range []string{":99999", "0.0.0.0:99999", "[::]:99999"} {
		run(t, "serve", "--data", dir, "--listen", address).says(2, "not a loopback address")
	}
}

func TestFlagThenVariableThenFile(t *testing.T) {
	url := server(t)
	config := "--config=" + file(t, "varve.toml", "format = 'csv'\nmax_nesting = 64\nmemory = '1GiB'\ndata = '"+t.TempDir()+"'\n")
	run(t, "sql", url, config, "SELECT 1 a").prints("a\n1\n")
	t.Setenv("VARVE_FORMAT", "ndjson")
	run(t, "sql", url, config, "SELECT 1 a").prints("{\"a\":1}\n")
	run(t, "sql", url, config, "--format=table", "SELECT 1 a").prints("a\n─\n1\n")
	run(t, "sql", url, "--config", file(t, "varve.toml", "formt = 'csv'"), "SELECT 1").says(2, "formt")
	t.Setenv("VARVE_FORMAT", "table") // which load does not take
	run(t, "sql", url, "SELECT 1 a").prints("a\n─\n1\n")
}

func TestOnlyServeListsTheSettings(t *testing.T) {
	for command, want := range map[string]bool{"serve": true, "load": false, "sql": false} {
		if help := run(t, command, "--help").out; strings.Contains(help, "--memory") != want || !strings.Contains(help, "--data") {
			t.Errorf("%s --help:\n%s", command, help)
		}
	}
}

func TestDefaultsAgree(t *testing.T) {
	if got, err := cli.ServeSettings(); err != nil || got != node.DefaultSettings() {
		t.Errorf("the flags give %+v (%v), want %+v", got, err, node.DefaultSettings())
	}
}

func TestInspect(t *testing.T) {
	dir := t.TempDir()
	run(t, "load", "--data", dir, "--inline-size=0", "t", file(t, "events", `{"city":"Bern"}`)).says(0, "loaded 1 event ")
	stored, _ := filepath.Glob(filepath.Join(dir, node.StoreFolder, "*", "*.frag"))
	for _, args := range [][]string{{"--data", dir, "t"}, stored} {
		if o := run(t, append([]string{"inspect"}, args...)...); o.status != 0 || !regexp.MustCompile(`(?m)^city +text +1 `).MatchString(o.out) {
			t.Errorf("%q: %s%s", args, o.out, o.err)
		}
	}
	run(t, "inspect", file(t, "other", "not a fragment")).says(1, "other")
	run(t, "inspect", "--data", dir, "u").says(1, "no file or table")
}

func TestServeHoldsItsFolderAndFinishesRequests(t *testing.T) {
	dir, status := t.TempDir(), make(chan int, 1)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	log, logWriter := io.Pipe()
	go func() {
		status <- cli.Main(ctx, []string{"serve", "--data", dir, "--listen=127.0.0.1:0", "--pg-listen="}, cli.Streams{Err: logWriter})
		_ = logWriter.Close()
	}()
	lines := bufio.NewReader(log)
	ready, _ := lines.ReadString('\n')
	address := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(ready)
	run(t, "sql", "--data", dir, "SELECT 1").says(1, "another varve process")

	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		t.Fatal(ready, err)
	}
	defer conn.Close() //nolint:errcheck // the reply has been read
	replies := bufio.NewReader(conn)
	exchange := func(text string, want int) {
		_, _ = io.WriteString(conn, text) // a failure shows in the reply
		if reply, err := http.ReadResponse(replies, nil); err != nil || reply.Body.Close() != nil || reply.StatusCode != want {
			t.Fatalf("got %v (%v), want status %d", reply, err, want)
		}
	}
	exchange("POST /api/v1/tables/t/events HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n", http.StatusContinue)
	stop()
	if line, _ := lines.ReadString('\n'); !strings.Contains(line, "stopping") {
		t.Errorf("it logged %q", line)
	}
	exchange("{}", http.StatusOK)
	if rest, _ := io.ReadAll(lines); <-status != 0 {
		t.Errorf("serve failed: %s", rest)
	}
	run(t, "sql", "--data", dir, "--format=csv", "SELECT count(*) FROM t").prints("count\n1\n")
}
