package archive_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/maintain"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/schema"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const day = 24 * time.Hour

var errInjected = errors.New("injected failure")

// A rig is a node with small fragments, whose catalog has a clock that the test moves.
type rig struct {
	*nodetest.Server
	*nodetest.Clock
	t    *testing.T
	dir  string
	skew time.Duration
	hook atomic.Pointer[nodetest.Around]
	sent int
}

func start(t *testing.T, skew time.Duration) *rig {
	r := &rig{Clock: new(nodetest.Clock), t: t, dir: t.TempDir(), skew: skew}
	r.open()
	return r
}

func (r *rig) open() {
	config := nodetest.Config(r.t)
	config.InlineSize, config.FragmentRows, config.Now = 0, 100, func() time.Time { return r.Now().Add(r.skew) }
	r.Server = nodetest.StartApart(r.t, r.dir, config, r.Now, func(operation string, call func() error) error {
		if hook := r.hook.Load(); hook != nil {
			return (*hook)(operation, call)
		}
		return call()
	})
}

// beforePublish has something done before each file is published, which fails if that does.
func (r *rig) beforePublish(do func() error) {
	r.hook.Store(new(func(operation string, call func() error) error {
		if operation == "publish" {
			if err := do(); err != nil {
				return err
			}
		}
		return call()
	}))
}

// fill sends n numbered events to t, a step apart and ending now.
func (r *rig) fill(n int, step time.Duration) {
	var text strings.Builder
	for i := range n {
		r.sent++
		fmt.Fprintf(&text, "{\"timestamp\":%q,\"i\":%d,\"k\":\"k%d\"}\n", r.Now().Add(-time.Duration(n-1-i)*step).Format(time.RFC3339Nano), r.sent, i%3)
	}
	r.Send("t", text.String())
}

// files lists those of the archive, from the tenant's folder on.
func (r *rig) files() (names []string) {
	err := fs.WalkDir(os.DirFS(r.path("")), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		r.t.Fatal(err)
	}
	return names
}

func (r *rig) path(name string) string {
	return filepath.Join(r.dir, node.ArchiveFolder, schema.DefaultTenant, name)
}

// hasEachOnce checks that the archive has the events that fill sent.
func (r *rig) hasEachOnce() {
	r.t.Helper()
	got := r.Query("BEGIN; COPY back FROM ARCHIVE t; COMMIT; SELECT count(*), count(DISTINCT i), max(i) FROM back").Lines()
	if r.Query("DROP TABLE back"); got != fmt.Sprintf("[%d,%[1]d,%[1]d]", r.sent) {
		r.t.Errorf("sent %d events, and the archive has %s in %v", r.sent, got, r.files())
	}
}

func (r *rig) fails(sql, want string) {
	r.t.Helper()
	if reply := r.Ask(sql); !strings.Contains(reply.Error.Message, want) {
		r.t.Errorf("%s gives %s, want an error with %q", sql, reply.Body, want)
	}
}

func (r *rig) warns(sql, want string) {
	r.t.Helper()
	if warnings := r.Query(sql).Warnings; !strings.Contains(strings.Join(warnings, "\n"), want) {
		r.t.Errorf("%s warns %q, want %q", sql, warnings, want)
	}
}

func TestIntervalAndRetention(t *testing.T) {
	for _, skew := range []time.Duration{0, -day, day} {
		r := start(t, skew)
		r.Query("CREATE TABLE t () WITH (archive = on, retention = '1 minute')")
		r.Tend()
		for range 3 {
			r.fill(10, time.Second)
			r.Advance(4 * time.Minute)
			r.Tend()
		}
		if r.Expect("SELECT count(*) FROM t", "[0]"); len(r.files()) > 0 {
			t.Errorf("before the interval is up there are %v", r.files())
		}
		for range 2 {
			r.Advance(4 * time.Minute)
			r.Tend()
		}
		if files := r.files(); len(files) != 1 || !strings.HasPrefix(files[0], "t/date=2026-06-15/") {
			t.Errorf("the files are %v", files)
		}
		r.Expect("SELECT rows, archived_version > 0 FROM varve.tables", "[0,true]")
		r.hasEachOnce()
	}
}

