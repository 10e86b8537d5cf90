// Package store defines where fragments are kept. Each back end is a
// sub-package, and all of them pass the suite in storetest.
package store

import (
	"context"

	"github.com/varve-db/varve/internal/fault"
)

// A Store holds immutable objects under names of the form folder/file. It is safe for concurrent use.
type Store interface {
	// Put stores a new object, and returns once it is durable. After a failure or
	// a crash part of the object may be left, which List shows and Delete removes.
	// If there is no room for it, the error is a fault.DiskFull.
	Put(ctx context.Context, name string, data []byte) error
	// Publish is Put for an object that others read without being told of it. They see all of it or
	// none, also after a failure or a crash. It replaces an object that has the name, and may be repeated.
	Publish(ctx context.Context, name string, data []byte) error
	// Size returns an object's length. One that is missing gives an error of the kind Corrupt.
	Size(ctx context.Context, name string) (int64, error)
	// ReadAt fills dst from an offset of the object. An object that
	// is missing, or ends too soon, gives an error of the kind Corrupt.
	ReadAt(ctx context.Context, name string, dst []byte, offset int64) error
	// ReadWhole fills dst with the object as it is stored now, past anything that the store has kept
	// of it; later reads also see that. An object that is missing or of another size is Corrupt.
	ReadWhole(ctx context.Context, name string, dst []byte) error
	// Delete removes an object. It is no error if there is none.
	Delete(ctx context.Context, name string) error
	// List visits the name of each object, and each folder, directly in a folder, in no order.
	List(ctx context.Context, folder string, visit func(name string) error) error
	// Remote reports whether a request costs a round trip, so that it pays to make few, and many at once.
	Remote() bool
	// Close releases what the store holds open.
	Close() error
}

// Top is the folder that holds all the others, for List.
const Top = "."

// Missing is the error for an object that is not there, or is cut short.
func Missing(name string) error {
	return fault.Corruption("the object %s is missing from the store, or cut short", name)
}

// ErrAbsent is what ReadWhole gives for an object that is not there at all.
var ErrAbsent = fault.Corruption("it is missing from the store")

// Unavailable is the error for a store that fails for now. Tenants are told what has failed. The detail, which
// may have addresses and paths, is on a second line, which is logged and never sent to a client.
func Unavailable(what string, detail any) *fault.Error {
	return fault.Unavailable.New("store_unavailable", "%s\n%v", what, detail)
}
