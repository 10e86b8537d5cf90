package node_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/node/nodetest"
)

// The scripts in testdata/scripts run on every layout, and every query with the result cache and rollups off,
// and then with both, cold and warm. With -short the cases take the layouts in turn. The clock stands at 2026-06-15 12:00 UTC.
//
//	== title              starts a case, on an empty folder
//	# text                is a comment
//	> send [table][?opts] posts the lines below (to t by default); \xNN is a byte
//	> reply JSON          the last send's reply has these members
//	> sql SQL             must succeed
//	> query SQL           gives the rows below, one JSON array a line
//	> refuse TEXT: SQL    gives a 4xx error whose message has TEXT; a line below puts a ^ under its position
//	> columns a t, b u    the last query's columns have these names and types
//	> warns [TEXT]        the last send or query has a warning with TEXT; or, without TEXT, none
//	> params JSON         is the parameters of the next statement
//	> as-of N             makes the next statement read the version of the Nth send, from 1
//
// In SQL, @N stands for the version of the Nth send.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type layout struct {
	name   string
	adjust func(*node.Config)
	// vacuum and restart happen between a change and the next query.
	vacuum, restart bool
	// readers is how many other nodes do the scans.
	readers int
}

var layouts = []layout{
	{name: "inline", adjust: func(*node.Config) {}},
	{name: "remote", adjust: func(c *node.Config) { c.InlineSize, c.StoreStandIn = 0, seemRemote }},
	{name: "compacted", adjust: func(*node.Config) {}, vacuum: true, restart: true},
	{name: "scattered", adjust: func(c *node.Config) { c.FragmentRows = 2 }, vacuum: true},
	{name: "spread", adjust: func(c *node.Config) { c.FragmentRows = 2 }, vacuum: true, readers: 3},
}

type step struct {
	place, verb, argument string
	lines                 []string
}

type script struct {
	title string
	steps []*step
}

func readScripts(t *testing.T, path string) (scripts []*script) {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for i, line := range strings.Split(string(data), "\n") {
		if title, ok := strings.CutPrefix(line, "== "); ok {
			scripts = append(scripts, &script{title: title})
		} else if command, ok := strings.CutPrefix(line, "> "); ok {
			s, current := &step{place: fmt.Sprintf("%s:%d", path, i+1)}, scripts[len(scripts)-1]
			s.verb, s.argument, _ = strings.Cut(command, " ")
			current.steps = append(current.steps, s)
		} else if line != "" && !strings.HasPrefix(line, "# ") {
			steps := scripts[len(scripts)-1].steps
			steps[len(steps)-1].lines = append(steps[len(steps)-1].lines, line)
		}
	}
	return scripts
}

func TestScripts(t *testing.T) {
	paths, _ := filepath.Glob("testdata/scripts/*.txt")
	if len(paths) == 0 {
		t.Fatal("no scripts")
	}
	for _, path := range paths {
		for i, script := range readScripts(t, path) {
			for j, layout := range layouts {
				if testing.Short() && j != (i+len(path))%len(layouts) {
					continue
				}
				t.Run(filepath.Base(path)+"/"+script.title+"/"+layout.name, func(t *testing.T) {
					t.Parallel()
					p := &player{t: t, layout: layout, dir: t.TempDir()}
					p.start()
					for _, step := range script.steps {
						p.play(step)
					}
				})
			}
		}
	}
}

type player struct {
	t *testing.T
	layout
	dir      string
	server   *nodetest.Server
	changed  bool
	versions []int64
	options  []any
	last     nodetest.Reply
}

func (p *player) start() {
	config := nodetest.Config(p.t)
	config.Now = func() time.Time { return time.Date(2026, 6, 15, 12, 0, 0, 0, time.UTC) }
	p.adjust(&config)
	if p.readers == 0 {
		p.server = nodetest.Start(p.t, p.dir, config)
		return
	}
	p.server = nodetest.StartRoot(p.t, p.dir, config, nodetest.Peers())
	for range p.readers {
		p.server.AddReader(config, nodetest.Peers(), nodetest.Listen(p.t))
	}
}

