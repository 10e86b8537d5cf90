package maintain_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/node/nodetest"
)

// An update is one row that was sent to the table t, and a model is all of them.
type update struct {
	version    int64
	a, n, most int
	b, note    string
}

type model struct {
	t      *testing.T
	random *rand.Rand
	clock  nodetest.Clock
	dir    string
	*nodetest.Server
	// failIn counts down the calls to the next that fails, before or after it has had its effect.
	failIn atomic.Int64

	updates  []update
	versions []int64
	times    []time.Time      // of the versions
	rollups  map[string]int64 // the version from which each can be read
	hasMost  bool
	batches  int
}

func (m *model) start() {
	config := nodetest.Config(m.t)
	config.FragmentRows, config.InlineSize, config.Now = 24, 600, m.clock.Now
	m.Server = nodetest.StartApart(m.t, m.dir, config, m.clock.Now, func(_ string, call func() error) error {
		if m.failIn.Add(-1) != 0 {
			return call()
		} else if m.batches%2 == 0 {
			_ = call()
		}
		return fault.Unavailable.New("busy", "injected")
	})
}

// write sends a batch until it is acknowledged, and sometimes once more.
func (m *model) write() {
	var rows []update
	var values []string
	for range 1 + m.random.IntN(30) {
		u := update{a: m.random.IntN(12) - 3, b: string(rune('p' + m.random.IntN(4))), n: m.random.IntN(19) - 9, most: m.random.IntN(1000), note: fmt.Sprint("note", m.random.IntN(99))}
		if values = append(values, fmt.Sprintf("(%d, '%s', %d, %[3]d / 100.0, '%s', %d)", u.a, u.b, u.n, u.note, u.most)); !m.hasMost {
			values[len(values)-1], u.most = values[len(values)-1][:strings.LastIndex(values[len(values)-1], ",")]+")", -1
		}
		rows = append(rows, u)
	}
	m.batches++
	half := len(values) / 2
	sql := fmt.Sprintf("SET varve.batch_id = 'b%d'; INSERT INTO t VALUES %s", m.batches, strings.Join(values, ", "))
	if half > 0 && m.random.IntN(3) == 0 {
		sql = fmt.Sprintf("BEGIN; SET varve.batch_id = 'b%d'; INSERT INTO t VALUES %s; SAVEPOINT s; INSERT INTO t VALUES %s; COMMIT",
			m.batches, strings.Join(values[:half], ", "), strings.Join(values[half:], ", "))
	}
	m.failIn.Store(m.random.Int64N(12))
	first := m.Ask(sql)
	if m.failIn.Store(0); first.Status != http.StatusOK || m.random.IntN(4) == 0 {
		first = m.Query(sql)
	}
	for i := range rows {
		rows[i].version = first.Version
	}
	m.updates, m.versions, m.times = append(m.updates, rows...), append(m.versions, first.Version), append(m.times, m.clock.Now())
}

// want returns the rows at a version, grouped by a key.
func (m *model) want(version int64, keyOf func(update) string, withLast bool) string {
	groups := map[string]update{}
	for _, u := range m.updates {
		if total, known := groups[keyOf(u)]; u.version <= version {
			if known {
				u.n, u.most = u.n+total.n, max(u.most, total.most)
			}
			groups[keyOf(u)] = u
		}
	}
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		g := groups[key]
		line := fmt.Sprintf("%s %d %.2f", key, g.n, float64(g.n)/100)
		if withLast && m.hasMost {
			line += fmt.Sprintf(" %s %d", g.note, g.most)
		} else if withLast {
			line += " " + g.note
		}
		lines = append(lines, `["`+line+`"]`)
	}
	return strings.Join(lines, "\n")
}

// check compares the table and its rollups with the model at one of its versions. Only one that is past the history may be refused.
func (m *model) check(i int) {
	version, last := m.versions[i], "note"
	if m.hasMost {
		last = "note, coalesce(most, -1)"
	}
	past := i+1 < len(m.versions) && m.clock.Now().Sub(m.times[i+1]) >= time.Hour
	for name, from := range m.rollups {
		key, keyOf, withLast := "a + 100 || b", func(u update) string { return fmt.Sprint(u.a+100, u.b) }, name[0] != 'v'
		columns := "n, cost, " + last
		if !withLast {
			key, keyOf, columns = "b", func(u update) string { return u.b }, "n, cost"
		}
		reply := m.Ask(fmt.Sprintf("SELECT concat_ws(' ', %s, %s) FROM %s ORDER BY 1", key, columns, name), "version", version)
		if reply.Error.Code == "version_gone" && (version < from || past || i+1 == len(m.versions) && m.clock.Now().Sub(m.times[i]) >= time.Hour && name != "t") {
			continue
		} else if want := m.want(version, keyOf, withLast); reply.Lines() != want {
			m.t.Fatalf("%s at version %d: %s\ngot\n%s\nwant\n%s", name, version, reply.Error.Message, reply.Lines(), want)
		}
	}
	u := m.updates[m.random.IntN(len(m.updates))]
	one := func(other update) string { return fmt.Sprint(other.a == u.a && other.b == u.b) }
	got := m.Query(fmt.Sprintf("SELECT concat_ws(' ', 'true', n, cost) FROM t WHERE a = %d AND b = '%s'", u.a, u.b)).Lines()
	if want := m.want(m.versions[len(m.versions)-1], one, false); got == "" || !strings.HasSuffix(want, got) {
		m.t.Fatalf("the key (%d, %s) has %s, want the last of\n%s", u.a, u.b, got, want)
	}
}

