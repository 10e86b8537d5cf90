package backup_test

import (
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/varve-db/varve/internal/maintain/backup"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/store/storetest"
)

func TestTheBackupsOfALaterReleaseAreLeftAlone(t *testing.T) {
	s := start(t, t.TempDir())
	s.Send("t", many(1))
	dest, _ := openDest(t)
	const text = `{"tenants":{"of":"another form"},"format":2}`
	manifest := fmt.Appendf(nil, "%s\n%08x\n", text, crc32.Checksum([]byte(text), crc32.MakeTable(crc32.Castagnoli)))
	if err := dest.Publish(t.Context(), "_backups/1.manifest", manifest); err != nil {
		t.Fatal(err)
	}
	_, taking := take(t, s, dest, backup.Options{})
	_, pruning := backup.Prune(t.Context(), dest, 1)
	_, restoring := restore(t, dest, 0, t.TempDir(), backup.Options{})
	for _, err := range []error{taking, pruning, restoring} {
		if !strings.Contains(fmt.Sprint(err), "has format 2") {
			t.Errorf("got %v", err)
		}
	}
	kept := make([]byte, len(manifest))
	if err := dest.ReadWhole(t.Context(), "_backups/1.manifest", kept); err != nil || string(kept) != string(manifest) {
		t.Errorf("the manifest is now %q: %v", kept, err)
	}
	if names := storetest.Names(t, dest, "_backups"); len(names) != 1 {
		t.Errorf("the backups are now %v", names)
	}
}

func TestTheAdviceForANodeWithAStoreWorks(t *testing.T) {
	dir, config := t.TempDir(), nodetest.Config(t)
	config.Store = t.TempDir()
	s := nodetest.Start(t, dir, config)
	s.Send("t", many(1))
	s.Query("VACUUM")
	s.Stop()
	if err := os.WriteFile(filepath.Join(dir, node.CatalogFile), []byte(strings.Repeat("damaged ", 1000)), 0o600); err != nil {
		t.Fatal(err)
	} else if _, err := node.Open(t.Context(), dir, config); !strings.Contains(fmt.Sprint(err), "varve restore THIS_STORE --data NEW_FOLDER --store NEW_STORE") {
		t.Fatalf("got %v", err)
	}
	source := must(node.OpenBackups(t.Context(), config.Store, node.ToRead))
	defer source.Close() //nolint:errcheck // it is only read
	dir, config.Store = t.TempDir(), t.TempDir()
	must(node.Restore(t.Context(), source, must(backup.Choose(t.Context(), source, 0)), dir, config.Location, backup.Options{}))
	nodetest.Start(t, dir, config).Expect("SELECT count(*) FROM t", "[100]")
}
