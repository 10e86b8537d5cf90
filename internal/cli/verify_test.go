package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestVerify(t *testing.T) {
	dir := t.TempDir()
	run(t, "verify", "--data", dir).says(1, "is not a data folder")
	run(t, "sql", "--data", dir, "--inline-size", "0", "CREATE TABLE t (); INSERT INTO t (timestamp, a) VALUES ('2026-01-01', 1); CREATE TABLE u ()").prints("")
	run(t, "verify", "--data", dir, "u").prints("ok         catalog\nok         table u: 0 rows, 0 B, 0 of 0 fragments sound\n")
	run(t, "verify", "--data", dir, "none").says(1, `no table "none"`)
	files, _ := filepath.Glob(filepath.Join(dir, "store", "default", "*.frag"))
	if len(files) != 1 || os.Remove(files[0]) != nil {
		t.Fatalf("the store has %v", files)
	}
	name := "default/" + filepath.Base(files[0])
	for _, c := range []struct{ flag, want string }{
		{"--format=text", "missing    fragment " + name + " of t: 1 row from 2026-01-01T00:00:00Z"},
		{"--format=ndjson", `"status":"missing","table_name":"t","name":"` + name},
		{"--set-aside", "CALL varve.give_up('" + name + "')"},
	} {
		o := run(t, "verify", "--data", dir, c.flag)
		if o.says(1, "data is damaged"); !strings.Contains(o.out, c.want) {
			t.Errorf("with %s it printed\n%s", c.flag, o.out)
		}
	}
	run(t, "sql", "--data", dir, "SELECT count(*) FROM t").says(0, "warning: the answer is without the fragment "+name)
}
