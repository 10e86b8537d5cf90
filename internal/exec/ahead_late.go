package exec

import (
	"sync"

	"github.com/varve-db/varve/internal/fragment"
)

// A lateAhead reads ahead of scan.fetch. A nil one does nothing.
type lateAhead struct {
	*ahead
	blocks []int64 // the addresses of those to be visited, less the bits for rows

	planning     sync.Mutex
	planned      int // blocks
	before, last []*fragment.Fetch
}

func (a *ahead) late(addresses []int64, visits [][]uint32) *lateAhead {
	if a == nil {
		return nil
	}
	l := &lateAhead{ahead: a}
	for _, visit := range visits {
		l.blocks = append(l.blocks, addresses[visit[0]]>>rowBits)
	}
	return l
}

// attend is told which visit a worker is about to make.
func (l *lateAhead) attend(w *worker, visit int) {
	if l != nil {
		w.Missed = func(*fragment.Reader, int64) { l.missed(visit) }
	}
}

// missed fetches the blocks from a visit on, as many as fit. Other workers may still be reading those that were fetched last.
func (l *lateAhead) missed(visit int) {
	l.planning.Lock()
	defer l.planning.Unlock()
	if visit < l.planned {
		return
	}
	var pagers []*pager
	size, most := 0, l.limit/4
	for l.planned = visit; l.planned < len(l.blocks) && size < most; l.planned++ {
		t := l.tasks[l.blocks[l.planned]>>blockBits]
		if len(pagers) == 0 || pagers[len(pagers)-1].task != t {
			pagers = append(pagers, t.pager())
		}
		p := pagers[len(pagers)-1]
		size -= p.wants.Size()
		t.columnsIn(l.step.Exprs, p.in(int(l.blocks[l.planned]&(1<<blockBits-1))))
		size += p.wants.Size()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.end(l.before...)
	l.before, l.last = l.last, nil
	for _, p := range pagers {
		if f := p.wants.Plan(most / len(pagers)); l.begin(l.ctx, f) {
			l.last = append(l.last, f)
		}
	}
}

func (l *lateAhead) close() {
	if l != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.end(append(l.before, l.last...)...)
	}
}
