package maintain

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/schema"
)

// Expiry first commits a cutoff, which hides rows from later queries. A fragment that lies wholly before the cutoff is
// dropped unread. One that straddles it is rewritten only now and then, since it would otherwise be rewritten without end.

const (
	// A policy may lag by this share of its age.
	lagShare = 10
	// An idle policy is looked at with this period at most, and a fragment that it has reached is rewritten within maxLag.
	maxPeriod, maxLag = time.Minute, 24 * time.Hour
	sizePeriod        = 10 * time.Second
	// maxRemoved bounds one commit.
	maxRemoved = 10_000
)

func lagOf(age schema.Age) time.Duration { return min(age.Length()/lagShare, maxLag) }

func expiry() duty { return duty{"expire", expiryIsDue, (*Worker).expire} }

func expiryIsDue(r *round) bool {
	switch policy := r.table.Retention; {
	case r.table.IsHidden():
		return r.table.Fragments > 0 && r.every(sizePeriod)
	case policy.Size > 0 && r.table.Size > policy.Size && r.every(sizePeriod):
		return true
	case policy.Age.IsSet():
		return r.every(min(lagOf(policy.Age), maxPeriod))
	}
	return r.table.State.Cutoff != nil && r.every(maxPeriod)
}

func (w *Worker) expire(ctx context.Context, r *round) (more bool, err error) {
	if _, excluded := r.table.ExcludedFrom(); excluded {
		fragments, err := r.Fragments(ctx, r.table, schema.Everything())
		if err != nil {
			return false, err
		}
		return w.drop(ctx, r, r.table.State, slices.DeleteFunc(fragments, func(f *catalog.Fragment) bool { return r.asOf().Now.Sub(f.Added) < schema.ExcludedTime }))
	}
	if name, ids := r.table.IDsOf(); ids {
		owner, _ := catalog.Find(r.tables, name, 0)
		cutoff := r.asOf().Now.Add(-owner.Dedupe.Lasts()).UnixNano()
		fragments, err := r.Fragments(ctx, r.table, schema.Range{Low: math.MinInt64, High: cutoff})
		if err != nil {
			return false, err
		}
		return w.drop(ctx, r, r.table.State, slices.DeleteFunc(fragments, func(f *catalog.Fragment) bool { return f.Times.High > cutoff }))
	}
	if waits, err := r.awaitsResorting(ctx); waits || err != nil {
		return false, err
	}
	state, cutoff := r.table.State, r.table.State.Earliest()
	now, kept := r.job.memo.(time.Time)
	if r.job.memo = nil; !kept {
		now = r.asOf().Now
	}
	wanted, err := w.wantedCutoff(ctx, r, now)
	if err != nil || max(wanted, cutoff) == math.MinInt64 {
		return false, err
	}
	reached, err := w.someOf(ctx, r, schema.Range{Low: math.MinInt64, High: max(wanted, cutoff) - 1})
	if err != nil {
		return false, err
	}
	// The cutoff falls, for a longer retention, only when that brings no expired row back.
	rises := wanted > cutoff && slices.ContainsFunc(reached, func(f *catalog.Fragment) bool { return f.Times.High >= cutoff })
	if rises || wanted < cutoff && len(reached) == 0 && !r.hasUntrimmedIndex() {
		state = state.Erode(wanted)
		if cutoff, state.Cutoff, state.CutoffFor = wanted, &wanted, r.table.Defined; wanted == math.MinInt64 {
			state.Cutoff, state.CutoffFor = nil, 0
		}
	}
	whole := slices.DeleteFunc(slices.Clone(reached), func(f *catalog.Fragment) bool { return f.Times.High >= cutoff })
	// The step after this keeps its time, or the cutoff of a busy table would do nothing but move.
	if more, err = w.drop(ctx, r, state, whole); more || err != nil {
		r.job.memo = now
		return more, err
	}
	patient := r.vacuum == nil && wanted >= cutoff && (r.table.Retention.Size == 0 || r.table.Size <= r.table.Retention.Size)
	for _, f := range reached {
		if f.Times.Low >= cutoff || r.awaitsArchive(f) || w.avoids(r, f) || patient && f.Times.Low >= cutoff-int64(lagOf(r.table.Retention.Age)) {
			continue
		}
		return true, w.blame(r, w.decide(ctx, r, func(ctx context.Context, change *catalog.Change) error {
			dropped, err := w.rewrite(ctx, r.Snapshot, f, r.table.SortBy, keeping(func(e *column.Events, row int) bool { return e.Times[row] >= cutoff }), change)
			w.Stats.Expired.Add(int64(dropped))
			state.Expired, change.State = max(state.Expired, f.Versions.High), &state
			return err
		}), f)
	}
	return false, nil
}

// wantedCutoff returns the cutoff that the table's definition asks for.
func (w *Worker) wantedCutoff(ctx context.Context, r *round, now time.Time) (wanted int64, err error) {
	if wanted = math.MinInt64; r.table.Retention.Age.IsSet() {
		wanted = r.table.Retention.Age.Before(now)
	}
	if r.table.State.CutoffFor == r.table.Defined {
		wanted = max(wanted, r.table.State.Earliest())
	}
	if limit := r.table.Retention.Size; limit > 0 && r.table.Size > limit {
		return w.cutoffForSize(ctx, r, wanted)
	}
	return wanted, nil
}

// drop commits a state and removes whole fragments, and reports whether that changed anything.
func (w *Worker) drop(ctx context.Context, r *round, state schema.State, fragments []*catalog.Fragment) (changed bool, err error) {
	fragments = slices.DeleteFunc(fragments, r.awaitsArchive)
	if len(fragments) == 0 && state.Earliest() == r.table.State.Earliest() {
		return false, nil
	}
	rows := 0
	err = w.decide(ctx, r, func(_ context.Context, change *catalog.Change) error {
		for _, f := range fragments[:min(len(fragments), maxRemoved)] {
			change.Remove, rows, state.Expired = append(change.Remove, f.Name), rows+f.Rows, max(state.Expired, f.Versions.High)
		}
		change.State = &state
		return nil
	})
	if _, ids := r.table.IDsOf(); err == nil && !ids {
		w.Stats.Expired.Add(int64(rows))
	}
	return true, err
}
