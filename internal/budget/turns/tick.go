package turns

import (
	"syscall"
	"time"
)

const (
	// tick is how often the scheduler looks around while something waits.
	tick = 5 * time.Millisecond
	// After so long without a word, some work's goroutines are taken to wait for one of its own, or for something else.
	stuck, absent = 20 * time.Millisecond, 200 * time.Millisecond
	// doubt is how much longer that takes while the process uses a core for each turn. The silence is then most likely
	// a long stretch of computing, such as the growth of a large table, and another turn would take the core that is kept free.
	doubt = 10
)

func processTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a wrong argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// lookAround lets time do its part: allowances fill, the reserve ends, and work that is blocked loses its turns.
func (s *Scheduler) lookAround() {
	spent := s.spent()
	s.lock()
	defer s.unlock()
	silence := tick
	if cores := float64(spent-s.looked.spent) / float64(s.now-s.looked.at); cores > float64(min(s.busy, s.cores))-0.5 {
		silence /= doubt
	}
	s.ticking, s.looked.at, s.looked.spent = false, s.now, spent
	for w := range s.works {
		if w.counted == 0 {
			continue
		}
		if w.quiet += silence; w.quiet >= stuck && w.waiter() != nil { // it may hold the lock that the others are blocked on
			s.grant(w.waiter())
		} else if w.quiet >= absent {
			s.count(w, 0)
		}
	}
}
