package tail_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/schema"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig is a node whose own clock is a day ahead of its catalog's.
type rig struct {
	*nodetest.Server
	*nodetest.Clock
	t    *testing.T
	sent int
}

func start(t *testing.T) *rig {
	t.Parallel()
	r, config := &rig{Clock: new(nodetest.Clock), t: t}, nodetest.Config(t)
	config.InlineSize, config.MaxTails, config.Now = 0, 8, func() time.Time { return r.Now().Add(24 * time.Hour) }
	r.Server = nodetest.StartApart(t, t.TempDir(), config, r.Now, nil)
	return r
}

// fill sends n numbered events in one commit. Each run of so many has one time, and the last is now.
func (r *rig) fill(n, run int, more string) {
	var text strings.Builder
	for i := range n {
		r.sent++
		fmt.Fprintf(&text, "{\"timestamp\":%d,\"i\":%d,\"k\":\"k%d\"%s}\n", r.Now().UnixMilli()-int64((n-1-i)/run), r.sent, r.sent%2, more)
	}
	r.Send("t", text.String())
}

type stream struct {
	t        *testing.T
	reply    *http.Response
	lines    *bufio.Scanner
	id       string
	warnings []string
}

// tail takes options as names and values in turn. The name id stands for the header.
func (r *rig) tail(options ...string) *stream {
	r.t.Helper()
	values := url.Values{}
	for pair := range slices.Chunk(options, 2) {
		values.Set(pair[0], pair[1])
	}
	id := values.Get("id")
	values.Del("id")
	req, _ := http.NewRequest(http.MethodGet, r.URL+"/api/v1/tables/t/tail?"+values.Encode(), nil)
	req.Header.Set("Last-Event-ID", id)
	reply, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Do(req) //nolint:bodyclose // close does
	if err != nil || reply.StatusCode != http.StatusOK {
		r.t.Fatal(options, reply, err)
	}
	s := &stream{t: r.t, reply: reply, lines: bufio.NewScanner(reply.Body)}
	r.t.Cleanup(s.close)
	return s
}

func (s *stream) close() { _ = s.reply.Body.Close() }

// next returns the next message that is not a warning. Its name is "end" if there is none.
func (s *stream) next() (name, data string) {
	for s.lines.Scan() {
		switch field, value, _ := strings.Cut(s.lines.Text(), ": "); {
		case field == "id":
			s.id = value
		case field == "event":
			name = value
		case field == "data" && name == "warning":
			s.warnings, name = append(s.warnings, value), ""
		case field == "data":
			return name, value
		}
	}
	return "end", ""
}

// numbers reads n events. With a negative n it reads the history.
func (s *stream) numbers(n int) (found []int) {
	s.t.Helper()
	for len(found) != n {
		name, data := s.next()
		var event struct{ I int }
		if name == "live" && n < 0 {
			break
		} else if name == "" && json.Unmarshal([]byte(data), &event) == nil {
			found = append(found, event.I)
		} else if name != "live" {
			s.t.Fatalf("after %d events: %s %s", len(found), name, data)
		}
	}
	return found
}

func (s *stream) gives(n int, want string) *stream {
	s.t.Helper()
	if got := fmt.Sprint(s.numbers(n)); got != want {
		s.t.Errorf("got %s, want %s", got, want)
	}
	return s
}

func (s *stream) warned(want ...string) {
	s.t.Helper()
	if !slices.EqualFunc(s.warnings, want, strings.Contains) {
		s.t.Errorf("the warnings are %q, want %q", s.warnings, want)
	}
	s.warnings = nil
}

func eachOnce(t *testing.T, found []int, n int) {
	t.Helper()
	slices.Sort(found)
	if len(found) != n || len(slices.Compact(found)) != n || found[0] != 1 || found[n-1] != n {
		t.Errorf("the %d events are not each of %d once", len(found), n)
	}
}

