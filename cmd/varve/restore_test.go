package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/varve-db/varve/internal/cli"
	"github.com/varve-db/varve/internal/node"
)

// TestTheStoreAloneRestores kills a busy server and takes its catalog away, but not that one's write-ahead log.
func TestTheStoreAloneRestores(t *testing.T) {
	dir := t.TempDir()
	s := start(t, dir)
	var next atomic.Int64
	var acknowledged, checkpointed sync.Map
	var clients sync.WaitGroup
	send := func() bool {
		batch := int(next.Add(1))
		ok := s.send(batch)
		if ok {
			acknowledged.Store(batch, nil)
		}
		return ok
	}
	vacuum := func() bool { _, ok := s.post("query", "", `{"sql": "VACUUM"}`); return ok }
	for range 10 {
		send()
	}
	acknowledged.Range(func(batch, _ any) bool { checkpointed.Store(batch, nil); return true })
	if !vacuum() {
		t.Fatal("VACUUM failed")
	}
	for _, work := range []func() bool{send, vacuum} {
		clients.Go(func() {
			for work() {
			}
		})
	}
	for range 15 {
		send()
	}
	_, _ = s.Process.Kill(), s.Wait()
	clients.Wait()
	if err := os.Remove(filepath.Join(dir, node.CatalogFile)); err != nil {
		t.Fatal(err)
	}

	for _, to := range []string{t.TempDir(), dir} {
		var said strings.Builder
		status := cli.Main(t.Context(), []string{"restore", filepath.Join(dir, node.StoreFolder), "--data", to}, cli.Streams{Out: &said, Err: &said})
		reached := regexp.MustCompile(`to version (\d+), as of .*, ([\d,]+) rows`).FindStringSubmatch(said.String())
		if status != 0 || reached == nil {
			t.Fatal(said.String())
		}
		r := start(t, to)
		check(t, r, &checkpointed)
		version, _ := strconv.Atoi(reached[1])
		rows, _ := r.post("query", "", `{"sql": "VACUUM; SELECT count(*), max(_version) FROM t"}`)
		if len(rows) != 1 || fmt.Sprint(rows[0][0]) != strings.ReplaceAll(reached[2], ",", "") || rows[0][1] > version || !r.send(1001) {
			t.Errorf("it has %v after saying: %s", rows, said.String())
		}
		_, _ = r.Process.Signal(os.Interrupt), r.Wait()
	}
}
