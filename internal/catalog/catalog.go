// Package catalog defines the ordered log of each tenant, and what is built from it:
// tables, their fragments, receipts and leases. Each back end is a sub-package, and
// all of them pass the suite in catalogtest.
//
// These hold for every back end:
//
//   - A commit is all or nothing, and durable before it is reported. Versions have no gaps.
//   - Repeating a commit, by its ID, changes nothing and gives the first outcome.
//   - Rows are added, and a definition is replaced, only while the definition that they were made for stands.
//   - What a version shows stays the same until Collect is told that no one reads it. From then on, reading it is an error.
//   - A fragment whose upload began before the tenant's fence is never committed. So a
//     stored object from before the fence that the catalog does not know can be deleted.
//   - Leases and expiry go by the catalog's clock alone.
package catalog

import (
	"context"
	"iter"
	"time"

	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/store/regions"
)

// A Catalog is safe for concurrent use. A tenant exists from its first commit.
type Catalog interface {
	Registry
	Copies

	// Commit applies commits in order, in one transaction. One whose precondition fails has
	// an Outcome of the kind Conflict, and does not hinder the rest; nor does one that adds
	// data for which there is no room, whose Outcome is a fault.DiskFull. After an error it is
	// unknown whether they were applied, and it is safe to try again.
	Commit(ctx context.Context, commits ...*Commit) ([]Outcome, error)

	// Confirm waits until all that has been read in a generation is as durable as a commit that was reported. One that failed may be shown before it is.
	Confirm(ctx context.Context, generation int64) error

	// Tenants lists the tenants.
	Tenants(ctx context.Context) ([]string, error)
	// Head returns where a tenant's log stands.
	Head(ctx context.Context, tenant string) (Head, error)
	// Heads returns that of every tenant.
	Heads(ctx context.Context) (map[string]Head, error)
	// Log lists, oldest first, the entries up to a version that are still kept.
	Log(ctx context.Context, tenant string, version int64) ([]Entry, error)
	// Holds reports whether a tenant has reached a version, and, if the log still has that, by the commit with an ID.
	Holds(ctx context.Context, tenant string, version int64, id string) (bool, error)
	// Generation returns that of the latest Head, or a later one. It does no I/O.
	Generation() int64
	// Tables lists, by name, the tables that exist at a version, with the definitions and states that they had then.
	Tables(ctx context.Context, tenant string, version int64) ([]Table, error)
	// Fields returns a table's fields as they are now, which covers every earlier version.
	Fields(ctx context.Context, tenant string, table int64) (*schema.Fields, error)
	// Counts returns what a table's rules have done so far.
	Counts(ctx context.Context, tenant string, table int64) ([]Count, error)
	// Fragments lists, oldest commit first, the fragments that a table has at a version and that overlap a time range.
	// More than MaxListing of them are an error of the kind Exhausted.
	Fragments(ctx context.Context, tenant string, table, version int64, times schema.Range) ([]*Fragment, error)
	// FragmentsSince is Fragments for those that have rows of the version low or a later one. The others cost it nothing.
	FragmentsSince(ctx context.Context, tenant string, table, version, low int64) ([]*Fragment, error)
	// Named is Fragments for those that have some names.
	Named(ctx context.Context, tenant string, table, version int64, names []string) ([]*Fragment, error)
	// Page is Fragments for those among the next limit of the tenant's, by name. It also returns the last of those names, or "" if there are none.
	Page(ctx context.Context, tenant string, table, version int64, after string, limit int) (_ []*Fragment, last string, _ error)
	// Difference returns what a table has gained and lost after the version from, up to the version to; or nil if the log no longer tells.
	Difference(ctx context.Context, tenant string, table, from, to int64) (*Difference, error)
	// Unsettled lists, oldest commit first, up to limit of the fragments that a table has at a version and that are not Compact. The others cost it nothing.
	Unsettled(ctx context.Context, tenant string, table, version int64, limit int) ([]*Fragment, error)
	// Inline returns the bytes of a fragment that is kept in the catalog.
	Inline(ctx context.Context, name string) ([]byte, error)
	// Inlines is Inline for many, by name. It leaves out those that it lacks.
	Inlines(ctx context.Context, names []string) (map[string][]byte, error)
	// Receipt returns the unexpired receipt under a key, or nil. It needs no Confirm, nor does LastKey.
	Receipt(ctx context.Context, tenant, table, key string) (*Receipt, error)
	// LastKey returns the greatest unexpired receipt key that has a prefix, or "".
	LastKey(ctx context.Context, tenant, table, prefix string) (string, error)

	// Offsets lists how far a tenant has read each partition.
	Offsets(ctx context.Context, tenant string) ([]Offset, error)

	// Acquire takes a lease that is free or has expired, or extends the
	// holder's own. It reports whether the lease is now held for the term.
	Acquire(ctx context.Context, lease Lease, term time.Duration) (bool, error)
	// Release gives up a lease, if it is held.
	Release(ctx context.Context, lease Lease) error
	// Leases lists, by job, the leases that have not expired.
	Leases(ctx context.Context, tenant string) ([]Held, error)

	// NextEpoch starts a new upload epoch.
	NextEpoch(ctx context.Context, tenant string) error
	// Fence refuses from now on the fragments whose upload began before an epoch.
	Fence(ctx context.Context, tenant string, epoch int64) error
	// Unknown returns those of the names that are not fragments of any version that can still be read.
	Unknown(ctx context.Context, names []string) ([]string, error)
	// Collect forgets what only versions before oldest can see, with expired receipts and old log
	// entries. It returns the names of the forgotten fragments that are in the store.
	Collect(ctx context.Context, tenant string, oldest int64) ([]string, error)
	// Shrink gives the catalog's unused space back, and leaves no copy of what Collect has forgotten.
	Shrink(ctx context.Context) error
	// Check looks for what is wrong within the catalog as it is now: in its own storage, and between a tenant's totals and fragments.
	Check(ctx context.Context, tenant string) ([]Flaw, error)

	// Garbage returns the bytes of the fragments that Collect would forget, given oldest.
	Garbage(ctx context.Context, tenant string, oldest int64) (int64, error)

	// Export gives a tenant as it is at one moment, at its latest version, while commits go on. It leaves out the log,
	// leases, and what only earlier versions have. A pin taken before the call keeps the fragments that it names.
	Export(ctx context.Context, tenant string) Records
	// Import creates a tenant from what Export gave, all or nothing. It is a Conflict if the tenant exists. The tenant gets
	// a new Incarnation, and is fenced at an epoch after both the export's and the one given, so no earlier upload can commit.
	Import(ctx context.Context, records Records, epoch int64) error

	// Close releases the catalog.
	Close() error
}

