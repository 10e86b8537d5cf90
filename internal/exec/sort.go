package exec

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/simd"
	"github.com/varve-db/varve/internal/spill"
	"github.com/varve-db/varve/internal/sql"
)

const (
	// maxLateRows is the most rows that are fetched after sorting. More are read as the scan goes.
	maxLateRows = 1 << 16
	// maxSortRows is the most rows that are sorted in memory, where they are numbered in 32 bits.
	maxSortRows = 1<<31 - 1
	// sortingPerRow is the memory that order.sort takes.
	sortingPerRow = 2*24 + 4
)

// sorting is what the sinks of a Sort step share.
type sorting struct {
	order
	step *sql.Step
	scan *scan
	keep int // how many rows are wanted
	// late says that only the keys and the address of a row are kept, and its outputs are fetched at the end.
	late bool
	// cutoff is a rank that enough rows reach. A row with a higher one is not wanted.
	cutoff atomic.Int64

	// others are the outputs that are neither keys nor constants. places says where each output is in the rows that are kept.
	others []*sql.Expr
	places []int

	mu      sync.Mutex
	streams []*spill.Stream // all that were made
}

func newSorting(step *sql.Step, scan *scan) *sorting {
	s := &sorting{order: step.Order, step: step, scan: scan, keep: math.MaxInt / 2}
	s.cutoff.Store(math.MaxInt64)
	if step.Limit != sql.NoLimit {
		s.keep = int(step.Offset + step.Limit)
	}
	if step.Limit != sql.NoLimit && scan != nil {
		scan.sorting, s.late = s, s.keep <= maxLateRows && !s.outputsVolatileKey()
		slices.SortStableFunc(scan.tasks, func(a, b *task) int { return cmp.Compare(s.bestOfFragment(a.fragment), s.bestOfFragment(b.fragment)) })
	}
	for i := 0; i < len(step.Exprs) && !s.late; i++ {
		e := step.Exprs[i]
		place := slices.IndexFunc(s.order, func(key sql.SortKey) bool { return key.Expr.ID == e.ID })
		if e.Op != sql.Column && slices.Contains(s.places, place) { // a second random() is another
			place = -1
		}
		if place < 0 && e.Op != sql.Constant {
			place, s.others = len(s.order)+len(s.others), append(s.others, e)
		}
		s.places = append(s.places, place)
	}
	return s
}

// outputsVolatileKey reports whether an output is a sort key that would have another value if it were fetched later.
func (s *sorting) outputsVolatileKey() bool {
	return slices.ContainsFunc(s.order, func(key sql.SortKey) bool {
		return key.Expr.IsVolatile() && slices.ContainsFunc(s.step.Exprs, func(e *sql.Expr) bool { return e.ID == key.Expr.ID })
	})
}

// isPast reports whether no row of this rank or higher is wanted. A nil sorting wants all.
func (s *sorting) isPast(rank int64) bool { return s != nil && rank > s.cutoff.Load() }

// bestOfFragment returns a rank that no row of a fragment is below.
func (s *sorting) bestOfFragment(f *catalog.Fragment) int64 {
	if s == nil || s.order[0].Expr.Op != sql.Column || s.scan.columns[s.order[0].Expr.Index].Name != column.TimeName {
		return math.MinInt64
	}
	return min(f.Times.Low^s.flip(), f.Times.High^s.flip())
}

// best returns a rank that no row of a block is below.
func (s *sorting) best(t *task, block int) int64 {
	key := s.order[0].Expr
	if key.Op != sql.Column {
		return math.MinInt64
	}
	c := t.only(key.Index)
	if c == nil || c.Layout != fragment.Plain || !c.Type.IsWord() && c.Type != column.Text && c.Type != column.JSON { // whose bounds are not ranks
		return math.MinInt64
	}
	best := int64(math.MaxInt64)
	if page := c.Page(block); page != nil {
		best = min(page.Min^s.flip(), page.Max^s.flip())
	}
	if !t.isFull(c, block) {
		best = min(best, s.nullRank())
	}
	return best
}

// sorter is the sink of a Sort step.
type sorter struct {
	*sorting
	emit Emit
	// rows holds the sort keys, and then the other outputs or the address.
	rows column.Batch
	// full says that the first rows are as many as are wanted, and in order.
	full bool
	// runs have the rows that came before those, each in order.
	runs []*spill.Stream
}

