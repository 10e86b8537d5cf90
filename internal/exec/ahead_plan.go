package exec

import (
	"cmp"
	"math"
	"slices"
	"sync/atomic"

	"github.com/varve-db/varve/internal/budget/turns"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/match"
	"github.com/varve-db/varve/internal/sql"
)

const (
	// firstStretch is how much of a fragment is fetched at first if a limit may end the scan.
	firstStretch = 8 << 20
	// The filter is tried before the other columns are fetched if those are at least this large, and this many times its own.
	leastSifted, siftedTimes = 4 << 20, 4
	// Trying it is given up when this many blocks in a row, from the first on, have rows that pass.
	siftPatience = 8
)

// A stretch is the pages of some blocks of a task that follow each other.
type stretch struct {
	wants *fragment.Wants
	asked atomic.Bool
	fetch atomic.Pointer[fragment.Fetch]
}

func (a *ahead) stretchSize() int { return a.limit / 8 }

func (l *lead) ask(number int) {
	if number < len(l.stretches) && !l.stretches[number].asked.Swap(true) {
		l.stretches[number].fetch.Store(l.fetch(l.stretches[number].wants))
	}
}

// columnsOf visits the stored columns that a column of the scan is read from.
func (t *task) columnsOf(index int, visit func(*fragment.Column)) {
	stored := t.stored[index]
	if name := t.scan.columns[index].Name; name == sql.AnyField || name == column.EventName {
		stored = t.reader.Columns
	}
	for i := range stored {
		visit(&stored[i])
	}
}

// columnsIn is columnsOf for each column in some expressions.
func (t *task) columnsIn(exprs []*sql.Expr, visit func(*fragment.Column)) {
	for _, e := range exprs {
		if e.Op == sql.Column && sql.SourceOf(e.Index) == 0 {
			t.columnsOf(e.Index, visit)
		}
		t.columnsIn(e.Args, visit)
	}
}

// indexes returns what making the tests of a task reads.
func (t *task) indexes() *fragment.Wants {
	wants := t.reader.Wants()
	var walk func(e *sql.Expr)
	walk = func(e *sql.Expr) {
		switch {
		case t.hasShortcut(e) && e.Func.Pattern != nil:
			t.columnsOf(e.Only, func(c *fragment.Column) { wants.Probe(c, e.Func.Pattern) })
		case e.Op == sql.And || e.Op == sql.Or:
			for _, arg := range e.Args {
				walk(arg)
			}
		case e.Only >= 0 && !isDerived(t.scan.columns[e.Only].Name):
			t.columnsOf(e.Only, wants.Dictionary)
		}
	}
	for _, e := range t.scan.conditions {
		walk(e)
	}
	return wants
}

// codesBehind returns a large dictionary that starts at an offset, and its column's pages in the blocks that are left.
// Such a dictionary costs a round trip of its own, which the pages then share.
func (t *task) codesBehind(offset int64) *fragment.Wants {
	wants := t.reader.Wants()
	for i := range t.reader.Columns {
		wants.Codes(&t.reader.Columns[i], offset, t.blocks)
	}
	return wants
}

// A pager adds pages to wants, each once if it is given the blocks in turn.
type pager struct {
	*task
	wants *fragment.Wants
	last  map[*fragment.Column]int // the block, plus one
}

func (t *task) pager() *pager { return &pager{t, t.reader.Wants(), map[*fragment.Column]int{}} }

func (p *pager) in(block int) func(*fragment.Column) {
	return func(c *fragment.Column) {
		if p.last[c] != block+1 {
			p.last[c] = block + 1
			p.wants.Page(c, block)
		}
	}
}

// filtered adds what the filter reads of a block.
func (p *pager) filtered(block int) {
	if _, known := p.counted(block); !known {
		for _, condition := range p.filter {
			if condition.verdict(block) != match.Yes {
				condition.needs(block, p.in(block))
			}
		}
	}
}

// passed adds what the sink reads of a block.
func (p *pager) passed(block int) {
	if s := p.scan.sorting; s != nil && s.late {
		p.columnsIn(s.exprs(), p.in(block))
		return
	}
	for _, index := range p.scan.read() {
		p.columnsOf(index, p.in(block))
	}
}

