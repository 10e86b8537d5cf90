package catalog

import (
	"cmp"
	"context"
	"time"

	"github.com/varve-db/varve/internal/fault"
)

// A restore, or a failover to a standby that lagged, gives version numbers a second meaning. So what a node
// remembers of a tenant belongs to one incarnation and generation, and goes when a head shows another.

// A mark is a version, and the commit that made it.
type mark struct {
	version int64
	id      string
}

// known is what a node knew of a tenant just before it read a head, which must then be no earlier.
type known struct {
	seen   Head
	acked  mark
	view   *view
	losses int64
}

func (t *tenantState) known() known { return known{t.seen, t.acked, t.view, t.losses} }

// reconcile takes in a head. It reports whether the view from before still stands for it.
func (s *Snapshots) reconcile(ctx context.Context, tenant string, before known, head Head) (current bool, err error) {
	latest := max(before.seen.Version, before.acked.version)
	moved := !before.seen.Now.IsZero() && head.Generation != before.seen.Generation
	renewed := before.seen.Incarnation != "" && head.Incarnation != before.seen.Incarnation
	lost := head.Version < latest && (!renewed || moved)
	for _, m := range []mark{{before.seen.Version, before.seen.LastCommit}, before.acked} {
		if moved && !lost && m.version > 0 && m != (mark{head.Version, head.LastCommit}) { // the log may have grown past it with other commits
			holds, err := s.catalog.Holds(ctx, tenant, m.version, m.id)
			if lost = !holds; err != nil {
				return false, err
			}
		}
	}
	var first bool
	s.locked(func() {
		state := s.stateOf(tenant)
		if state.view != before.view || head.Generation < state.seen.Generation {
			return
		} else if first = lost || moved || renewed; first {
			state.view, state.standby, state.seen, state.seenAt, state.acked = newView(), nil, head, time.Now(), mark{}
			if state.wakeUp(); lost {
				state.losses++
			}
			return
		}
		if current = state.seen.Now.IsZero() || head.Generation == state.seen.Generation; current {
			state.advance(head)
		}
	})
	if first && lost {
		s.Stats.Losses.Add(1)
		s.log().Error("the catalog has lost commits that this node had seen, so its caches are dropped", "tenant", tenant, "seen", latest, "version", head.Version)
		if shared := s.shared.Load(); shared != nil && shared.OnLoss != nil {
			shared.OnLoss(tenant)
		}
	}
	return current, nil
}

func (t *tenantState) advance(head Head) {
	if head.Version < t.seen.Version {
		return
	} else if head.Version > t.seen.Version {
		t.wakeUp()
	}
	head.Epoch, head.Incarnation = max(head.Epoch, t.seen.Epoch), cmp.Or(head.Incarnation, t.seen.Incarnation)
	t.seen, t.seenAt = head, time.Now()
}

// committed notes this node's own commits.
func (s *Snapshots) committed(commits []*Commit, outcomes []Outcome) {
	s.locked(func() {
		for i, c := range commits {
			if state := s.stateOf(c.Tenant); outcomes[i].Version > state.acked.version {
				state.acked = mark{outcomes[i].Version, c.ID}
				state.wakeUp()
			}
		}
	})
}

// vouch follows a read of the catalog, and takes its error. It fails if that read may have been of another history.
func (s *Snapshot) vouch(ctx context.Context, err error) error {
	if err != nil || s.owner.catalog.Generation() == s.Generation {
		return err
	}
	holds, err := s.owner.catalog.Holds(ctx, s.Tenant, s.Version, s.LastCommit)
	if err == nil && !holds {
		return fault.Unavailable.New("snapshot_expired", "the catalog has lost the version that was being read; try again")
	}
	return err
}

// Explain turns a fragment that is missing into a reason to try again, if the snapshot's pin lapsed and its version was collected.
func (s *Snapshot) Explain(ctx context.Context, err error) error {
	if s.owner.IsShared() && fault.Is(err, fault.Corrupt) {
		_, problem := s.owner.catalog.Tables(ctx, s.Tenant, s.Version)
		if problem = s.vouch(ctx, problem); fault.Is(problem, fault.Unavailable) {
			return problem
		}
	}
	return err
}