func (s *sorter) add(w *worker, in input) error {
	in, first, err := s.contenders(w, in)
	if err != nil || in.len() == 0 {
		return err
	}
	keys, err := w.evalAll(s.order[1:].exprs(), in)
	if err != nil {
		return err
	}
	keys.Vectors = slices.Insert(keys.Vectors, 0, first)
	if s.full {
		better := slices.DeleteFunc(column.Sequence(w.Arena.Rows(keys.N), 0), func(row uint32) bool {
			return s.compare(keys, int(row), &s.rows, s.keep-1) >= 0
		})
		if len(better) == 0 {
			return nil
		}
		in, keys = w.narrow(in, better), keys.Take(&w.Arena, better)
	}
	if s.late {
		keys.Vectors = append(keys.Vectors, in.(*block).addresses(w))
	} else {
		outputs, err := w.evalAll(s.others, in)
		if err != nil {
			return err
		}
		keys.Vectors = append(keys.Vectors, outputs.Vectors...)
	}
	if err := s.hold(w, keys); err != nil || s.rows.N < s.keep || s.full && s.rows.N < s.keep+s.keep/2 {
		return err
	}
	return s.trim(w)
}

// hold adds rows to those that are kept. A dictionary may stand for more than fits, so then they go a few at a time.
func (s *sorter) hold(w *worker, rows *column.Batch) error {
	size := flatSize(rows) + sortingPerRow*rows.N
	if w.run.isCrowded(s.size()+size, w.holding, w.peers) || s.rows.N+rows.N > maxSortRows {
		if err := cmp.Or(s.spill(w), w.account(0)); err != nil {
			return err
		}
		if rows.N > 1 && w.run.isCrowded(size, 0, w.peers) {
			defer w.Arena.Rewind(w.Arena.Mark())
			all := column.Sequence(w.Arena.Rows(rows.N), 0)
			if err := s.hold(w, w.view(rows, all[:rows.N/2])); err != nil {
				return err
			}
			return s.hold(w, w.view(rows, all[rows.N/2:]))
		}
	}
	if err := w.account(s.size() + size); err != nil {
		return err
	}
	s.rows.Append(rows)
	return nil
}

// contenders returns the rows that the first key alone does not rule out, and that key of each.
func (s *sorter) contenders(w *worker, in input) (input, *column.Vector, error) {
	first, err := w.eval(s.order[0].Expr, in)
	if err != nil || s.step.Limit == sql.NoLimit {
		return in, first, err
	}
	ranks := s.ranks(w, first)
	rows := simd.SelectRange(w.Arena.Rows(len(ranks)), ranks, math.MinInt64, s.cutoff.Load())
	if len(rows) > 2*s.keep {
		passing := w.Arena.New(column.Int).SetWords(len(rows))
		column.Gather(passing, ranks, rows)
		s.lower(function.Select(passing, s.keep-1))
		rows = simd.SelectRange(rows[:len(ranks)], ranks, math.MinInt64, s.cutoff.Load())
	}
	if len(rows) < first.N {
		first = w.Arena.Take(first, rows)
	}
	return w.narrow(in, rows), first, nil
}

func (s *sorting) lower(rank int64) {
	for old := s.cutoff.Load(); rank < old && !s.cutoff.CompareAndSwap(old, rank); {
		old = s.cutoff.Load()
	}
}

// trim drops the rows that are not wanted, of which there must be enough.
func (s *sorter) trim(w *worker) error {
	sorted, err := s.sort(w, &s.rows)
	if err != nil {
		return err
	}
	kept := column.Batch{N: s.keep}
	for _, v := range s.rows.Vectors {
		out := column.New(v.Type)
		out.AppendRows(v, sorted[:s.keep])
		kept.Vectors = append(kept.Vectors, out)
	}
	s.rows, s.full = kept, true
	s.lower(s.ranks(w, w.Arena.Take(kept.Vectors[0], []uint32{uint32(s.keep - 1)}))[0])
	return nil
}

func (s *sorter) merge(w *worker, sink sink) error {
	other := sink.(*sorter)
	if len(s.runs)+len(other.runs) == 0 && s.rows.N+other.rows.N <= maxSortRows {
		s.rows.Append(&other.rows)
		return nil
	}
	err := cmp.Or(s.spill(w), other.spill(w))
	s.runs = append(s.runs, other.runs...)
	return err
}

func (s *sorter) size() int { return s.rows.Size() + sortingPerRow*s.rows.N }
