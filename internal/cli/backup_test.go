package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/node/nodetest"
)

func TestBackupThenRestore(t *testing.T) {
	root := t.TempDir()
	data, dest := "--data="+filepath.Join(root, "data"), filepath.Join(root, "backups")
	lines := file(t, "a.ndjson", "{\"n\":1}\n{\"n\":2}\n")
	run(t, "load", data, "t", lines).says(0, "")
	run(t, "backup", data, dest).says(0, "copied 1 new fragment (")
	run(t, "sql", data, "INSERT INTO t (n) VALUES (4)").says(0, "")
	run(t, "backup", data, dest).says(0, "backup 2 in "+dest+" has version 3, as of 20")
	if list := run(t, "backup", "--list", dest).out; strings.Count(list, "Z") != 2 {
		t.Errorf("the list is\n%s", list)
	}
	for name, want := range map[string]string{"--backup=1": "3", "--backup=2": "7"} {
		to := "--data=" + filepath.Join(root, name)
		run(t, "restore", dest, to, name).says(0, "restored")
		run(t, "load", to, "t", lines, "--resume").says(0, "")
		run(t, "sql", to, "--format=csv", "SELECT sum(n) s FROM t").prints("s\n" + want + "\n")
	}
	run(t, "backup", data, dest, "--keep=1").says(0, "deleted 2 older backups and 0 fragments")
	run(t, "restore", dest, "--data="+filepath.Join(root, "new"), "--backup=1").says(1, "no backup 1 there")
	run(t, "restore", filepath.Join(root, "data"), "--data="+filepath.Join(root, "new")).says(0, "version 3, as of")

	run(t, "restore", dest, data).says(1, "overwrites nothing")
	run(t, "restore", filepath.Join(root, "data"), data).says(1, "is sound")
	run(t, "restore", dest, "--data="+dest).says(1, "overwrites nothing")
	run(t, "restore", t.TempDir(), "--data="+t.TempDir()).says(1, "no finished backup")
	run(t, "restore", dest).says(2, "--data")
	run(t, "backup", data, "gs://bucket/prefix").says(1, "gs://")
	for _, command := range []string{"backup", "restore"} {
		if o := run(t, command, "--data="+filepath.Join(root, "data"), "s3://key:private@bucket"); o.status != 1 || strings.Contains(o.err, "private") {
			t.Errorf("%s with keys in the address says %s", command, o.err)
		}
	}
	run(t, "backup", data, filepath.Join(root, "data", "store")).says(1, "the store of a data folder")
	run(t, "backup", data, root).says(1, "is not empty")
	run(t, "backup", data, dest, "--keep=0").says(2, "at least 1")
	other, err := node.OpenBackups(t.Context(), dest, node.ToWrite)
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close() //nolint:errcheck // nothing was written
	run(t, "backup", data, dest).says(1, "another backup is being written")
}

func TestRestoreToAStoreOutsideTheFolder(t *testing.T) {
	data, dest, elsewhere := "--data="+t.TempDir(), t.TempDir(), t.TempDir()
	run(t, "sql", data, "--inline-size=0", "CREATE TABLE t (); INSERT INTO t (n) VALUES (1), (2)").says(0, "")
	run(t, "backup", data, dest).says(0, "")
	dir := t.TempDir()
	run(t, "restore", dest, "--data="+dir, "--store="+dest).says(1, "is not empty")
	run(t, "restore", dest, "--data="+dir, "--catalog=postgres://127.0.0.1:1/x", "--store="+elsewhere).says(2, "not both")
	run(t, "restore", dest, "--data="+dir, "--store="+elsewhere).says(0, "copied 1 fragment")
	run(t, "restore", dest, "--data="+t.TempDir(), "--store="+elsewhere).says(1, "is not empty")
	run(t, "backup", data, elsewhere).says(1, "is not empty")
	run(t, "sql", "--data="+dir, "SELECT 1").says(1, "serve it with that as --store")

	config := nodetest.Config(t)
	config.Store, config.MinRegions = dest, 1
	if _, err := node.Open(t.Context(), dir, config); err == nil || !strings.Contains(err.Error(), "holds backups") {
		t.Errorf("serving from the backups gave %v", err)
	}
	config.Store = elsewhere
	nodetest.Start(t, dir, config).Expect("SELECT sum(n) FROM t", "[3]")
	// That store has a checkpoint of its own, and its marker stays behind.
	again := t.TempDir()
	run(t, "restore", elsewhere, "--data="+again).says(0, "2 rows")
	if markers, _ := filepath.Glob(filepath.Join(again, node.StoreFolder, "_*")); markers != nil {
		t.Errorf("it copied %v", markers)
	}
}

func TestAnEmptyServerIsBackedUp(t *testing.T) {
	url, dest, data := server(t), t.TempDir(), "--data="+t.TempDir()
	run(t, "backup", url, dest).says(0, "version 0")
	run(t, "restore", dest, data).says(0, "0 tables")
	run(t, "sql", data, "CREATE TABLE t ()").says(0, "")
	run(t, "sql", url, "CREATE TABLE t ()").says(0, "")
	run(t, "backup", url, dest).says(0, "1 table,")
}

func TestRestoreInPlace(t *testing.T) {
	for name, spoil := range map[string]func(path string, earlier []byte) error{
		"lost":      func(path string, _ []byte) error { return os.Remove(path) },
		"emptied":   func(path string, _ []byte) error { return os.Truncate(path, 0) },
		"cut short": func(path string, _ []byte) error { return os.Truncate(path, 10_000) },
		"overwritten": func(path string, _ []byte) error {
			return os.WriteFile(path, []byte(strings.Repeat("junk", 999)), 0o600)
		},
		"older": func(path string, earlier []byte) error { return os.WriteFile(path, earlier, 0o600) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			data, path := "--data="+dir, filepath.Join(dir, node.CatalogFile)
			run(t, "sql", data, "CREATE TABLE t (); INSERT INTO t (n) VALUES (1)").says(0, "")
			earlier, _ := os.ReadFile(path)
			run(t, "sql", data, "--inline-size=0", "INSERT INTO t (n) VALUES (2)").says(0, "")
			run(t, "sql", data, "--inline-size=0", "--checkpoint-interval=0", "INSERT INTO t (n) VALUES (4)").says(0, "")
			if err := spoil(path, earlier); err != nil {
				t.Fatal(err)
			}
			run(t, "sql", data, "SELECT 1").says(1, "varve restore "+dir+" --data "+dir)
			run(t, "restore", dir, data).says(0, "Moved 1 fragment that")
			run(t, "sql", data, "--format=csv", "VACUUM; SELECT sum(n) s FROM t").prints("s\n3\n")
			if kept, _ := filepath.Glob(filepath.Join(dir, node.StoreFolder, "default.unrestored-*", "*.frag")); len(kept) != 1 {
				t.Errorf("kept %v", kept)
			}
		})
	}
}
