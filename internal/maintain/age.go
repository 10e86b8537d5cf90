package maintain

import (
	"context"
	"math"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/sketch"
)

// Aging applies the policies that keep old rows in part. A pass takes one policy through the fragments that
// it has reached since its last, and then commits how far it got. Applying a policy twice changes nothing,
// so a pass that is cut short just starts again.

// A policy changes the rows that are older than its age.
type policy struct {
	name string // stored
	age  schema.Age
	// edit is for the rows from before a time.
	edit func(before int64) edit
}

// policiesOf lists those that drop most first, which spares the others work.
func policiesOf(table catalog.Table) (policies []policy) {
	for _, step := range slices.Backward(table.Retention.Steps) {
		policies = append(policies, policy{step.Policy(), step.Age, func(before int64) edit { return thinning(step.Rate, before) }})
	}
	for _, field := range table.Retention.Fields {
		policies = append(policies, policy{field.Policy(), field.Age, func(before int64) edit {
			return func(e *column.Events) bool {
				return e.Clear(field.Covers, rowsWhere(e, func(row int) bool { return e.Times[row] < before }))
			}
		}})
	}
	return policies
}

// thinning keeps a row with the chance that its weight is of the rate, and then gives it the rate as its weight.
// So sums of weights keep their expectation, and a row that already stands for so many events is left alone.
// Rows with one trace and one weight are all kept or all dropped.
func thinning(rate, before int64) edit {
	return func(e *column.Events) (changed bool) {
		weights, traces, versions := e.Values(column.WeightName), e.Values(schema.TraceField), e.Values(column.VersionName)
		kept := rowsWhere(e, func(row int) bool {
			weight := 1.0
			if !weights[row].IsNull() {
				weight = weights[row].Float()
			}
			if e.Times[row] >= before || weight >= float64(rate) || weight < 0 {
				return true
			}
			// The draw differs for each rate, since a row is here by winning the earlier ones.
			draw := sketch.Mix(sketch.Mix(uint64(e.Times[row])) + uint64(versions[row].Word)<<32 + uint64(row))
			if trace := traces[row].Text(nil); len(trace) > 0 {
				draw = xxh3.Hash(trace)
			}
			weights[row], changed = column.IntValue(rate), true
			return float64(sketch.Mix(draw+uint64(rate))>>11)/(1<<53) < weight/float64(rate)
		})
		if changed {
			e.Set(column.WeightName, weights)
			e.Keep(kept)
		}
		return changed
	}
}

// A pass is one that is under way.
type pass struct {
	schema.Aged // what it will commit
	done        map[string]bool
}

// passes is the memo of an aging job.
type passes struct {
	current *pass
	// tried has, for each policy, the time that its last pass was for.
	tried map[string]int64
}

func aging() duty { return duty{"age", agingIsDue, (*Worker).age} }

func agingIsDue(r *round) bool {
	period := maxPeriod
	policies := policiesOf(r.table)
	for _, p := range policies {
		period = min(period, lagOf(p.age))
	}
	return len(policies) > 0 && r.table.Fragments > 0 && r.every(period)
}

func (w *Worker) age(ctx context.Context, r *round) (more bool, err error) {
	memo, asOf := memoOf[passes](r.job), r.asOf()
	if memo.tried == nil || r.job.defined != r.table.Defined {
		memo.current, memo.tried = nil, map[string]int64{}
	}
	for _, p := range policiesOf(r.table) {
		before := p.age.Before(asOf.Now)
		last, tried := memo.tried[p.name]
		if !tried {
			last = r.table.State.AgedBy(p.name).Before
		}
		due := last <= before-int64(lagOf(p.age)) || r.vacuum != nil && !tried
		if memo.current == nil && due {
			memo.current = &pass{Aged: schema.Aged{Policy: p.name, Before: before, Version: asOf.Version}, done: map[string]bool{}}
		}
		if memo.current != nil && memo.current.Policy == p.name {
			if more, err = w.advance(ctx, r, p, memo.current); !more && err == nil {
				memo.tried[p.name], memo.current = memo.current.Before, nil
			}
			return true, err
		}
	}
	return false, nil
}

// reachedSince lists at least the fragments in a time range that a pass has not been through. A long table's others cost it nothing.
func (r *round) reachedSince(ctx context.Context, last schema.Aged, times schema.Range) ([]*catalog.Fragment, error) {
	if r.table.Fragments <= listWhole || last.Before <= times.Low {
		return r.Fragments(ctx, r.table, times)
	}
	late, err := r.FragmentsWithin(ctx, r.table, times, schema.Range{Low: last.Version + 1, High: r.Version})
	if err != nil || last.Before > times.High {
		return late, err
	}
	newer, err := r.Fragments(ctx, r.table, schema.Range{Low: last.Before, High: times.High})
	return append(slices.DeleteFunc(late, func(f *catalog.Fragment) bool { return f.Times.High >= last.Before }), newer...), err
}

// advance takes a pass through one more fragment, or ends it.
func (w *Worker) advance(ctx context.Context, r *round, p policy, current *pass) (more bool, err error) {
	last, whole := r.table.State.AgedBy(p.name), true
	reached, err := r.reachedSince(ctx, last, schema.Range{Low: r.table.State.Earliest(), High: current.Before - 1})
	if err != nil {
		return false, err
	}
	for _, f := range reached {
		if current.done[f.Name] || f.Versions.Low > current.Version || f.Times.High < last.Before && f.Versions.High <= last.Version {
			continue
		} else if r.table.State.IsDamaged(f.Name) { // the passes start over if it comes back
			continue
		} else if r.awaitsArchive(f) || w.avoids(r, f) {
			whole = false
			continue
		}
		dropped, outputs := 0, []*catalog.Fragment{f}
		err := w.decide(ctx, r, func(ctx context.Context, change *catalog.Change) (err error) {
			dropped, err = w.rewrite(ctx, r.Snapshot, f, r.table.SortBy, p.edit(current.Before), change)
			if outputs = append(outputs, change.Add...); len(change.Remove) > 0 {
				change.State = new(r.table.State.Erode(current.Before))
			}
			return err
		})
		if err != nil {
			return true, w.blame(r, err, f)
		}
		for _, out := range outputs {
			current.done[out.Name] = true
		}
		w.Stats.Thinned.Add(int64(dropped))
		return true, nil
	}
	if !whole || len(current.done) == 0 {
		return false, nil
	}
	state := r.table.State
	state.Aged = nil
	for _, other := range policiesOf(r.table) {
		if aged := r.table.State.AgedBy(other.name); other.name == p.name {
			state.Aged = append(state.Aged, current.Aged)
		} else if aged.Before != math.MinInt64 {
			state.Aged = append(state.Aged, aged)
		}
	}
	return false, w.decide(ctx, r, func(_ context.Context, change *catalog.Change) error {
		change.State = &state
		return nil
	})
}
