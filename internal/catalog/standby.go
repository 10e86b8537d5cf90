package catalog

import (
	"cmp"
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

// keepStandby moves the standby on to the view's version, unless it would then lack something that queries have used.
func (t *tenantState) keepStandby() {
	v, old := t.view, cmp.Or(t.standby, newView())
	if v.readAt.IsZero() || v.at.Version < old.at.Version {
		return
	}
	next := &view{tables: v.tables, at: v.at, readAt: v.readAt, listings: maps.Clone(old.listings), fields: maps.Clone(old.fields)}
	for _, table := range v.tables {
		// A listing that only a job has brought up to date lacks the bytes of its inline fragments.
		l := v.listings[table.ID]
		if !l.queried.IsZero() && l.served == l.version && l.isTrueOf(table, v.at.Version) {
			next.listings[table.ID] = l
		}
		if fields, known := v.fields[table.ID]; known {
			next.fields[table.ID] = fields
		}
		kept, listed := next.listings[table.ID]
		fields, known := next.fields[table.ID]
		if t.standby != nil && listed && (!kept.isTrueOf(table, v.at.Version) || known && fields.changed < table.FieldsChanged) {
			return
		}
	}
	t.standby = next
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