// passesWhole reports whether the filter is known to let all of a block through.
func (t *task) passesWhole(block int) bool {
	return !slices.ContainsFunc(t.filter, func(condition *test) bool { return condition.verdict(block) != match.Yes })
}

// plan cuts the blocks of a task into stretches, and fetches the first.
func (l *lead) plan() {
	t, wanted, most := l.opened, l.wanted(), l.stretchSize()
	if wanted >= 0 {
		most = min(most, firstStretch)
	}
	l.sorting.lowerFor(t)
	passing, p, rows := l.sift(), t.pager(), 0
	for i, block := range t.blocks {
		if l.sorting != nil && l.sorting.isPast(l.sorting.best(t, block)) {
			break
		} else if p.filtered(block); i >= len(passing) || passing[i] > 0 {
			p.passed(block)
		}
		if i < len(passing) {
			rows += passing[i]
		} else if t.passesWhole(block) {
			rows += t.reader.Blocks[block]
		}
		if enough := wanted >= 0 && rows >= wanted && l.sorting == nil; enough || p.wants.Size() >= most {
			if most = min(2*most, l.stretchSize()); enough { // only another core may come to the next blocks, so they start small
				rows, most = math.MinInt, max(p.wants.Size()/2, 1)
			}
			l.stretches, p = append(l.stretches, &stretch{wants: p.wants}), t.pager()
		}
	}
	l.stretches = append(l.stretches, &stretch{wants: p.wants})
	l.ask(0)
}

// sift says how many rows pass the filter in each of the first blocks, where finding that out is worth a round trip.
func (l *lead) sift() (passing []int) {
	t := l.opened
	if l.sorting != nil || len(t.filter) == 0 || !l.step.IsSelfContained() {
		return nil
	}
	filter, rest := t.pager(), t.pager()
	for _, block := range t.blocks {
		filter.filtered(block)
		rest.passed(block)
	}
	if size := filter.wants.Size(); rest.wants.Size() < max(leastSifted, siftedTimes*size) || size > l.stretchSize() || l.fetch(filter.wants) == nil && size > 0 {
		return nil
	}
	resume := turns.Aside(l.ctx)
	l.sifting <- struct{}{}
	defer func() { <-l.sifting }()
	resume()
	w, rows := l.run.worker(l.ctx), 0
	defer w.release()
	_ = t.metered(w, func() error { // the scan comes to the same error, if it gets that far
		for _, number := range t.blocks {
			w.Arena.Reset()
			b, err := t.passing(w, number)
			if err = cmp.Or(err, w.account(0)); err != nil {
				return err
			} else if passing = append(passing, 0); b != nil {
				passing[len(passing)-1], rows = b.n, rows+b.n
			}
			if wanted := l.wanted(); wanted >= 0 && rows >= wanted || wanted < 0 && len(passing) == siftPatience && !slices.Contains(passing, 0) {
				break
			}
		}
		return nil
	})
	return passing
}

// worstOfFragment returns a rank that no row of a fragment is above.
func (s *sorting) worstOfFragment(f *catalog.Fragment) int64 {
	if s.bestOfFragment(f) == math.MinInt64 {
		return math.MaxInt64
	}
	return max(f.Times.Low^s.flip(), f.Times.High^s.flip())
}

// lowerFor lowers the cutoff as far as a task's footer shows that it will go.
func (s *sorting) lowerFor(t *task) {
	if s == nil {
		return
	}
	var sure []*fragment.Page
	for _, block := range t.blocks {
		if s.best(t, block) != math.MinInt64 && t.passesWhole(block) { // so the first key is a column, whose bounds are ranks
			if page := t.only(s.order[0].Expr.Index).Page(block); page != nil {
				sure = append(sure, page)
			}
		}
	}
	worst, rows := func(p *fragment.Page) int64 { return max(p.Min^s.flip(), p.Max^s.flip()) }, 0
	slices.SortFunc(sure, func(a, b *fragment.Page) int { return cmp.Compare(worst(a), worst(b)) })
	for _, page := range sure {
		if rows += int(page.Count); rows >= s.keep {
			s.lower(worst(page))
			return
		}
	}
}
