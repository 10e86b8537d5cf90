package store

import (
	"context"
	"path"
	"strings"
)

// Within returns a folder of a store as a store of its own. Closing that leaves the other open.
func Within(s Store, folder string) Store { return within{s, folder + "/"} }

type within struct {
	Store
	prefix string
}

func (w within) Put(ctx context.Context, name string, data []byte) error {
	return w.Store.Put(ctx, w.prefix+name, data)
}

func (w within) Publish(ctx context.Context, name string, data []byte) error {
	return w.Store.Publish(ctx, w.prefix+name, data)
}

func (w within) Size(ctx context.Context, name string) (int64, error) {
	return w.Store.Size(ctx, w.prefix+name)
}

func (w within) ReadAt(ctx context.Context, name string, dst []byte, offset int64) error {
	return w.Store.ReadAt(ctx, w.prefix+name, dst, offset)
}

func (w within) ReadWhole(ctx context.Context, name string, dst []byte) error {
	return w.Store.ReadWhole(ctx, w.prefix+name, dst)
}

func (w within) Delete(ctx context.Context, name string) error {
	return w.Store.Delete(ctx, w.prefix+name)
}

func (w within) List(ctx context.Context, folder string, visit func(name string) error) error {
	if folder == Top {
		folder = path.Dir(w.prefix)
	} else {
		folder = w.prefix + folder
	}
	return w.Store.List(ctx, folder, func(name string) error { return visit(strings.TrimPrefix(name, w.prefix)) })
}

func (within) Close() error { return nil }
