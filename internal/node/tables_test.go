package node_test

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/DataDog/sketches-go/ddsketch"
	"google.golang.org/protobuf/proto"

	"github.com/varve-db/varve/internal/node/nodetest"
)

func expectRows(t *testing.T, server *nodetest.Server, sql, want string) {
	t.Helper()
	if got := server.Query(sql).Lines(); got != want {
		t.Errorf("%.200s\ngot:  %.300s\nwant: %.300s", sql, got, want)
	}
}

func TestBadRowRefusesItsBatch(t *testing.T) {
	server := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	server.Query(`CREATE TABLE d (n smallint NOT NULL, m numeric(4,2), day date, s sketch); CREATE VIEW v AS SELECT 1 AS n`)
	const good = `{"n":1}` + "\n"
	for _, c := range [][3]string{
		{"d/events", good + `{"n":1,"other":null}`, `line 2: d has no column "other"`},
		{"d/events", good + `{"n":1,"a":{"b":1}}`, `line 2: d has no column "a.b"`},
		{"d/events", good + `{"n":1.5}`, `line 2: column "n": "1.5" is not a valid bigint`},
		{"d/events", good + `{"n":40000}`, `line 2: column "n": 40000 is out of range for smallint`},
		{"d/events", good + `{"n":true}`, `line 2: column "n"`},
		{"d/events", good + `{"m":1}`, `line 2: column "n" cannot be NULL`},
		{"d/events", good + `{"n":1,"N":2}`, `line 2: column "n" is given twice`},
		{"d/events", good + `{"n":1,"s":{"$ddsketch":7}}`, `line 2: column "s"`},
		{"d/events", good + `{"n":1`, `line 2: invalid JSON`},
		{"d/events", "[" + good + ",\n{\"n\":1,\n\"m\":100}]", `line 4: column "m": 100 is out of range`},
		{"d/events?first_line=10", "n,m\n1,2\n1,x\n", `line 12: column "m": "x" is not a valid numeric`},
		{"d/events", "n,m\n1,2\n1\n", `line 3: invalid CSV: the row has 1 cells`},
		{"d/events", "n,m\n1,2\n,3\n", `line 3: column "n" cannot be NULL`},
		{"d/events", "n,z\n1,2\n", `line 1: d has no column "z"`},
		{"d/events", "n;day\n1;01/02/2026\n", `line 2: column "day": "01/02/2026" could have the day or the month first`},
		{"d/events?format=text", "hello", `line 1: d has no column "message"`},
		{"d/events?time_field=day", good, `time_field does not apply`},
		{"v/events", good, `v is a view`},
		{"e/events?strict=true", good + `{"s":{"$ddsketch":7}}`, `line 2: "s" is not a valid sketch`},
	} {
		if reply := server.Do("POST", "/api/v1/tables/"+c[0], []byte(c[1])); reply.Status != 400 || !strings.Contains(reply.Error.Message, c[2]) {
			t.Errorf("%q gave %d %s, want %s", c[1], reply.Status, reply.Body, c[2])
		}
	}
	expectRows(t, server, "SELECT count(*) FROM d", "[0]")
}

func TestDeclaredTablesKeepKeysLonger(t *testing.T) {
	config, days := nodetest.Config(t), new(atomic.Int64)
	config.Now = func() time.Time { return time.Date(2026, 1, 1+int(days.Load()), 0, 0, 0, 0, time.UTC) }
	server := nodetest.Start(t, t.TempDir(), config)
	server.Query("CREATE TABLE d (n int); CREATE TABLE e ()")
	for _, step := range []struct {
		day  int64
		want string
	}{{0, "[2,2]"}, {399, "[2,4]"}, {401, "[4,6]"}} {
		days.Store(step.day)
		for _, table := range []string{"d", "e", "d", "e"} {
			server.Do("POST", "/api/v1/tables/"+table+"/events", []byte(`{"n":1}`), "Idempotency-Key", "key")
			server.Query("SET varve.batch_id = 'id'; INSERT INTO " + table + " (n) VALUES (1)")
		}
		expectRows(t, server, "SELECT (SELECT count(*) FROM d), (SELECT count(*) FROM e)", step.want)
	}
}

