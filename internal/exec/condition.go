package exec

import (
	"math"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/match"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/simd"
	"github.com/varve-db/varve/internal/sql"
)

// A test is a condition, made ready for the way in which one fragment stores its columns. It is immutable.
type test struct {
	// verdict says, without reading a block, whether the condition is true in none, all or perhaps some of its rows.
	verdict func(block int) match.Verdict
	// rows returns the places of the rows in which it is true.
	rows func(w *worker, b *block) ([]uint32, error)
	// count, if there is one, says how many rows of a whole block that is, where it can without reading them.
	count func(block int) (n int, known bool)
	// needs visits the columns that rows may read in a block.
	needs func(block int, visit func(*fragment.Column))
}

func needing(c *fragment.Column) func(int, func(*fragment.Column)) {
	return func(_ int, visit func(*fragment.Column)) { visit(c) }
}

func always(verdict match.Verdict) func(int) match.Verdict {
	return func(int) match.Verdict { return verdict }
}

// test returns the test for a condition, which is made on first use.
func (t *task) test(w *worker, e *sql.Expr) (*test, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.testLocked(w, e)
}

func (t *task) testLocked(w *worker, e *sql.Expr) (made *test, err error) {
	if made = t.tests[e]; made != nil {
		return made, nil
	}
	made = &test{verdict: always(match.Maybe), rows: func(w *worker, b *block) ([]uint32, error) {
		truth, err := w.eval(e, b)
		if err != nil {
			return nil, err
		}
		return w.trueRows(truth), nil
	}}
	made.needs = func(_ int, visit func(*fragment.Column)) { t.columnsIn([]*sql.Expr{e}, visit) }
	if err = t.improve(w, e, made); err == nil {
		t.tests[e] = made
	}
	return made, err
}

// improve replaces what it can of the test that reads every row and evaluates e.
func (t *task) improve(w *worker, e *sql.Expr, made *test) error {
	switch {
	case e.Op == sql.Constant:
		made.verdict = always(e.Value.Word)
	case t.hasShortcut(e) && e.Func.Pattern != nil:
		return t.testPattern(w, e, made)
	case e.IsBound() && t.testRange(e, made):
	case e.Op == sql.And || e.Op == sql.Or:
		return t.testLogic(w, e, made)
	case e.Only >= 0 && !isDerived(t.scan.columns[e.Only].Name):
		return t.testColumn(w, e, made)
	}
	return nil
}

// isDerived reports whether a column can have values that no stored column of its name holds.
func isDerived(name string) bool {
	return name == sql.AnyField || name == column.EventName || name == column.VersionName || name == sql.FragmentName || name == sql.RowNumber
}

func (t *task) testLogic(w *worker, e *sql.Expr, made *test) error {
	parts := make([]*test, len(e.Args))
	for i, arg := range e.Args {
		var err error
		if parts[i], err = t.testLocked(w, arg); err != nil {
			return err
		}
	}
	decisive := column.Bit(e.Op == sql.Or)
	made.verdict = func(block int) match.Verdict {
		all := 1 - decisive
		for _, part := range parts {
			if verdict := part.verdict(block); verdict == decisive {
				return verdict
			} else if verdict == match.Maybe {
				all = verdict
			}
		}
		return all
	}
	return nil
}

