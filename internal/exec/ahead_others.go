package exec

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/varve-db/varve/internal/budget/turns"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/sql"
)

// A query's scans run one after another, and so would their round trips. What is here fills the caches for those that are to come.

// The footers of up to maxOtherScans are fetched early, if each has no more than maxOtherFragments. A join may yet rule most of those out.
const maxOtherScans, maxOtherFragments = 8, 64

// ExecuteAll is Execute for the whole of a plan.
func (r *Run) ExecuteAll(ctx context.Context, plan *sql.Step, emit Emit) error {
	if r.Remote {
		ctx, stop := context.WithCancel(ctx)
		var begun atomic.Bool
		var fetching sync.WaitGroup
		defer fetching.Wait()
		defer stop()
		r.waited = func(current *sql.Scan) {
			if begun.Swap(true) {
				return
			}
			scans := slices.DeleteFunc(plan.Scans(), func(s *sql.Scan) bool { return s.Table.ID == current.Table.ID && s.Times == current.Times })
			for _, s := range scans[:min(len(scans), maxOtherScans)] {
				fetching.Go(func() { r.openEarly(ctx, s) })
			}
		}
	}
	return r.Execute(ctx, plan, emit)
}

// openEarly reports no error, since the scan comes to the same one if it needs the fragment.
func (r *Run) openEarly(ctx context.Context, scan *sql.Scan) {
	work := turns.Of(ctx)
	work.Join(ctx)
	defer work.Leave()
	defer fault.Recover(new(error))
	if fragments, _, err := r.Source.Fragments(ctx, scan); err == nil && len(fragments) <= maxOtherFragments {
		_, _ = r.openAll(ctx, slices.DeleteFunc(fragments, func(f *catalog.Fragment) bool { return scan.Table.State.IsDamaged(f.Name) }))
	}
}

// readAheadOfSweep fetches for all the ranges of a sweep at once, or for as many of the first as fit. Their scans find it in the cache of
// byte ranges, or on its way there. The result must be closed.
func (r *Run) readAheadOfSweep(ctx context.Context, step *sql.Step, readers []*fragment.Reader) *ahead {
	a := r.readAhead(ctx, &scan{})
	if a == nil || step.Sweep.Limited {
		return a
	}
	bounds, rows := step.Scanning().Scan, 0
	reached := make([][]int, len(readers))
	for i, reader := range readers {
		for block, size := range reader.Blocks {
			if !slices.Equal(reader.SortBy, bounds.Table.Aggregate.Keys) || reader.Reached(block, bounds.Keys) {
				reached[i], rows = append(reached[i], block), rows+size
			}
		}
	}
	if rows <= sweepRows || len(bounds.Seek) > 0 { // there is one range, or most of these blocks will be passed over
		return a
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for i, reader := range readers {
		wants, share := reader.Wants(), int(float64(a.limit)/2*float64(reader.Summary.Rows)/float64(rows))
		if step.Sweep.Descending {
			slices.Reverse(reached[i])
		}
		for j := 0; j < len(reached[i]) && wants.Size() < share; j++ {
			for _, heading := range bounds.Columns {
				for k, stored := 0, reader.Field(heading.Name); k < len(stored); k++ {
					wants.Page(&stored[k], reached[i][j])
				}
			}
		}
		if f := wants.Plan(wants.Size() / 2); a.held+f.Size <= a.limit {
			a.begin(a.ctx, f) // closing ends it, and the readers go with the sweep
		}
	}
	return a
}