// Records are a tenant's catalog, one at a time. Nothing follows an error.
type Records = iter.Seq2[*Record, error]

// A log keeps an entry for LogRetention, or if LogLength later ones have come, for MinLogRetention. That is how long a commit can be repeated safely.
const (
	LogRetention    = time.Hour
	MinLogRetention = time.Minute
	LogLength       = 100
)

// MaxListing keeps a listing to about 400 MB.
const MaxListing = 1_000_000

// A Difference is how the fragments of a table at one version differ from those at an earlier one.
type Difference struct {
	Added   []*Fragment     // oldest commit first
	Removed map[string]bool // by name; it may have some that neither version has
}

// Head is where a tenant's log stands.
type Head struct {
	Version int64
	Epoch   int64 // for uploads that begin now
	// Incarnation is random, and "" until the tenant exists. A restore changes it, since
	// the versions and table ids after the restored one then come to mean other things.
	Incarnation string
	// LastCommit is the ID of the commit that made the version, or "" after a restore.
	LastCommit string
	// Generation changes when the catalog comes from a server that has been started or promoted anew, and so may have lost commits.
	Generation int64
	// InlineSize is the bytes of the inline fragments of all tenants.
	InlineSize int64
	Now        time.Time
}

// A Table is a table's definition, and its latest totals.
type Table struct {
	schema.Table
	Changed       int64 // the last version that changed it
	FieldsChanged int64 // the last version that changed its fields
	Rows, Size    int64
	Fragments     int
	Backlog       int // how many of the fragments are Fresh
	Authors       Authors
	Used          Use // on the last day that had any
}

