//go:build integration

package integration

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/store"
	"github.com/varve-db/varve/internal/store/storetest"
)

// command runs bin/varve to its end, checks its exit status and a part of what it prints, and returns its standard output.
func command(t *testing.T, status int, says string, args ...string) string {
	t.Helper()
	var out, said strings.Builder
	cmd := exec.Command(tool(t, "bin/varve"), args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = cleanEnv(), &out, &said
	err := cmd.Run()
	if all := out.String() + said.String(); cmd.ProcessState.ExitCode() != status || !strings.Contains(all, says) || strings.Contains(all, s3SecretKey) {
		t.Fatalf("varve %q: %v, want status %d and %q\n%s", args, err, status, says, all)
	}
	return strings.TrimSpace(out.String())
}

func TestAFolderMovesIntoAClusterAndBack(t *testing.T) {
	t.Parallel()
	c, dir := startCluster(t), t.TempDir()
	backups, data := c.S3.Bucket(), "--data="+dir
	command(t, 0, "", "tenant", "create", "red", data)
	operator := "--token=" + command(t, 0, "", "token", "create", "--tenant=default", "--scopes=operator", data)
	red := "--token=" + command(t, 0, "", "token", "create", "--tenant=red", "--scopes=admin", data)
	const fill = "CREATE TABLE t (); INSERT INTO t (n) SELECT i FROM generate_series(1, %d) i"
	command(t, 0, "", "sql", data, "--inline-size=0", fmt.Sprintf(fill, 1000))
	command(t, 0, "", "sql", data, "--tenant=red", "--inline-size=0", fmt.Sprintf(fill, 100))
	command(t, 0, "", "sql", data, "--tenant=red", "CREATE TABLE small (); INSERT INTO small (n) VALUES (7)")
	command(t, 0, "has 2 tenants", "backup", backups, data)

	into := []string{"restore", backups, "--catalog", c.Catalog, "--store", c.Store}
	command(t, 1, "holds backups", "restore", backups, "--catalog", c.Catalog, "--store", backups)
	// The first attempt ends after one tenant, for want of the other's fragment.
	bucket := openS3(t, backups, time.Minute)
	name := storetest.Names(t, bucket, "red")[0]
	size, _ := bucket.Size(t.Context(), name)
	sound := make([]byte, size)
	if bucket.ReadWhole(t.Context(), name, sound) != nil || bucket.Delete(t.Context(), name) != nil {
		t.Fatal("cannot take a fragment away")
	}
	command(t, 1, name, into...)
	if err := bucket.Put(t.Context(), name, sound); err != nil {
		t.Fatal(err)
	}
	command(t, 0, "copied 1 fragment", into...)
	command(t, 1, "overwrites nothing", into...)

	node := c.Start("writer,reader,worker", "--inline-size=0")
	url := "--url=http://" + node.HTTP
	holds := func(target, token, sql, want string) {
		t.Helper()
		if got := command(t, 0, "", "sql", target, token, "--format=csv", sql); got != "n\n"+want {
			t.Errorf("%s gives %q, and not %s", sql, got, want)
		}
	}
	command(t, 1, "token", "sql", url, "SELECT 1")
	holds(url, operator, "SELECT sum(n) n FROM t", "500500")
	holds(url, red, "SELECT sum(n) + (SELECT max(n) FROM small) n FROM t", "5057")
	holds(url, red, "ALTER TABLE t SET (archive = on); INSERT INTO t (n) VALUES (1000); VACUUM; SELECT sum(n) n FROM t", "6050")
	holds(url, red, "COPY again FROM ARCHIVE t; SELECT sum(n) n FROM again", "6050")
	command(t, 0, "101 rows", "verify", url, red)
	if shown := command(t, 0, "101 rows in", "inspect", "t", url, red); !regexp.MustCompile(`(?m)^n +bigint +101 `).MatchString(shown) {
		t.Errorf("inspect shows\n%s", shown)
	}

	command(t, 1, "is not empty", "backup", c.Store, url, operator)
	command(t, 1, "of all tenants", "backup", backups, url, red)
	command(t, 0, "deleted 1 older backup", "backup", backups, url, operator, "--keep=1")
	own := openS3(t, c.Store, time.Minute)
	if top := storetest.Names(t, own, store.Top); !slices.Contains(top, "_archive") || !slices.Contains(top, "_cluster") {
		t.Errorf("the cluster's store holds %v", top)
	} else if top = storetest.Names(t, bucket, store.Top); slices.Contains(top, "_archive") || slices.Contains(top, "_cluster") {
		t.Errorf("the backups hold %v", top)
	}
	back := "--data=" + filepath.Join(t.TempDir(), "back")
	command(t, 0, "2 tenants", "restore", backups, back)
	holds(back, "--tenant=red", "SELECT sum(n) + (SELECT sum(n) FROM again) n FROM t", "12100")

	lost := storetest.Names(t, own, "default")[0]
	if err := own.Delete(t.Context(), lost); err != nil {
		t.Fatal(err)
	}
	command(t, 1, lost, "verify", url, operator)
	mender := c.Start("reader", "--repair-from", backups)
	command(t, 0, "replaced from the backup", "verify", "--url=http://"+mender.HTTP, operator)
	if log := node.Log() + mender.Log(); strings.Contains(log, s3SecretKey) {
		t.Errorf("the log has the secret key:\n%s", log)
	}
}
