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
	pattern, stored := e.Func.Pattern, t.stored[e.Only]
	if t.scan.columns[e.Only].Name == sql.AnyField {
		stored = t.reader.Columns
	}
	var parts []*test
	for i := range stored {
		switch c := &stored[i]; {
		case c.Type == column.Sketch: // whose bytes are not its text
			if t.scan.columns[e.Only].Name != sql.AnyField {
				parts = append(parts, t.spelling(stored[i:i+1], pattern))
			}
		case c.Layout != fragment.Bucket && !c.Type.IsWord():
			probe, err := w.Probe(w.ctx, t.reader, c, pattern)
			if err != nil {
				return err
			}
			parts = append(parts, t.probing(c, probe))
		case c.Name == column.TimeName || c.Name == column.VersionName:
		case c.Layout == fragment.Bucket || pattern.MayBeSpelled(alphabets[c.Type]):
			parts = append(parts, t.spelling(stored[i:i+1], pattern))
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

// alphabets holds the characters that the text of a word can have.
var alphabets = map[column.Type]string{column.Bool: "truefals", column.Int: "-0123456789", column.Float: "+-.e0123456789"}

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

func (t *task) spelling(one []fragment.Column, pattern *match.Pattern) *test {
	return &test{
		needs:   needing(&one[0]),
		verdict: func(block int) match.Verdict { return match.Maybe * column.Bit(one[0].Page(block) != nil) },
		rows: func(w *worker, b *block) (hits []uint32, err error) {
			scratch := make([]byte, 0, 32)
			err = w.EachValue(w.ctx, t.reader, one, b.sel, func(place int, _ []byte, value column.Value) {
				if pattern.Match(value.Whole().Text(scratch)) {
					hits = append(hits, uint32(place))
				}
			})
			return slices.Compact(hits), err
		},
	}
}
