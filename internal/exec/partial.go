package exec

import (
	"sync/atomic"

	"github.com/maypok86/otter/v2"
	"github.com/zeebo/xxh3"

	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/sql"
)

// maxPartialSize is the largest partial that is kept. Merging a larger one takes about as long as making it.
const maxPartialSize = 1 << 20

// A PartialCache is the result cache. It keeps what a grouping made of one fragment, so a
// dashboard whose window slides reads again only the fragments at its edges. Fragments
// are immutable and the key holds all else that a partial depends on, so none goes stale.
type PartialCache struct {
	entries *otter.Cache[partialKey, *grouping]
}

type partialKey struct {
	fragment        string
	plan            xxh3.Uint128
	times, versions schema.Range // clipped to the fragment
}

// NewPartialCache returns a cache of about this many bytes.
func NewPartialCache(size int64) *PartialCache {
	return &PartialCache{otter.Must(&otter.Options[partialKey, *grouping]{
		MaximumWeight: uint64(max(size, 1)),
		Weigher:       func(_ partialKey, g *grouping) uint32 { return uint32(g.size() + 1024) },
		Executor:      func(work func()) { work() },
	})}
}

// Size returns the bytes that the cache holds.
func (c *PartialCache) Size() int64 { return int64(c.entries.WeightedSize()) }

// Fragments visits the name of the fragment of each partial.
func (c *PartialCache) Fragments(visit func(name string)) {
	for key := range c.entries.Keys() {
		visit(key.fragment)
	}
}

// Forget drops the partials of some fragments.
func (c *PartialCache) Forget(names map[string]bool) {
	for key := range c.entries.Keys() {
		if names[key.fragment] {
			c.entries.Invalidate(key)
		}
	}
}

// partials is one scan's use of the cache. A nil one finds and wants nothing.
type partials struct {
	*PartialCache
	step     *sql.Step
	plan     xxh3.Uint128
	tooLarge atomic.Bool
}

// partialInProgress gathers the shares of the workers that help with a task.
type partialInProgress struct {
	merged *grouping
	blocks int
}

func (r *Run) partialsOf(step *sql.Step) *partials {
	if !r.UseCache || r.Partials == nil || step.Kind != sql.Group || step.Scan.Cut != nil || !step.IsSelfContained() {
		return nil
	}
	return &partials{PartialCache: r.Partials, step: step, plan: step.PartialID()}
}

func (p *partials) key(t *task) partialKey {
	f := t.fragment
	return partialKey{f.Name, p.plan, p.step.Scan.Times.Clip(f.Times), p.step.Scan.Versions.Clip(f.Versions)}
}

func (p *partials) find(t *task) *grouping {
	if p == nil {
		return nil
	}
	found, _ := p.entries.GetIfPresent(p.key(t))
	return found
}

func (p *partials) wanted() bool { return p != nil && !p.tooLarge.Load() }

// compute takes blocks of a task into a sink of their own, and adds that to out.
// The worker that brings in the task's last block puts the whole partial in the cache.
func (p *partials) compute(w *worker, t *task, out sink) error {
	share := newGrouping(p.step, nil, 0)
	taken, err := t.scan.feed(w, t, share, out.size())
	if err == nil {
		err = out.merge(w, share)
	}
	if err != nil || taken == 0 {
		return err
	} else if share.shed(); share.size() > maxPartialSize {
		p.tooLarge.Store(true)
		return w.settle(out, 0)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	whole := &t.partial
	if whole.merged == nil {
		whole.merged = share
	} else if err := whole.merged.merge(w, share); err != nil {
		return err
	}
	if whole.blocks += taken; whole.blocks == len(t.blocks) {
		whole.merged.shed()
		whole.merged.step = nil // which would keep the whole plan alive
		p.entries.Set(p.key(t), whole.merged)
		whole.merged = nil
	}
	return w.settle(out, 0)
}