func TestHistory(t *testing.T) {
	r := start(t)
	r.fill(5, 5, "")
	r.Advance(time.Hour)
	for range 20 {
		r.fill(1, 1, "")
	}
	r.Query("VACUUM")
	r.tail().gives(-1, "[16 17 18 19 20 21 22 23 24 25]").warned()
	r.tail("last", "3", "where", "i < 5 -- a comment").gives(-1, "[2 3 4]")
	r.tail("last", "99", "where", "i IN (1, 25)").gives(-1, "[1 25]")
	r.tail("since", "59m", "where", "i < 8").gives(-1, "[6 7]")
	r.tail("since", "1 day", "last", "4", "where", "i < 8").gives(-1, "[4 5 6 7]")
	r.tail("after", "20").gives(-1, "[25]").warned()

	// A late event is live, though it is from before since. That holds on resuming within history too.
	first := r.tail("since", "2026-06-15T12:30:00Z", "where", "i <> 8 AND i NOT BETWEEN 10 AND 25").gives(1, "[6]")
	r.Send("t", `{"timestamp":"2020-01-01T00:00:00Z","i":26}`)
	first.gives(2, "[7 9]").close()
	r.tail("id", first.id, "since", "1s", "where", "i <> 8 AND i NOT BETWEEN 10 AND 25").gives(-1, "[26]")
}

func TestNoGapAndNoRepeatUnderLoad(t *testing.T) {
	r := start(t)
	const commits, each = 30, 7
	written := make(chan struct{})
	go func() {
		defer close(written)
		for i := range commits {
			if r.fill(each, 3, ""); i%4 == 3 {
				r.Query("VACUUM")
			}
		}
	}()
	var found []int
	for id := ""; len(found) < commits*each; {
		s := r.tail("last", "10000", "id", id)
		found, id = append(found, s.numbers(min(40, commits*each-len(found)))...), s.id
		s.close()
	}
	<-written
	eachOnce(t, found, commits*each)
}

func TestResumingInALargeCommit(t *testing.T) {
	r := start(t)
	r.fill(3, 1, "")
	r.fill(53_000, 2000, "")
	r.fill(3, 1, "")
	s := r.tail("after", "0")
	found := s.numbers(1500)
	s.close()
	r.Query("ALTER TABLE t SET (sort_by = 'k'); VACUUM")
	eachOnce(t, append(found, r.tail("id", s.id).numbers(-1)...), r.sent)
}

func TestEqualEventsAreEachGiven(t *testing.T) {
	r := start(t)
	r.Send("t", strings.Repeat(`{"i":1}`, 5))
	r.tail("id", r.tail("last", "4").gives(1, "[1]").id).gives(-1, "[1 1 1]")
}

func TestWaitsForTablesAndFields(t *testing.T) {
	r := start(t)
	s := r.tail("where", "levl = 'high' OR i = 1")
	s.gives(-1, "[]").warned("no table t yet")
	r.fill(2, 1, `,"level":"low"`)
	s.gives(1, "[1]").warned(`no field \"levl\" yet, so it is NULL; did you mean`)
	r.fill(1, 1, `,"levl":5`)
	r.fill(1, 1, `,"levl":"high"`)
	s.gives(1, "[4]")
	s.warnings = nil
	r.Query("DROP TABLE t; CREATE TABLE t (i bigint, levl text); INSERT INTO t VALUES (5, 'low'), (6, 'high')")
	s.gives(1, "[6]").warned("has been dropped")
}

func TestSaysWhatHasExpired(t *testing.T) {
	r := start(t)
	r.Query("CREATE TABLE t () WITH (retention = '1 hour')")
	r.fill(2, 1, "")
	id := r.tail().gives(1, "[1]").id
	r.Advance(2 * time.Hour)
	r.fill(1, 1, "")
	r.Query("VACUUM")
	r.tail("id", id).gives(-1, "[3]").warned("after version 1 may have expired")
	r.tail("since", "3h").gives(-1, "[3]").warned("before 2026-06-15T13:00:00Z have expired")
	r.tail("after", "2").gives(-1, "[3]").warned()
	r.tail("id", "1:00000000").gives(-1, "[]").warned("restored")
}