// testColumn serves any condition on one column, by trying it on NULL and on the column's dictionary.
func (t *task) testColumn(w *worker, e *sql.Expr, made *test) error {
	stored, c := t.stored[e.Only], t.only(e.Only)
	onNull, err := w.eval(e, loneInput(w.Arena.Constant(t.scan.columns[e.Only].Type, column.Value{}, 1)))
	if err != nil {
		return nil //nolint:nilerr // it is an error only if a row is NULL, and then it comes up again
	}
	absent, present := onNull.Word(0), always(match.Maybe)
	switch {
	case e.Calls(function.IsNullName) && e.Args[0].Op == sql.Column,
		e.Calls(function.NotName) && e.Args[0].Calls(function.IsNullName) && e.Args[0].Args[0].Op == sql.Column:
		if c != nil {
			present = always(1 - absent)
		}
	case c != nil && c.Layout == fragment.Coded:
		dictionary, err := w.Dictionary(w.ctx, t.reader, c)
		if err != nil {
			return err
		}
		if marks := w.evalDictionary(e, dictionary.Entries); marks != nil {
			probe := fragment.ProbeMarked(c, marks.Words)
			if present = probe.Verdict; absent == match.No {
				made.rows = func(w *worker, b *block) ([]uint32, error) { return w.Match(w.ctx, t.reader, probe, b.sel) }
			}
		}
	case c != nil && c.Type.IsWord() && c.Type != column.Float && e.Calls(function.InName) && e.Args[0].Op == sql.Column:
		var words []int64
		for _, value := range e.List {
			words = append(words, value.Word)
		}
		slices.Sort(words)
		present = func(block int) match.Verdict {
			i, _ := slices.BinarySearch(words, c.Page(block).Min)
			return match.Maybe * column.Bit(i < len(words) && words[i] <= c.Page(block).Max)
		}
	}
	made.verdict = func(block int) match.Verdict {
		if !slices.ContainsFunc(stored, func(c fragment.Column) bool { return c.Page(block) != nil }) {
			return absent
		}
		if verdict := present(block); verdict == absent || c != nil && t.isFull(c, block) {
			return verdict
		}
		return match.Maybe
	}
	return nil
}

// testRange serves the comparison of a stored number or time with a constant. It reports whether it can.
func (t *task) testRange(e *sql.Expr, made *test) bool {
	subject, value := e.Args[0], e.Args[1].Value
	converted := subject.Calls(function.NumberName) || subject.Calls(function.CastName) && subject.Type == column.Float
	if converted {
		subject = subject.Args[0]
	}
	if subject.Op != sql.Column || len(t.stored[subject.Index]) != 1 {
		return false
	}
	c := &t.stored[subject.Index][0]
	floor, ceiling := value.Word, value.Word
	// Integers and floats compare alike in either type only while floats are exact.
	alike := c.Type.IsNumber() && (value.Type == column.Int || value.Type == column.Float) && math.Abs(value.Float()) < 1<<53
	switch {
	case !c.Type.IsWord() || c.Type != value.Type && !alike:
		return false
	case c.Type == column.Float:
		floor = column.FloatKey(column.FloatValue(value.Float()).Word)
		ceiling = floor
	case value.Type == column.Float:
		floor, ceiling = int64(math.Floor(value.Float())), int64(math.Ceil(value.Float()))
	}
	*made = *t.within(c, sql.Between(e.Func.Name, floor, ceiling))
	return true
}

// within returns the test that a column of words lies in a range; for floats, a range of their keys.
func (t *task) within(c *fragment.Column, r schema.Range) *test {
	return &test{
		needs: needing(c),
		verdict: func(block int) match.Verdict {
			switch page := c.Page(block); {
			case page == nil || !r.Overlaps(schema.Range{Low: page.Min, High: page.Max}):
				return match.No
			case r.Covers(schema.Range{Low: page.Min, High: page.Max}) && t.isFull(c, block):
				return match.Yes
			}
			return match.Maybe
		},
		rows: func(w *worker, b *block) ([]uint32, error) {
			if b.sel.Rows == nil {
				if rows, ok, err := w.Rare(w.ctx, t.reader, c, b.sel.Block, r); ok || err != nil {
					return rows, err
				}
			}
			values, places, err := w.Present(w.ctx, t.reader, c, b.sel)
			if values == nil || err != nil {
				return nil, err
			}
			if len(values.Codes) > 0 { // a few distinct integers
				marks := w.Arena.New(column.Bool).SetWords(values.Dict.N)
				for i, word := range values.Dict.Words {
					marks[i] = column.Bit(r.Low <= word && word <= r.High)
				}
				return w.compose(places, simd.SelectMarked(w.Arena.Rows(values.N), values.Codes, marks)), nil
			}
			keys := w.Arena.Flat(values).Words
			// Positive floats are their own keys, but NaNs are not.
			if page := c.Page(b.sel.Block); c.Type == column.Float && (page.Min <= 0 || page.Max == math.MaxInt64) {
				for i, word := range keys {
					keys[i] = column.FloatKey(word)
				}
			} else if places == nil {
				b.remember(c, values)
			}
			return w.compose(places, simd.SelectRange(w.Arena.Rows(len(keys)), keys, r.Low, r.High)), nil
		},
	}
}
