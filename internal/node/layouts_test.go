package node_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/node/nodetest"
)

// The scripts' tables are too small for templates, filters, several blocks or several cores.
// These tests have enough rows for all of them, and work out each answer in plain Go.

type event struct {
	N       int       `json:"n"`
	Time    time.Time `json:"timestamp"`
	Service string    `json:"service"`
	Host    string    `json:"host"`
	Level   string    `json:"level,omitempty"`
	Message string    `json:"message,omitempty"`
	Note    string    `json:"note,omitempty"`
	Trace   string    `json:"trace"`
	Millis  float64   `json:"ms"`
	User    int       `json:"user_id,omitempty"`
	Status  any       `json:"status"`
}

var day = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func someEvents(n int) []event {
	r := rand.New(rand.NewPCG(1, 1))
	words := strings.Fields("lorem ipsum dolor Failed password amet café sed tempor magna aliqua")
	events := make([]event, n)
	for i := range events {
		service := min(r.IntN(4), r.IntN(4))
		e := event{
			N: i, Time: day.Add(time.Duration(i)*24*time.Hour/time.Duration(n) + time.Duration(r.IntN(5000))*time.Millisecond).Truncate(time.Millisecond),
			Service: []string{"web", "auth", "db", "mail"}[service], Host: fmt.Sprint("h", service, r.IntN(40)),
			Level: []string{"info", "info", "info", "error", ""}[r.IntN(5)], Trace: fmt.Sprintf("%032x", uint64(i/3+1)*0x9e3779b97f4a7c15),
			Millis: float64(r.IntN(400_000)-1000) / 4, User: r.IntN(5000) * r.IntN(2), Status: 200 + 100*r.IntN(4),
		}
		if r.IntN(50) > 0 {
			e.Message = fmt.Sprintf([][]string{
				{"GET /items/%d was answered in %dms", "upstream TimeoutException on port %d, try %d"},
				{"Failed password for user%d from 10.0.0.%d", "session 0x%x is open for %d minutes"},
				{"checkpoint %d wrote %d pages to the disk", "statement %d failed with code %d"},
				{"message %08x was queued for %d readers", "password of %d has failed %d times"},
			}[service][r.IntN(2)], r.IntN(1e9), r.IntN(250))
		}
		for range 9 * (r.IntN(4) / 3) {
			e.Note += words[r.IntN(len(words))] + " "
		}
		if i == n/2 {
			e.Status, e.Message = "N/A", "a needle in the haystack"
		}
		events[i] = e
	}
	return events
}

func sendEvents(server *nodetest.Server, events []event, batch int) {
	for some := range slices.Chunk(events, batch) {
		body, _ := json.Marshal(some)
		server.Send("t", string(body))
	}
}

type condition struct {
	sql   string
	holds func(event) bool
}

