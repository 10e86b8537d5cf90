package catalog

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/fault"
)

// For a tenant that is being queried, a node of a cluster keeps a standby: a view in which the tables, and the fields
// and listings that queries have used, are all of one version. Queries read it while the catalog is out of reach.

const (
	// A listing is kept up to date for standbyTime after its last query. A round does that for maxRefreshed tenants, those that have waited longest.
	standbyTime  = 5 * time.Minute
	maxRefreshed = 8

	// PinRecent gives tables that were read up to recentTime ago, up to recentUses times, with a head that was read up to recentRounds ago.
	recentTime   = 10 * time.Second
	recentUses   = 32
	recentRounds = 3
)

func errOutOfReach() error {
	return fault.Unavailable.New("catalog_unavailable", "the catalog is out of reach; try again")
}

// PinOrLast is Pin for a query. If the catalog is out of reach, it gives the last version of which the node has what
// queries have lately read, with its Age. Reading anything else of that version is an error of the kind Unavailable.
func (s *Snapshots) PinOrLast(ctx context.Context, tenant string) (*Snapshot, error) {
	snap, err := s.Pin(ctx, tenant)
	if err == nil {
		snap.queried = true
		return snap, nil
	} else if !s.IsShared() || !fault.Is(err, fault.Unavailable) {
		return nil, err
	}
	s.locked(func() {
		state := s.stateOf(tenant)
		if state.keepStandby(); state.standby == nil {
			return
		}
		v, current := state.standby, state.standby.readAt
		if v.at.Version >= max(state.seen.Version, state.acked.version) && state.seenAt.After(current) {
			current = state.seenAt
		}
		snap = &Snapshot{Head: v.at, Tenant: tenant, Age: max(time.Since(current), 1), Losses: state.losses, owner: s, state: state, view: v}
		snap.Now, state.pins[snap] = state.seen.Now.Add(time.Since(state.seenAt)), v.at
	})
	if snap == nil {
		return nil, err
	}
	s.Stats.Stale.Add(1)
	return snap, nil
}

// isWanted reports whether a listing belongs in a standby.
func (l listing) isWanted() bool { return time.Since(l.queried) < standbyTime }

// keepStandby makes the view the standby, if it is fit for that.
func (t *tenantState) keepStandby() {
	v := t.view
	for _, table := range v.tables {
		if l := v.listings[table.ID]; l.isWanted() && !l.isTrueOf(table, v.at.Version) && t.standby != nil {
			return
		}
	}
	if !v.readAt.IsZero() {
		t.standby = &view{tables: v.tables, at: v.at, readAt: v.readAt, listings: maps.Clone(v.listings), fields: maps.Clone(v.fields)}
	}
}

// refresh brings standbys up to date.
func (s *Snapshots) refresh(ctx context.Context, shared *sharing) {
	waited := map[string]time.Time{}
	s.locked(func() {
		for tenant, state := range s.tenants {
			var wanted bool
			for _, l := range state.view.listings {
				wanted = wanted || l.isWanted()
			}
			switch standby := state.standby; {
			case !wanted && time.Since(state.seenAt) < recentRounds*shared.Period: // but not in an outage
				state.standby = nil
			case wanted && standby == nil:
				waited[tenant] = time.Time{}
			case wanted && standby.at.Version < state.seen.Version:
				waited[tenant] = standby.readAt
			}
		}
	})
	due := slices.SortedFunc(maps.Keys(waited), func(a, b string) int { return waited[a].Compare(waited[b]) })
	for _, tenant := range due[:min(len(due), maxRefreshed)] {
		_ = s.refreshTenant(ctx, shared, tenant) // the old one stays
	}
}

func (s *Snapshots) refreshTenant(ctx context.Context, shared *sharing, tenant string) error {
	snap, err := s.Pin(ctx, tenant)
	if err != nil {
		return err
	}
	defer snap.Release()
	tables, err := snap.Tables(ctx)
	if err != nil {
		return err
	}
	standby := newView()
	standby.tables, standby.at, standby.readAt = tables, snap.Head, time.Now()
	for _, table := range tables {
		var l listing
		if s.locked(func() { l = snap.view.listings[table.ID] }); !l.isWanted() {
			continue
		}
		fields, err := snap.Fields(ctx, table)
		if err != nil {
			return err
		} else if l.fragments, err = snap.Fragments(ctx, table, l.times); err != nil {
			return err
		} else if shared.Warm != nil {
			shared.Warm(ctx, l.fragments)
		}
		l.version = snap.Version
		standby.fields[table.ID], standby.listings[table.ID] = fieldsAt{table.FieldsChanged, fields}, l
	}
	s.locked(func() {
		if snap.state.view == snap.view {
			snap.state.standby = standby
		}
	})
	return nil
}

// PinRecent returns, with no call to the catalog, a snapshot whose tables may be some seconds old; or nil if the node has none, or
// suits refuses them. It is for an append, whose commit checks the definitions. Only its Tables, Now, Epoch and InlineSize may be used.
func (s *Snapshots) PinRecent(tenant string, suits func([]Table) bool) (snap *Snapshot) {
	shared := s.shared.Load()
	if shared == nil {
		return nil
	}
	s.locked(func() {
		state := s.stateOf(tenant)
		v, since := state.view, time.Since(state.seenAt)
		if time.Since(v.readAt) > recentTime || v.reused >= recentUses || since > recentRounds*shared.Period || !suits(v.tables) {
			return
		}
		snap = &Snapshot{Head: state.seen, Tenant: tenant, owner: s, state: state, view: v, recent: new(v.tables)}
		snap.Now, state.pins[snap], v.reused = snap.Now.Add(since), state.seen, v.reused+1
	})
	return snap
}
