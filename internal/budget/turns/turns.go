// Package turns shares a node's cores between tenants. Heavy work takes them in short turns.
//
// A flow is the work of one tenant at one weight. These hold:
//
//   - A flow that is alone never waits, unless it has a limit.
//   - Otherwise about as many goroutines compute as there are cores, and a free
//     turn goes to the flow that has lately used least for its weight.
//   - New work of a flow that uses less than its share starts at once, and others make room at their next Pass.
//   - For a moment after such work has answered someone quickly, the other flows leave one core free. The
//     system's scheduler would otherwise make each step of the next request wait behind a busy thread.
//   - Nothing waits for ever behind a goroutine that is blocked with a turn: work that is not heard of stops being counted.
package turns

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// quantum is the least time between two looks at whether some work should give way.
	quantum = 500 * time.Microsecond
	// slice is how long some work stays ahead of the rest of its flow.
	slice = 20 * time.Millisecond
	// overdue is how long some work waits before no other of its flow may go ahead of it.
	overdue = 200 * time.Millisecond
	// youth is how much of a core some work may have used and still count as small.
	youth = 25 * time.Millisecond
	// memory is the time over which a flow's use fades, and over which a limit is averaged.
	memory = time.Second
	// reserve is how long a core is kept free after a quick answer.
	reserve = 500 * time.Millisecond
)

// A Scheduler is safe for concurrent use. A nil one gives work that never waits.
type Scheduler struct {
	cores int
	clock func() time.Duration
	spent func() time.Duration // of a core, by the whole process
	// alone is the flow that need not look at the others, if there is one.
	alone atomic.Pointer[flow]

	mu  sync.Mutex
	now time.Duration // when it was last locked
	// service is the seconds of a core that a turn held from the start would have had. It falls behind while there are more turns than cores.
	service    float64
	flows      map[flowKey]*flow
	allowances map[string]*allowance
	active     map[*flow]bool // those that hold a turn or want one
	weights    int            // of those
	works      map[*Work]bool
	busy       int // turns
	express    int // those of them that went ahead
	waiting    int
	ticking    bool
	looked     struct{ at, spent time.Duration }
	quick      [2]answer // the latest, and the latest of another flow
}

type flowKey struct {
	tenant string
	weight int
}

type flow struct {
	weight int
	busy   int
	queue  []*waiter
	// use is how many cores it has lately had, as of a time and the service then.
	use   float64
	at    time.Duration
	since float64
}

type waiter struct {
	work    *Work
	since   time.Duration
	granted chan struct{} // nil until it has to wait
	done    bool
}

// An allowance is the seconds of a core that a tenant with a limit has left.
type allowance struct {
	cores, left float64
	at          time.Duration
}

type answer struct {
	flow *flow
	at   time.Duration
}

// New returns a Scheduler of some cores.
func New(cores int) *Scheduler {
	started := time.Now()
	return &Scheduler{
		cores: cores, clock: func() time.Duration { return time.Since(started) }, spent: processTime,
		flows: map[flowKey]*flow{}, allowances: map[string]*allowance{}, active: map[*flow]bool{}, works: map[*Work]bool{},
	}
}

// Waiting returns how many goroutines wait for a turn.
func (s *Scheduler) Waiting() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return int64(s.waiting)
}

// IsContended reports whether one flow is working hard while another is being answered quickly.
func (s *Scheduler) IsContended() bool {
	const hard = 0.25 // cores
	s.lock()
	defer s.unlock()
	for f := range s.active {
		if s.fade(f); f.use > hard && s.quickBesides(f) != nil {
			return true
		}
	}
	return false
}

func (s *Scheduler) lock() {
	s.mu.Lock()
	now := s.clock()
	s.service += (now - s.now).Seconds() * min(1, float64(s.cores)/float64(max(s.busy, 1)))
	s.now = now
}

// unlock first hands out the turns that are free.
func (s *Scheduler) unlock() {
	s.dispatch()
	var alone *flow
	if len(s.active) == 1 && s.waiting == 0 {
		for f := range s.active {
			if !s.mustLeaveCore(f) {
				alone = f
			}
		}
	}
	if s.alone.Store(alone); s.waiting > 0 && !s.ticking {
		s.ticking = true
		time.AfterFunc(tick, s.lookAround)
	}
	s.mu.Unlock()
}

func (s *Scheduler) enrol(w *Work, claim Claim) {
	key := flowKey{claim.Tenant, max(claim.Weight, 1)}
	if w.flow = s.flows[key]; w.flow == nil {
		w.flow = &flow{weight: key.weight}
		s.flows[key] = w.flow
	}
	if claim.Cores > 0 {
		if w.allowance = s.allowances[claim.Tenant]; w.allowance == nil {
			w.allowance = &allowance{left: claim.Cores * memory.Seconds(), at: s.now}
			s.allowances[claim.Tenant] = w.allowance
		}
		w.allowance.cores = claim.Cores
	}
	f, weights := w.flow, s.weights
	if s.fade(f); !s.active[f] {
		weights += f.weight
	}
	if quick := s.quickBesides(f); quick != nil && !s.active[quick] { // it is about to ask again
		weights += quick.weight
	}
	// A flow that the others keep to just its share must not pass for one that wants less.
	const margin = 0.9
	share := float64(s.cores*f.weight) / float64(weights)
	w.express = len(f.queue) == 0 && float64(f.busy) < share && f.use < margin*share
	w.passed.Store(int64(s.now))
	s.works[w] = true
}