func TestLargeTableGoesInSlices(t *testing.T) {
	r := start(t, 0)
	for range 12 {
		r.fill(90, 0) // all at one time
	}
	r.fill(40, day)
	r.fill(600, time.Second)
	r.Query("ALTER TABLE t SET (archive = on)")
	for most, more := 0, true; more; most = len(r.files()) {
		before := r.Worker.Stats.Archived.Load()
		var err error
		if more, err = r.Worker.Tend(t.Context()); err != nil || r.Worker.Stats.Archived.Load()-before > 300 || len(r.files())-most > 32 {
			t.Fatalf("a step wrote %d events in %d files: %v", r.Worker.Stats.Archived.Load()-before, len(r.files())-most, err)
		}
	}
	if n := r.Worker.Stats.Archived.Load(); n != int64(r.sent) {
		t.Errorf("the job archived %d events of %d", n, r.sent)
	}
	r.hasEachOnce()
}

// From the nth call on all fail, as after a crash. Then the node starts again, and the fragments are rearranged before the job goes on.
func TestEachCallMayFail(t *testing.T) {
	template := start(t, 0)
	template.fill(100, 10*time.Minute)
	template.fill(60, time.Minute)
	template.Query("ALTER TABLE t SET (archive = on)")
	template.Stop()
	for _, done := range []bool{false, true} {
		t.Run(fmt.Sprint("done first: ", done), func(t *testing.T) {
			t.Parallel()
			for n, reached := int64(1), true; reached && !t.Failed(); n += 1 + 6*column.Bit(testing.Short()) {
				r := &rig{Clock: new(nodetest.Clock), t: t, dir: t.TempDir(), sent: template.sent}
				if err := os.CopyFS(r.dir, os.DirFS(template.dir)); err != nil {
					t.Fatal(err)
				}
				r.open()
				var calls, reads atomic.Int64
				r.hook.Store(new(func(operation string, call func() error) error {
					if operation == "read" && (done || reads.Add(1)%4 > 0) || calls.Add(1) < n { // reads are many, and alike
						return call()
					} else if done && calls.Load() == n {
						_ = call() // its outcome is what gets lost
					}
					return errInjected
				}))
				err := r.Worker.Archive(t.Context(), schema.DefaultTenant, 1)
				if reached = calls.Load() >= n; reached != (err != nil) {
					t.Errorf("call %d of %d failed, and the job gave %v", n, calls.Load(), err)
				}
				r.Stop()
				r.hook.Store(nil)
				r.open()
				r.fill(20, time.Hour)
				r.Query("ALTER TABLE t SET (archive = abandon, sort_by = 'k'); VACUUM; ALTER TABLE t SET (archive = on)")
				r.hasEachOnce()
				r.Stop()
			}
		})
	}
}

func TestAStalledWorkerDoesNoHarm(t *testing.T) {
	r := start(t, 0)
	r.Query("CREATE TABLE t () WITH (archive = on)")
	r.fill(120, 10*time.Minute)
	r.fill(120, time.Minute)
	stalled, resume, ended := make(chan struct{}), make(chan struct{}), make(chan error)
	r.beforePublish(func() error {
		r.hook.Store(nil)
		close(stalled)
		<-resume
		return nil
	})
	twin := maintain.New(r.Storage, maintain.Config{Target: maintain.Target{Rows: 70, RawSize: 1 << 20}, Archive: r.Worker.ArchiveOf("", "").Store})
	go func() { ended <- twin.Archive(t.Context(), schema.DefaultTenant, 1) }()
	<-stalled
	r.Advance(time.Minute) // its lease runs out
	r.fill(30, time.Hour)
	r.Query("VACUUM")
	if close(resume); <-ended != nil {
		t.Error("the stalled worker failed")
	}
	r.hasEachOnce()
}

