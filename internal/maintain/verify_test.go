package maintain_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/node/nodetest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fragmentsOf lists the names of the fragments of t, oldest rows first.
func fragmentsOf(s *nodetest.Server) (names []string) {
	for _, row := range s.Query("SELECT name FROM varve.fragments WHERE table_name = 't' ORDER BY min_time").Rows {
		names = append(names, strings.Trim(string(row), `["]`))
	}
	return names
}

// spoil changes a byte of each piece of a fragment's columns, and returns what puts a sound copy in its place.
func spoil(t *testing.T, dir, name string) (repair func()) {
	path := filepath.Join(dir, node.StoreFolder, name)
	sound, err := os.ReadFile(path)
	check(t, err)
	spoiled := slices.Clone(sound)
	for i := 8; i < len(spoiled)/2; i += 4 {
		spoiled[i] ^= 1
	}
	check(t, os.WriteFile(path, spoiled, 0o600))
	return func() {
		check(t, os.Remove(path))
		check(t, os.WriteFile(path, sound, 0o600))
	}
}

// verdicts gives the kind, status and name of each row of a verification.
func verdicts(t *testing.T, s *nodetest.Server, args string) string {
	var found []string
	for _, raw := range s.Query("CALL varve.verify(" + args + ")").Rows {
		var row []any
		check(t, json.Unmarshal(raw, &row))
		found = append(found, strings.TrimSuffix(fmt.Sprintf("%v %v %v", row[0], row[1], row[3]), " <nil>"))
	}
	return strings.Join(found, ", ")
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func contains(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprintf("%s", got), part) {
			t.Errorf("%q is not in %.2000s", part, got)
		}
	}
}

// batches sends n batches of 100 events, a minute apart.
func (r *rig) batches(n int) []string {
	for batch := range n {
		r.Advance(time.Minute)
		r.fill(100, 100*time.Millisecond, func(i int) string {
			return fmt.Sprintf(`,"batch":"b%d","noise":"%x"`, batch, uint64(i+1)*0x9e3779b97f4a7c15)
		})
	}
	return fragmentsOf(r.Server)
}

func TestVerifyGoesOnPastEachFault(t *testing.T) {
	r := start(t, 0)
	names := r.batches(5)
	path := func(name string) string { return filepath.Join(r.dir, node.StoreFolder, name) }
	r.Expect("SELECT count(DISTINCT noise) FROM t", "[100]") // now the files are open, and cached
	equal(t, verdicts(t, r.Server, ""), "catalog ok, table ok")

	repair := spoil(t, r.dir, names[0])
	check(t, os.Rename(path(names[1]), path("default/0-aaaa.frag")))
	other, err := os.ReadFile(path(names[3]))
	check(t, err)
	check(t, os.WriteFile(path(names[2]), other, 0o600))
	check(t, os.WriteFile(path("default/notes.txt"), nil, 0o600))
	equal(t, verdicts(t, r.Server, "'t'"), fmt.Sprintf(
		"catalog ok, fragment damaged %s, fragment missing %s, fragment damaged %s, table damaged, file orphaned default/0-aaaa.frag", names[0], names[1], names[2]))
	contains(t, r.Query("CALL varve.verify($1)", "params", []string{"t"}).Body, `"2026-06-15T12:00:50.1Z","2026-06-15T12:01:00Z",100,`, "2 of 5 fragments sound", "varve.set_aside")
	contains(t, r.Do("GET", "/metrics", nil).Body, `varve_table_damaged_fragments{table="t",tenant="default"} 3`)

	repair()
	verdicts(t, r.Server, "set_aside => true")
	r.Expect("SELECT count(*), bool_and(set_aside) FROM varve.damage", "[2,true]")
	r.Expect("SELECT count(noise) FROM t", "[300]")

	for sql, code := range map[string]string{
		"CALL verify()": "unknown_function", "CALL varve.verify('none')": "unknown_table", "CALL varve.verify(NULL)": "invalid_argument",
		"CALL varve.verify(quick => true)": "invalid_argument", "CALL varve.set_aside()": "invalid_argument", "CALL varve.set_aside('../x')": "unknown_object",
		"BEGIN; CALL varve.verify(set_aside => true)": "in_transaction", "CALL varve.give_up('" + names[4] + "')": "not_set_aside",
	} {
		equal(t, r.Ask(sql).Error.Code, code)
	}
}

func TestVerifyingATableCoversItsIDs(t *testing.T) {
	r := start(t, 0)
	r.Query("CREATE TABLE t () WITH (dedupe_key = 'id'); CREATE TABLE u () WITH (dedupe_key = 'id')")
	r.Send("t", `{"id":1}`)
	r.Send("u", `{"id":1}`)
	if report := r.Query("CALL varve.verify('t')").Lines(); !strings.Contains(report, "t$ids") || strings.Contains(report, "u$ids") {
		t.Error(report)
	}
}

