package catalog

import "time"

// PinRecent gives tables for one or two recentTimes after they were read, so that those of many
// tenants do not fall due together, and with a head that was read up to recentRounds ago.
const (
	recentTime   = time.Minute
	recentRounds = 3
)

// PinRecent returns, with no call to the catalog, a snapshot whose tables may be outdated; or nil if the node has none, or suits refuses them,
// which is told how often they have been given. It is for an append, whose commit checks the definitions. Only its Tables, Now, Epoch and InlineSize may be used.
func (s *Snapshots) PinRecent(tenant string, suits func(tables []Table, reused int) bool) (snap *Snapshot) {
	shared := s.shared.Load()
	if shared == nil {
		return nil
	}
	s.locked(func() {
		state := s.stateOf(tenant)
		v, since := state.view, time.Since(state.seenAt)
		if time.Now().After(v.reuseEnd) || since > recentRounds*shared.Period || !suits(v.tables, v.reused) {
			return
		}
		snap = &Snapshot{Head: state.seen, Tenant: tenant, owner: s, state: state, view: v, recent: new(v.tables)}
		snap.Now, state.pins[snap], v.reused = snap.Now.Add(since), state.seen, v.reused+1
	})
	return snap
}

// IsRecent reports whether the snapshot is from PinRecent.
func (s *Snapshot) IsRecent() bool { return s.recent != nil }
