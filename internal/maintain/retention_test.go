package maintain_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/varve-db/varve/internal/node/nodetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const day = 24 * time.Hour

// A rig is a node that keeps no fragment inline, and whose catalog has a clock that the test moves.
type rig struct {
	*nodetest.Server
	*nodetest.Clock
	dir   string
	reads atomic.Int64
	// hook, if it is set, stands around the node's I/O.
	hook atomic.Pointer[nodetest.Around]
}

func start(t *testing.T, skew time.Duration) *rig {
	r, config := &rig{Clock: new(nodetest.Clock), dir: t.TempDir()}, nodetest.Config(t)
	config.InlineSize, config.FragmentRows, config.Now = 0, 1000, func() time.Time { return r.Now().Add(skew) }
	r.Server = nodetest.StartApart(t, r.dir, config, r.Now, func(operation string, call func() error) error {
		if operation == "read" {
			r.reads.Add(1)
		}
		if hook := r.hook.Load(); hook != nil {
			return (*hook)(operation, call)
		}
		return call()
	})
	return r
}

// withEachSkew runs a test with the node's clock right, and off by a day either way.
func withEachSkew(t *testing.T, test func(t *testing.T, r *rig)) {
	for _, skew := range []time.Duration{0, -day, day} {
		t.Run(skew.String(), func(t *testing.T) {
			t.Parallel()
			test(t, start(t, skew))
		})
	}
}

// fill sends n events, a step apart and ending now. fields gives the further JSON of each, from a comma on.
func (r *rig) fill(n int, step time.Duration, fields func(i int) string) {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "{\"timestamp\":%q,\"i\":%d%s}\n", r.Now().Add(-time.Duration(n-1-i)*step).Format(time.RFC3339Nano), i, fields(i))
	}
	r.Send("t", text.String())
}

func plain(int) string { return "" }

// pass lets time go by, and the jobs run.
func (r *rig) pass(d time.Duration) {
	r.Advance(d)
	r.Tend()
}

const stored = "SELECT rows FROM varve.tables WHERE name = 't'"

func TestRetentionByAge(t *testing.T) {
	withEachSkew(t, func(_ *testing.T, r *rig) {
		r.fill(241, time.Hour, plain)
		r.Query("ALTER TABLE t SET (retention = '5 days')")
		r.Expect("SELECT count(*), min(i) FROM t", "[121,120]")
		r.pass(3 * time.Hour)
		r.Expect("SELECT count(*), min(i) FROM t", "[118,123]")
		r.Expect(stored, "[121]") // too few to be worth a rewrite
		r.pass(10 * time.Hour)
		r.Expect(stored, "[108]")
		r.Advance(time.Hour)
		r.Query("VACUUM")
		r.Expect(stored, "[107]")

		// A longer retention brings nothing back, and takes older events again.
		r.pass(time.Hour)
		r.Query("ALTER TABLE t SET (retention = '1 month')")
		r.Expect("SELECT count(*) FROM t", "[106]")
		r.Send("t", `{"timestamp":"2026-05-20T00:00:00Z"} {"message":"its time is the catalog's"}`)
		r.pass(time.Hour)
		r.Expect("SELECT count(*), max(timestamp) FROM t", `[108,"2026-06-16T03:00:00Z"]`)
		r.Query("ALTER TABLE t RESET (retention)")
		r.pass(400 * day)
		r.Expect("SELECT count(*) FROM t", "[108]")
	})
}

func TestExpiringAWholeFragmentReadsNothing(t *testing.T) {
	r := start(t, 0)
	r.Query("CREATE TABLE t () WITH (retention = '1 day')")
	r.fill(3000, time.Second, plain)
	r.Query("VACUUM")
	before := r.reads.Load()
	r.pass(2 * day)
	if r.Expect(stored, "[0]"); before == 0 || r.reads.Load() != before || len(r.files()) > 0 {
		t.Errorf("%d reads, then %d; the store has %v", before, r.reads.Load(), r.files())
	}
}

func TestRetentionBySize(t *testing.T) {
	withEachSkew(t, func(_ *testing.T, r *rig) {
		random := rand.New(rand.NewPCG(1, 2))
		noise := func(int) string { return fmt.Sprintf(`,"id":"%016x%016x"`, random.Uint64(), random.Uint64()) }
		r.Query("CREATE TABLE t () WITH (retention_size = '10 kB')")
		r.Send("t", `{"timestamp":"2001-01-01T00:00:00Z"}`) // which makes the first fragment's range a poor guide
		for range 3 {
			r.fill(900, time.Second, noise)
			r.pass(time.Minute)
			r.pass(time.Hour)
			// What is left is the newest, and most of what is allowed.
			r.Expect("SELECT bytes BETWEEN 7000 AND 10000, (SELECT count(*) = 900 - min(i) AND max(i) = 899 FROM t) FROM varve.tables WHERE name = 't'", "[true,true]")
		}
	})
}