// Stage says how far compaction has taken a fragment. The numbers are stored.
type Stage uint8

// The stages.
const (
	Fresh   Stage = 0 // as the writer made it
	Merged  Stage = 1 // rewritten with cheap encodings, to be rewritten again
	Compact Stage = 2 // rewritten with the best encodings
)

// A Fragment is the catalog's record of one. It is immutable once committed.
type Fragment struct {
	Name string // see NewName
	fragment.Summary
	Stage  Stage
	Delta  *Delta // if its table is an aggregate one
	Inline bool
	// Regions held it, unless it is inline, when this was read. Others may since have got it.
	Regions regions.Set
	Data    []byte    // the bytes of an inline fragment, only until it is committed
	Added   time.Time // set by the catalog
}

// A Commit is one entry of a tenant's log.
type Commit struct {
	ID      string // random
	Tenant  string
	Changes []Change
	Lease   *Lease // if set, it must still be held
	// Offsets are those of the records that the changes were made from.
	Offsets []Advance
}

// A Change is what a commit does to one table.
type Change struct {
	// The table with this id must exist. If the id is 0, the table is found by name, and created if need be.
	TableID   int64
	TableName string
	// Defined must be the table's, if the change adds Fresh fragments or has Define, State or Counts. Appends leave it as it is,
	// so they never conflict. It is 0 for a table that does not exist yet, and may be ThisCommit.
	Defined int64
	// Depends asks for that check of any other change.
	Depends bool
	// Since, unless it is 0, is a version after which nothing may have changed the table.
	Since int64
	// Check is set by a change that adds ids.
	Check *Check
	// Define gives the table a definition. With no id and a Defined of 0 it creates the table, whose name must be free.
	Define *schema.Definition
	// State replaces the table's state, whose Stated must be this one.
	State  *schema.State
	Stated int64

	Add      []*Fragment // Fresh ones take the commit's version
	Remove   []string    // all must be fragments of the table, once those of Add are
	Fields   *schema.Sighting
	Receipts []Receipt // no key may have one already
	SortBy   []string  // recorded, if the table has none
	Drop     bool      // also forgets the table's receipts, and drops the tables of its excluded events and its ids

	// Counts are added to the table's. Those of a rule go when a definition lacks it.
	Counts []Count
	// Used is added to the table's, where its day is still the catalog's.
	Used []Use
	// Quota, if it is set, must have room for Used.
	Quota schema.Quota
}

// ThisCommit is the Defined of a table that an earlier change of the same commit has defined.
const ThisCommit = -1

// An Entry is what the log keeps of a commit.
type Entry struct {
	Version int64
	ID      string
	At      time.Time
	Changes []byte // JSON
}

// Outcome is the version that a commit made, or why it made none.
type Outcome struct {
	Version int64
	Err     error
}

// A Receipt remembers the reply to a write that had an idempotency key.
type Receipt struct {
	Key     string
	Digest  []byte // of the request
	Reply   []byte
	Keep    time.Duration // on its way in
	Version int64         // set by the catalog
	// Series, on its way in, may be a prefix of the key. The receipt before it under that prefix then lasts no longer than SupersededTime.
	Series string
}

// SupersededTime is long enough for a copy of a request that is still on its way when its successor commits.
const SupersededTime = 10 * time.Minute

// A Lease is the right to do one job.
type Lease struct {
	Tenant, Job string
	Holder      string // random, and new each time the job starts
}

// Held is a lease, and when it ends.
type Held struct {
	Lease
	Expires time.Time
}
