package node_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/node/nodetest"
)

// The catalog takes 64 MiB of fragments from all tenants together, and the last quarter only of tiny ones.
func TestInlineFragmentsAreCappedInTotal(t *testing.T) {
	server := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	noise := make([]byte, 16<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for i, step := range []struct {
		held        int64
		tiny, large bool // whether each is then inline
	}{{47 << 20, true, true}, {48 << 20, true, false}, {63 << 20, true, false}, {64 << 20, false, false}} {
		head, err := server.Storage.Catalog.Head(t.Context(), "other")
		if err != nil {
			t.Fatal(err)
		}
		// Another tenant's fragment makes up the total. It only claims its size, and is never read.
		filler := &catalog.Fragment{Name: catalog.NewName("other", 0), Inline: true, Data: []byte("x")}
		filler.Size = step.held - head.InlineSize
		if _, err := server.Storage.Commit(t.Context(), &catalog.Commit{Tenant: "other", Changes: []catalog.Change{{TableName: "t", Add: []*catalog.Fragment{filler}}}}); err != nil {
			t.Fatal(err)
		}
		table := fmt.Sprint("t", i)
		server.Send(table, fmt.Sprintf(`{"noise":"%x"}`, noise))
		server.Send(table, `{"n":1}`)
		server.Expect("SELECT inline FROM varve.fragments WHERE table_name = '"+table+"' ORDER BY bytes", fmt.Sprintf("[%t]\n[%t]", step.tiny, step.large))
		server.Expect("SELECT count(noise), sum(n) FROM "+table, "[1,1]")
	}
}
