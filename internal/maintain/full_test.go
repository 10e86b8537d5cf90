package maintain_test

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/store"
)

func refused(t *testing.T, reply nodetest.Reply) {
	t.Helper()
	if reply.Status != http.StatusServiceUnavailable || reply.Header.Get("Retry-After") == "" || reply.Error.Code != "disk_full" {
		t.Errorf("status %d: %s", reply.Status, reply.Body)
	}
}

func filesIn(t *testing.T, dir string) int {
	entries, err := os.ReadDir(filepath.Join(dir, node.StoreFolder, "default"))
	check(t, err)
	return len(entries)
}

func TestHeadroomIsForFreeingSpace(t *testing.T) {
	var free atomic.Int64
	dir, config := t.TempDir(), nodetest.Config(t)
	config.InlineSize, config.DiskSpace = 300, func() (int64, int64, error) { return free.Load(), 1 << 30, nil }
	const small, large = `{"a":1}`, `{"a":1,"b":2,"c":3,"d":4,"e":5,"f":6,"g":7,"h":8,"i":9,"j":10,"k":11,"l":12,"m":13,"n":14,"o":15,"p":16,"q":17,"r":18,"s":19}`
	free.Store(1 << 29)
	s := nodetest.Start(t, dir, config)
	for _, table := range []string{"t", "t", "old"} {
		s.Send(table, large)
	}
	free.Store(1 << 20)
	s.Stop()
	s = nodetest.Start(t, dir, config)
	for _, body := range []string{small, large} {
		refused(t, s.Do("POST", "/api/v1/tables/t/events", []byte(body)))
	}
	refused(t, s.Ask("CREATE TABLE more ()"))
	equal(t, s.Do("GET", "/readyz", nil).Status, http.StatusOK)
	contains(t, s.Do("GET", "/metrics", nil).Body, "varve_disk_full 1")
	s.Expect("SELECT sum(a) FROM t", "[2]")
	equal(t, filesIn(t, dir), 3)
	refused(t, s.Ask("ALTER TABLE t SET (retention = '1 day'); DROP TABLE old; VACUUM")) // which cannot compact
	equal(t, filesIn(t, dir), 2)
	free.Store(1 << 29)
	s.Send("t", small)
	s.Expect("SELECT sum(a) FROM t", "[3]")
}

func TestAMergeThatRunsOutOfRoomLeavesNothing(t *testing.T) {
	r := start(t, 0)
	r.fill(2500, time.Second, plain)
	var puts atomic.Int64
	hook := func(operation string, call func() error) error {
		if operation == "put" && puts.Add(1) > 1 {
			return &fs.PathError{Op: "write", Path: "file", Err: syscall.ENOSPC}
		}
		return call()
	}
	r.hook.Store(&hook)
	refused(t, r.Ask("VACUUM"))
	refused(t, r.Do("POST", "/api/v1/tables/t/events", []byte("{}")))
	equal(t, filesIn(t, r.dir), 1)
	r.hook.Store(nil)
	r.Query("VACUUM")
	r.Expect("SELECT count(i) FROM t", "[2500]")
}

func TestUsageWaitsForRoom(t *testing.T) {
	var free atomic.Int64
	config := nodetest.Config(t)
	config.DiskSpace = func() (int64, int64, error) { return free.Load(), 1 << 30, nil }
	free.Store(1 << 29)
	s := nodetest.Start(t, t.TempDir(), config)
	s.Send("t", `{"a":1}`)
	free.Store(0)
	s.Query("SELECT a FROM t")
	equal(t, fault.IsDiskFull(s.Root.Ledger.Save(t.Context())), true)
	free.Store(1 << 29)
	check(t, s.Root.Ledger.Save(t.Context()))
	s.Expect("SELECT sum(events_written) FROM varve.usage", "[1]")
}

func TestAJobShowsNoAddress(t *testing.T) {
	r := start(t, 0)
	r.fill(10, time.Second, plain)
	hook := func(operation string, call func() error) error {
		if operation == "read" {
			return store.Unavailable("read from the store: it cannot be reached", "s3://private")
		}
		return call()
	}
	r.hook.Store(&hook)
	r.Advance(time.Minute)
	_, err := r.Worker.Tend(t.Context())
	contains(t, err, "s3://private")
	for _, sql := range []string{"SELECT last_error FROM varve.jobs", "CALL varve.verify()", "SELECT sum(i) FROM t", "VACUUM"} {
		body := string(r.Ask(sql).Body)
		contains(t, body, "it cannot be reached")
		equal(t, strings.Contains(body, "private"), false)
	}
}
