package simulation

import (
	"bytes"
	"context"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/varve-db/varve/internal/store"
)

// objects are the store's, by name.
type objects struct{ sync.Map }

func (o *objects) get(name string) ([]byte, bool) {
	data, found := o.Load(name)
	held, _ := data.([]byte)
	return held, found
}

func (o *objects) list(folder string) (names []string) {
	for name := range o.Range {
		if path.Dir(name.(string)) == folder {
			names = append(names, name.(string))
		}
	}
	slices.Sort(names)
	return names
}

// A faultyStore implements store.Store.
type faultyStore struct{ *link }

// Put leaves part of the object if it is cut short before its sync.
func (s faultyStore) Put(ctx context.Context, name string, data []byte) error {
	err := do(ctx, s.link, "write", func() error { s.objects.Store(name, bytes.Clone(data[:len(data)/2])); return nil })
	if err != nil {
		return err
	}
	return s.Publish(ctx, name, data)
}

func (s faultyStore) Publish(ctx context.Context, name string, data []byte) error {
	return do(ctx, s.link, "sync", func() error { s.objects.Store(name, bytes.Clone(data)); return nil })
}

func (s faultyStore) Size(ctx context.Context, name string) (int64, error) {
	return call(ctx, s.link, "size", func() (int64, error) {
		if data, found := s.objects.get(name); found {
			return int64(len(data)), nil
		}
		return 0, store.Missing(name)
	})
}

func (s faultyStore) ReadAt(ctx context.Context, name string, dst []byte, offset int64) error {
	err := do(ctx, s.link, "read", func() error {
		data, found := s.objects.get(name)
		if !found || offset+int64(len(dst)) > int64(len(data)) {
			return store.Missing(name)
		}
		copy(dst, data[offset:])
		return nil
	})
	if dice := s.dice("flip"); err == nil && len(dst) > 0 && s.strikes(dice, s.rates.flip) {
		dst[dice.IntN(len(dst))] ^= 1 << dice.IntN(8)
		s.excused.Store(time.Now().UnixNano())
	}
	return err
}

func (s faultyStore) ReadWhole(ctx context.Context, name string, dst []byte) error {
	if data, found := s.objects.get(name); !found {
		return store.ErrAbsent
	} else if len(data) != len(dst) {
		return store.Missing(name)
	}
	return s.ReadAt(ctx, name, dst, 0)
}

func (s faultyStore) Delete(ctx context.Context, name string) error {
	return do(ctx, s.link, "delete", func() error { s.objects.Delete(name); return nil })
}

func (s faultyStore) List(ctx context.Context, folder string, visit func(name string) error) error {
	names, err := call(ctx, s.link, "list", func() ([]string, error) { return s.objects.list(folder), nil })
	for i := 0; i < len(names) && err == nil; i++ {
		err = visit(names[i])
	}
	return err
}

func (s faultyStore) Remote() bool { return s.seed%2 == 0 }
func (faultyStore) Close() error   { return nil }
