package folder

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
)

func TestPutSyncsTheFileAndItsFolder(t *testing.T) {
	for failing := range 3 {
		root := t.TempDir()
		s, err := Open(root)
		if err != nil {
			t.Fatal(err)
		}
		file, synced := filepath.Join(root, "a", "b"), []string(nil)
		s.sync = func(f *os.File) error {
			if data, _ := os.ReadFile(file); string(data) != "data" {
				t.Errorf("%s is synced when the file holds %q", f.Name(), data)
			}
			if synced = append(synced, f.Name()); len(synced) == failing {
				return syscall.EIO
			}
			return nil
		}
		if err := s.Put(t.Context(), "a/b", []byte("data")); (err == nil) != (failing == 0) {
			t.Errorf("if sync %d fails, Put gives %v", failing, err)
		} else if want := []string{file, filepath.Dir(file)}; err == nil && !slices.Equal(synced, want) {
			t.Errorf("synced %q, want %q", synced, want)
		}
	}
}