func (s *Scheduler) retire(w *Work) {
	if s.hold(w, -w.held); w.express && w.interactive {
		if s.quick[0].flow != w.flow {
			s.quick[1] = s.quick[0]
		}
		s.quick[0] = answer{w.flow, s.now}
	}
	w.ended = true
	delete(s.works, w)
}

// hold changes how many turns some work holds.
func (s *Scheduler) hold(w *Work, change int) {
	if !w.ended {
		w.held, w.quiet = w.held+change, 0
		s.count(w, max(w.held, 0))
	}
}

// count charges some work for the turns that it has been running, and records how many it runs from now on.
func (s *Scheduler) count(w *Work, turns int) {
	f, spent := w.flow, float64(w.counted)*(s.service-w.since)
	if w.used, w.since = w.used+spent, s.service; w.allowance != nil {
		w.allowance.refill(s.now)
		w.allowance.left -= spent
	}
	if w.express {
		s.express -= w.counted
	}
	if w.express = w.express && w.used < youth.Seconds(); w.express {
		s.express += turns
	}
	s.fade(f)
	f.busy, s.busy, w.counted = f.busy+turns-w.counted, s.busy+turns-w.counted, turns
	s.note(f)
}

// note keeps the set of active flows true of one.
func (s *Scheduler) note(f *flow) {
	if active := f.busy > 0 || len(f.queue) > 0; active && !s.active[f] {
		s.active[f], s.weights = true, s.weights+f.weight
	} else if !active && s.active[f] {
		delete(s.active, f)
		s.weights -= f.weight
	}
}

// fade brings a flow's use up to date.
func (s *Scheduler) fade(f *flow) {
	if elapsed := (s.now - f.at).Seconds(); elapsed > 0 {
		kept := math.Exp(-elapsed / memory.Seconds())
		f.use = kept*f.use + (1-kept)*float64(f.busy)*(s.service-f.since)/elapsed
		f.at, f.since = s.now, s.service
	}
}

func (a *allowance) refill(now time.Duration) {
	a.left, a.at = min(a.left+a.cores*(now-a.at).Seconds(), a.cores*memory.Seconds()), now
}

func (s *Scheduler) mustLeaveCore(f *flow) bool { return s.cores > 1 && s.quickBesides(f) != nil }

// quickBesides returns another flow that has just answered someone quickly, or nil.
func (s *Scheduler) quickBesides(f *flow) *flow {
	last := s.quick[0]
	if last.flow == f {
		last = s.quick[1]
	}
	if s.now-last.at >= reserve {
		return nil
	}
	return last.flow
}

func (s *Scheduler) mayRun(w *Work) bool {
	if a := w.allowance; a != nil {
		if a.refill(s.now); a.left <= 0 {
			return false
		}
	}
	switch {
	case w.express && w.counted == 0:
		return true
	case !w.express && s.mustLeaveCore(w.flow):
		return s.busy < s.cores && max(s.busy-s.express, w.flow.busy) < s.cores-1
	}
	return s.busy < s.cores || len(s.active) == 1
}

// await queues for a turn, and unlocks. The turn is held afterwards, even if the context has ended.
func (s *Scheduler) await(ctx context.Context, w *Work, first bool) error {
	me, f := &waiter{work: w, since: s.now}, w.flow
	at := len(f.queue)
	for first && at > 0 && s.now-f.queue[at-1].since < overdue {
		at--
	}
	f.queue = slices.Insert(f.queue, at, me)
	s.waiting++
	if s.note(f); w.ended || w.express && s.mayRun(w) {
		s.grant(me)
	} else {
		s.dispatch()
	}
	if me.done {
		s.unlock()
		return nil
	}
	me.granted = make(chan struct{})
	s.unlock()
	select {
	case <-me.granted:
		return nil
	case <-ctx.Done():
	}
	s.lock()
	defer s.unlock()
	if !me.done {
		s.grant(me)
	}
	return ctx.Err()
}

func (s *Scheduler) grant(to *waiter) {
	w, f := to.work, to.work.flow
	at := slices.Index(f.queue, to)
	f.queue, to.done = slices.Delete(f.queue, at, at+1), true
	s.waiting--
	w.passed.Store(int64(s.now))
	s.hold(w, 1)
	if s.note(f); to.granted != nil {
		close(to.granted)
	}
}

func (s *Scheduler) dispatch() {
	for s.waiting > 0 && (s.busy < s.cores || len(s.active) == 1) {
		var best *waiter
		least := math.Inf(1)
		for f := range s.active {
			if at := slices.IndexFunc(f.queue, func(next *waiter) bool { return s.mayRun(next.work) }); at >= 0 {
				if s.fade(f); f.use/float64(f.weight) < least {
					best, least = f.queue[at], f.use/float64(f.weight)
				}
			}
		}
		if best == nil {
			return
		}
		s.grant(best)
	}
}