func TestInsertLargerThanMemory(t *testing.T) {
	config := nodetest.Config(t)
	config.Memory = 64 << 20
	server := nodetest.Start(t, t.TempDir(), config)
	const rows = "SELECT x, repeat('y', 200) || x AS pad FROM generate_series(1, 50000) x"
	server.Query("CREATE TABLE e ()")
	for table, sql := range map[string]string{"d": "CREATE TABLE d AS " + rows, "e": "INSERT INTO e " + rows} {
		version := server.Query(sql).Version
		expectRows(t, server, "SELECT count(*), sum(x), min(_version), max(_version) FROM "+table, fmt.Sprintf("[50000,1250025000,%d,%d]", version, version))
		if stats := server.Query("SELECT max(pad) FROM "+table, "cache", false).Stats; stats.Fragments < 3 {
			t.Errorf("%s has %d fragments, so its rows were held in memory", table, stats.Fragments)
		}
	}
	if reply := server.Ask("INSERT INTO d SELECT 1 / (x - 50000), pad FROM d"); reply.Error.Code != "division_by_zero" {
		t.Errorf("a failing insert gave %s", reply.Body)
	}
	// Savepoints hold across uploads, and the uploads are read before they are committed.
	server.Query("BEGIN; INSERT INTO d VALUES (-1); SAVEPOINT s; INSERT INTO d " + rows + "; ROLLBACK TO s; INSERT INTO d " + rows + "; CREATE TABLE n AS SELECT count(*) FROM d; COMMIT")
	expectRows(t, server, "SELECT count(*), (TABLE n) FROM d", "[100001,100001]")
	var many strings.Builder
	for i := range 40 {
		fmt.Fprintf(&many, "SAVEPOINT s%d; INSERT INTO d VALUES (0);", i)
	}
	if reply := server.Ask("BEGIN;" + many.String() + "INSERT INTO d " + rows + "; ROLLBACK TO s1; COMMIT"); reply.Error.Code != "too_many_savepoints" {
		t.Errorf("a rewind into an upload gave %s", reply.Body)
	}
	expectRows(t, server, "VACUUM; SELECT count(*) FROM d", "[100001]")
}

func TestCreateRacesHaveOneWinner(t *testing.T) {
	server := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	for round := range 10 {
		table := fmt.Sprint("t", round)
		var created atomic.Int64
		var all sync.WaitGroup
		for range 3 {
			all.Go(func() {
				if reply := server.Ask("CREATE TABLE " + table + " (n numeric(3,1))"); reply.Status == 200 {
					created.Add(1)
				} else if reply.Error.Code != "table_exists" {
					t.Errorf("a loser got %s", reply.Body)
				}
			})
			all.Go(func() { server.Query("CREATE TABLE IF NOT EXISTS same" + table + " (n int)") })
			all.Go(func() { server.Send(table, `{"n":1}`) })
		}
		all.Wait()
		expectRows(t, server, "SELECT sum(n) FROM "+table, map[int64]string{0: "[3]", 1: "[3.0]"}[created.Load()])
	}
}

// Enough rows for many blocks, large dictionaries and the best encodings, and a table wide enough for buckets.
func TestDeclaredValuesSurviveCompaction(t *testing.T) {
	server := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	random := rand.New(rand.NewPCG(3, 4))
	var body strings.Builder
	for i := range 20_000 {
		if n := random.IntN(1 << (1 + i/700)); i%11 == 0 {
			fmt.Fprintf(&body, "%d,,,,,,\n", i)
		} else {
			fmt.Fprintf(&body, "%d,%d.%02d,%d,%d days %d seconds,%04d-01-01,%s,k%d\n", i, n-500, i%100, n%7, n%4000-10, i%20, 1+n%9999, []string{"-0", "NaN", "3", "0.1"}[n%4], i%3)
		}
	}
	server.Query("CREATE TABLE d (i int, x numeric, few numeric(9,2), span interval, day date, f float8, k text) WITH (sort_by = 'k')")
	lines := strings.SplitAfter(body.String(), "\n")
	for _, part := range [][]string{lines[:9000], lines[9000:]} {
		server.Send("d", "i,x,few,span,day,f,k\n"+strings.Join(part, ""))
	}
	var wide []string
	for i := range 1100 {
		wide = append(wide, fmt.Sprintf("%s AS c%d", []string{"x", "span", "day", "f"}[i%4], i))
	}
	server.Query("CREATE TABLE w AS SELECT i, " + strings.Join(wide, ", ") + " FROM d WHERE i < 30; CREATE TABLE s AS SELECT i / 5 AS i, sketch(x) FROM d GROUP BY 1")

	// The second of each pair hides the column from the footers' bounds and from dictionaries.
	var pairs [][2]string
	for c, middle := range map[string]string{"x": "99.5", "few": "3", "span": "'300 days'", "day": "'1000-01-01'", "f": "0"} {
		for _, form := range []string{
			"SELECT i FROM d WHERE $ IS NOT NULL ORDER BY $ DESC, i LIMIT 5", "SELECT i FROM d ORDER BY $, i LIMIT 5",
			"SELECT count(DISTINCT $), min($) = max($) FROM d", "SELECT count(*) FILTER (WHERE $ = " + middle + ") FROM d WHERE $ >= " + middle,
		} {
			pairs = append(pairs, [2]string{strings.ReplaceAll(form, "$", c), strings.ReplaceAll(form, "$", "CASE WHEN i >= 0 THEN "+c+" END")})
		}
	}
	for _, table := range []string{"d", "w", "s"} {
		pairs = append(pairs, [2]string{"SELECT * FROM " + table + " ORDER BY i", "SELECT * FROM " + table + " ORDER BY i"})
	}
	var want []string
	for _, pair := range pairs {
		want = append(want, server.Query(pair[1]).Lines())
	}
	for range 2 {
		for i, pair := range pairs {
			expectRows(t, server, pair[0], want[i])
		}
		expectRows(t, server, "SELECT c1096, c1097, c1098 FROM w WHERE i = 12", server.Query("SELECT x, span, day FROM d WHERE i = 12").Lines())
		server.Query("VACUUM")
	}
	if stats := server.Query("SELECT max(x) FROM d WHERE k = 'k1'", "cache", false).Stats; stats.BlocksPruned == 0 {
		t.Errorf("sort_by pruned nothing: %+v", stats)
	}
}