func TestMisdatedRowsPushNoOthersOut(t *testing.T) {
	withEachSkew(t, func(_ *testing.T, r *rig) {
		r.Query("CREATE TABLE t () WITH (retention_size = '4 kB'); INSERT INTO t (real) VALUES (1)")
		r.Query("INSERT INTO t (timestamp, id) SELECT timestamptz '2099-01-01' + n * interval '1 second', md5(n::text) FROM generate_series(1, 900) n")
		r.pass(time.Minute)
		r.pass(time.Hour)
		r.Send("t", `{"real":2}`)
		r.Expect("SELECT count(real), count(id) FROM t", "[2,900]")
	})
}

func TestRetentionOfAColumn(t *testing.T) {
	withEachSkew(t, func(t *testing.T, r *rig) {
		r.fill(241, time.Hour, func(int) string { return `,"body":{"text":"secret"},"body":1,"bodyguard":1` })
		r.Query("ALTER TABLE t ALTER COLUMN body SET (retention = '2 days')")
		const counts = "SELECT count(*), count(body), count(body.text), count(bodyguard), count(*) FILTER (WHERE search('secret')) FROM t"
		r.pass(0)
		r.Expect(counts, "[241,49,49,241,49]")
		r.Send("t", `{"timestamp":"2026-01-01T00:00:00Z","body":2}`) // late
		r.pass(5 * time.Hour)
		r.Expect(counts, "[242,44,44,241,44]")
		r.Advance(time.Hour)
		r.Query("VACUUM")
		r.Expect(counts, "[242,43,43,241,43]")
		r.pass(3 * day)
		before := r.reads.Load()
		if r.pass(3 * day); r.reads.Load() != before {
			t.Error("fragments that the policy is done with were read again")
		}
		r.Expect(counts, "[242,0,0,241,0]")
	})
}

func TestRetentionOfDeclaredTables(t *testing.T) {
	r := start(t, 0)
	r.Query(`CREATE TABLE t (timestamp timestamptz, n numeric, note text) WITH (retention = '10 days'); ALTER TABLE t ALTER note SET (retention = '1 day');
		INSERT INTO t VALUES (now() - interval '9 days', 1.5, 'a'), (now() - interval '1 day', 2.5, 'b'), (now() + interval '2 days', 4, 'c')`)
	r.pass(2 * day)
	r.Expect("SELECT n, note FROM t ORDER BY 1", "[2.5,null]\n[4,\"c\"]")
}

func TestDownsampling(t *testing.T) {
	withEachSkew(t, func(t *testing.T, r *rig) {
		r.Query("CREATE TABLE t () WITH (downsample = '1/4 after 1 day, 1/16 after 10 days')")
		r.fill(6000, time.Millisecond, func(i int) string {
			return [...]string{fmt.Sprintf(`,"kind":"traced","trace_id":"%x"`, i/9), `,"kind":"bare"`, `,"kind":"weighed","_weight":8`}[i%3]
		})
		check := func(rate, weighed int) {
			t.Helper()
			r.Expect(fmt.Sprintf(`SELECT kind, min(_weight), max(_weight), abs(sum(_weight) / CASE kind WHEN 'weighed' THEN 16000.0 ELSE 2000 END - 1) < %f
				FROM t GROUP BY 1 ORDER BY 1`, 0.001+0.03*float64(rate-1)), fmt.Sprintf("[\"bare\",%d,%[1]d,true]\n[\"traced\",%[1]d,%[1]d,true]\n[\"weighed\",%d,%[2]d,true]", rate, weighed))
			r.Expect("SELECT count(*) FROM (SELECT FROM t WHERE i < 5994 AND kind = 'traced' GROUP BY trace_id HAVING count(*) <> 3) broken", "[0]")
		}
		r.pass(day - time.Minute)
		check(1, 8)
		r.pass(3 * time.Hour)
		check(4, 8)
		rows := r.Query(stored).Lines()
		r.Query("ALTER TABLE t SET (downsample = '1/2 after 1 hour, 1/4 after 2 hours, 1/16 after 10 days'); VACUUM")
		r.Expect(stored, rows)
		r.pass(10 * day)
		check(16, 16)
	})
}