func (m *model) step() {
	switch n := m.random.IntN(20); {
	case n < 11:
		m.write()
	case n < 15: // jobs take a few steps, of which one may fail, and are then left in the middle of their work
		m.clock.Advance(time.Duration(m.random.Int64N(int64(15 * time.Minute))))
		m.failIn.Store(m.random.Int64N(200))
		for range m.random.IntN(8) {
			_, _ = m.Worker.Tend(m.t.Context())
		}
		m.failIn.Store(0)
	case n == 15:
		m.Query("VACUUM")
	case n == 16:
		m.Stop()
		m.start()
	case n == 17 && len(m.rollups) < 4:
		name := fmt.Sprint([]string{"v", "i"}[len(m.rollups)%2], m.batches)
		sql := map[byte]string{'v': "CREATE MATERIALIZED VIEW %s AS SELECT b, sum(n) AS n, sum(cost) AS cost FROM t GROUP BY 1", 'i': "CREATE INDEX %s ON t (b)"}[name[0]]
		if _, taken := m.rollups[name]; !taken {
			m.rollups[name] = m.Query(fmt.Sprintf(sql, name)).Version
		}
	case n == 18 && m.hasMost:
		m.Query("ALTER TABLE t DROP COLUMN most")
		for i := range m.updates {
			m.updates[i].most = -1
		}
		m.hasMost = false
	case n == 18:
		m.hasMost = m.Query("ALTER TABLE t ADD COLUMN most int, SET (aggregate = 'max(most)')").Status == http.StatusOK
	}
}

func TestAggregatesMatchAModel(t *testing.T) {
	seeds := uint64(4)
	if testing.Short() {
		seeds = 1
	}
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			m := &model{t: t, random: rand.New(rand.NewPCG(seed, 7)), dir: t.TempDir(), rollups: map[string]int64{"t": 0}}
			m.start()
			m.Query(`CREATE TABLE t (a int, b text, n bigint, cost numeric(9,2), note text, PRIMARY KEY (a, b))
				WITH (aggregate = 'sum(n), sum(cost), last(note)', history = '1 hour')`)
			m.write()
			for i := range 100 {
				m.step()
				m.check(len(m.versions) - 1 - m.random.IntN(min(len(m.versions), 8)))
				for version := 0; i%50 == 49 && version < len(m.versions); version++ {
					m.check(version)
				}
			}
		})
	}
}

func TestHistoryEnds(t *testing.T) {
	withEachSkew(t, func(t *testing.T, r *rig) {
		r.Query("CREATE TABLE t (k int PRIMARY KEY, n int) WITH (aggregate = 'sum(n)', history = '1 hour')")
		var versions []int64
		for range 12 {
			versions = append(versions, r.Query("INSERT INTO t SELECT k, 1 FROM generate_series(1, 50) k").Version)
		}
		const roles = "SELECT count(*), sum(rows) FROM varve.fragments"
		r.pass(30 * time.Minute)
		r.Expect(roles, "[2,650]") // each version apart, and all folded
		if latest, earlier := r.Query("SELECT sum(n) FROM t"), r.Query("SELECT sum(n) FROM t", "version", versions[2]); latest.Stats.RowsScanned != 50 || earlier.Lines() != "[150]" {
			t.Errorf("the latest version read %d rows, and the third has %s", latest.Stats.RowsScanned, earlier.Lines())
		}
		r.pass(31 * time.Minute)
		r.Expect(roles, "[1,50]")
		if reply := r.Ask("SELECT sum(n) FROM t", "version", versions[10]); reply.Error.Code != "version_gone" {
			t.Errorf("a version before the history gives %s", reply.Body)
		}
	})
}

func TestARollupOutlivesItsRows(t *testing.T) {
	r := start(t, 0)
	r.fill(241, time.Hour, plain)
	r.Query(`CREATE MATERIALIZED VIEW v WITH (retention = '8 days') AS SELECT time_bucket('1 day', timestamp) AS day, count(*) AS n FROM t GROUP BY 1;
		ALTER TABLE t SET (retention = '1 day', downsample = '1/10 after 1 hour')`)
	r.pass(2 * day)
	r.Query("VACUUM")
	r.Expect("SELECT min(day), sum(n), (SELECT count(*) FROM t), (SELECT rows FROM varve.tables WHERE name = 'v') FROM v", `["2026-06-10T00:00:00Z",133,0,6]`)
}

func TestALookUpReadsOneBlock(t *testing.T) {
	s := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	s.Query(`CREATE TABLE t (k text PRIMARY KEY, n int) WITH (aggregate = 'sum(n)');
		INSERT INTO t SELECT 'a long prefix that keys share ' || i, i FROM generate_series(1, 40000) i; VACUUM; INSERT INTO t VALUES ('other', 1)`)
	reply := s.Query("SELECT sum(n) FROM t WHERE k BETWEEN 'a long prefix that keys share 20000' AND 'a long prefix that keys share 20001'")
	if reply.Lines() != "[40001]" || reply.Stats.Blocks != 1 || reply.Stats.FragmentsPruned != 1 {
		t.Errorf("got %s, with %+v", reply.Lines(), reply.Stats)
	}
}
