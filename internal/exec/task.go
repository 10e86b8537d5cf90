package exec

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/match"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/sql"
)

// A task is the scan of one fragment. One worker prepares it, and any number then take its blocks.
type task struct {
	scan     *scan
	number   int
	fragment *catalog.Fragment

	prepared sync.Once
	err      error
	reader   *fragment.Reader
	stored   [][]fragment.Column // for each column of the scan
	filter   []*test
	blocks   []int // those that the filter does not rule out
	next     atomic.Int64
	done     atomic.Int64 // blocks
	touched  atomic.Bool  // whether any of its rows counted

	mu      sync.Mutex
	tests   map[*sql.Expr]*test
	partial partialInProgress
}

// only returns the one stored column that holds a column of the scan just as SQL sees it, or nil.
func (t *task) only(index int) *fragment.Column {
	if c := t.stored[index]; len(c) == 1 && c[0].Type == t.scan.columns[index].Type && c[0].Layout != fragment.Bucket {
		return &c[0]
	}
	return nil
}

// isFull reports whether a column has a value in every row of a block.
func (t *task) isFull(c *fragment.Column, block int) bool {
	page := c.Page(block)
	return page != nil && int(page.Count) == t.reader.Blocks[block]
}

// excluded reports whether the catalog's lists of the sort fields' values rule out every row.
func (t *task) excluded(w *worker) bool {
	return slices.ContainsFunc(t.scan.step.Where, func(e *sql.Expr) bool {
		if e.Only < 0 || t.scan.columns[e.Only].Type != column.Text {
			return false
		}
		listed, ok := t.fragment.Values[t.scan.columns[e.Only].Name]
		if !ok {
			return false
		}
		values := w.Arena.New(column.Text)
		for _, value := range listed {
			values.Data = append(values.Data, value...)
			values.EndBytes()
		}
		values.AppendNull()
		truth, err := w.eval(e, loneInput(values))
		return err == nil && len(w.trueRows(truth)) == 0
	})
}

// open reads the footer, and finds the blocks that may have rows for the query.
func (t *task) open(w *worker) (err error) {
	if t.reader, err = w.run.Source.Open(w.ctx, &w.Scanner, t.fragment); err != nil {
		return err
	}
	t.tests, t.stored = map[*sql.Expr]*test{}, make([][]fragment.Column, len(t.scan.columns))
	for i, heading := range t.scan.columns {
		t.stored[i] = t.reader.Field(heading.Name)
	}
	t.blocks = make([]int, len(t.reader.Blocks))
	for i := range t.blocks {
		t.blocks[i] = i
	}
	if t.scan.step.Scan.Table.Aggregate != nil {
		t.narrowByKeys()
	}
	t.bound(column.TimeName, t.scan.step.Scan.Times, t.fragment.Times)
	t.bound(column.VersionName, t.scan.step.Scan.Versions, t.fragment.Versions)
	for _, e := range t.scan.conditions {
		if len(t.blocks) == 0 {
			break
		}
		made, err := t.test(w, e)
		if err != nil {
			return err
		}
		t.require(made)
	}
	w.run.Stats.BlocksPruned.Add(int64(len(t.reader.Blocks) - len(t.blocks)))
	if t.scan.sorting != nil {
		slices.SortStableFunc(t.blocks, func(a, b int) int { return cmp.Compare(t.scan.sorting.best(t, a), t.scan.sorting.best(t, b)) })
	}
	return nil
}

// finish records that some blocks are done with. After the last the task lets go of the
// fragment, so that a scan's memory does not grow with the table, unless rows are yet to be fetched.
func (t *task) finish(blocks int) {
	if s := t.scan.sorting; t.done.Add(int64(blocks)) == int64(len(t.blocks)) && (s == nil || !s.late) {
		t.reader, t.stored, t.filter, t.tests = nil, nil, nil, nil
	}
}

func (t *task) bound(name string, wanted, held schema.Range) {
	if !wanted.Covers(held) {
		t.require(t.within(&t.reader.Field(name)[0], wanted))
	}
}

func (t *task) require(condition *test) {
	t.filter = append(t.filter, condition)
	t.blocks = slices.DeleteFunc(t.blocks, func(block int) bool { return condition.verdict(block) == match.No })
}

// counted returns how many rows of a block pass the filter, if that is known and any so many rows can stand for them.
func (t *task) counted(number int) (n int, known bool) {
	for _, condition := range t.filter {
		if condition.verdict(number) == match.Yes {
			continue
		} else if known || condition.count == nil {
			return 0, false
		} else if n, known = condition.count(number); !known {
			return 0, false
		}
	}
	return n, known && n > 0 && !slices.ContainsFunc(t.scan.read(), func(index int) bool {
		return isDerived(t.scan.columns[index].Name) || slices.ContainsFunc(t.stored[index], func(c fragment.Column) bool { return !t.reader.IsUniform(&c, number) })
	})
}

// passing returns the rows of a block that pass the filter, or nil if none does.
func (t *task) passing(w *worker, number int) (*block, error) {
	if n, known := t.counted(number); known {
		return t.block(fragment.Selection{Block: number, Rows: column.Sequence(w.Arena.Rows(n), 0)}), nil
	}
	b := t.block(fragment.Selection{Block: number})
	for _, condition := range t.filter {
		if condition.verdict(number) == match.Yes {
			continue
		}
		rows, err := condition.rows(w, b)
		if err != nil || len(rows) == 0 {
			return nil, err
		}
		b = w.narrow(b, rows).(*block)
	}
	return b, nil
}

// metered runs some work on the fragment, and counts what it reads.
func (t *task) metered(w *worker, work func() error) error {
	w.Reads, w.BytesRead = 0, 0
	defer w.forget()
	err := work()
	t.count(w)
	return err
}

// count adds to the query's counts what a worker has read of the fragment.
func (t *task) count(w *worker) {
	w.run.Stats.BytesRead.Add(w.BytesRead)
	if !t.fragment.Inline {
		w.run.Stats.StoreRequests.Add(w.Reads)
	}
	w.Reads, w.BytesRead = 0, 0
}
