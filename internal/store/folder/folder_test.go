package folder

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/varve-db/varve/internal/store/storetest"
)

func open(t *testing.T) *Store {
	s, err := Open(filepath.Join(t.TempDir(), "not", "yet", "there"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func TestContract(t *testing.T) { storetest.Run(t, open(t)) }

func TestNamesStayInside(t *testing.T) {
	if open(t).Put(t.Context(), "../outside", nil) == nil {
		t.Error("an object was put outside the store")
	}
}

func TestReadsMoreFilesThanItKeepsOpen(t *testing.T) {
	s := open(t)
	for i := range 2 * maxOpen {
		if err := os.WriteFile(filepath.Join(s.root, fmt.Sprint(i)), []byte{byte(i)}, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var readers sync.WaitGroup
	for start := range 4 {
		readers.Go(func() {
			got := make([]byte, 1)
			for n := range 4 * maxOpen {
				if i := (n + start*301) % (2 * maxOpen); s.ReadAt(t.Context(), fmt.Sprint(i), got, 0) != nil || got[0] != byte(i) {
					t.Errorf("file %d was not read", i)
				}
			}
		})
	}
	if readers.Wait(); len(s.open) > maxOpen {
		t.Errorf("%d files are open", len(s.open))
	}
}
