package exec

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/varve-db/varve/internal/budget/turns"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/sql"
)

// unforeseenSize is how much is fetched from a piece on that no plan has. The next pages of its column follow it.
const unforeseenSize = 256 << 10

// A lead is what is done ahead for one task, by its scout or by the first worker to need it.
type lead struct {
	*ahead
	task   *task
	ctx    context.Context
	cancel context.CancelFunc

	opening, planning gate
	// opened stands in for the task, which takes over what it has found only if the fragment is still needed by then.
	opened    *task
	tests     map[*sql.Expr]*test
	err       error
	stretches []*stretch

	// The rest is under the lock.
	workers       int
	reached, done bool
	footer        int // bytes, if a scout was sent
	reader        *fragment.Reader
	fetches       []*fragment.Fetch
}

// A gate is a sync.Once at which the others wait without a turn, and can give up.
type gate struct {
	taken atomic.Bool
	open  chan struct{}
}

func (g *gate) pass(ctx context.Context, work func()) error {
	if !g.taken.Swap(true) {
		defer close(g.open)
		work()
		return nil
	}
	select {
	case <-g.open:
		return nil
	default:
	}
	defer turns.Aside(ctx)()
	select {
	case <-g.open:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// leadOf needs the lock.
func (a *ahead) leadOf(t *task) *lead {
	l := a.leads[t.number]
	if l == nil {
		l = &lead{ahead: a, task: t}
		l.ctx, l.cancel = context.WithCancel(a.ctx)
		l.opening.open, l.planning.open = make(chan struct{}), make(chan struct{})
		a.leads[t.number] = l
	}
	return l
}

// visit runs a worker's share of a task. When the last worker leaves, all of its blocks have been read.
func (a *ahead) visit(w *worker, t *task, work func() error) error {
	if a == nil {
		return work()
	}
	a.mu.Lock()
	l := a.leadOf(t)
	done := l.done
	l.workers, l.reached = l.workers+1, true
	a.changed.Broadcast()
	a.mu.Unlock()
	defer l.leave(w)
	if done { // or a worker has failed in it
		return work()
	} else if !a.sorting.isPast(a.sorting.bestOfFragment(t.fragment)) {
		err := l.opening.pass(w.ctx, func() {
			if !l.isNeedless(w) {
				l.open(w)
			}
		})
		if err != nil {
			return err
		}
	}
	w.Missed = func(r *fragment.Reader, offset int64) { l.missedPage(w.ctx, r, offset) }
	return work()
}

func (l *lead) leave(w *worker) {
	a := l.ahead
	w.Missed = nil
	a.mu.Lock()
	defer a.mu.Unlock()
	if l.workers--; l.workers > 0 || l.done {
		return
	}
	if l.cancel(); l.reader != nil {
		l.reader.Drop()
	}
	a.end(l.fetches...)
	if a.count(&a.footers, -l.footer); l.footer > 0 {
		a.out--
	}
	// Its scout may not have noticed yet, so it is left to that, and a blank stands in for it.
	l.done, l.fetches, a.leads[l.task.number] = true, nil, &lead{ahead: a, task: l.task, done: true}
	a.send()
}

// isNeedless reports whether prepare would do without the fragment.
func (l *lead) isNeedless(w *worker) bool {
	s, t := l.scan, l.task
	w.Arena.Reset()
	return s.isCounted(t.fragment) || s.sorting.isPast(s.sorting.bestOfFragment(t.fragment)) || t.excluded(w) || s.partials.find(t) != nil
}

func (l *lead) open(w *worker) {
	defer fault.Recover(&l.err)
	t, before, asked := &task{scan: l.scan, number: l.task.number, fragment: l.task.fragment}, w.Missed, false
	defer func() { w.Missed = before }()
	w.Missed = func(r *fragment.Reader, offset int64) {
		if l.wake(t); r.Footer == nil {
			return
		} else if !asked {
			asked = true
			l.fetch(t.indexes())
		}
		if codes := t.codesBehind(offset); codes.Size() <= l.stretchSize() {
			l.fetch(codes)
		}
	}
	l.opened = t
	l.err = t.open(w)
	l.tests = maps.Clone(t.tests)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reader = t.reader
}

// open stands in for task.open, within visit.
func (a *ahead) open(w *worker, t *task) error {
	if a == nil {
		return t.open(w)
	}
	a.mu.Lock()
	l := a.leads[t.number]
	done := l.done
	a.mu.Unlock()
	if done {
		return t.open(w)
	} else if l.opened == nil { // its partial has left the cache since
		l.open(w)
	}
	if from := l.opened; l.err == nil {
		t.reader, t.stored, t.filter, t.blocks, t.tests = from.reader, from.stored, from.filter, from.blocks, l.tests
	}
	return l.err
}

func (l *lead) scout() {
	work := turns.Of(l.ctx)
	work.Join(l.ctx)
	defer work.Leave()
	defer fault.Recover(new(error)) // a worker comes to the same place, and reports it
	sound := false
	_ = l.opening.pass(l.ctx, func() { // it ends only when the task has
		w := l.run.worker(l.ctx)
		defer w.release()
		if !l.isNeedless(w) {
			_ = l.task.metered(w, func() error { l.open(w); return nil })
			sound = l.err == nil
		}
	})
	if sound {
		_ = l.planning.pass(l.ctx, l.plan)
	}
}

// missedPage fetches the stretch that has a piece, and the next. Those that the workers have left behind make room.
func (l *lead) missedPage(ctx context.Context, r *fragment.Reader, offset int64) {
	if l.wake(l.task); l.planning.pass(ctx, l.plan) != nil {
		return
	}
	at := slices.IndexFunc(l.stretches, func(s *stretch) bool { return s.wants.Has(offset) && !s.asked.Load() })
	if at < 0 {
		wants := r.Wants()
		if wants.Bytes(offset, 1); wants.Size() > 0 && l.isFrugal() { // it is not on its way by now
			wants.Bytes(offset, unforeseenSize)
			l.fetch(wants)
		}
		return
	}
	l.mu.Lock()
	for _, behind := range l.stretches[:max(at-1, 0)] {
		if i := slices.Index(l.fetches, behind.fetch.Load()); i >= 0 {
			l.end(l.fetches[i])
			l.fetches = slices.Delete(l.fetches, i, i+1)
		}
	}
	l.mu.Unlock()
	if l.ask(at); l.wanted() < 0 && l.isFrugal() {
		l.ask(at + 1)
	}
}

func (a *ahead) isFrugal() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.held < a.limit
}
