package maintain

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/schema"
)

// A model runs plans on fragments that are only lists of times.
type model struct {
	*testing.T
	planner
	fragments        []*catalog.Fragment
	times            map[*catalog.Fragment][]int64
	version          int64
	ingested, merged int
}

var start = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func newModel(t *testing.T) *model {
	p := planner{Target: Target{Rows: 10_000, RawSize: 1 << 40}, now: start, skip: func(*catalog.Fragment) bool { return false }}
	return &model{T: t, planner: p, times: map[*catalog.Fragment][]int64{}}
}

// add stores times as the fragment writer would: cut, and always at eras.
func (m *model) add(times, cuts []int64, versions schema.Range, stage func(times []int64) catalog.Stage) {
	parts := map[[2]int64][]int64{}
	for _, t := range times {
		span, _ := slices.BinarySearch(cuts, t+1)
		key := [2]int64{int64(span), column.FloorDiv(t, fragment.Era)}
		parts[key] = append(parts[key], t)
	}
	for _, part := range slices.SortedFunc(maps.Values(parts), slices.Compare) {
		f := &catalog.Fragment{Stage: stage(part), Added: m.now}
		f.Rows, f.Times, f.Versions = len(part), schema.Range{Low: slices.Min(part), High: slices.Max(part)}, versions
		m.fragments, m.times[f] = append(m.fragments, f), part
	}
}

func (m *model) write(rows int, timeOf func(i int) int64) {
	times := make([]int64, rows)
	for i := range times {
		times[i] = timeOf(m.ingested + i)
	}
	m.version, m.ingested = m.version+1, m.ingested+rows
	m.add(times, nil, schema.Range{Low: m.version, High: m.version}, func([]int64) catalog.Stage { return catalog.Fresh })
}

func (m *model) settle() {
	for round, merges := 0, m.plan(m.fragments); len(merges) > 0; round, merges = round+1, m.plan(m.fragments) {
		if round > 500 {
			m.Fatal("compaction does not end")
		}
		next := merges[0]
		var times []int64
		versions := next.inputs[0].Versions
		for _, f := range next.inputs {
			times, versions.High = append(times, m.times[f]...), max(versions.High, f.Versions.High)
		}
		if len(next.cuts) > fragment.MaxCuts || len(next.inputs) > 1 && len(times) > 2*m.Rows {
			m.Fatalf("a merge has %d rows and %d cuts", len(times), len(next.cuts))
		}
		m.fragments, m.merged = slices.DeleteFunc(m.fragments, func(f *catalog.Fragment) bool { return slices.Contains(next.inputs, f) }), m.merged+len(times)
		m.add(times, next.cuts, versions, func(times []int64) catalog.Stage {
			return map[encoding.Effort]catalog.Stage{encoding.Fast: catalog.Merged, encoding.Best: catalog.Compact}[next.effort(m.Target)(len(times), times[0])]
		})
	}
}

func (m *model) vacuum(mostFragments int, mostWrites float64) {
	m.Helper()
	m.thorough = true
	m.settle()
	if slices.ContainsFunc(m.fragments, func(f *catalog.Fragment) bool { return f.Stage != catalog.Compact }) {
		m.Error("a fragment is not compact")
	}
	if writes := 1 + float64(m.merged)/float64(m.ingested); len(m.fragments) > mostFragments || writes > mostWrites {
		m.Errorf("%d fragments, and each row was written %.2f times; want at most %d and %v", len(m.fragments), writes, mostFragments, mostWrites)
	}
}

func TestShapesOfData(t *testing.T) {
	seed := rand.NewPCG(1, 1)
	r, origin := rand.New(seed), start.UnixNano()
	const rows = 60_000
	for name, c := range map[string]struct {
		batch, fragments int
		writes           float64
		timeOf           func(i int) int64
	}{
		"in order":          {400, 10, 2.2, func(i int) int64 { return origin + int64(i)*column.Day/rows }},
		"in small requests": {10, 10, 3, func(i int) int64 { return origin + int64(i)*column.Day/rows }},
		"newest first":      {400, 10, 2.2, func(i int) int64 { return origin - 1 - int64(i)*column.Day/rows }},
		"shuffled":          {400, 20, 4, func(int) int64 { return origin + r.Int64N(column.Day) }},
		"at one instant":    {400, 12, 2.2, func(int) int64 { return origin }},
		"with strays": {400, 14, 3.2, func(i int) int64 {
			return []int64{origin + int64(i)*column.Day/rows, 0, 4.1e18, 1e18}[max(r.IntN(1000)-996, 0)]
		}},
	} {
		t.Run(name, func(t *testing.T) {
			seed.Seed(1, 1) // the cases come in any order
			m := newModel(t)
			for m.ingested < rows {
				m.write(c.batch, c.timeOf)
				m.now = m.now.Add(time.Duration(c.batch) * 500 * time.Microsecond)
				if m.ingested%800 == 0 {
					m.settle()
				}
			}
			m.vacuum(c.fragments, c.writes)
		})
	}
}

func TestTenThinYearsAreOneFragment(t *testing.T) {
	m := newModel(t)
	for range 10 {
		m.write(365, func(i int) int64 { return start.UnixNano() - int64(i)*column.Day })
	}
	m.vacuum(1, 2)
}

func TestATrickleStaysInFewFragments(t *testing.T) {
	m, most := newModel(t), 0
	for range 3000 {
		m.write(5, func(int) int64 { return m.now.UnixNano() })
		m.now = m.now.Add(time.Second)
		m.settle()
		most = max(most, len(m.fragments))
	}
	m.now = m.now.Add(idleTime)
	m.settle()
	if got := fmt.Sprint(most < 50, len(m.fragments) < 10, m.merged < 5*m.ingested); got != "true true true" {
		t.Errorf("at most %d fragments, %d at the end, and %d rows merged", most, len(m.fragments), m.merged)
	}
}