func TestDeclaredTimePrunes(t *testing.T) {
	server := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	server.Query("CREATE TABLE d (timestamp timestamptz, n int); INSERT INTO d VALUES ('2026-01-01', 1); INSERT INTO d VALUES ('2026-02-01', 2)")
	if reply := server.Query("SELECT n FROM d WHERE timestamp > '2026-01-15'"); reply.Lines() != "[2]" || reply.Stats.FragmentsPruned != 1 {
		t.Errorf("got %s", reply.Body)
	}
}

func TestDatadogSketchesInEvents(t *testing.T) {
	server := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	server.Query("CREATE TABLE d (latency sketch)")
	var body strings.Builder
	for host := range 10 {
		sent, _ := ddsketch.NewDefaultDDSketch(0.01)
		for i := range 100 {
			_ = sent.Add(float64(1 + host + 10*i))
		}
		data, _ := proto.Marshal(sent.ToProto())
		fmt.Fprintf(&body, `{"latency":{"$ddsketch":%q}}`+"\n", base64.StdEncoding.EncodeToString(data))
	}
	for _, table := range []string{"d", "e"} {
		server.Send(table, body.String())
		server.Query("INSERT INTO " + table + " (latency) SELECT sketch(x) FROM generate_series(1001, 2000) x")
		expectRows(t, server, `SELECT max(sketch_count(s)), bool_and(abs(sketch_percentile(s, p / 100.0) / (1 + 19.99 * p) - 1) <= 0.010001)
			FROM (SELECT sketch_merge(latency) AS s FROM `+table+`) merged, generate_series(0, 100) p`, "[2000,true]")
	}
}

func TestTablesRouteShowsDefinitions(t *testing.T) {
	server := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	server.Query(`CREATE TABLE d (n numeric(9,2) NOT NULL DEFAULT 1, k varchar(5)) WITH (sort_by = 'k');
		CREATE VIEW v AS SELECT n FROM d; CREATE TABLE e (); ALTER TABLE e ALTER x TYPE date`)
	for path, want := range map[string]string{
		"":   `{"name":"d","rows":0,"bytes":0,"fragments":0,"sort_by":["k"],"kind":"declared"},{"name":"e",`,
		"/d": `"fields":[{"name":"n","type":"numeric","declared":"numeric(9,2)","not_null":true,"default":"1.00"},{"name":"k","type":"text","declared":"varchar(5)"}]`,
		"/e": `{"name":"x","type":"date","pinned":true}]`,
		"/v": `"fields":[{"name":"n","type":"numeric"}],"more_fields":false,"query":"SELECT n FROM d"`,
	} {
		if reply := server.Do("GET", "/api/v1/tables"+path, nil); !strings.Contains(string(reply.Body), want) {
			t.Errorf("%q gave %s, want %s", path, reply.Body, want)
		}
	}
}
