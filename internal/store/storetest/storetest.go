// Package storetest holds the suite that every store passes, and a store that fails on demand.
package storetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/store"
)

// Names lists a folder of a store, in order.
func Names(t testing.TB, s store.Store, folder string) (names []string) {
	t.Helper()
	if err := s.List(t.Context(), folder, func(name string) error { names = append(names, name); return nil }); err != nil {
		t.Fatal(err)
	}
	slices.Sort(names)
	return names
}

// Run checks the contract of store.Store on an empty store.
func Run(t *testing.T, s store.Store) {
	ctx, part := t.Context(), make([]byte, 3)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	if names := Names(t, s, "a"); names != nil {
		t.Errorf("an empty store lists %v", names)
	}
	for _, name := range []string{"a/1", "a/2", "ab/1"} {
		must(s.Put(ctx, name, []byte("object "+name)))
	}
	if must(s.ReadAt(ctx, "a/2", part, 7)); string(part) != "a/2" {
		t.Errorf("read %q", part)
	}
	if err := s.ReadAt(ctx, "a/2", part, 8); !fault.Is(err, fault.Corrupt) {
		t.Errorf("a read past the end gave %v", err)
	}
	whole := make([]byte, len("object a/2"))
	if must(s.ReadWhole(ctx, "a/2", whole)); string(whole) != "object a/2" {
		t.Errorf("read %q", whole)
	}
	for _, size := range []int{len(whole) - 1, len(whole) + 1} {
		if err := s.ReadWhole(ctx, "a/2", make([]byte, size)); !fault.Is(err, fault.Corrupt) {
			t.Errorf("reading it as %d bytes gave %v", size, err)
		}
	}
	if err := s.ReadWhole(ctx, "a/3", whole); !errors.Is(err, store.ErrAbsent) {
		t.Errorf("reading an absent object gave %v", err)
	}
	must(s.Delete(ctx, "a/2"))
	must(s.Delete(ctx, "a/2"))
	if err := s.ReadAt(ctx, "a/2", part, 0); !fault.Is(err, fault.Corrupt) {
		t.Errorf("a read of a deleted object gave %v", err)
	}
	if names := Names(t, s, "a"); fmt.Sprint(names) != "[a/1]" {
		t.Errorf("listed %v", names)
	}
	for _, content := range []string{"first", "second"} {
		must(s.Publish(ctx, "b/c=1/d", []byte(content)))
		size, err := s.Size(ctx, "b/c=1/d")
		if must(s.ReadAt(ctx, "b/c=1/d", part, 0)); err != nil || size != int64(len(content)) || string(part) != content[:3] {
			t.Errorf("after publishing %s: read %q, of %d bytes, %v", content, part, size, err)
		}
	}
	if names := fmt.Sprint(Names(t, s, "b"), Names(t, s, "b/c=1")); names != "[b/c=1] [b/c=1/d]" {
		t.Errorf("listed %v", names)
	}
	if names := fmt.Sprint(Names(t, s, store.Top)); names != "[a ab b]" {
		t.Errorf("listed %v at the top", names)
	}
	must(s.Put(ctx, "a/empty", nil))
	must(s.ReadWhole(ctx, "a/empty", nil))
	for what, err := range map[string]error{"a byte": s.ReadAt(ctx, "a/empty", part[:1], 0), "all": s.ReadWhole(ctx, "a/empty", part)} {
		if !fault.Is(err, fault.Corrupt) || errors.Is(err, store.ErrAbsent) {
			t.Errorf("reading %s of an empty object gave %v", what, err)
		}
	}
	if err := s.Put(ctx, "../outside", part); err == nil {
		t.Error("a name led out of the store")
	}
	if _, err := s.Size(ctx, "a/2"); !fault.Is(err, fault.Corrupt) {
		t.Errorf("the size of a deleted object gave %v", err)
	}
	canceled, cancel := context.WithCancel(ctx)
	cancel()
	if err := s.ReadAt(canceled, "a/1", part, 0); !fault.Is(err, fault.Canceled) {
		t.Errorf("a canceled read gave %v", err)
	}
}

// Faulty is a store whose calls go through Around, which may fail before or after it makes the call.
type Faulty struct {
	store.Store
	Around func(operation string, call func() error) error
}

// Put implements store.Store.
func (f Faulty) Put(ctx context.Context, name string, data []byte) error {
	return f.Around("put", func() error { return f.Store.Put(ctx, name, data) })
}

// Publish implements store.Store.
func (f Faulty) Publish(ctx context.Context, name string, data []byte) error {
	return f.Around("publish", func() error { return f.Store.Publish(ctx, name, data) })
}

// ReadAt implements store.Store.
func (f Faulty) ReadAt(ctx context.Context, name string, dst []byte, offset int64) error {
	return f.Around("read", func() error { return f.Store.ReadAt(ctx, name, dst, offset) })
}

// ReadWhole implements store.Store.
func (f Faulty) ReadWhole(ctx context.Context, name string, dst []byte) error {
	return f.Around("read", func() error { return f.Store.ReadWhole(ctx, name, dst) })
}

// Delete implements store.Store.
func (f Faulty) Delete(ctx context.Context, name string) error {
	return f.Around("delete", func() error { return f.Store.Delete(ctx, name) })
}
