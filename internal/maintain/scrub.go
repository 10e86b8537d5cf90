package maintain

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/schema"
)

// The scrub verifies one table after another, and after each step rests for as long as its rate asks.
const (
	// While the tenant has had a commit within quietTime, which any write or other job makes, it rests busyFactor times as long.
	quietTime, busyFactor = 2 * time.Second, 10
	// It leaves a process that has just started, and fragments that compaction is about to read, alone for this long.
	settleTime = time.Minute
	// Where it has got to is committed this often, which is the most that a restart repeats.
	savePeriod = time.Minute
	// It lists a table anew after so many fragments, and a longer one by pages of that many.
	scrubAhead = 4096
)

// ScrubSettings are what a user can set. The tags define their flags.
type ScrubSettings struct {
	ScrubRate   budget.Size   `default:"4MiB" help:"Bytes a second that the background scrub verifies, and a tenth of that during writes. 0 turns it off."`
	ScrubPeriod time.Duration `default:"24h" help:"How long a table rests between one scrub and the next."`
}

func scrubbing() duty { return duty{"scrub", scrubIsDue, (*Worker).scrub} }

// A scrubber is the memo of a scrub job.
type scrubber struct {
	started time.Time
	change  lastChange
	rest    time.Duration // after its last step
	checked time.Time     // when the catalog last was

	table int64 // whose pass is under way, or 0
	after string
	ahead []*catalog.Fragment
	saved time.Time
}

func scrubIsDue(r *round) bool {
	if r.scrub.ScrubRate == 0 {
		return false
	}
	s := memoOf[scrubber](r.job)
	if s.started.IsZero() {
		s.started = r.Now
	}
	if s.change.version != r.Version {
		s.change = lastChange{r.Version, r.Now}
	}
	rest := s.rest
	if r.Now.Sub(s.change.seen) < quietTime {
		rest = busyFactor * max(rest, tick)
	}
	return r.Now.Sub(s.started).Abs() >= min(settleTime, r.scrub.ScrubPeriod) && r.every(rest) && s.next(r).ID != 0
}

// next returns the table whose pass is under way, or else the one that has waited longest for one, if any is due.
func (s *scrubber) next(r *round) (next catalog.Table) {
	for _, table := range r.tables {
		at := table.State.Scrub
		if _, brief := table.ExcludedFrom(); brief || table.Fragments == 0 {
			continue
		} else if table.ID == s.table {
			return table
		} else if at.After == "" && r.Now.Sub(time.Unix(0, at.Ended)).Abs() < r.scrub.ScrubPeriod {
			continue
		}
		if other := next.State.Scrub; next.ID == 0 || other.After == "" && (at.After != "" || at.Ended < other.Ended) {
			next = table
		}
	}
	return next
}

// scrub never has more to do at once, and is no part of VACUUM.
func (w *Worker) scrub(ctx context.Context, r *round) (more bool, err error) {
	s := memoOf[scrubber](r.job)
	table := s.next(r)
	if r.vacuum != nil || table.ID == 0 {
		return false, nil
	} else if table.ID != s.table {
		s.table, s.after, s.ahead, s.saved = table.ID, table.State.Scrub.After, nil, r.Now
	}
	w.mu.Lock()
	rate := float64(r.scrub.ScrubRate) / float64(len(w.jobs)) // the tenants share it
	w.mu.Unlock()

	outcomes, charged := map[string]*fragment.Damage{}, 0.0
	var unreadable error
	for charged < rate*tick.Seconds() && unreadable == nil {
		if len(s.ahead) == 0 {
			last, err := s.list(ctx, w.storage, r, table)
			if err != nil {
				return false, err
			} else if len(s.ahead) == 0 {
				if s.after = last; last == "" {
					s.table = 0
				}
				break
			}
		}
		f := s.ahead[0]
		err := w.storage.Verify(ctx, f)
		if ctx.Err() != nil {
			return false, ctx.Err()
		} else if statusOf(err) == Unreadable {
			unreadable = fmt.Errorf("read %s: %w", f.Name, err)
		} else if err != nil || table.State.IsDamaged(f.Name) {
			outcomes[f.Name] = fragment.DamageIn(err) // the ledger knows if it has only been collected since it was listed
		}
		s.ahead, s.after, charged = s.ahead[1:], f.Name, charged+float64(chargeFor(f))
		w.Stats.Scrubbed.Add(f.Size)
	}
	s.rest = time.Duration(min(charged/rate, r.scrub.ScrubPeriod.Seconds()) * float64(time.Second))
	ended := s.table == 0
	if !ended && len(outcomes) == 0 && r.Now.Sub(s.saved).Abs() < savePeriod {
		return false, unreadable
	}
	s.saved = r.Now
	err = w.amend(ctx, r.Tenant, table.ID, slices.Collect(maps.Keys(outcomes)), func(l *ledger) error {
		for name, damage := range outcomes {
			l.note(name, damage, false)
		}
		if l.scrub.After = s.after; ended {
			l.scrub = schema.Scrub{Ended: r.Now.UnixNano()}
		}
		return nil
	})
	if err == nil && ended && r.Now.Sub(s.checked).Abs() >= r.scrub.ScrubPeriod {
		s.checked, err = r.Now, w.scrubCatalog(ctx, r)
	}
	return false, cmp.Or(err, unreadable)
}

// list finds the fragments that come next. If it has not looked at all of them, it returns the name up to which it has.
func (s *scrubber) list(ctx context.Context, storage *catalog.Storage, r *round, table catalog.Table) (last string, err error) {
	var fragments []*catalog.Fragment
	if table.Fragments <= scrubAhead {
		fragments, err = r.Fragments(ctx, table, schema.Everything())
	} else {
		fragments, last, err = storage.Catalog.Page(ctx, r.Tenant, table.ID, r.Version, s.after, scrubAhead)
	}
	fragments = slices.DeleteFunc(fragments, func(f *catalog.Fragment) bool {
		return f.Name <= s.after || f.Stage != catalog.Compact && r.Now.Sub(f.Added) < min(settleTime, r.scrub.ScrubPeriod)
	})
	slices.SortFunc(fragments, func(a, b *catalog.Fragment) int { return cmp.Compare(a.Name, b.Name) })
	s.ahead = slices.Clone(fragments[:min(len(fragments), scrubAhead)])
	return last, err
}

// scrubCatalog gives a flaw in the catalog as the job's failure, since the catalog is no place to record it.
func (w *Worker) scrubCatalog(ctx context.Context, r *round) error {
	flaws, err := w.storage.Catalog.Check(ctx, r.Tenant)
	if err == nil && len(flaws) > 0 {
		return fault.Corruption("the catalog is damaged, and varve verify says more: %s", flaws[0].Problem)
	}
	return err
}
