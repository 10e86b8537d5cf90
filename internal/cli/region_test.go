package cli_test

import (
	"os"
	"strings"
	"testing"

	"github.com/varve-db/varve/internal/node/nodetest"
)

func TestTheOnlyRegionThatIsWellIsNotRemoved(t *testing.T) {
	dir, west, config := t.TempDir(), t.TempDir(), nodetest.Config(t)
	config.InlineSize, config.Region, config.MinRegions, config.Store, config.RegionStore = 0, "east", 2, t.TempDir(), []string{"west=" + west}
	s := nodetest.Start(t, dir, config)
	s.Send("t", "{}")
	s.Stop()
	if err := os.RemoveAll(west); err != nil {
		t.Fatal(err)
	}
	data := "--data=" + dir
	listed := run(t, "region", data, "list")
	listed.says(0, "west is away: this machine has no folder")
	if got := strings.Join(strings.Fields(listed.out), " "); !strings.Contains(got, "east up") || !strings.Contains(got, "west away") {
		t.Errorf("the list is\n%s", listed.out)
	}
	run(t, "region", data, "drain", "east").prints("")
	run(t, "region", data, "remove", "east").says(1, "no other region that can be reached from here has 1 fragment")
	run(t, "region", data, "resume", "east").prints("")
	run(t, "region", data, "remove", "west").prints("")
}