func conditions(events []event) []condition {
	matches := func(pattern string, field func(event) string) func(event) bool {
		re := regexp.MustCompile(pattern)
		return func(e event) bool { return re.MatchString(field(e)) }
	}
	message, note := func(e event) string { return e.Message }, func(e event) string { return e.Note }
	status := func(e event) int { n, _ := e.Status.(int); return n }
	some := events[len(events)/3]
	return []condition{
		{"true", func(event) bool { return true }},
		{"timestamp >= '2026-03-01 07:30' AND timestamp < '2026-03-01 19:00'", func(e event) bool {
			return e.Time.Sub(day) >= 450*time.Minute && e.Time.Sub(day) < 19*time.Hour
		}},
		{"service = 'auth'", func(e event) bool { return e.Service == "auth" }},
		{"service NOT IN ('web', 'db')", func(e event) bool { return e.Service != "web" && e.Service != "db" }},
		{"level <> 'info'", func(e event) bool { return e.Level == "error" }},
		{"coalesce(level, 'none') = 'none'", func(e event) bool { return e.Level == "" }},
		{"message IS NULL OR user_id IN (7, 4999)", func(e event) bool { return e.Message == "" || e.User == 7 || e.User == 4999 }},
		{"upper(host) LIKE 'H_1%'", matches(`^h.1`, func(e event) string { return e.Host })},
		{"ms < 0", func(e event) bool { return e.Millis < 0 }},
		{"ms BETWEEN 100 AND 20000.25", func(e event) bool { return e.Millis >= 100 && e.Millis <= 20000.25 }},
		{"user_id > 2500.5", func(e event) bool { return e.User > 2500 }},
		{"status >= 400", func(e event) bool { return status(e) >= 400 }},
		{"status = 'N/A'", func(e event) bool { return e.Status == "N/A" }},
		{"n % 7 = 3", func(e event) bool { return e.N%7 == 3 }},
		{"trace = '" + some.Trace + "'", func(e event) bool { return e.Trace == some.Trace }},
		{"search('" + strings.ToUpper(some.Trace) + "')", func(e event) bool { return e.Trace == some.Trace }},
		{"search(message, 'needle')", matches(`needle`, message)},
		{"search(message, 'failed')", matches(`(?i)\bfailed\b`, message)},
		{"NOT search(message, 'failed password')", func(e event) bool { return e.Message != "" && !strings.HasPrefix(e.Message, "Failed") }},
		{"search(message, 'code 1*')", matches(`code 1`, message)},
		{"search('failed password')", func(e event) bool { return strings.Contains(e.Message+e.Note, "Failed password") }},
		{"message ILIKE '%exception%'", matches(`Exception`, message)},
		{`message ~ '10\.0\.0\.1\d$|0x[a-f]'`, matches(`10\.0\.0\.1\d$|0x[a-f]`, message)},
		{"search(note, 'CAFÉ sed') OR service = 'mail'", func(e event) bool { return strings.Contains(e.Note, "café sed") || e.Service == "mail" }},
		{"note LIKE '% amet magna %'", matches(` amet magna `, note)},
	}
}

type question struct {
	sql    string // with %s for the condition
	answer func([]event) [][]any
}

func orNull[T comparable](value T) any {
	if value == *new(T) {
		return nil
	}
	return value
}

// grouped answers with a row for each key, in the order of the keys.
func grouped(key func(event) string, row func([]event) []any) func([]event) [][]any {
	return func(events []event) (rows [][]any) {
		groups := map[string][]event{}
		for _, e := range events {
			groups[key(e)] = append(groups[key(e)], e)
		}
		for _, name := range slices.Sorted(maps.Keys(groups)) {
			rows = append(rows, row(groups[name]))
		}
		return rows
	}
}

func first(n int, compare func(a, b event) int, row func(event) []any) func([]event) [][]any {
	return func(events []event) (rows [][]any) {
		for _, e := range slices.SortedFunc(slices.Values(events), compare)[:min(n, len(events))] {
			rows = append(rows, row(e))
		}
		return rows
	}
}

