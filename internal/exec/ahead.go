package exec

import (
	"context"
	"slices"
	"sync"

	"github.com/varve-db/varve/internal/budget/turns"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/sql"
)

// Over a remote store, a scan that asked for each piece as it came to it would spend its time waiting. So the first
// piece that is not at hand sends a scout to each of the coming fragments. All fetch their footers together, then the
// filters and dictionaries that rule blocks out, and then the pages of the blocks that are left.
//
//   - A scan that finds everything in the caches sends none, and plans nothing.
//   - What is fetched is only a guess. A piece that was not foreseen is read when it is needed, and no answer depends on a scout.
//   - Scouts wait for memory in the order of their tasks. One whose task a worker has reached waits no longer.

const (
	maxScouts = 256
	// A scan may hold this share of its query's memory for what it reads ahead, and no more than maxAhead.
	aheadShare, maxAhead = 4, 512 << 20
	// A parsed footer takes about this many times its stored size.
	footerGrowth = 8
	// A scan that a limit may end early, but that has a filter, first looks ahead over this many rows.
	filteredRows = 8 << 20
)

// An ahead reads ahead of one scan. A nil one does nothing.
type ahead struct {
	*scan
	run     *Run
	ctx     context.Context
	stop    context.CancelFunc
	limit   int
	slots   fragment.Slots
	sifting chan struct{} // a place for each core
	scouts  sync.WaitGroup

	mu      sync.Mutex
	changed sync.Cond
	leads   []*lead // by task
	// Scouts have been sent to the tasks before sent, and are to go as far as horizon.
	sent, horizon int
	out           int     // how many of their tasks are not done
	waiting       []*lead // for memory
	footers       int     // bytes, as estimated
	fetched       int     // bytes
	held          int     // both, in the query's account
}

// readAhead follows the numbering of a scan's tasks. The result must be closed.
func (r *Run) readAhead(ctx context.Context, s *scan) *ahead {
	if !r.Remote {
		return nil
	}
	a := &ahead{
		scan: s, run: r, limit: min(int(r.Account.Limit())/aheadShare, maxAhead),
		slots: fragment.NewSlots(), sifting: make(chan struct{}, r.Cores), leads: make([]*lead, len(s.tasks)),
	}
	a.ctx, a.stop = context.WithCancel(ctx)
	a.changed.L = &a.mu
	return a
}

func (a *ahead) close() {
	if a == nil {
		return
	}
	a.stop()
	a.mu.Lock()
	a.changed.Broadcast()
	sent := a.sent
	a.mu.Unlock()
	if sent > 0 {
		defer turns.Aside(a.ctx)()
		a.scouts.Wait()
	}
	a.run.giveBack(&a.held)
}

// wanted returns how many rows are enough for the step, or -1 if it reads all.
func (a *ahead) wanted() int {
	switch {
	case a.sorting != nil:
		return a.sorting.keep
	case a.step.Kind == sql.Project && a.step.Limit != sql.NoLimit:
		return int(a.step.Offset + a.step.Limit)
	}
	return -1
}

// wake is told that a worker has had to wait for the store in a task.
func (a *ahead) wake(t *task) {
	if a.run.waited != nil {
		a.run.waited(a.step.Scan)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if t.number >= a.horizon {
		a.horizon = a.horizonFrom(t.number)
		a.send()
	}
}

// horizonFrom returns the end of the tasks that are likely to be needed. The further a limited scan has had to go, the further it looks.
func (a *ahead) horizonFrom(first int) int {
	rows, bounds := a.wanted(), a.step.Scan
	if rows < 0 {
		return len(a.tasks)
	} else if len(a.step.Where)+len(a.step.Joins) > 0 {
		rows = max(rows, filteredRows)
	}
	for _, t := range a.tasks[:first] {
		rows += 3 * t.fragment.Rows
	}
	end := first
	for ; end < len(a.tasks) && (rows > 0 || end == first); end++ {
		if f := a.tasks[end].fragment; bounds.Times.Covers(f.Times) && bounds.Versions.Covers(f.Versions) {
			rows -= f.Rows
		}
	}
	if a.sorting != nil { // those that overlap them may have the first rows just as well
		worst := a.sorting.bestOfFragment(a.tasks[first].fragment)
		for _, t := range a.tasks[first:end] {
			worst = max(worst, a.sorting.worstOfFragment(t.fragment))
		}
		for end < len(a.tasks) && a.sorting.bestOfFragment(a.tasks[end].fragment) <= worst {
			end++
		}
	}
	return end
}

// send sends as many scouts as there is room for. The caller holds the lock.
func (a *ahead) send() {
	for ; a.sent < a.horizon && a.out < maxScouts && a.ctx.Err() == nil; a.sent++ {
		if a.leads[a.sent] != nil { // a worker has been there
			continue
		}
		t := a.tasks[a.sent]
		size := footerGrowth * t.fragment.FooterSize
		if t.fragment.Size <= fragment.SmallSize {
			size += int(t.fragment.Size)
		}
		if a.footers+size > a.limit/2 || !a.hasRoom(size) {
			break
		}
		l := a.leadOf(t)
		l.footer, a.out = size, a.out+1
		a.count(&a.footers, size)
		a.scouts.Go(l.scout)
	}
}

// hasRoom leaves the query, and the others, at least as much as it takes.
func (a *ahead) hasRoom(size int) bool { return size <= a.run.Account.Room()/2 }

// count changes one of the totals. The caller holds the lock.
func (a *ahead) count(total *int, change int) {
	*total += change
	_ = a.run.Account.Resize(&a.held, a.footers+a.fetched) // hasRoom came first, and the workers notice if others have taken it since
}

// begin starts a fetch if there is memory for it. The caller holds the lock.
func (a *ahead) begin(ctx context.Context, f *fragment.Fetch) bool {
	if ctx.Err() != nil || !a.hasRoom(f.Size) {
		return false
	}
	a.count(&a.fetched, f.Size)
	a.run.Stats.StoreRequests.Add(int64(f.Requests()))
	a.run.Stats.BytesRead.Add(int64(f.Size))
	f.Start(ctx, a.slots)
	return true
}

// end drops fetches that have begun, and lets others have their memory. The caller holds the lock.
func (a *ahead) end(fetches ...*fragment.Fetch) {
	for _, f := range fetches {
		f.Drop()
		a.count(&a.fetched, -f.Size)
	}
	a.changed.Broadcast()
}

// fetch starts a fetch for a task, once it is its turn. It returns nil if there is nothing to fetch, or no memory for it.
func (l *lead) fetch(wants *fragment.Wants) *fragment.Fetch {
	if wants.Size() == 0 {
		return nil
	}
	a, f := l.ahead, wants.Plan(l.stretchSize())
	a.mu.Lock()
	defer a.mu.Unlock()
	mustWait := func() bool {
		return !l.reached && l.ctx.Err() == nil && (a.held+f.Size > a.limit || !a.hasRoom(f.Size) ||
			slices.ContainsFunc(a.waiting, func(other *lead) bool { return other.task.number < l.task.number }))
	}
	if mustWait() {
		defer turns.Aside(l.ctx)()
		for a.waiting = append(a.waiting, l); mustWait(); {
			a.changed.Wait()
		}
		a.waiting = slices.DeleteFunc(a.waiting, func(other *lead) bool { return other == l })
		a.changed.Broadcast()
	}
	if !a.begin(l.ctx, f) {
		return nil
	}
	l.fetches = append(l.fetches, f)
	return f
}
