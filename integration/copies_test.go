//go:build integration

package integration

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestACopyOfTheCatalogIsRefusedByTheLiveStore(t *testing.T) {
	t.Parallel()
	postgres, store := startPrimary(t), t.TempDir()
	live := startProcess(t, "--catalog", postgres.URL(), "--store", store)
	live.ask(t, "CREATE TABLE t (n bigint); INSERT INTO t VALUES (1)")
	live.Stop()
	postgres.run("createdb", "--host=127.0.0.1", "--port="+postgres.port, "--username=tester", "--template=default", "staging")
	live = startProcess(t, "--catalog", postgres.URL(), "--store", store)

	copied := []string{"--catalog", strings.Replace(postgres.URL(), "/default", "/staging", 1), "--store", store}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for _, more := range [][]string{nil, {"--region", "stage", "--store", t.TempDir()}} { // a store of its own does not keep it from the others
		cmd := exec.CommandContext(ctx, tool(t, "bin/varve"), slices.Concat([]string{"serve", "--data", t.TempDir(), "--listen=127.0.0.1:0", "--pg-listen="}, copied, more)...)
		cmd.Env = cleanEnv()
		if output, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(output), "a later copy of this catalog") {
			t.Fatalf("a node with the copy gave %v:\n%s", err, output)
		}
	}

	live.Stop()
	if err := os.Remove(filepath.Join(store, "_cluster/pulse")); err != nil {
		t.Fatal(err)
	} else if err := expect(startVarve(t, copied...), "SELECT n FROM t", "[[1]]"); err != nil {
		t.Error(err)
	}
}
