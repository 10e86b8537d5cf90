package maintain_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/node/nodetest"
)

func (r *rig) files() []string {
	names, _ := filepath.Glob(filepath.Join(r.dir, node.StoreFolder, "*", "*.frag"))
	return names
}

func TestDeleteRewritesOnlyWhatMatches(t *testing.T) {
	r := start(t, 0)
	r.fill(5000, time.Second, plain)
	r.Query("VACUUM")
	before := r.files()
	r.Query("DELETE FROM t WHERE i = 2500; VACUUM")
	after := r.files()
	if changed := slices.DeleteFunc(slices.Clone(after), func(name string) bool { return slices.Contains(before, name) }); len(before) < 5 || len(after) != len(before) || len(changed) != 1 {
		t.Errorf("%d files became %d, of which %d are new", len(before), len(after), len(changed))
	}
	r.Expect("SELECT count(*), sum(i) FROM t", "[4999,12495000]")
}

func TestDeleteFindsRowsInEveryBlock(t *testing.T) {
	s := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	s.Query("CREATE TABLE t (); INSERT INTO t (i, kind) SELECT i, 'k' || i % 3 FROM generate_series(1, 30000) i; VACUUM")
	s.Query("DELETE FROM t WHERE kind = 'k1' AND i % 2 = 0 OR i > 29000")
	s.Expect("SELECT count(*), sum(i) FROM t", s.Query("SELECT count(*), sum(i) FROM generate_series(1, 29000) i WHERE i % 6 <> 4").Lines())
}

func TestDeletedBytesAreGoneAfterVacuum(t *testing.T) {
	const secret = "qZ7~xW!k"
	dir := t.TempDir()
	s := nodetest.Start(t, dir, nodetest.Config(t))
	holders := func() (paths []string) {
		err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(secret)) {
				paths = append(paths, path)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		return paths
	}
	const both = `{"card":"` + secret + `"} {"n":1}`
	s.Send("t", both)
	s.Query("VACUUM")
	s.Send("t", both)
	s.Expect("SELECT count(*) FROM (SELECT card FROM t GROUP BY 1) cards", "[2]")
	if len(holders()) < 2 || s.Root.Cache.Size() == 0 || s.Root.Engine.Partials.Size() == 0 {
		t.Fatalf("the value is not in the store, the catalog and the caches to begin with: %v", holders())
	}
	s.Query("DELETE FROM t WHERE card IS NOT NULL; VACUUM")
	if len(holders()) > 0 || s.Root.Cache.Size()+s.Root.Engine.Partials.Size() > 0 {
		t.Errorf("the value is in %v, and the caches hold %d and %d bytes", holders(), s.Root.Cache.Size(), s.Root.Engine.Partials.Size())
	}
	s.Expect("SELECT count(*) FROM t", "[2]")
}

func TestDeleteBesideWritesAndCompaction(t *testing.T) {
	r := start(t, 0)
	r.Send("t", `{"writer":-1,"batch":-1,"n":0}`)
	var running sync.WaitGroup
	for writer := range 3 {
		running.Go(func() {
			for batch := range 8 {
				r.Send("t", fmt.Sprintf(`{"writer":%d,"batch":%d,"n":1} {"writer":%[1]d,"batch":%[2]d,"n":100}`, writer, batch))
				if writer == 0 {
					r.Query("VACUUM")
				}
				r.Query("DELETE FROM t WHERE writer = $1 AND n = 100", "params", []int{writer})
			}
		})
	}
	running.Wait()
	r.Expect("SELECT count(*), sum(n) FROM t", "[25,24]")
}

func TestARunningQueryKeepsItsAnswer(t *testing.T) {
	r := start(t, 0)
	for range 3 {
		r.fill(100, time.Hour, plain)
	}
	r.Query("ALTER TABLE t SET (retention = '5 days', downsample = '1/2 after 5 days')")
	var first sync.Once
	reached, open, answer := make(chan struct{}), make(chan struct{}), make(chan string)
	r.hook.Store(new(func(operation string, call func() error) error {
		if operation == "read" {
			first.Do(func() { r.hook.Store(nil); close(reached); <-open })
		}
		return call()
	}))
	go func() { answer <- r.Query("SELECT count(*), sum(i), sum(_weight) FROM t").Lines() }()
	<-reached
	r.pass(4 * day)
	r.Send("u", "{}")
	r.Query("VACUUM; ALTER TABLE t SET (downsample = '1/2 after 1 day'); VACUUM")
	held := len(r.files())
	r.Query("DELETE FROM t; VACUUM")
	if close(open); <-answer != "[300,14850,300]" || held < 4 {
		t.Errorf("the answer has changed, with %d files held", held)
	}
	if r.Query("VACUUM"); len(r.files()) != 1 {
		t.Errorf("the store still has %v", r.files())
	}
}

func TestAFailingJobBacksOffAndLetsOthersRun(t *testing.T) {
	r := start(t, 0)
	r.fill(10, time.Second, plain)
	r.Send("u", "{}")
	r.Query("ALTER TABLE u SET (retention = '1 second')")
	r.hook.Store(new(func(operation string, call func() error) error {
		if operation == "put" {
			return errors.New("injected")
		}
		return call()
	}))
	const job = "SELECT state, failures, last_error, extract(epoch FROM retry_at - last_run)::int FROM varve.jobs WHERE job = 'compact' AND table_name = 't'"
	for i, wait := range []int{1, 2, 4} {
		r.Advance(2 * time.Minute)
		for range 3 {
			_, _ = r.Worker.Tend(t.Context()) // the failures show in SQL
		}
		r.Expect(job, fmt.Sprintf(`["failing",%d,"injected",%d]`, i+1, wait))
	}
	r.Expect("SELECT rows FROM varve.tables WHERE name = 'u'", "[0]")
	if metrics := r.Do("GET", "/metrics", nil).Body; !strings.Contains(string(metrics), `varve_job_failures_total{name="compact",table="t",tenant="default"} 3`) {
		t.Errorf("the metrics are %s", metrics)
	}
	r.hook.Store(nil)
	r.pass(2 * time.Minute)
	r.Expect(job, `["idle",3,"injected",null]`)
	r.Expect("SELECT backlog FROM varve.tables WHERE name = 't'", "[0]")
}
