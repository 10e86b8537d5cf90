package exec

import (
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/match"
	"github.com/varve-db/varve/internal/simd"
	"github.com/varve-db/varve/internal/sql"
)

// hasShortcut reports whether e is IS NULL of a field, or a pattern on its text, and the field has columns of its own.
func (t *task) hasShortcut(e *sql.Expr) bool {
	if e.Op != sql.Call || e.Func.Pattern == nil && !e.Calls(function.IsNullName) {
		return false
	}
	subject := e.Args[0]
	if subject.Calls(function.CastName) && subject.Type == column.Text && subject.Args[0].Type == column.Mixed {
		subject = subject.Args[0]
	}
	if subject.Op != sql.Column {
		return false
	}
	name, stored := t.scan.columns[subject.Index].Name, t.stored[subject.Index]
	return name == sql.AnyField || !isDerived(name) && (len(stored) == 0 || stored[0].Layout != fragment.Bucket)
}

// testPattern serves a pattern on one field, or on any. Text goes through its
// index and dictionary; the values of other columns are turned into text.
func (t *task) testPattern(w *worker, e *sql.Expr, made *test) error {
	pattern, stored, anyField := e.Func.Pattern, t.stored[e.Only], t.scan.columns[e.Only].Name == sql.AnyField
	if anyField {
		stored = t.reader.Columns
	}
	var parts []*test
	for i := range stored {
		switch c := &stored[i]; {
		case anyField && !isSearched(c.Name, c.Type):
		case c.Layout != fragment.Bucket && isOwnText(c.Type):
			probe, err := w.Probe(w.ctx, t.reader, c, pattern)
			if err != nil {
				return err
			}
			parts = append(parts, t.probing(c, probe))
		case mayBeSpelled(pattern, c.Type) && (c.Type != column.Float || pattern.MayBeSpelled(finiteAlphabet) || !isFinite(c)):
			parts = append(parts, t.spelling(stored[i:i+1], pattern, anyField))
		}
	}
	if len(parts) == 1 {
		*made = *parts[0]
		return nil
	}
	made.verdict = func(block int) match.Verdict {
		all := match.No
		for _, part := range parts {
			if all = max(all, part.verdict(block)); all == match.Yes {
				break
			}
		}
		return all
	}
	made.needs = func(block int, visit func(*fragment.Column)) {
		for _, part := range parts {
			if part.verdict(block) != match.No {
				part.needs(block, visit)
			}
		}
	}
	made.rows = func(w *worker, b *block) ([]uint32, error) {
		marks := w.Arena.New(column.Bool).SetWords(b.n)
		clear(marks)
		for _, part := range parts {
			mark := w.Arena.Mark()
			hits, err := part.rows(w, b)
			if err != nil {
				return nil, err
			}
			for _, hit := range hits {
				marks[hit] = 1
			}
			w.Arena.Rewind(mark)
		}
		return simd.SelectRange(w.Arena.Rows(b.n), marks, 1, 1), nil
	}
	return nil
}

func (t *task) probing(c *fragment.Column, probe *fragment.Probe) *test {
	return &test{
		verdict: func(block int) match.Verdict {
			if verdict := probe.Verdict(block); verdict != match.Yes || t.isFull(c, block) {
				return verdict
			}
			return match.Maybe
		},
		rows:  func(w *worker, b *block) ([]uint32, error) { return w.Match(w.ctx, t.reader, probe, b.sel) },
		count: probe.Count,
		needs: needing(c),
	}
}

func (t *task) spelling(one []fragment.Column, pattern *match.Pattern, anyField bool) *test {
	return &test{
		needs:   needing(&one[0]),
		verdict: func(block int) match.Verdict { return match.Maybe * column.Bit(one[0].Page(block) != nil) },
		rows: func(w *worker, b *block) (hits []uint32, err error) {
			scratch := make([]byte, 0, 32)
			err = w.EachValue(w.ctx, t.reader, one, b.sel, func(place int, name []byte, value column.Value) {
				if (!anyField || isSearched(column.View(name), value.Type)) && pattern.Match(value.Whole().Text(scratch)) {
					hits = append(hits, uint32(place))
				}
			})
			return slices.Compact(hits), err
		},
	}
}
