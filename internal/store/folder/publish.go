package folder

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/varve-db/varve/internal/store"
)

// unfinished follows the name of a file that is being published.
const unfinished = ".part-"

// Publish writes the file under a hidden name, which readers of Parquet pass over, and then renames it.
func (s *Store) Publish(ctx context.Context, name string, data []byte) error {
	file, err := s.path(name)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	dir, hidden := filepath.Dir(file), "."+filepath.Base(file)+unfinished
	s.folders.Delete(dir) // the owner of published files may remove their folders
	for _, leftover := range s.leftoversIn(dir) {
		if strings.HasPrefix(leftover, hidden) {
			_ = os.Remove(filepath.Join(dir, leftover)) // what a crash left does no harm if it stays
		}
	}
	partial := filepath.Join(dir, hidden+rand.Text())
	if err = s.write(partial, data); err == nil {
		err = os.Rename(partial, file)
	}
	if err == nil {
		err = Sync(dir)
	}
	if err != nil {
		_ = os.Remove(partial) // if it is still there
		return unwritable(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forget(name)
	return nil
}

// leftoversIn reads a folder only once, since replication publishes every fragment of a tenant in one.
func (s *Store) leftoversIn(dir string) (names []string) {
	if known, ok := s.leftovers.Load(dir); ok {
		return known.([]string)
	}
	entries, _ := os.ReadDir(dir) // if it cannot be read, writing says why
	for _, entry := range entries {
		if strings.Contains(entry.Name(), unfinished) {
			names = append(names, entry.Name())
		}
	}
	s.leftovers.Store(dir, names)
	return names
}

// Size implements store.Store.
func (s *Store) Size(ctx context.Context, name string) (int64, error) {
	file, err := s.path(name)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return 0, err
	}
	info, err := os.Stat(file)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, store.Missing(name)
	} else if err != nil {
		return 0, err
	}
	return info.Size(), nil
}
