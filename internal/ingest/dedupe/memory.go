package dedupe

import "slices"

const (
	// The latest ids of a table are in memory, at about recentCost bytes each, until there are maxRecent or memory is short.
	recentCost, minRecent, maxRecent = 48, 1 << 10, 1 << 18
	// So many runs are merged into one, up to maxLevel times. Larger ones would keep expired ids for long.
	mergeWidth, maxLevel = 4, 3
)

// A memory is the committed ids of one table. Its index's lock guards it.
type memory struct {
	recent  idTable
	newest  tick // among those
	runs    []*run
	merging []*run // which must stay open until that ends
}

func (x *index) remember(id ID, came tick) {
	x.recent.raise(id, came)
	x.newest = max(x.newest, came)
}

// account tells the keeper what the index now holds.
func (x *index) account() {
	recent, filters := int64(recentCost*x.recent.count), int64(0)
	for _, r := range x.runs {
		filters += r.memory()
	}
	x.keeper.recent.Add(recent - x.held.recent)
	x.keeper.filters.Add(filters - x.held.filters)
	x.held.recent, x.held.filters = recent, filters
}

// find sets seen for those of the ids that came after a time.
func (x *index) find(ids []ID, seen []bool, after tick) error {
	for i, id := range ids {
		seen[i] = x.recent.get(id) > after
	}
	for _, r := range x.runs {
		if r.newest > after {
			if err := r.find(ids, seen, after); err != nil {
				return err
			}
		}
	}
	return nil
}

// tidy forgets the ids that came no later than a time, and spills the recent ones if they are too many or idle.
func (x *index) tidy(after tick, idle bool) error {
	defer x.account()
	x.dropRuns(func(r *run) bool { return r.newest <= after })
	if x.account(); x.newest <= after {
		x.recent = idTable{}
	}
	short := x.keeper.recent.Load() > x.keeper.config.Memory/4
	if x.recent.count < maxRecent && (x.recent.count < minRecent || !short && !idle) {
		return nil
	}
	r, err := writeRun(x.keeper.config.Folder, x.recent.count, x.keeper.room(), func(add func(entry)) error {
		for _, e := range sorted(&x.recent) {
			add(e)
		}
		return nil
	})
	if err != nil {
		return err
	} else if x.runs = append(x.runs, r); short || idle {
		x.recent = idTable{}
	}
	x.recent.clear()
	x.merge(after)
	return nil
}

// dropRuns lets go of some runs. Closing a file that has no name and is only read cannot fail in a way that matters.
func (x *index) dropRuns(unwanted func(*run) bool) {
	x.runs = slices.DeleteFunc(x.runs, func(r *run) bool {
		drop := unwanted(r)
		if drop && !slices.Contains(x.merging, r) {
			_ = r.file.Close()
		}
		return drop
	})
}

// merge starts to make one run of several, if there are enough of a level. Every id is looked for in every run.
func (x *index) merge(after tick) {
	for level := 0; level < maxLevel && x.merging == nil; level++ {
		inputs := slices.DeleteFunc(slices.Clone(x.runs), func(r *run) bool { return r.level != level })
		if len(inputs) < mergeWidth {
			continue
		}
		entries, room, generation := 0, x.keeper.room(), x.generation
		for _, r := range inputs {
			entries, room = entries+r.entries, room+r.memory()
		}
		x.merging = inputs
		x.keeper.background.Go(func() {
			out, err := writeRun(x.keeper.config.Folder, entries, room, func(add func(entry)) error { return merged(inputs, after, add) })
			x.mu.Lock()
			defer x.mu.Unlock()
			defer x.account()
			if err == nil { // else the inputs serve as they did, and the next spill meets the same trouble
				out.level, x.runs = level+1, append(x.runs, out)
				x.dropRuns(func(r *run) bool { return slices.Contains(inputs, r) || r == out && generation != x.generation })
			}
			for _, r := range inputs {
				if !slices.Contains(x.runs, r) {
					_ = r.file.Close()
				}
			}
			if x.merging = nil; err == nil && generation == x.generation {
				x.merge(after)
			}
		})
	}
}
