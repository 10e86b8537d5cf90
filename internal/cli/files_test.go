package cli_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/cli"
)

func appendTo(t *testing.T, path, text string) {
	t.Helper()
	_ = os.MkdirAll(filepath.Dir(path), 0o700) // a failure shows next
	f, err := os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err == nil {
		_, err = f.WriteString(text)
	}
	if err != nil || f.Close() != nil {
		t.Fatal(err)
	}
}

func TestQueryFilesFoldersAndGlobs(t *testing.T) {
	dir, scratch := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", scratch)
	for name, text := range map[string]string{
		"a.json": `{"n":1}`, "b[1].json": `{"n":2}`, "in/c.json": `{"n":4}`, "in/d.csv": "n\n8\n", ".e.json": `{"n":16}`, ".git/f": `{"n":32}`, "g.png": "\x89PNG",
	} {
		appendTo(t, filepath.Join(dir, name), text)
	}
	const sum = "SELECT sum(n) FROM t"
	for want, args := range map[string][]string{
		"15": {"--file", dir, sum}, "7": {sum, "--file", dir + "/**/*.json"}, "2": {"--file", dir + "/b[1].json", sum},
		"3": {"--file", dir + "/*.json", "--file", dir + "/a.json", sum}, "9": {"--file", dir + "/a.json", dir + "/in/d.csv", sum},
	} {
		run(t, append([]string{"sql", "--format=csv"}, args...)...).prints("sum\n" + want + "\n")
	}
	runWith(t, strings.NewReader(""), "sql", "--format=csv", "--file=-", "SELECT count(*) FROM t").prints("count\n0\n")
	run(t, "sql", "--file", dir, sum).says(0, "g.png is left out")
	run(t, "sql", "--file", dir+"/g.png", sum).says(1, "an image")
	run(t, "sql", "--file", dir+"/*.log", sum).says(1, "matches no file")
	run(t, "sql", "--file", dir, "--data", dir, sum).says(2, "no server")
	run(t, "sql", "SELECT", "1").says(2, "in quotes")
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("%v was kept", left)
	}
}

func TestWrappers(t *testing.T) {
	count := func(text string, flags ...string) outcome {
		return runWith(t, strings.NewReader(text), append([]string{"sql", "--format=csv", "--file=-", "SELECT count(*) FROM t"}, flags...)...)
	}
	const export = `{"exported_by":"cron","users":[{"a":1},{"a":2}],"more":{"x":[{}]}}`
	count(export).prints("count\n2\n")
	count(export).says(0, `("exported_by", "more") was not stored`)
	count(export, "--records=none").prints("count\n1\n")
	count(export, "--records=more.x").says(0, `events from "more.x"`)
	count(export, "--records=nope").says(1, `has no array "nope"`)
	count(export[:len(export)-1]).says(1, "ends inside")
	count(`{"time":1769871845,"items":[{"a":1},{"a":2}]}`).prints("count\n1\n")
	count(export+"\n"+export+"\n"+export, "--batch-size=1").prints("count\n3\n")
	count("{\"Records\":[{}]}\n{\"n\":1}").says(1, "line 2: an object has no array")
}

// following runs load --follow until the returned function is called.
func following(t *testing.T, in io.Reader, args ...string) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var said strings.Builder
	status := make(chan int)
	go func() {
		status <- cli.Main(ctx, append([]string{"load", "--follow"}, args...), cli.Streams{In: in, Err: &said})
	}()
	return func() {
		if cancel(); <-status != 0 {
			t.Error(said.String())
		}
	}
}

// await waits for the values of n in t.
func await(t *testing.T, url, want string) {
	t.Helper()
	var o outcome
	for range 600 {
		if o = run(t, "sql", url, "--format=csv", "SELECT string_agg(n::text, ' ' ORDER BY n) s FROM t"); o.out == "s\n"+want+"\n" {
			return
		}
		time.Sleep(50 * time.Millisecond)
	}
	t.Fatalf("got %s%s, want %s", o.out, o.err, want)
}

