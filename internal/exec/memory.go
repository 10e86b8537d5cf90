package exec

// Nothing is promised to a step in advance. Each may hold a third of what it would find free if it held nothing, which
// leaves room for it to double, for the garbage of that, and for the steps and queries that come after it.
// One that grows past this, or whose share shrinks as others take theirs, spills.

// A spiller is a sink that can do with less memory.
type spiller interface {
	spill(w *worker) error
}

// cores returns how many to work on. Each needs scratch memory, which cannot spill, so fewer do when memory is short.
func (r *Run) cores() int {
	const perCore = 6 << 20
	return min(r.Cores, 1+max(r.Account.Room(), 0)/perCore)
}

// isSlight reports whether something is too small for spilling it to be of use.
func (r *Run) isSlight(size int) bool { return size <= min(int(r.Account.Limit())/64, 4<<20) }

// isCrowded reports whether something that has held bytes in the account should spill rather than
// hold size. There are this many of its kind, counting itself, and they are all about as large.
func (r *Run) isCrowded(size, held, peers int) bool {
	return !r.isSlight(size*peers) && 2*size*peers > r.Account.Room()-(size-held)
}

// isPressed is isCrowded for a sink that has stopped growing, and so needs to leave less.
func (w *worker) isPressed(size int) bool {
	return !w.run.isSlight(size) && size*w.peers > 2*(w.run.Account.Room()-(size-w.holding))
}

// settle accounts for a sink that has taken rows, and for besides bytes in another. It lets the sink spill first if it should.
func (w *worker) settle(s sink, besides int) error {
	size := s.size() + besides
	if w.run.isCrowded(size, w.holding, w.peers) {
		return w.relieve(s, besides)
	}
	return w.account(size)
}

// settleMerged is settle for a sink that has taken over another.
func (w *worker) settleMerged(s sink) error {
	w.peers = max(w.peers/2, 1)
	size := s.size()
	if w.isPressed(size) {
		return w.relieve(s, 0)
	}
	return w.account(size)
}

func (w *worker) relieve(s sink, besides int) error {
	if s, ok := s.(spiller); ok {
		if err := s.spill(w); err != nil {
			return err
		}
	}
	return w.account(s.size() + besides)
}
