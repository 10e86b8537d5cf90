package turns

import "time"

// NewUsing returns a Scheduler in a process that seems to use some number of cores all the time.
func NewUsing(cores int, used float64) *Scheduler {
	s := New(cores)
	s.spent = func() time.Duration { return time.Duration(used * float64(s.clock())) }
	return s
}