var questions = []question{
	{"SELECT count(*), count(message), count(DISTINCT user_id), count(*) FILTER (WHERE message LIKE '%%a%%e 2%%') FROM t WHERE %s", func(events []event) [][]any {
		messages, liked, users, like := 0, 0, map[int]bool{0: true}, regexp.MustCompile("a.*e 2")
		for _, e := range events {
			messages, users[e.User] = messages+min(len(e.Message), 1), true
			liked += len(like.FindAllString(e.Message, 1))
		}
		return [][]any{{len(events), messages, len(users) - 1, liked}}
	}},
	{"SELECT service, level, sum(n), sum(ms), max(ms), min(timestamp), percentile_disc(0.9) WITHIN GROUP (ORDER BY ms) FROM t WHERE %s GROUP BY 1, 2 ORDER BY 1, 2 NULLS FIRST",
		grouped(func(e event) string { return e.Service + " " + e.Level }, func(events []event) []any {
			n, sum, earliest := 0, 0.0, events[0].Time
			var millis []float64
			for _, e := range events {
				if n, sum, millis = n+e.N, sum+e.Millis, append(millis, e.Millis); e.Time.Before(earliest) {
					earliest = e.Time
				}
			}
			slices.Sort(millis)
			return []any{events[0].Service, orNull(events[0].Level), n, sum, millis[len(millis)-1], earliest, millis[int(math.Ceil(0.9*float64(len(millis))))-1]}
		})},
	{"SELECT date_trunc('hour', timestamp), count(*), count(DISTINCT host) FROM t WHERE %s GROUP BY 1 ORDER BY 1",
		grouped(func(e event) string { return e.Time.Format("02 15") }, func(events []event) []any {
			hosts := map[string]bool{}
			for _, e := range events {
				hosts[e.Host] = true
			}
			return []any{events[0].Time.Truncate(time.Hour), len(events), len(hosts)}
		})},
	{"SELECT user_id, count(*) FROM t WHERE user_id > 0 AND (%s) GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5", func(events []event) [][]any {
		rows := grouped(func(e event) string { return fmt.Sprintf("%05d", e.User) }, func(events []event) []any { return []any{events[0].User, len(events)} })(
			slices.DeleteFunc(slices.Clone(events), func(e event) bool { return e.User == 0 }))
		slices.SortStableFunc(rows, func(a, b []any) int { return b[1].(int) - a[1].(int) })
		return rows[:min(5, len(rows))]
	}},
	{"SELECT n, message, note, trace, status FROM t WHERE %s ORDER BY timestamp DESC, n LIMIT 30",
		first(30, func(a, b event) int { return cmp.Or(b.Time.Compare(a.Time), a.N-b.N) },
			func(e event) []any { return []any{e.N, orNull(e.Message), orNull(e.Note), e.Trace, e.Status} })},
	{"SELECT n, ms FROM t WHERE %s ORDER BY service DESC, ms, n LIMIT 7",
		first(7, func(a, b event) int {
			return cmp.Or(cmp.Compare(b.Service, a.Service), cmp.Compare(a.Millis, b.Millis), a.N-b.N)
		},
			func(e event) []any { return []any{e.N, e.Millis} })},
}

func TestEveryLayoutGivesTheRightAnswers(t *testing.T) {
	events, tries := someEvents(50_000), 20
	if testing.Short() {
		events, tries = someEvents(20_000), 0
	}
	var servers []*nodetest.Server
	for _, rows := range []int{0, 1 << 20, 14_000} {
		config := nodetest.Config(t)
		if config.FragmentRows = cmp.Or(rows, config.FragmentRows); rows == 14_000 {
			config.StoreStandIn = seemRemote
		}
		server := nodetest.Start(t, t.TempDir(), config)
		server.Root.Engine.Cores = 3
		if sendEvents(server, events, 9000); rows > 0 {
			server.Query("VACUUM")
		}
		servers = append(servers, server)
	}
	r, all := rand.New(rand.NewPCG(2, 2)), conditions(events)
	for range tries {
		a, b := all[r.IntN(len(all))], all[r.IntN(len(all))]
		both := r.IntN(3) > 0
		all = append(all, condition{"(" + a.sql + map[bool]string{true: ") AND (", false: ") OR ("}[both] + b.sql + ")",
			func(e event) bool { return a.holds(e) && b.holds(e) || !both && (a.holds(e) || b.holds(e)) }})
	}
	for i, c := range all {
		passing := slices.DeleteFunc(slices.Clone(events), func(e event) bool { return !c.holds(e) })
		for j, q := range questions {
			if i > 1 && j > 0 && (i+j)%3 > 0 {
				continue
			}
			var want []string
			for _, row := range q.answer(passing) {
				line, _ := json.Marshal(row)
				want = append(want, string(line))
			}
			for layout, server := range servers {
				for _, cache := range []bool{false, true, true} {
					if got := server.Query(fmt.Sprintf(q.sql, c.sql), "cache", cache).Lines(); got != strings.Join(want, "\n") {
						t.Fatalf("layout %d, cache %v: %s\ngot:\n%.600s\nwant:\n%.600s", layout, cache, fmt.Sprintf(q.sql, c.sql), got, strings.Join(want, "\n"))
					}
				}
			}
		}
	}
}

