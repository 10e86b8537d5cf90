package intake_test

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/intake"
	"github.com/varve-db/varve/internal/intake/lines"
)

var rewriteLogs = flag.Bool("rewrite-logs", false, "write the expected results in testdata/logs afresh")

var logClock = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

// A logCase is part of a file in testdata/logs: "== name ?options", the input, "--", and what describe makes of it.
type logCase struct {
	title, input, want string
	options            intake.Options
}

func logFiles(t testing.TB) map[string][]logCase {
	paths, err := filepath.Glob("testdata/logs/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatal("no cases", err)
	}
	files := map[string][]logCase{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, section := range strings.Split("\n"+string(text), "\n== ")[1:] {
			var c logCase
			c.title, section, _ = strings.Cut(section, "\n")
			c.input, c.want, _ = strings.Cut(section, "\n--\n")
			c.input, c.want = strings.ReplaceAll(c.input, "␛", "\x1b")+"\n", strings.TrimSpace(c.want)
			values := url.Values{}
			for _, option := range strings.Split(c.title, " ?")[1:] {
				name, value, _ := strings.Cut(option, "=")
				values.Set(name, value)
			}
			if c.options, err = intake.OptionsOf(values); err != nil {
				t.Fatal(err)
			}
			files[path] = append(files[path], c)
		}
	}
	return files
}

// parseLog returns a line for each event.
func parseLog(data string, options intake.Options) (batch *intake.Batch, events []string, err error) {
	if batch, err = (&intake.Parser{Limits: budget.DefaultLimits()}).Parse([]byte(data), options, logClock); err != nil {
		return nil, nil, err
	}
	for i, row := range fieldsOf(batch) {
		when := time.Unix(0, batch.Times[i]).UTC().Format(time.RFC3339Nano)
		if batch.Times[i] == logClock.UnixNano() {
			when = "clock"
		}
		events = append(events, when+" "+strings.Join(row, " "))
	}
	return batch, events, nil
}

func describe(data string, options intake.Options) string {
	batch, events, err := parseLog(data, options)
	if err != nil {
		return "error: " + err.Error()
	}
	out := append([]string{"format " + batch.Format}, events...)
	for _, warning := range batch.Warnings {
		out = append(out, "warning: "+warning)
	}
	return strings.Join(out, "\n")
}

// parseInParts reads data as load does.
func parseInParts(data string, options intake.Options, size int) (events []string, parts int, err error) {
	splitter, err := intake.NewSplitter(strings.NewReader(data), options, size)
	for ; err == nil; parts++ {
		var part intake.Part
		if part, err = splitter.Next(); errors.Is(err, io.EOF) {
			return events, parts, nil
		} else if err == nil {
			var batch *intake.Batch
			var more []string
			options.Format = part.Format
			if batch, more, err = parseLog(string(part.Data), options); err == nil {
				events, options.DateOrder = append(events, more...), max(options.DateOrder, batch.DateOrder)
			}
		}
	}
	return nil, parts, err
}

