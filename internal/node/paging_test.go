package node_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/varve-db/varve/internal/node/nodetest"
)

func cursorOf(t *testing.T, reply nodetest.Reply) string {
	var page struct{ Cursor string }
	if err := json.Unmarshal(reply.Body, &page); err != nil {
		t.Fatal(err)
	}
	return page.Cursor
}

func TestPagesGiveEachRowOnce(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, query := range []string{
		"SELECT * FROM t ORDER BY timestamp DESC",
		"SELECT g, n FROM t WHERE timestamp < now() ORDER BY timestamp",
		"SELECT n, g FROM t ORDER BY n",
		"SELECT n, g FROM t ORDER BY n DESC",
		"SELECT v, g FROM t ORDER BY v NULLS FIRST",
		"SELECT length(long), n FROM t ORDER BY long DESC NULLS LAST",
		"SELECT n / 3.0, g FROM t ORDER BY n / 3.0, g LIMIT 31",
		"SELECT n, g FROM t ORDER BY n, g LIMIT 31 OFFSET 9",
		"SELECT g, n, count(*) FROM t GROUP BY 1, 2 ORDER BY 3",
		"SELECT t.n, k FROM t LEFT JOIN generate_series(1, t.n) k ON true ORDER BY k",
	} {
		t.Run(query, func(t *testing.T) {
			server := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
			send := func() {
				var events strings.Builder
				for range 20 {
					fmt.Fprintf(&events, `{"timestamp":"2020-01-01T00:00:0%dZ","g":"%c","n":%s,"v":%s,"long":"%s"}`+"\n", r.IntN(3), 'a'+r.IntN(3),
						[]string{"null", "1", "2", "3"}[r.IntN(4)], []string{"null", "1.5", "7", `"x"`, "true"}[r.IntN(5)], strings.Repeat("x", 600*r.IntN(4)))
				}
				server.Send("t", events.String())
			}
			for range 3 {
				send()
			}
			want := server.Query(query).Lines()
			var pages []string
			for cursor := ""; len(pages) == 0 || cursor != ""; {
				reply := server.Query(query, "page_size", 1+r.IntN(9), "cursor", cursor)
				if pages, cursor = append(pages, reply.Lines()), cursorOf(t, reply); len(pages)%3 == 1 {
					send()
					server.Query("VACUUM")
				}
			}
			sorted := func(lines string) []string { return slices.Sorted(strings.SplitSeq(lines, "\n")) }
			if got := strings.Join(pages, "\n"); len(pages) < 2 || !slices.Equal(sorted(got), sorted(want)) {
				t.Errorf("%d pages gave\n%s\nwant\n%s", len(pages), got, want)
			}
		})
	}
}

func TestALaterPageReadsOnlyWhatIsLeft(t *testing.T) {
	server := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	for i := range 9 {
		server.Send("t", fmt.Sprintf(`{"timestamp":"2020-01-0%dT00:00:00Z"}`, i+1))
	}
	const query = "SELECT timestamp FROM t ORDER BY 1"
	reply := server.Query(query, "page_size", 5, "cursor", cursorOf(t, server.Query(query, "page_size", 8)))
	if reply.Lines() != `["2020-01-09T00:00:00Z"]` || !strings.Contains(string(reply.Body), `"fragments":2,`) || cursorOf(t, reply) != "" {
		t.Errorf("got %s", reply.Body)
	}
	cursor := cursorOf(t, server.Query(query, "page_size", 1))
	for code, reply := range map[string][]nodetest.Reply{
		"invalid_paging": {server.Ask("SELECT * FROM t", "page_size", 1), server.Ask(query, "cursor", cursor), server.Ask(query, "page_size", -1)},
		"invalid_cursor": {server.Ask(query+" DESC", "page_size", 1, "cursor", cursor), server.Ask(query, "page_size", 1, "cursor", cursor[5:])},
	} {
		for _, reply := range reply {
			if reply.Error.Code != code {
				t.Errorf("got %s, want %s", reply.Body, code)
			}
		}
	}
}

func TestACursorIsRefusedWhenItsKeyBecomesMixed(t *testing.T) {
	server := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	server.Query("CREATE TABLE t (); INSERT INTO t (s) SELECT generate_series(1, 6)")
	const query = "SELECT s, count(*) FROM t GROUP BY 1 ORDER BY 1"
	cursor := cursorOf(t, server.Query(query, "page_size", 2))
	server.Send("t", `{"s":"x"}`)
	if reply := server.Ask(query, "page_size", 2, "cursor", cursor); reply.Error.Code != "invalid_cursor" {
		t.Errorf("got %s", reply.Body)
	}
}
