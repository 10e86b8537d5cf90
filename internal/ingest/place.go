package ingest

import (
	"sync/atomic"

	"github.com/varve-db/varve/internal/fault"
)

// A Place is a delivery's place in a line. Those in a line are parsed and encoded side by side, but get their memory, claim their
// ids and commit in order. So none waits for what a later one holds, and the first event with an id wins. A nil Place waits for nothing.
type Place struct {
	before *Place
	done   [stages]chan struct{}
	passed stage
	failed atomic.Bool
}

type stage int

const (
	admitting stage = iota
	claiming
	committing
	stages
)

// Behind returns the place after another, which may be nil. It must be given to Deliver, once.
func Behind(before *Place) *Place {
	p := &Place{before: before}
	for i := range p.done {
		p.done[i] = make(chan struct{})
	}
	return p
}

// enter waits until the one before is through a stage. It fails if that has.
func (p *Place) enter(s stage) error {
	if p == nil || p.before == nil {
		return nil
	} else if <-p.before.done[s]; p.before.failed.Load() {
		return fault.Conflict.New("conflict", "the records before these were not stored")
	}
	return nil
}

// pass lets the next into all stages up to one.
func (p *Place) pass(s stage) {
	for ; p != nil && p.passed <= s; p.passed++ {
		close(p.done[p.passed])
	}
}

func (p *Place) leave(err error) {
	if p != nil {
		p.before = nil
		p.failed.Store(err != nil)
		p.pass(committing)
	}
}