func TestFollow(t *testing.T) {
	t.Parallel()
	url, dir := server(t), t.TempDir()
	log, sheet := filepath.Join(dir, "app.log"), filepath.Join(dir, "rows.csv")
	stop := following(t, nil, url, "t", log, dir+"/*.csv")
	appendTo(t, log, "{\"n\":1}\n{\"n\":")
	appendTo(t, sheet, "n,s\n2,a\n")
	await(t, url, "1 2")
	appendTo(t, log, "3}\n")
	appendTo(t, sheet, "4,b\n")
	await(t, url, "1 2 3 4")
	stop()

	appendTo(t, log, "{\"n\":5}\n")
	appendTo(t, sheet, "6,c\n")
	defer following(t, nil, url, "t", log, dir+"/*.csv")()
	await(t, url, "1 2 3 4 5 6")
	if err := os.Rename(log, log+".1"); err != nil {
		t.Fatal(err)
	}
	appendTo(t, log+".1", "{\"n\":7}\n")
	appendTo(t, log, "{\"n\":8}\n")
	if err := os.WriteFile(sheet, []byte("n,s\n9,a\n10,b\n11,c\n12,d\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	await(t, url, "1 2 3 4 5 6 7 8 9 10 11 12")
}

func TestFollowAFileThatBeginsAgainAsItDid(t *testing.T) {
	t.Parallel()
	url, log := server(t), filepath.Join(t.TempDir(), "job.log")
	appendTo(t, log, "{\"n\":1}\n{\"n\":2}\n")
	defer following(t, nil, url, "t", log)()
	await(t, url, "1 2")
	for _, c := range [][2]string{{"{\"n\":3}\n", "1 2 3"}, {"{\"n\":1}\n{\"n\":2}\n", "1 1 2 2 3"}} {
		if err := os.WriteFile(log, []byte(c[0]), 0o600); err != nil {
			t.Fatal(err)
		}
		await(t, url, c[1])
	}
}

func TestFollowStandardInput(t *testing.T) {
	t.Parallel()
	url := server(t)
	in, out := io.Pipe()
	defer following(t, in, url, "t", "-")()
	_, _ = io.WriteString(out, "{\"n\":1}\n{\"n\":2}") // a failure shows in the table
	await(t, url, "1")
	_ = out.Close()
	await(t, url, "1 2")
}

func TestInterruptedFollowStoresWhatItTook(t *testing.T) {
	t.Parallel()
	url := server(t)
	in, out := io.Pipe()
	defer out.Close() //nolint:errcheck // it cannot fail
	stop := following(t, in, url, "t", "-")
	_, _ = io.WriteString(out, "{\"n\":1}\n{\"n\":2}") // a failure shows in the table
	await(t, url, "1")
	stop()
	run(t, "sql", url, "--format=csv", "SELECT sum(n) FROM t").prints("sum\n3\n")
}

func TestResumeAFolderOfFilesThatStartAlike(t *testing.T) {
	url, dir := server(t), t.TempDir()
	const start = "{\"n\":0}\n{\"n\":0}\n"
	for name, text := range map[string]string{"a": `{"n":1}`, "b": `{"n":2}`, "c": "broken", "d": `{"n":8}`} {
		appendTo(t, filepath.Join(dir, name), start+text)
	}
	load := []string{"load", url, "--strict", "--batch-size=16", "t", dir}
	if o := run(t, load...); !strings.Contains(o.err, "--resume.") || strings.Contains(o.err, "warning") {
		t.Error(o.err)
	}
	if err := os.WriteFile(filepath.Join(dir, "c"), []byte(start+`{"n":4}`), 0o600); err != nil {
		t.Fatal(err)
	}
	run(t, append(load, "--resume")...).says(0, "more were stored already")
	run(t, "sql", url, "--format=csv", "SELECT count(*), sum(n) FROM t").prints("count,sum\n12,15\n")
	run(t, "load", url, "--resume", "--batch-size=1", "t", dir).says(1, "has changed")
	run(t, "load", url, "--resume", "t", file(t, "other", `{"n":9}`)).says(0, "nothing to resume")
}

func TestLoadWarnsOnlyOfTheSameFile(t *testing.T) {
	url := server(t)
	const title = "Monthly report\nShop\n\nitem,n\n"
	january, february := file(t, "1.csv", title+"tea,1\n"), file(t, "2.csv", title+"pot,2\n")
	run(t, "load", url, "t", january, file(t, "copy.csv", title+"tea,1\n")).says(0, "looks like a copy of")
	if o := run(t, "load", url, "t", february); strings.Contains(o.err, "before") {
		t.Error(o.err)
	}
	run(t, "load", url, "--batch-size=1", "t", february).says(0, "loaded into t before")
}
