package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheLimitsOfALoad(t *testing.T) {
	url, dir := server(t), t.TempDir()
	run(t, "load", url, "--batch-size=256MiB", "t", file(t, "one", "{}")).says(0, "loaded 1 event")
	run(t, "load", url, "--batch-size=257MiB", "t", "-").says(2, "256MiB")

	o := run(t, "load", url, "--batch-size=1", "--format=ndjson", "t", file(t, "broken", strings.Repeat("{}\n}\n", 30)))
	if o.says(0, "and 10 more warnings"); strings.Count(o.err, "was kept as text") != 20 {
		t.Errorf("it said\n%s", o.err)
	}

	for i := range 1001 {
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(i)), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	run(t, "load", url, "--follow", "t", dir).says(1, "at most 1000 files")
}
