package maintain

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/delta"
	"github.com/varve-db/varve/internal/schema"
)

// An aggregate table is a few runs, which grow older as they grow larger. Neighbours of about one size are merged,
// so a row is rewritten a few times in all, and a read takes a few runs for each factor of the table's size.
const (
	// So many runs are merged at once while writes go on, and any two when they have paused.
	busyFanIn = 6
	// A run joins a merge if it is no more than this many times the size of the later ones in it.
	busyGrowth, idleGrowth = 1.5, 4
	// A table keeps about this many marks for the length of its history.
	marksPerHistory = 16
)

// A run is the deltas that one commit or one merge made.
type run struct {
	fragments []*catalog.Fragment
	versions  schema.Range
	weight    float64 // of what a read of its first version takes
}

// runsOf returns the runs, oldest first.
func runsOf(fragments []*catalog.Fragment, target Target) (runs []run) {
	slices.SortStableFunc(fragments, func(a, b *catalog.Fragment) int { return cmp.Compare(a.Through(), b.Through()) })
	for _, f := range fragments {
		if len(runs) == 0 || runs[len(runs)-1].versions.High != f.Through() {
			runs = append(runs, run{versions: schema.Range{Low: math.MaxInt64, High: f.Through()}})
		}
		r := &runs[len(runs)-1]
		if r.fragments, r.versions.Low = append(r.fragments, f), min(r.versions.Low, f.Versions.Low); f.Delta.Role != catalog.Cumulative {
			r.weight += target.weight(f)
		}
	}
	return runs
}

func (r run) has(is func(*catalog.Fragment) bool) bool { return slices.ContainsFunc(r.fragments, is) }

// inputs returns the fragments that hold all of the run that is still to be told apart.
func (r run) inputs(eras delta.Eras) []*catalog.Fragment {
	spare := catalog.Cumulative
	if eras.Of(r.versions.Low) >= r.versions.High {
		spare = catalog.Singletons
	}
	return slices.DeleteFunc(slices.Clone(r.fragments), func(f *catalog.Fragment) bool { return f.Delta.Role == spare })
}

// chooseRuns returns the adjacent runs that are to be merged next, if any.
func chooseRuns(runs []run, layout *schema.Aggregate, horizon int64, now time.Time, thorough bool) []run {
	if len(runs) == 0 {
		return nil
	}
	isStale := func(f *catalog.Fragment) bool {
		outlived := f.Through() <= horizon && f.Delta.Horizon < f.Through() && (f.Delta.Role != catalog.Only || thorough && f.Versions.Low < f.Versions.High)
		return outlived || !slices.Equal(f.Delta.Key, layout.Keys) || thorough && f.Stage != catalog.Compact
	}
	if thorough && len(runs) > 1 {
		return runs[:min(len(runs), maxInputs)]
	}
	fanIn, growth := busyFanIn, busyGrowth
	if now.Sub(runs[len(runs)-1].fragments[0].Added) >= idleTime {
		fanIn, growth = 2, idleGrowth
	}
	for end := len(runs); end > 0; end-- {
		start, weight := end-1, runs[end-1].weight
		for ; start > 0 && end-start < maxInputs && runs[start-1].weight <= max(growth*weight, tinyWeight); start-- {
			weight += runs[start-1].weight
		}
		if end-start >= fanIn {
			return runs[start:end]
		}
	}
	for i, r := range runs {
		if r.has(isStale) || fanIn == 2 && r.has(func(f *catalog.Fragment) bool { return f.Stage == catalog.Fresh }) {
			return runs[i : i+1]
		}
	}
	return nil
}

// horizonOf returns the earliest version that a table's history still has to keep.
func horizonOf(table catalog.Table, fragments []*catalog.Fragment, head catalog.Head) int64 {
	history, horizon := table.Aggregate.History, table.State.Horizon
	if !history.IsSet() {
		return max(horizon, head.Version)
	}
	before := history.Before(head.Now)
	for _, m := range table.State.Milestones {
		if m.At <= before {
			horizon = max(horizon, m.Version)
		}
	}
	for _, f := range fragments {
		if f.Added.UnixNano() <= before {
			horizon = max(horizon, f.Through())
		}
	}
	return horizon
}

// marked returns a state with a later horizon, and with marks for what a merge takes away: the times at which its inputs came.
func marked(state schema.State, history schema.Age, horizon int64, inputs []*catalog.Fragment) schema.State {
	marks := slices.Clone(state.Milestones)
	for _, f := range inputs {
		marks = append(marks, schema.Milestone{Version: f.Through(), At: f.Added.UnixNano()})
	}
	slices.SortFunc(marks, func(a, b schema.Milestone) int {
		return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Version, b.Version))
	})
	state.Horizon, state.Milestones = max(state.Horizon, horizon), nil
	period, latest := max(int64(history.Length()/marksPerHistory), 1), state.Horizon
	for _, m := range marks {
		if m.Version <= latest {
			continue
		} else if n := len(state.Milestones); n > 0 && state.Milestones[n-1].At/period == m.At/period {
			state.Milestones = state.Milestones[:n-1]
		}
		state.Milestones, latest = append(state.Milestones, m), m.Version
	}
	return state
}