func TestAStalledClientHoldsNothing(t *testing.T) {
	r := start(t)
	r.fill(3000, 1, `,"pad":"`+strings.Repeat("x", 4000)+`"`) // more than a socket holds
	r.tail("after", "0").gives(1, "[1]")
	r.fill(1, 1, "")
	version := r.Query("VACUUM").Version
	oldest, err := r.Storage.Snapshots.Oldest(t.Context(), schema.DefaultTenant)
	if err != nil || oldest.Version != version || r.Root.Memory.Used() > 0 {
		t.Errorf("at version %d, version %d is pinned and queries hold %d bytes: %v", version, oldest.Version, r.Root.Memory.Used(), err)
	}
	idle := r.tail("last", "0").gives(-1, "[]")
	r.Stop()
	if name, _ := idle.next(); name != "end" || idle.lines.Err() != nil || r.Root.Disk.Used() > 0 {
		t.Errorf("at shutdown: %s, %v, with %d bytes on disk", name, idle.lines.Err(), r.Root.Disk.Used())
	}
}

func TestRefusals(t *testing.T) {
	r := start(t)
	r.fill(1, 1, "")
	r.Query("CREATE VIEW v AS SELECT 1")
	get := func(path string) nodetest.Reply { return r.Do(http.MethodGet, "/api/v1/tables/"+path, nil) }
	head := func(path string) int { return r.Do(http.MethodHead, "/api/v1/tables/"+path, nil).Status } // which ends if it is accepted
	for _, where := range []string{
		"true; DROP TABLE t", "true) OR (true", "true UNION SELECT", "i IN (SELECT 1)", "true LIMIT 1", "count(*) > 0", "i = $1", "nope(i)", "i +", "'open", "1 + 1",
	} {
		for _, table := range []string{"t", "absent"} {
			if status := head(table + "/tail?where=" + url.QueryEscape(where)); status != http.StatusBadRequest {
				t.Errorf("%s on %s: %d", where, table, status)
			}
		}
	}
	for _, path := range []string{
		"t/tail?last=-1", "t/tail?last=10001", "t/tail?last=x", "t/tail?since=soon", "t/tail?since=-5m", "t/tail?after=9", "t/tail?after=1:2:3", "t/tail?wher=a",
		"t/tail?where=a;b", "t/tail?where=true&where=false", "t/tail?excluded=perhaps", "v/tail", "a%20b/tail",
	} {
		if status := head(path); status != http.StatusBadRequest {
			t.Errorf("%s: %d", path, status)
		}
	}
	if reply := get("t/tail?where=" + url.QueryEscape("k = 'é' AND AND")); reply.Error.Position != 13 {
		t.Errorf("the error is %s", reply.Body)
	}
	for range 7 {
		r.tail()
	}
	failing := r.tail("where", "1 / (i - 2) = 5").gives(-1, "[]")
	if reply := get("t/tail"); reply.Status != http.StatusServiceUnavailable || !strings.Contains(reply.Error.Message, "--max-tails") {
		t.Errorf("one tail too many: %d %s", reply.Status, reply.Body)
	}
	r.fill(1, 1, "")
	if name, data := failing.next(); name != "failure" || !strings.Contains(data, "division by zero") {
		t.Errorf("got %s %s", name, data)
	}
}

func TestExcludedEvents(t *testing.T) {
	r := start(t)
	r.Query("CREATE TABLE t (); CREATE RULE odd ON t WHERE k = 'k1' DO EXCLUDE")
	all, marked := r.tail().gives(-1, "[]"), r.tail("where", "_rule = 'odd'")
	r.fill(4, 1, "")
	r.fill(4, 4, "")
	all.gives(6, "[1 2 3 4 6 8]").close()
	r.tail("id", all.id).gives(-1, "[5 7]")
	r.tail("last", "1").gives(-1, "[7]")
	r.tail("excluded", "false").gives(-1, "[2 4 6 8]")
	marked.gives(4, "[1 3 5 7]").warned()

	r.Advance(time.Hour)
	r.Query("VACUUM")
	r.tail("after", "1").gives(-1, "[2 4 6 8]").warned("excluded events of t that came after version 1 may have expired")
}
