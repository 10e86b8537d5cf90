package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/cli"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/node/nodetest/stored"
	"github.com/varve-db/varve/internal/schema"
)

var writeFormat = flag.Bool("write-format", false, "write the folder in testdata for the latest format, if there is none")

func run(t *testing.T, args ...string) {
	t.Helper()
	var said strings.Builder
	if cli.Main(t.Context(), args, cli.Streams{Out: &said, Err: &said}) != 0 {
		t.Fatal(said.String())
	}
}

func TestStoredData(t *testing.T) {
	formats := stored.Formats("testdata")
	latest := formats[len(formats)-1]
	if _, err := os.Stat(latest.Path()); err != nil && *writeFormat {
		writeStored(t, latest)
	}
	t.Run("has every kind", func(t *testing.T) { testEveryKindIsStored(t, latest) })
	for _, f := range formats {
		restored := func(t *testing.T, source string) string {
			dir := t.TempDir()
			run(t, "restore", source, "--data", dir)
			return dir
		}
		for name, open := range map[string]func(*testing.T) string{
			"folder":      func(t *testing.T) string { return f.Copy(t, "folder") },
			"checkpoints": func(t *testing.T) string { return restored(t, f.Copy(t, "folder", "store")) },
			"backup":      func(t *testing.T) string { return restored(t, f.CopyWithFragments(t, "backups")) },
		} {
			t.Run(filepath.Base(f.Path())+"/"+name, func(t *testing.T) {
				t.Parallel()
				f.Check(t, open(t), nodetest.Config(t))
			})
		}
	}
}

// testEveryKindIsStored fails for an encoding that has been added, until a new folder has it.
func testEveryKindIsStored(t *testing.T, f stored.Format) {
	ctx, storage := t.Context(), nodetest.Start(t, f.Copy(t, "folder"), nodetest.Config(t)).Storage
	snap, err := storage.Snapshots.Pin(ctx, schema.DefaultTenant)
	stored.Must(t, err)
	defer snap.Release()
	tables, err := snap.Tables(ctx)
	stored.Must(t, err)
	found := map[string]bool{}
	for _, table := range tables {
		fragments, err := snap.Fragments(ctx, table, schema.Everything())
		stored.Must(t, err)
		readers, err := storage.OpenAll(ctx, fragments)
		stored.Must(t, err)
		for i, one := range fragments {
			if found[fmt.Sprint("stage ", one.Stage)], found[fmt.Sprint("inline ", one.Inline)] = true, true; one.Delta != nil {
				found[fmt.Sprint("role ", one.Delta.Role)] = true
			}
			reports, err := fragment.Inspect(ctx, readers[i])
			stored.Must(t, err)
			for _, r := range reports {
				if found[fmt.Sprintf("layout %d", r.Layout)] = true; r.FilterSize > 0 {
					found["filter of "+r.Name] = true
				}
				for _, name := range r.Encodings {
					found[name] = true
				}
			}
		}
	}
	wanted := []string{"inline true", "inline false", "filter of message", "filter of " + schema.TraceField}
	for stage := catalog.Fresh; stage <= catalog.Compact; stage++ {
		wanted = append(wanted, fmt.Sprint("stage ", stage))
	}
	for role := catalog.Only; role <= catalog.Cumulative; role++ {
		wanted = append(wanted, fmt.Sprint("role ", role))
	}
	for layout := fragment.Plain; layout <= fragment.Bucket; layout++ {
		wanted = append(wanted, fmt.Sprintf("layout %d", layout))
	}
	for id := range 256 {
		if name := encoding.ID(id).String(); name != fmt.Sprint("encoding ", id) {
			wanted = append(wanted, name)
		}
	}
	for _, kind := range wanted {
		if !found[kind] {
			t.Errorf("no stored fragment has %s", kind)
		}
	}
}
