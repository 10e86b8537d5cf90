package script

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/varve-db/varve/internal/node/nodetest"
)

// A Player plays one case. It asks every query with the result cache and rollups off, and then with both, cold and warm.
type Player struct {
	Server *nodetest.Server
	// Settle is called between a change and the next statement. It may replace the Server.
	Settle func()
	// Spread says that other nodes must do the scans.
	Spread bool
	Fail   func(format string, args ...any)

	changed  bool
	versions []int64
	options  []any
	last     nodetest.Reply
}

// Play takes the steps of a case, on a tenant that has nothing yet.
func (p *Player) Play(c *Case) {
	for _, s := range c.steps {
		p.play(s)
	}
}

var (
	byteEscape = regexp.MustCompile(`\\x[0-9A-F]{2}`)
	sendNumber = regexp.MustCompile(`@\d\b`)
)

func (p *Player) ask(sql string, cache bool) nodetest.Reply {
	if p.changed {
		p.Settle()
	}
	p.changed = false
	sql = sendNumber.ReplaceAllStringFunc(sql, func(n string) string { return fmt.Sprint(p.versions[n[1]-'1']) })
	p.last = p.Server.Ask(sql, append(p.options, "cache", cache, "rollups", cache)...)
	// What a transaction has written is only at the root.
	if stats := p.last.Stats; p.Spread && (stats.Retries > 0 || stats.RowsScanned > 0 && stats.Readers == 0 && !strings.HasPrefix(sql, "BEGIN;")) {
		p.Fail("%s: the readers did not do the scans: %+v", sql, stats)
	}
	return p.last
}

func (p *Player) play(s *step) {
	fail := func(got, want any) {
		p.Fail("%s: %s %s\ngot:\n%v\nwant:\n%v", s.place, s.verb, s.argument, got, want)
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
		p.last = p.Server.Send(table, body)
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
