package catalog

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/varve-db/varve/internal/schema"
)

// Snapshots pins versions for the queries, jobs and uploads of one node, so that collection
// stays behind them, and remembers what it has read from the catalog while that stays true.
type Snapshots struct {
	catalog Catalog

	mu      sync.Mutex
	tenants map[string]*tenantState
}

type tenantState struct {
	seen     Head // the latest
	pins     map[*Snapshot]Head
	tables   []Table // at tablesAt
	tablesAt int64
	listings map[int64]listing
	fields   map[int64]fieldsAt
}

func newTenantState() *tenantState {
	return &tenantState{pins: map[*Snapshot]Head{}, listings: map[int64]listing{}, fields: map[int64]fieldsAt{}}
}

// A listing is a table's fragments in a time range, true from the table's last change up to a version.
type listing struct {
	version   int64
	times     schema.Range
	fragments []*Fragment
}

type fieldsAt struct {
	changed int64
	fields  *schema.Fields
}

// NewSnapshots returns a Snapshots with nothing pinned.
func NewSnapshots(c Catalog) *Snapshots {
	return &Snapshots{catalog: c, tenants: map[string]*tenantState{}}
}

// A Snapshot is one version of a tenant. What it returns is shared, and must not be changed.
type Snapshot struct {
	Head
	Tenant string

	owner *Snapshots
	state *tenantState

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
	return &Snapshot{Head: s.Head, Tenant: s.Tenant, owner: s.owner, state: s.state, base: s, overlay: overlay}
}

// Pin returns the tenant's latest version, which stays readable until Release.
func (s *Snapshots) Pin(ctx context.Context, tenant string) (*Snapshot, error) {
	// The pin goes in first, at a head no later than the one about to be read, so no collection can pass it.
	s.mu.Lock()
	state := s.tenants[tenant]
	if state == nil {
		state = newTenantState()
		s.tenants[tenant] = state
	}
	snap := &Snapshot{Tenant: tenant, owner: s, state: state}
	state.pins[snap] = state.seen
	s.mu.Unlock()

	var err error
	if snap.Head, err = s.catalog.Head(ctx, tenant); err != nil {
		snap.Release()
		return nil, err
	}
	s.mu.Lock()
	known := cmp.Or(state.seen.Incarnation, snap.Incarnation)
	if snap.Incarnation != "" && snap.Incarnation != known { // restored, so nothing that was remembered holds
		if s.tenants[tenant] == state {
			delete(s.tenants, tenant)
		}
		s.mu.Unlock()
		return s.Pin(ctx, tenant)
	}
	defer s.mu.Unlock()
	state.pins[snap] = snap.Head
	state.seen = Head{Version: max(state.seen.Version, snap.Version), Epoch: max(state.seen.Epoch, snap.Epoch), Incarnation: known}
	return snap, nil
}

// Oldest returns the earliest version and epoch that anything on this node uses, or can come to use.
func (s *Snapshots) Oldest(ctx context.Context, tenant string) (Head, error) {
	snap, err := s.Pin(ctx, tenant)
	if err != nil {
		return Head{}, err
	}
	defer snap.Release()
	s.mu.Lock()
	defer s.mu.Unlock()
	oldest := snap.Head
	for _, pin := range snap.state.pins {
		oldest.Version, oldest.Epoch = min(oldest.Version, pin.Version), min(oldest.Epoch, pin.Epoch)
	}
	return oldest, nil
}

// Again returns the same version under a pin of its own.
func (s *Snapshot) Again() *Snapshot {
	again := &Snapshot{Head: s.Head, Tenant: s.Tenant, owner: s.owner, state: s.state}
	s.locked(func(state *tenantState) { state.pins[again] = s.Head })
	return again
}

// Release ends the pin.
func (s *Snapshot) Release() {
	s.locked(func(state *tenantState) { delete(state.pins, cmp.Or(s.base, s)) })
}

func (s *Snapshot) locked(use func(*tenantState)) {
	s.owner.mu.Lock()
	defer s.owner.mu.Unlock()
	use(s.state)
}

// Tables lists the tables by name.
func (s *Snapshot) Tables(ctx context.Context) (tables []Table, err error) {
	if s.base != nil {
		tables, err = s.base.Tables(ctx)
		return s.overlay.Tables(tables), err
	}
	var known bool
	if s.locked(func(state *tenantState) { tables, known = state.tables, state.tablesAt == s.Version }); known {
		return tables, nil
	}
	if tables, err = s.owner.catalog.Tables(ctx, s.Tenant, s.Version); err != nil {
		return nil, err
	}
	s.locked(func(state *tenantState) {
		if s.Version < state.tablesAt {
			return
		}
		for _, old := range state.tables {
			if _, found := Find(tables, old.Name, old.ID); !found {
				delete(state.listings, old.ID)
				delete(state.fields, old.ID)
			}
		}
		state.tables, state.tablesAt = tables, s.Version
	})
	return tables, nil
}

// Find returns the table with a name from a list that Tables gave. An id other than 0 must be the table's.
func Find(tables []Table, name string, id int64) (Table, bool) {
	i, found := slices.BinarySearchFunc(tables, name, func(t Table, name string) int { return strings.Compare(t.Name, name) })
	if !found || id != 0 && tables[i].ID != id {
		return Table{}, false
	}
	return tables[i], true
}

// Fields returns the fields of one of the snapshot's tables.
func (s *Snapshot) Fields(ctx context.Context, table Table) (*schema.Fields, error) {
	if table.Kind() != schema.Events && table.Kind() != schema.Materialized {
		return new(schema.Fields), nil
	} else if s.base != nil {
		fields, err := new(schema.Fields), error(nil)
		if table.ID > 0 {
			if fields, err = s.base.Fields(ctx, table); err != nil {
				return nil, err
			}
		}
		return s.overlay.Fields(table, fields), nil
	}
	var known fieldsAt
	if s.locked(func(state *tenantState) { known = state.fields[table.ID] }); known.fields != nil && known.changed >= table.FieldsChanged {
		return known.fields, nil
	}
	fields, err := s.owner.catalog.Fields(ctx, s.Tenant, table.ID)
	if err == nil {
		s.locked(func(state *tenantState) { state.fields[table.ID] = fieldsAt{table.FieldsChanged, fields} })
	}
	return fields, err
}

// Fragments lists the fragments of one of the snapshot's tables that overlap a time range.
func (s *Snapshot) Fragments(ctx context.Context, table Table, times schema.Range) ([]*Fragment, error) {
	if s.base != nil {
		fragments, err := s.overlay.Fragments(ctx, table, times)
		return overlapping(fragments, times), err
	}
	var known listing
	s.locked(func(state *tenantState) { known = state.listings[table.ID] })
	if table.Changed > known.version || known.version > s.Version || !known.times.Covers(times) {
		fragments, err := s.owner.catalog.Fragments(ctx, s.Tenant, table.ID, s.Version, times)
		if err != nil {
			return nil, err
		}
		known = listing{s.Version, times, fragments}
		s.locked(func(state *tenantState) { state.listings[table.ID] = known })
	}
	return overlapping(slices.Clone(known.fragments), times), nil
}

func overlapping(fragments []*Fragment, times schema.Range) []*Fragment {
	return slices.DeleteFunc(fragments, func(f *Fragment) bool { return !f.Times.Overlaps(times) })
}
