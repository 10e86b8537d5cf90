// Package folder is a store in a local folder.
package folder

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/store"
)

// maxOpen is how many files are kept open between reads.
const maxOpen = 512

// Store keeps each object as a file.
type Store struct {
	// Headroom, if it is set before the first Put, must admit each object.
	Headroom *budget.Headroom

	root string
	sync func(*os.File) error

	mu      sync.RWMutex
	open    map[string]*os.File
	folders sync.Map // those known to be durable
	// leftovers has, by folder, the unfinished files that were there when Publish first came to it.
	leftovers sync.Map
}

// Open returns the store in the folder root, which it makes if need be.
func Open(root string) (*Store, error) {
	if err := Make(root); err != nil {
		return nil, err
	}
	return &Store{root: root, sync: (*os.File).Sync, open: map[string]*os.File{}}, nil
}

// Make creates a folder and its parents, durably.
func Make(dir string) error {
	parent := filepath.Dir(filepath.Clean(dir))
	if _, err := os.Stat(parent); errors.Is(err, fs.ErrNotExist) {
		if err := Make(parent); err != nil {
			return err
		}
	}
	err := os.Mkdir(dir, 0o700)
	if existed := errors.Is(err, fs.ErrExist); err != nil && !existed {
		return err
	} else if err = Sync(parent); existed && errors.Is(err, fs.ErrPermission) {
		return nil // someone else made it, in a folder of theirs
	}
	return err
}

// Sync makes the entries of a folder durable.
func Sync(dir string) error { return syncFolder(dir, (*os.File).Sync) }

func syncFolder(dir string, sync func(*os.File) error) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(sync(f), f.Close())
}

func (s *Store) path(name string) (string, error) {
	if !filepath.IsLocal(name) {
		return "", fmt.Errorf("%q is not an object name", name)
	}
	return filepath.Join(s.root, name), nil
}

// Put writes the file in place: nothing refers to it until Put has returned.
func (s *Store) Put(ctx context.Context, name string, data []byte) error {
	file, err := s.path(name)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	if err := s.write(file, data); err != nil {
		return unwritable(err)
	}
	return nil
}

func unwritable(err error) error {
	if fault.IsDiskFull(err) {
		return fault.From(err)
	}
	return store.Unavailable("write to the store: "+reason(err), err)
}

// reason is what the system says of a failure, without the path.
func reason(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	return "it failed"
}

func (s *Store) write(file string, data []byte) error {
	done, err := s.Headroom.Admit(int64(len(data)))
	if err != nil {
		return err
	}
	defer done()
	dir := filepath.Dir(file)
	if _, made := s.folders.Load(dir); !made {
		if err := Make(dir); err != nil {
			return err
		}
		s.folders.Store(dir, nil)
	}
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err = f.Write(data); err == nil {
		err = s.sync(f)
	}
	if err = errors.Join(err, f.Close()); err != nil {
		_ = os.Remove(file) // frees a full disk; collection removes it otherwise
		return err
	}
	return syncFolder(dir, s.sync)
}

// ReadAt implements store.Store.
func (s *Store) ReadAt(ctx context.Context, name string, dst []byte, offset int64) error {
	for ctx.Err() == nil {
		f, err := s.file(name)
		if err == nil {
			_, err = f.ReadAt(dst, offset)
		}
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, io.EOF):
			return store.Missing(name)
		case !errors.Is(err, fs.ErrClosed): // or it made room for another file, and is opened again
			return unreadable(err)
		}
	}
	return ctx.Err()
}

// unreadable takes a disk that fails to give a file's bytes for damage to the file.
func unreadable(err error) error {
	if errors.Is(err, syscall.EIO) || errors.Is(err, syscall.EBADMSG) {
		return fault.Corruption("the disk cannot read it: %v", errors.Unwrap(err))
	} else if errors.As(err, new(*fs.PathError)) {
		return fmt.Errorf("read from the store: %s\n%w", reason(err), err)
	}
	return err
}

// ReadWhole implements store.Store.
func (s *Store) ReadWhole(ctx context.Context, name string, dst []byte) error {
	file, err := s.path(name)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	s.mu.Lock()
	s.forget(name) // what is open may have been deleted or replaced since
	s.mu.Unlock()
	f, err := os.Open(file)
	if errors.Is(err, fs.ErrNotExist) {
		return store.ErrAbsent
	} else if err != nil {
		return unreadable(err)
	}
	defer f.Close() //nolint:errcheck // it was only read
	if info, err := f.Stat(); err != nil {
		return unreadable(err)
	} else if info.Size() != int64(len(dst)) {
		return fault.Corruption("it has %d bytes, and should have %d", info.Size(), len(dst))
	}
	evict(f)
	_, err = io.ReadFull(f, dst)
	return unreadable(err)
}

func (s *Store) file(name string) (*os.File, error) {
	s.mu.RLock()
	f := s.open[name]
	s.mu.RUnlock()
	if f != nil {
		return f, nil
	}
	file, err := s.path(name)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if f = s.open[name]; f != nil {
		return f, nil
	}
	for other := range s.open {
		if len(s.open) < maxOpen {
			break
		}
		s.forget(other)
	}
	if f, err = os.Open(file); err == nil {
		s.open[name] = f
	}
	return f, err
}

// forget closes a file if it is open. The caller holds the lock.
func (s *Store) forget(name string) {
	if f := s.open[name]; f != nil {
		_ = f.Close() // it was only read
		delete(s.open, name)
	}
}

// Delete implements store.Store.
func (s *Store) Delete(ctx context.Context, name string) error {
	file, err := s.path(name)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	if err = os.Remove(file); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forget(name)
	return err
}

// List implements store.Store.
func (s *Store) List(ctx context.Context, folder string, visit func(name string) error) error {
	dir, err := s.path(folder)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if err := visit(path.Join(folder, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// Remote implements store.Store.
func (s *Store) Remote() bool { return false }

// Close implements store.Store.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name := range s.open {
		s.forget(name)
	}
	return nil
}