func TestVerifyTellsTroubleFromDamage(t *testing.T) {
	r := start(t, 0)
	names := r.batches(1)
	uploaded, resume := make(chan struct{}), make(chan struct{})
	hook := func(operation string, call func() error) error {
		if operation == "read" {
			return syscall.EACCES
		}
		err := call()
		if operation == "put" {
			close(uploaded)
			<-resume
		}
		return err
	}
	r.hook.Store(&hook)
	sent := make(chan nodetest.Reply)
	go func() { sent <- r.Send("t", "{}") }()
	<-uploaded
	equal(t, verdicts(t, r.Server, "set_aside => true"), "catalog ok, fragment unreadable "+names[0]+", table unreadable")
	close(resume)
	<-sent
	r.hook.Store(nil)
	r.Expect("SELECT count(*) FROM varve.damage", "[0]")
	r.Query("DROP TABLE t")
	equal(t, verdicts(t, r.Server, ""), "catalog ok") // its files await collection
}

func TestVerifyChecksTheCatalog(t *testing.T) {
	for edit, want := range map[string]string{
		"UPDATE tables SET row_count = 9":           "its totals are 9 rows",
		"UPDATE fragments SET checksum = 1":         "does not hold the rows that it was committed with",
		"UPDATE fragments SET max_time = 0":         "not the one that the catalog describes",
		"UPDATE inline_data SET data = data || 'x'": "does not end as a fragment does",
		"DELETE FROM inline_data":                   "missing from the catalog",
		"UPDATE totals SET inline_size = 0":         "total of inline bytes",
		"PRAGMA writable_schema = ON; UPDATE sqlite_schema SET sql = replace(sql, 'max_time, min_time', 'size, stage') WHERE type = 'index'": "missing from index",
	} {
		dir, config := t.TempDir(), nodetest.Config(t)
		config.MaxQueryTime = time.Nanosecond // which a verification is not held to
		s := nodetest.Start(t, dir, config)
		s.Send("t", `{"a":1}`)
		db, err := sql.Open("sqlite", filepath.Join(dir, node.CatalogFile))
		check(t, err)
		_, err = db.Exec(edit)
		check(t, err)
		check(t, db.Close())
		contains(t, s.Query("CALL varve.verify()").Body, `"damaged"`, want)
	}
}

func TestJobsPassOverTheDamagedFragmentAlone(t *testing.T) {
	r := start(t, 0)
	names := r.batches(4)
	spoil(t, r.dir, names[1])
	r.pass(time.Minute)
	r.Expect("SELECT stage, rows FROM varve.fragments ORDER BY 1", `["compact",300]`+"\n"+`["fresh",100]`)
	r.Expect("SELECT fragment, set_aside FROM varve.damage", `["`+names[1]+`",false]`)
	contains(t, r.Ask("SELECT max(noise), sum(i) FROM t").Error.Message, "CALL varve.set_aside('"+names[1]+"')")
	contains(t, r.Ask("DELETE FROM t WHERE i = 1").Error.Message, "CALL varve.set_aside('"+names[1]+"')")
	r.Query("DELETE FROM t WHERE i < 10 AND timestamp > '2026-06-15 12:03:30'")
	r.Query("ALTER TABLE t ALTER noise SET (retention = '1 second')")
	contains(t, r.Query("VACUUM").Warnings, names[1])
	r.Expect("SELECT count(*), count(noise) FROM t WHERE timestamp > '2026-06-15 12:03:30'", "[90,0]")

	r.Query("CALL varve.set_aside($1)", "params", []string{names[1]})
	r.Query("ALTER TABLE t SET (retention = '150 seconds'); VACUUM")
	r.Expect("SELECT count(*), (SELECT count(*) FROM varve.damage) FROM t", "[190,0]")
	if _, err := os.Stat(filepath.Join(r.dir, node.StoreFolder, names[1])); err == nil {
		t.Error("the file has outlasted its retention")
	}
}