func TestLogs(t *testing.T) {
	for path, cases := range logFiles(t) {
		var rewritten []string
		for _, c := range cases {
			got := describe(c.input, c.options)
			rewritten = append(rewritten, fmt.Sprintf("== %s\n%s--\n%s\n", c.title, strings.ReplaceAll(c.input, "\x1b", "␛"), got))
			if got != c.want && !*rewriteLogs {
				t.Errorf("%s: %s\ngot\n%s\nwant\n%s", path, c.title, got, c.want)
			}
		}
		if *rewriteLogs {
			if err := os.WriteFile(path, []byte(strings.Join(rewritten, "\n")), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestLogsReadTheSameHoweverSavedOrCut(t *testing.T) {
	for _, cases := range logFiles(t) {
		for _, c := range cases {
			_, want, err := parseLog(c.input, c.options)
			if err != nil {
				continue
			}
			wide, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(c.input)
			for name, data := range map[string]string{
				"a mark": "\ufeff" + c.input, "CRLF": strings.ReplaceAll(c.input, "\n", "\r\n"), "UTF-16": wide,
				"blank lines": "\n" + strings.ReplaceAll(c.input, "\n", "\n \n\n"), "no last line feed": strings.TrimSuffix(c.input, "\n"),
			} {
				if _, got, err := parseLog(data, c.options); !slices.Equal(got, want) {
					t.Errorf("%s, with %s: %v\ngot  %q\nwant %q", c.title, name, err, got, want)
				}
			}
			for size := 1; size < len(c.input); size += 7 + size/2 {
				if got, _, err := parseInParts(c.input, c.options, size); !slices.Equal(got, want) {
					t.Errorf("%s, in parts of %d bytes: %v\ngot  %q\nwant %q", c.title, size, err, got, want)
					break
				}
			}
		}
	}
}

func TestAnEventThatNeverEndsIsStillCut(t *testing.T) {
	const n = 2*lines.MaxLines + 5
	for _, c := range []struct {
		options     intake.Options
		first, more string
		events      int
	}{
		{intake.Options{Format: "log"}, "2026-01-31 15:04:05 INFO dump", "row", 3},
		{intake.Options{Format: "syslog"}, "Jan 31 15:04:05 web1 app: dump", "\trow", 3},
		{intake.Options{Pattern: `^(?<n>\d+)`}, "1 dump", " row", n - lines.MaxLines + 2},
		{intake.Options{Format: "cri"}, "2026-01-31T15:04:05Z stderr P dump", "2026-01-31T15:04:05Z stdout F row", n + 1},
	} {
		data := c.first + "\n" + strings.Repeat(c.more+"\n", n)
		_, want, _ := parseLog(data, c.options)
		got, parts, err := parseInParts(data, c.options, len(data)/7)
		if err != nil || parts < 2 || len(got) != c.events || !slices.Equal(got, want) || strings.Count(strings.Join(got, ""), "row") != n {
			t.Errorf("%s: %d events in %d parts, want %d: %v", c.first, len(got), parts, c.events, err)
		}
	}
}

// fuzzLog checks that a format gives valid text, and the same events wherever the input is cut.
func fuzzLog(f *testing.F, file string, options intake.Options) {
	for _, c := range logFiles(f)["testdata/logs/"+file+".txt"] {
		f.Add(c.input, uint8(len(c.title)))
	}
	options.DateOrder, options.Timezone = "dmy", "Asia/Kolkata"
	f.Fuzz(func(t *testing.T, data string, size uint8) {
		// The first line keeps the character set and the line ends from being in doubt. The fields that could give a time are the whole batch's.
		data = "\n" + strings.NewReplacer("\x00", "", "\r", "\r\n").Replace(strings.ToValidUTF8(data, "?"))
		options.TimeField = "timestamp"
		_, _, _ = parseLog(data, intake.Options{}) // detection must not panic
		_, want, err := parseLog(data, options)
		if err != nil {
			return
		}
		got, _, err := parseInParts(data, options, int(size)+1)
		if err == nil && !slices.Equal(got, want) || !utf8.ValidString(strings.Join(want, "")) {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	})
}

func FuzzPlainLog(f *testing.F)  { fuzzLog(f, "log", intake.Options{Format: "log"}) }
func FuzzAccessLog(f *testing.F) { fuzzLog(f, "access", intake.Options{Format: "access"}) }
func FuzzSyslog(f *testing.F)    { fuzzLog(f, "syslog", intake.Options{Format: "syslog"}) }
func FuzzCRI(f *testing.F)       { fuzzLog(f, "containers", intake.Options{Format: "cri"}) }
func FuzzDocker(f *testing.F)    { fuzzLog(f, "containers", intake.Options{Format: "docker"}) }
func FuzzJournal(f *testing.F)   { fuzzLog(f, "journald", intake.Options{Format: "journald"}) }
func FuzzLogfmt(f *testing.F)    { fuzzLog(f, "logfmt", intake.Options{Format: "logfmt"}) }

func FuzzPattern(f *testing.F) {
	fuzzLog(f, "pattern", intake.Options{Pattern: `^ ?\[(?<timestamp>[^]]*)\] (?:(?<n>\d+)|(?<n>-)) ?(?<message>.*)`})
}

// BenchmarkLogs reads the first case of each file, repeated.
func BenchmarkLogs(b *testing.B) {
	for path, cases := range logFiles(b) {
		b.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(b *testing.B) {
			data, parser := []byte(strings.Repeat(cases[0].input, 2<<20/len(cases[0].input))), &intake.Parser{Limits: budget.DefaultLimits()}
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				batch, err := parser.Parse(data, cases[0].options, logClock)
				if err != nil {
					b.Fatal(err)
				}
				batch.Release()
			}
		})
	}
}
