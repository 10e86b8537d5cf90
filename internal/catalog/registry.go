package catalog

import (
	"context"
	"time"
)

// A Registry keeps the small records that are outside every tenant's log, and have no history: tokens and nodes, for example.
type Registry interface {
	// Register stores a record, and returns its new revision. Unless the record's own is AnyRevision, that must be the
	// stored one's, or 0 if there is none; otherwise it is a Conflict. With a term other than 0 the record expires after that.
	Register(ctx context.Context, r Registration, term time.Duration) (revision int64, err error)
	// Unregister removes a record. It is no error if there is none.
	Unregister(ctx context.Context, kind, name string) error
	// Registered lists, by name, the unexpired records of a kind whose names have a prefix.
	Registered(ctx context.Context, kind, prefix string) ([]Registration, error)
}

// A Registration is one record of a Registry.
type Registration struct {
	Kind, Name string
	Value      []byte // JSON, whose form belongs to the package that owns the kind
	Revision   int64  // differs from every earlier one of this name
}

// AnyRevision replaces whatever is stored.
const AnyRevision = -1
