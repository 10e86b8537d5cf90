package catalog

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/varve-db/varve/internal/schema"
)

// Snapshots pins versions for the queries, jobs and uploads of one node, so that collection
// stays behind them, and remembers what it has read from the catalog while that stays true.
type Snapshots struct {
	Stats SnapshotStats

	catalog Catalog
	shared  atomic.Pointer[sharing] // see Share

	mu      sync.Mutex
	tenants map[string]*tenantState
	listed  int // about how many fragments the views have
}

// SnapshotStats count what has gone wrong with the catalog.
type SnapshotStats struct {
	Losses atomic.Int64 // times that a tenant was found without a commit that this node had seen
	Stale  atomic.Int64 // snapshots that were given while the catalog was out of reach
}

type tenantState struct {
	seen   Head      // the latest
	seenAt time.Time // when the catalog last gave a head
	acked  mark      // the latest commit of this node's
	pins   map[*Snapshot]Head
	losses int64
	wake   chan struct{} // if set, is closed when there may be a new version
	told   bool          // of a commit, since the last Pin began

	view    *view
	standby *view // see PinOrLast
}

// NewSnapshots returns a Snapshots with nothing pinned.
func NewSnapshots(c Catalog) *Snapshots {
	return &Snapshots{catalog: c, tenants: map[string]*tenantState{}}
}

func (s *Snapshots) locked(use func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use()
}

// stateOf needs the lock.
func (s *Snapshots) stateOf(tenant string) *tenantState {
	if s.tenants[tenant] == nil {
		s.tenants[tenant] = &tenantState{pins: map[*Snapshot]Head{}, view: newView()}
	}
	return s.tenants[tenant]
}

func (s *Snapshots) log() *slog.Logger {
	if shared := s.shared.Load(); shared != nil {
		return shared.Log
	}
	return slog.New(slog.DiscardHandler)
}

// A Snapshot is one version of a tenant. What it returns is shared, and must not be changed.
type Snapshot struct {
	Head
	Tenant string
	// Age, unless it is 0, says that the catalog is out of reach, and how long ago this was the latest version.
	Age time.Duration
	// Losses is how often this node has found the tenant's latest commits lost. Their versions have then been given out again.
	Losses int64

	owner   *Snapshots
	state   *tenantState
	view    *view
	recent  *[]Table // see PinRecent
	queried bool     // whether it is from PinOrLast

	// A snapshot that With made shows base under overlay.
	base    *Snapshot
	overlay Overlay
}

// An Overlay is changes that have not been committed. It must not change what it is given.
type Overlay interface {
	// Tables returns the tables as the changes leave them. A new one has a negative id.
	Tables(committed []Table) []Table
	Fields(table Table, committed *schema.Fields) *schema.Fields
	// Fragments returns at least those of the table's that overlap a time range.
	Fragments(ctx context.Context, table Table, times schema.Range) ([]*Fragment, error)
}

// With returns the snapshot as some changes would leave it. The two share one pin.
func (s *Snapshot) With(overlay Overlay) *Snapshot {
	with := *s
	with.base, with.overlay = s, overlay
	return &with
}

// Pin returns the tenant's latest version, which stays readable until Release.
func (s *Snapshots) Pin(ctx context.Context, tenant string) (*Snapshot, error) {
	snap := &Snapshot{Tenant: tenant, owner: s}
	for {
		// The pin goes in first, at a head no later than the one about to be read, so no collection can pass it.
		var before known
		s.locked(func() {
			snap.state = s.stateOf(tenant)
			snap.state.told = false
			before, snap.state.pins[snap] = snap.state.known(), snap.state.seen
		})
		var err error
		var current bool
		if snap.Head, err = s.catalog.Head(ctx, tenant); err == nil {
			current, err = s.reconcile(ctx, tenant, before, snap.Head)
		}
		if err != nil {
			snap.Release()
			return nil, err
		} else if current {
			s.locked(func() { snap.state.pins[snap] = snap.Head })
			snap.view, snap.Losses = before.view, before.losses
			return snap, nil
		}
	}
}

// Oldest returns the earliest version and epoch that anything uses, or can come to use: on this node, and after Share on any.
func (s *Snapshots) Oldest(ctx context.Context, tenant string) (Head, error) {
	snap, err := s.Pin(ctx, tenant)
	if err != nil {
		return Head{}, err
	}
	defer snap.Release()
	oldest := snap.Head
	s.locked(func() {
		floor := snap.state.floor()
		if shared := s.shared.Load(); shared != nil {
			floor = floor.lower(shared.floorOf(tenant, snap.Head))
		}
		oldest.Version, oldest.Epoch = floor.Version, floor.Epoch
	})
	return oldest, nil
}

// Again returns the same version under a pin of its own.
func (s *Snapshot) Again() *Snapshot {
	again := *s
	again.base, again.overlay = nil, nil
	s.owner.locked(func() { s.state.pins[&again] = s.Head })
	return &again
}

// Release ends the pin.
func (s *Snapshot) Release() {
	s.owner.locked(func() { delete(s.state.pins, cmp.Or(s.base, s)) })
}

// Await returns when the tenant may have a version after some one, as far as this node hears of it, or when ctx ends.
func (s *Snapshots) Await(ctx context.Context, tenant string, after int64) {
	var wake chan struct{}
	s.locked(func() {
		if state := s.stateOf(tenant); max(state.seen.Version, state.acked.version) <= after && !state.told {
			if state.wake == nil {
				state.wake = make(chan struct{})
			}
			wake = state.wake
		}
	})
	if wake != nil {
		select {
		case <-wake:
		case <-ctx.Done():
		}
	}
}

// tell takes news of another node's commit.
func (s *Snapshots) tell(tenant string) {
	s.locked(func() {
		if state := s.tenants[tenant]; state != nil {
			state.told = true
			state.wakeUp()
		}
	})
}

func (t *tenantState) wakeUp() {
	if t.wake != nil {
		close(t.wake)
		t.wake = nil
	}
}
