package maintain

import (
	"cmp"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/schema"
)

// The aim is to pay for the best encodings once. A window is rewritten when writes have moved on from
// it; until then only enough is merged to keep queries quick. A full fragment is never rewritten.
const (
	fullWeight = 0.5  // a compact fragment of this weight is full
	tinyWeight = 0.01 // one of this weight costs nothing to rewrite
	maxWeight  = 1.25 // a merge takes no further input past this
	maxInputs  = 2048

	// A window is closed when it has had no write for this long while others have, or for idleTime at all.
	closeTime = time.Second
	idleTime  = 30 * time.Second
	// When an open window has so many small fresh fragments, the older are merged. The newer may be spared that if it closes soon.
	crowd = 256
	// A compact fragment is rewritten only with this many times its weight in other rows.
	closedGrowth, openGrowth = 0.25, 3
)

// A merge is one step's rewrite of some fragments.
type merge struct {
	inputs []*catalog.Fragment
	cuts   []int64
	start  int64 // of its window
	// final is the window whose output is meant to stay, or nil.
	final *schema.Range
}

// effort returns the rule for how hard to compress each output.
func (m merge) effort(target Target) func(rows int, time int64) encoding.Effort {
	total := 0
	for _, f := range m.inputs {
		total += f.Rows
	}
	perRow := target.total(m.inputs) / float64(total)
	return func(rows int, time int64) encoding.Effort {
		if m.final != nil && m.final.Covers(schema.Range{Low: time, High: time}) || float64(rows)*perRow >= fullWeight {
			return encoding.Best
		}
		return encoding.Fast
	}
}

// A planner chooses the merges for one table.
type planner struct {
	Target
	now time.Time
	// thorough asks for all that can be done, and not only what is due.
	thorough bool
	// skip says which fragments to leave alone.
	skip func(*catalog.Fragment) bool
	// covers, if it is set, says which windows have all their fragments listed.
	covers func(schema.Range) bool
	// remote says that writing even a tiny fragment to the store has a cost.
	remote bool
}

// plan returns merges that share no input.
func (p planner) plan(fragments []*catalog.Fragment) (merges []merge) {
	windows := p.windows(window{schema.Everything(), fragments}, 0)
	var latest int64
	for _, f := range fragments {
		latest = max(latest, f.Versions.High)
	}
	taken := map[*catalog.Fragment]bool{}
	for _, w := range windows {
		if p.covers != nil && !p.covers(w.Range) {
			continue
		}
		w.fragments = slices.DeleteFunc(w.fragments, func(f *catalog.Fragment) bool {
			return f.Stage == catalog.Compact && p.weight(f) >= fullWeight || p.skip(f)
		})
		m := p.choose(w, latest)
		idle := len(m.inputs) == 0 || len(m.inputs) == 1 && m.inputs[0].Stage == catalog.Compact
		if idle || slices.ContainsFunc(m.inputs, func(f *catalog.Fragment) bool { return taken[f] }) {
			continue
		}
		p.bound(&m, w.Range)
		for _, f := range m.inputs {
			taken[f] = true
		}
		m.start, m.cuts = w.Low, cutsFor(m.inputs, w.Range, windows)
		merges = append(merges, m)
	}
	return merges
}

// planBrief is plan for a table whose rows expire soon after they came. Only a crowd of small
// fragments is worth merging there, and only once, since that starts their time anew.
func (p planner) planBrief(fragments []*catalog.Fragment) []merge {
	m := merge{inputs: slices.DeleteFunc(fragments, func(f *catalog.Fragment) bool {
		return f.Stage != catalog.Fresh || p.weight(f) >= tinyWeight || p.now.Sub(f.Added) > 2*idleTime || p.skip(f)
	})}
	if len(m.inputs) < crowd/8 {
		return nil
	}
	p.bound(&m, schema.Everything())
	return []merge{m}
}

func (p planner) choose(w window, latest int64) merge {
	var small []*catalog.Fragment
	var waited time.Duration // by the oldest fragment that is not compact
	quiet, current := idleTime, false
	for _, f := range w.fragments {
		age := p.now.Sub(f.Added)
		if f.Versions.High == latest {
			quiet, current = min(quiet, age), true
		}
		if f.Stage != catalog.Compact {
			quiet, waited = min(quiet, age), max(waited, age)
		}
		if f.Stage == catalog.Fresh && p.weight(f) < tinyWeight {
			small = append(small, f)
		}
	}
	switch {
	case p.thorough:
		return merge{inputs: w.fragments, final: &w.Range}
	case quiet >= idleTime || quiet >= closeTime && !current:
		return merge{inputs: p.worthMerging(w.fragments, closedGrowth), final: &w.Range}
	case waited >= idleTime:
		return merge{inputs: p.worthMerging(w.fragments, openGrowth), final: &w.Range}
	case len(small) >= crowd:
		return merge{inputs: small[:len(small)-crowd/2]}
	}
	return merge{}
}

// worthMerging leaves out the large compact fragments that a merge would not grow by enough.
func (p planner) worthMerging(fragments []*catalog.Fragment, growth float64) []*catalog.Fragment {
	rest := p.total(fragments)
	for _, f := range slices.SortedFunc(slices.Values(fragments), func(a, b *catalog.Fragment) int { return cmp.Compare(p.weight(b), p.weight(a)) }) {
		if f.Stage != catalog.Compact {
			continue
		}
		weight := p.weight(f)
		if rest -= weight; weight < tinyWeight && (f.Inline || !p.remote) || rest >= growth*weight {
			break
		}
		fragments = slices.DeleteFunc(fragments, func(other *catalog.Fragment) bool { return other == f })
	}
	return fragments
}

// bound cuts a merge down to what fits in memory. Sorting out
// the fragments that reach beyond the window then comes first.
func (p planner) bound(m *merge, w schema.Range) {
	if len(m.inputs) == 1 || len(m.inputs) <= maxInputs && p.total(m.inputs) <= maxWeight {
		return
	}
	m.final = nil
	if wide := slices.DeleteFunc(slices.Clone(m.inputs), func(f *catalog.Fragment) bool { return w.Covers(f.Times) }); len(wide) > 0 {
		m.inputs = wide
	}
	n := 0
	for weight := 0.0; n < min(len(m.inputs), maxInputs) && weight < 1; n++ {
		weight += p.weight(m.inputs[n])
	}
	m.inputs = m.inputs[:n]
}

// cutsFor returns the bounds of the merge's own window, and of as many of the others that its inputs reach as it can.
func cutsFor(inputs []*catalog.Fragment, own schema.Range, windows []window) []int64 {
	reach := inputs[0].Times
	for _, f := range inputs {
		reach = schema.Range{Low: min(reach.Low, f.Times.Low), High: max(reach.High, f.Times.High)}
	}
	var starts []int64
	for _, w := range windows {
		if w.Low > reach.Low && w.Low <= reach.High {
			starts = append(starts, w.Low)
		}
	}
	cuts := []int64{own.Low}
	if own.High < reach.High {
		cuts = append(cuts, own.High+1)
	}
	for i := 0; i < len(starts); i += len(starts)/(fragment.MaxCuts-2) + 1 {
		cuts = append(cuts, starts[i])
	}
	slices.Sort(cuts)
	return slices.Compact(cuts)
}
