package folder

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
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

func TestPublishRemovesWhatACrashLeftOfItsFile(t *testing.T) {
	s := open(t)
	for _, name := range []string{"f/.a" + unfinished + "x", "f/.b" + unfinished + "x"} {
		if err := s.Put(t.Context(), name, nil); err != nil {
			t.Fatal(err)
		}
	}
	for i, want := range []string{"[f/.b.part-x f/a]", "[f/a f/b]"} {
		if err := s.Publish(t.Context(), "f/"+"ab"[i:i+1], nil); err != nil || fmt.Sprint(storetest.Names(t, s, "f")) != want {
			t.Errorf("the folder has %v: %v", storetest.Names(t, s, "f"), err)
		}
	}
}

func TestThePathIsNotInAnErrorsFirstLine(t *testing.T) {
	s := open(t)
	if err := s.Put(t.Context(), "file", nil); err != nil {
		t.Fatal(err)
	}
	for _, err := range []error{s.Put(t.Context(), "file/a", nil), s.ReadAt(t.Context(), "file/a", make([]byte, 1), 0)} {
		if first, rest, _ := strings.Cut(fmt.Sprint(err), "\n"); !strings.HasSuffix(first, "the store: not a directory") || !strings.Contains(rest, s.root) {
			t.Errorf("got %q", err)
		}
	}
}