func TestAnArchiveThatFailsLosesNothing(t *testing.T) {
	r := start(t, 0)
	r.Query("CREATE TABLE t () WITH (archive = on, retention = '1 hour')")
	r.fill(50, time.Second)
	r.beforePublish(func() error { return errInjected })
	for range 4 {
		r.Advance(time.Hour)
		_, _ = r.Worker.Tend(t.Context()) // varve.jobs has the error
	}
	r.Expect("SELECT job, last_error FROM varve.jobs WHERE state = 'failing'", `["archive","the archive: injected failure"]`)
	for _, sql := range []string{"DROP TABLE t", "ALTER TABLE t RESET (archive)", "BEGIN; ALTER TABLE t SET (archive = off); COMMIT"} {
		r.fails(sql, "nothing was changed")
	}
	r.fails("VACUUM", "injected")
	r.Expect("SELECT rows FROM varve.tables", "[50]")
	r.warns("BEGIN; ALTER TABLE t SET (archive = abandon); ROLLBACK", "may not be in the archive")
	r.hook.Store(nil)
	r.Query("ALTER TABLE t SET (archive = off); VACUUM")
	r.Expect("SELECT rows, archived_version FROM varve.tables", "[0,null]")
	r.hasEachOnce()

	r.Query("ALTER TABLE t SET (archive = on)")
	r.fill(1, 0)
	r.beforePublish(func() error { return errInjected })
	r.Query("ALTER TABLE t SET (archive = abandon); DROP TABLE t")
}

func TestDropArchivesFirst(t *testing.T) {
	r := start(t, 0)
	for range 2 {
		r.Query("CREATE TABLE t () WITH (archive = on)")
		r.fill(20, time.Hour)
		r.beforePublish(func() error { // these come after the DROP has looked
			r.hook.Store(nil)
			r.fill(200, time.Hour)
			return nil
		})
		r.Query("BEGIN; DELETE FROM t WHERE false; DROP TABLE t; COMMIT")
		r.hasEachOnce()
	}
}

func TestADamagedFragmentHoldsUpTheArchive(t *testing.T) {
	for _, table := range []string{"t", "t$excluded"} {
		for _, repaired := range []bool{true, false} {
			r := start(t, 0)
			r.Query("CREATE TABLE t () WITH (archive = on)")
			if table != "t" {
				r.Query("CREATE RULE first ON t WHERE i <= 50 DO EXCLUDE")
			}
			r.fill(50, time.Second)
			paths, _ := filepath.Glob(filepath.Join(r.dir, node.StoreFolder, schema.DefaultTenant, "*.frag"))
			name, away := schema.DefaultTenant+"/"+filepath.Base(paths[0]), filepath.Join(t.TempDir(), "away")
			if err := os.Rename(paths[0], away); err != nil {
				t.Fatal(err)
			}
			r.fill(30, time.Second)
			r.fails("VACUUM", name)
			r.warns("CALL varve.set_aside('"+name+"')", "the archive and retention wait")
			r.fails("DROP TABLE t", "set aside and given up")
			r.fails("COPY back FROM ARCHIVE t", name)
			if !repaired {
				r.warns("CALL varve.give_up('"+name+"')", "the archive lacks")
				r.Expect("SELECT count(*) FROM t", "[30]")
				r.Query("DROP TABLE t; COPY back FROM ARCHIVE t")
				r.Expect("SELECT count(*), min(i) FROM back", "[30,51]")
				continue
			} else if err := os.Rename(away, paths[0]); err != nil {
				t.Fatal(err)
			}
			r.Query("CALL varve.put_back('" + name + "')")
			r.hasEachOnce()
		}
	}
}

func TestVacuumFreesSpaceThoughTheArchiveFails(t *testing.T) {
	r := start(t, 0)
	r.Query("CREATE TABLE t () WITH (archive = on); CREATE TABLE u (); INSERT INTO u (n) VALUES (1); DROP TABLE u")
	r.fill(10, time.Second)
	r.beforePublish(func() error { return errInjected })
	r.fails("VACUUM", "injected")
	if paths, _ := filepath.Glob(filepath.Join(r.dir, node.StoreFolder, schema.DefaultTenant, "*.frag")); len(paths) != 1 {
		t.Errorf("the store has %v", paths)
	}
	r.hook.Store(nil)
	r.hasEachOnce()
}

func TestEventsThatComeBackReachTheViews(t *testing.T) {
	r := start(t, 0)
	r.Query("CREATE TABLE t () WITH (archive = on); CREATE TABLE u (); CREATE MATERIALIZED VIEW v AS SELECT k, count(*) FROM u GROUP BY 1")
	r.fill(30, time.Second)
	r.Query("COPY u FROM ARCHIVE t WHERE k <> 'k2'")
	r.Expect("SELECT * FROM v ORDER BY 1", `["k0",10]`+"\n"+`["k1",10]`)
}