func TestOnlyQueriesThatCouldNeedAFragmentWarnOfIt(t *testing.T) {
	r := start(t, 0)
	r.Query("CREATE TABLE t () WITH (sort_by = 'batch'); CREATE TABLE u (i bigint); INSERT INTO u VALUES (1)")
	r.batches(1)
	r.Query("VACUUM t")
	name := fragmentsOf(r.Server)[0]
	r.Advance(time.Minute)
	r.fill(100, time.Millisecond, func(int) string { return `,"batch":"new"` })
	r.Expect("SELECT sum(i) FROM t", "[9900]") // now the result cache has it
	repair := spoil(t, r.dir, name)
	r.Query("CALL varve.set_aside($1)", "params", []string{name})
	for _, c := range []struct {
		sql, want string
		warnings  int
	}{
		{"SELECT count(*) FROM t", "[100]", 1},
		{"SELECT sum(i) FROM t", "[4950]", 1},
		{"SELECT sum(i) FROM t", "[4950]", 1},
		{"SELECT count(*) FROM t a JOIN t b USING (i)", "[100]", 1},
		{"SELECT count(*) FROM t WHERE batch = 'b0'", "[0]", 1},
		{"SELECT batch FROM t ORDER BY timestamp LIMIT 1", `["new"]`, 1},
		{"SELECT batch FROM t ORDER BY timestamp DESC LIMIT 1", `["new"]`, 0},
		{"SELECT count(*) FROM t WHERE batch = 'new'", "[100]", 0},
		{"SELECT count(*) FROM t WHERE timestamp > '2026-06-15 12:01:30'", "[100]", 0},
		{"SELECT count(*) FROM u", "[1]", 0},
		{"DELETE FROM t WHERE i = 99", "", 1},
	} {
		if reply := r.Query(c.sql); reply.Lines() != c.want || len(reply.Warnings) != c.warnings {
			t.Errorf("%s: %s", c.sql, reply.Body)
		} else if c.warnings > 0 {
			contains(t, reply.Warnings, name, "100 rows")
		}
	}
	contains(t, r.Ask("DELETE FROM u WHERE i NOT IN (SELECT i FROM t)").Error.Message, name, "wrong rows")

	config, err := pgx.ParseConfig("postgresql://tester@" + r.Postgres + "/default")
	check(t, err)
	var notices []string
	config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { notices = append(notices, n.Message) }
	conn, err := pgx.ConnectConfig(t.Context(), config)
	check(t, err)
	defer conn.Close(t.Context()) //nolint:errcheck // the test is over
	_, err = conn.Exec(t.Context(), "SELECT count(*) FROM t WHERE i > $1", 5)
	check(t, err)
	contains(t, notices, name, "100 rows")
	rows, _ := conn.Query(t.Context(), "CALL varve.verify($1)", "t")
	found, err := pgx.CollectRows(rows, pgx.RowToMap)
	check(t, err)
	equal(t, fmt.Sprint(found[1]["name"], found[1]["set_aside"]), fmt.Sprint(name, true))

	equal(t, r.Ask("CALL varve.put_back('"+name+"')").Error.Code, "still_damaged")
	r.Query("VACUUM")
	repair()
	contains(t, verdicts(t, r.Server, ""), "fragment repaired "+name)
	r.Query("CALL varve.put_back('" + name + "')")
	r.Expect("SELECT count(i) FROM t", "[199]")
	r.Query("CALL varve.set_aside($1); CALL varve.give_up($1); VACUUM", "params", []string{name})
	if reply := r.Query("SELECT count(*) FROM t"); reply.Lines() != "[99]" || len(reply.Warnings) > 0 {
		t.Errorf("after giving it up: %s", reply.Body)
	}
	equal(t, verdicts(t, r.Server, ""), "catalog ok, table ok, table ok")
}

func TestScrubKeepsItsRateAndResumes(t *testing.T) {
	for _, skew := range []time.Duration{-day, day} {
		r, config := &rig{Clock: new(nodetest.Clock), dir: t.TempDir()}, nodetest.Config(t)
		config.InlineSize, config.FragmentRows, config.Now = 0, 100, func() time.Time { return r.Now().Add(skew) }
		config.ScrubRate = 1 << 10 // a small fragment in 64 seconds
		r.Server = nodetest.StartApart(t, r.dir, config, r.Now, nil)
		r.batches(6)
		r.Query("VACUUM")
		names := slices.Sorted(slices.Values(fragmentsOf(r.Server)))
		last := names[len(names)-1]
		spoil(t, r.dir, last)
		steps := func(seconds int) (n int) {
			for range seconds / 8 {
				before := r.Worker.Stats.Scrubbed.Load()
				if r.pass(8 * time.Second); r.Worker.Stats.Scrubbed.Load() > before {
					n++
				}
			}
			return n
		}
		equal(t, steps(56), 0)
		equal(t, steps(3*64), 3)
		r.Expect("SELECT running, last_ended FROM varve.scrubs", "[true,null]")

		r.Stop()
		r.Server = nodetest.StartApart(t, r.dir, config, r.Now, nil)
		busy := 0
		for range 20 {
			r.Send("other", "{}")
			busy += steps(8)
		}
		equal(t, busy, 1)
		r.Query("DROP TABLE other")
		equal(t, steps((len(names)+2)*64), len(names)-4)
		r.Expect("SELECT fragment FROM varve.damage", `["`+last+`"]`)
		r.Expect("SELECT running FROM varve.scrubs", "[false]")
		r.Advance(day)
		equal(t, steps(16), 1)
	}
}