func TestWorkIsAvoided(t *testing.T) {
	config := nodetest.Config(t)
	config.FragmentRows = 11_000
	server, events := nodetest.Start(t, t.TempDir(), config), someEvents(40_000)
	sendEvents(server, events, 5000)
	server.Query("VACUUM")
	for sql, want := range map[string]struct{ fragments, rows, requests int64 }{
		"SELECT count(*) FROM t":                                           {5, 0, 0},
		"SELECT min(ms), max(timestamp) FROM t":                            {5, 40_000, 0},
		"SELECT count(*) FROM t WHERE service = 'none'":                    {0, 0, 0},
		"SELECT count(*) FROM t WHERE service = 'db'":                      {5, 12_000, 8},
		"SELECT sum(ms) FROM t WHERE timestamp < '2026-03-01 03:00'":       {1, 11_000, 12},
		"SELECT n FROM t WHERE trace = '" + events[7].Trace + "'":          {1, 11_000, 15},
		"SELECT n FROM t WHERE search(message, 'needle')":                  {1, 6000, 12},
		"SELECT timestamp, message FROM t ORDER BY timestamp DESC LIMIT 3": {2, 11_000, 15},
	} {
		server.Query(sql, "cache", false) // so that the footers are in the cache
		if s := server.Query(sql, "cache", false).Stats; s.Fragments > want.fragments || s.RowsScanned > want.rows || s.StoreRequests > want.requests {
			t.Errorf("%s cost %+v, want at most %+v", sql, s, want)
		}
	}

	const window = "SELECT service, count(*), avg(ms) FROM t WHERE timestamp > '2026-03-01 %02d:10' AND timestamp < '2026-03-01 %02d:10' GROUP BY 1"
	server.Query(fmt.Sprintf(window, 1, 20))
	if s := server.Query(fmt.Sprintf(window, 2, 21)).Stats; s.Fragments != 4 || s.FragmentsCached != 2 {
		t.Errorf("a window that slid cost %+v, and should have read only its two edges", s)
	}
}

// A lone key of many small integers takes another path than other keys.
func TestGroupsOfManyIntegers(t *testing.T) {
	server, counts := nodetest.Start(t, t.TempDir(), nodetest.Config(t)), map[string]int{}
	server.Root.Engine.Cores = 3
	for batch := range 4 {
		var body strings.Builder
		for i := range 45_000 {
			id := fmt.Sprint((i*7919 + batch) % 70_000)
			if batch > 1 && i%1000 == 0 {
				id = []string{"null", "-1", "80000", "5000000000"}[i/1000%4]
			}
			fmt.Fprintf(&body, "{\"id\":%s}\n", id)
			counts[id]++
		}
		server.Send("t", body.String())
	}
	got := map[string]int{}
	for _, row := range server.Query("SELECT id, count(*) FROM t GROUP BY 1", "cache", false).Rows {
		id, count, _ := strings.Cut(strings.Trim(string(row), "[]"), ",")
		got[id], _ = strconv.Atoi(count)
	}
	if !maps.Equal(got, counts) {
		t.Errorf("got %d groups, want %d", len(got), len(counts))
	}
	expect(t, server, "SELECT count(DISTINCT id) FROM t", fmt.Sprintf("[%d]", len(counts)-1))
}

func TestManyRareNames(t *testing.T) {
	server := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	var body strings.Builder
	for i := range 30_000 {
		fmt.Fprintf(&body, "{\"timestamp\":0,\"k%d\":%d}\n", i, i)
	}
	server.Send("t", body.String())
	server.Send("t", strings.Repeat(`{"late":2}`+"\n", 50)+`{"message":"`+strings.Repeat("x ", 1_500_000)+`needle"}`)
	for range 2 {
		for sql, want := range map[string]string{
			"SELECT count(*), sum(late), sum(field('k5')), max(k29999) FROM t": "[30051,100,5,29999]",
			"SELECT _event FROM t WHERE field('k12345') IS NOT NULL":           `[{"timestamp":"1970-01-01T00:00:00Z","k12345":12345}]`,
			"SELECT count(*) FROM t WHERE search('29998')":                     "[1]",
			"SELECT length(field('message')) FROM t WHERE search('needle')":    "[3000006]",
		} {
			if got := server.Query(sql).Lines(); got != want {
				t.Errorf("%s: got %.200s, want %s", sql, got, want)
			}
		}
		server.Query("VACUUM")
	}
}
