package exec

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/varve-db/varve/internal/budget/turns"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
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

// openAll reads the footers of some fragments. Once one has to come from a remote store, many are asked for at once.
func (r *Run) openAll(ctx context.Context, fragments []*catalog.Fragment) ([]*fragment.Reader, error) {
	readers, failures := make([]*fragment.Reader, len(fragments)), make([]error, len(fragments))
	var next atomic.Int64
	var helpers sync.WaitGroup
	open := func(s *fragment.Scanner) {
		for i := int(next.Add(1)) - 1; i < len(fragments); i = int(next.Add(1)) - 1 {
			func() {
				defer fault.Recover(&failures[i])
				s.Reads, s.BytesRead = 0, 0
				if readers[i], failures[i] = r.Source.Open(ctx, s, fragments[i]); failures[i] == nil {
					readers[i].Drop()
				}
			}()
			if r.Stats.BytesRead.Add(s.BytesRead); !fragments[i].Inline {
				r.Stats.StoreRequests.Add(s.Reads)
			}
			if failures[i] != nil {
				next.Store(int64(len(fragments)))
			}
		}
	}
	work, first := turns.Of(ctx), new(fragment.Scanner)
	first.Missed = func(*fragment.Reader, int64) {
		first.Missed = nil
		for range min(len(fragments)-int(next.Load()), maxScouts, r.Account.Room()/aheadShare/fragment.SmallSize) {
			helpers.Go(func() {
				work.Join(ctx)
				defer work.Leave()
				open(new(fragment.Scanner))
			})
		}
	}
	if open(first); first.Missed == nil {
		defer turns.Aside(ctx)()
		helpers.Wait()
	}
	return readers, cmp.Or(failures...)
}

// sweep fetches the blocks of a sweep's coming ranges at once, or up to size bytes of the first. Their
// scans find them in the cache of byte ranges, or on their way there. It is for an ahead that has no tasks.
func (a *ahead) sweep(step *sql.Step, readers []*fragment.Reader, keys column.KeyRange, size int) {
	bounds := step.Scanning().Scan
	if a == nil || len(bounds.Seek) > 0 { // which passes over most of these blocks
		return
	}
	reached, total := make([][]int, len(readers)), 0
	for i, reader := range readers {
		for block := range reader.Blocks {
			if !slices.Equal(reader.SortBy, bounds.Table.Aggregate.Keys) || reader.Reached(block, keys) {
				reached[i], total = append(reached[i], block), total+1
			}
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	size = min(size, (a.limit-a.held)/2) // the gaps that a request spans take more
	for i, reader := range readers {
		if step.Sweep.Descending {
			slices.Reverse(reached[i])
		}
		wants := reader.Wants()
		for j := 0; j < len(reached[i]) && wants.Size() < size*len(reached[i])/total; j++ {
			for _, heading := range bounds.Columns {
				for k, stored := 0, reader.Field(heading.Name); k < len(stored); k++ {
					wants.Page(&stored[k], reached[i][j])
				}
			}
		}
		if f := wants.Plan(wants.Size() / 2); f.Size > 0 && a.held+f.Size <= a.limit {
			a.begin(a.ctx, f) // closing ends it, and the readers go with the sweep
		}
	}
}