var (
	byteEscape = regexp.MustCompile(`\\x[0-9A-F]{2}`)
	sendNumber = regexp.MustCompile(`@\d\b`)
)

func (p *player) ask(sql string, cache bool) nodetest.Reply {
	if p.changed && p.vacuum {
		p.server.Query("VACUUM")
	}
	if p.changed && p.restart {
		p.server.Stop()
		p.start()
	}
	p.changed = false
	sql = sendNumber.ReplaceAllStringFunc(sql, func(n string) string { return fmt.Sprint(p.versions[n[1]-'1']) })
	p.last = p.server.Ask(sql, append(p.options, "cache", cache, "rollups", cache)...)
	// What a transaction has written is only at the root.
	if stats := p.last.Stats; p.readers > 0 && (stats.Retries > 0 || stats.RowsScanned > 0 && stats.Readers == 0 && !strings.HasPrefix(sql, "BEGIN;")) {
		p.t.Errorf("%s: the readers did not do the scans: %+v", sql, stats)
	}
	return p.last
}

func (p *player) play(s *step) {
	fail := func(got, want any) {
		p.t.Errorf("%s: %s %s\ngot:\n%v\nwant:\n%v", s.place, s.verb, s.argument, got, want)
	}
	switch s.verb {
	case "send":
		body := byteEscape.ReplaceAllStringFunc(strings.Join(s.lines, "\n")+"\n", func(escape string) string {
			b, _ := strconv.ParseUint(escape[2:], 16, 8)
			return string([]byte{byte(b)})
		})
		table := s.argument
		if table == "" || table[0] == '?' {
			table = "t" + table
		}
		p.last = p.server.Send(table, body)
		p.versions, p.changed = append(p.versions, p.last.Version), true
	case "reply":
		var got, want map[string]json.RawMessage
		if json.Unmarshal(p.last.Body, &got) != nil || json.Unmarshal([]byte(s.argument), &want) != nil {
			fail(string(p.last.Body), "JSON")
		}
		for name, value := range want {
			if compact(string(value)) != string(got[name]) {
				fail(string(p.last.Body), s.argument)
			}
		}
	case "sql":
		if reply := p.ask(s.argument, true); reply.Status != 200 {
			fail(string(reply.Body), "success")
		}
		p.changed = true
	case "query":
		want := make([]string, len(s.lines))
		for i, line := range s.lines {
			want[i] = compact(line)
		}
		for _, cache := range []bool{false, true, true} {
			if reply := p.ask(s.argument, cache); reply.Status != 200 || reply.Lines() != strings.Join(want, "\n") {
				fail(reply.Lines()+reply.Error.Message, strings.Join(want, "\n"))
				break
			}
		}
	case "refuse":
		text, sql, _ := strings.Cut(s.argument, ": ")
		reply := p.ask(sql, true)
		if reply.Status/100 != 4 || !strings.Contains(reply.Error.Message, text) {
			fail(string(reply.Body), "a refusal with "+text)
		}
		for _, line := range s.lines {
			if want := len(line) - len([]rune("> refuse "+text+": ")); reply.Error.Position != want {
				fail(reply.Error.Position, want)
			}
		}
	case "columns":
		var got []string
		for _, c := range p.last.Columns {
			got = append(got, c.Name+" "+c.Type)
		}
		if strings.Join(got, ", ") != s.argument {
			fail(strings.Join(got, ", "), s.argument)
		}
	case "warns":
		if slices.ContainsFunc(p.last.Warnings, func(w string) bool { return strings.Contains(w, s.argument) }) != (s.argument != "") {
			fail(p.last.Warnings, s.argument)
		}
	case "params":
		p.options = append(p.options, "params", json.RawMessage(s.argument))
		return
	case "as-of":
		p.options = append(p.options, "version", p.versions[s.argument[0]-'1'])
		return
	default:
		fail(s.verb, "a known step")
	}
	p.options = nil
}

func compact(text string) string {
	var out bytes.Buffer
	if json.Compact(&out, []byte(text)) != nil {
		return text
	}
	return out.String()
}
