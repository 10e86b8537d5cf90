package exec

import (
	"bytes"
	"slices"
	"sort"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/match"
	"github.com/varve-db/varve/internal/sql"
)

// An eventInput is some rows of events in memory. There is at least one.
type eventInput struct {
	*EventRun
	columns []column.Heading
	rows    []uint32
}

func (in *eventInput) len() int         { return len(in.rows) }
func (in *eventInput) apart() input     { return in }
func (in *eventInput) isCoded(int) bool { return false }

func (in *eventInput) take(w *worker, places []uint32) input {
	return &eventInput{in.EventRun, in.columns, w.compose(in.rows, places)}
}

// present returns which values of a column the rows have, and the places of those rows; or nil places if it is all of them.
func (in *eventInput) present(w *worker, c *column.Sparse) (picks, places []uint32) {
	if len(c.Rows) == len(in.events.Times) {
		return in.rows, nil
	}
	i, _ := slices.BinarySearch(c.Rows, in.rows[0])
	most := min(len(c.Rows)-i, len(in.rows))
	picks, places = w.Arena.Rows(most+1), w.Arena.Rows(most+1)
	n := 0
	for j := 0; i < len(c.Rows) && j < len(in.rows); {
		a, b := c.Rows[i], in.rows[j]
		picks[n], places[n] = uint32(i), uint32(j)
		n += int(column.Bit(a == b))
		i += int(column.Bit(a <= b))
		j += int(column.Bit(a >= b))
	}
	if n == len(in.rows) {
		return picks[:n], nil
	}
	return picks[:n], places[:n]
}

func placeOf(places []uint32, i int) int {
	if places == nil {
		return i
	}
	return int(places[i])
}

// eachLoose visits the loose values that the rows have under a name, or under any.
func (in *eventInput) eachLoose(name string, visit func(place int, name []byte, value column.Value)) {
	loose := &in.events.Loose
	first := sort.Search(len(in.loose), func(i int) bool { return loose.Rows[in.loose[i]] >= in.rows[0] })
	place := 0
	for _, entry := range in.loose[first:] {
		for place < len(in.rows) && in.rows[place] < loose.Rows[entry] {
			place++
		}
		if place == len(in.rows) {
			return
		} else if own := loose.Name(int(entry)); in.rows[place] == loose.Rows[entry] && (name == sql.AnyField || string(own) == name) {
			visit(place, own, loose.Value(int(entry)))
		}
	}
}

// each is eachLoose for all values but the time.
func (in *eventInput) each(w *worker, name string, visit func(place int, name []byte, value column.Value)) {
	for i := range in.events.Columns {
		if c := &in.events.Columns[i]; name == sql.AnyField || c.Name == name {
			mark, own := w.Arena.Mark(), []byte(c.Name)
			picks, places := in.present(w, c)
			for j, pick := range picks {
				visit(placeOf(places, j), own, c.Values.Value(int(pick)))
			}
			w.Arena.Rewind(mark)
		}
	}
	in.eachLoose(name, visit)
}

func (in *eventInput) column(w *worker, index int) (*column.Vector, error) {
	name, t, n := in.columns[index].Name, in.columns[index].Type, len(in.rows)
	switch name {
	case sql.NowName:
		return w.Arena.Constant(t, column.Value{Type: t, Word: in.now}, n), nil
	case sql.RowNumber:
		v := w.Arena.New(t)
		for i := range v.SetWords(n) {
			v.Words[i] = int64(in.rows[i])
		}
		return v, nil
	case column.TimeName:
		v := w.Arena.New(t)
		column.Gather(v.SetWords(n), in.events.Times, in.rows)
		return v, nil
	case column.EventName:
		return w.wholeEvents(func(visit func(int, []byte, column.Value)) error {
			for place, row := range in.rows {
				visit(place, []byte(column.TimeName), column.Value{Type: column.Time, Word: in.events.Times[row]})
			}
			in.each(w, sql.AnyField, visit)
			return nil
		})
	}
	found, foundAt := w.Arena.New(t), w.Arena.New(column.Int)
	add := func(place int, _ []byte, value column.Value) {
		if value.Type == t || t == column.Mixed || t == column.Float && value.Type == column.Int {
			foundAt.Codes = append(foundAt.Codes, uint32(place))
			found.Append(value)
		}
	}
	for i := range in.events.Columns {
		c := &in.events.Columns[i]
		if c.Name != name {
			continue
		}
		picks, places := in.present(w, c)
		switch {
		case c.Values.Type != t:
			for j, pick := range picks {
				add(placeOf(places, j), nil, c.Values.Value(int(pick)))
			}
		case places == nil && t.IsWord():
			return w.Arena.Take(c.Values, picks), nil
		case places == nil:
			return w.Arena.Coded(c.Values, picks), nil
		default:
			found.AppendRows(c.Values, picks)
			foundAt.Codes = append(foundAt.Codes, places...)
		}
	}
	switch in.eachLoose(name, add); {
	case found.N == 0:
		return w.Arena.Constant(t, column.Value{}, n), nil
	case found.N == n && slices.IsSorted(foundAt.Codes):
		return found, nil
	}
	return w.Arena.Spread(found, foundAt.Codes, n), nil
}

// shortcut tests a pattern on text where it lies. That is the only way to search every field.
func (in *eventInput) shortcut(w *worker, e *sql.Expr) (*column.Vector, error) {
	if e.Op != sql.Call || e.Func.Pattern == nil {
		return nil, nil
	}
	subject := e.Args[0]
	if subject.Calls(function.CastName) && subject.Type == column.Text && subject.Args[0].Type == column.Mixed {
		subject = subject.Args[0]
	}
	if subject.Op != sql.Column || in.columns[subject.Index].Name == column.EventName {
		return nil, nil
	}
	name, pattern, out := in.columns[subject.Index].Name, e.Func.Pattern, w.Arena.New(column.Bool)
	clear(out.SetWords(len(in.rows)))
	if name != sql.AnyField {
		out.Nulls = column.Resize(out.Nulls, len(in.rows))
		column.Fill(out.Nulls, true)
	}
	scratch := make([]byte, 0, 32)
	spell := func(place int, own []byte, value column.Value) {
		if name != sql.AnyField {
			out.Nulls[place] = false
		} else if !isSearched(column.View(own), value.Type) {
			return
		}
		out.Words[place] |= column.Bit(pattern.Match(value.Whole().Text(scratch)))
	}
	for i := range in.events.Columns {
		c := &in.events.Columns[i]
		t := c.Values.Type
		if name != sql.AnyField && c.Name != name || name == sql.AnyField && (!isSearched(c.Name, t) || !mayBeSpelled(pattern, t)) {
			continue
		}
		mark := w.Arena.Mark()
		picks, places := in.present(w, c)
		if !isOwnText(t) {
			for j, pick := range picks {
				spell(placeOf(places, j), nil, c.Values.Value(int(pick)))
			}
		} else if len(picks) > 0 {
			for j, verdict := range w.matchPicked(pattern, c.Values, picks) {
				out.Words[placeOf(places, j)] |= verdict
			}
			if places == nil {
				out.Nulls = out.Nulls[:0]
			}
			for j := 0; len(out.Nulls) > 0 && j < len(places); j++ {
				out.Nulls[places[j]] = false
			}
		}
		w.Arena.Rewind(mark)
	}
	in.eachLoose(name, spell)
	return out, nil
}

// matchPicked tests some texts of a flat vector. Unless they are few, it searches all from the first to the last as one string.
func (w *worker) matchPicked(pattern *match.Pattern, texts *column.Vector, picks []uint32) []match.Verdict {
	first, end := int(picks[0]), int(picks[len(picks)-1])+1
	verdicts := w.Arena.New(column.Bool).SetWords(len(picks))
	switch exact := pattern.Exact(); {
	case exact != nil:
		for i, pick := range picks {
			verdicts[i] = column.Bit(bytes.Equal(texts.Data[texts.Offsets[pick]:texts.Offsets[pick+1]], exact))
		}
	case 2*len(picks) < end-first || len(pattern.Literal()) == 0:
		for i, pick := range picks {
			verdicts[i] = column.Bit(pattern.Match(texts.Bytes(int(pick))))
		}
	default:
		all := w.Arena.New(column.Bool).SetWords(end - first)
		pattern.MatchAll(all, &column.Vector{Type: texts.Type, N: end - first, Offsets: texts.Offsets[first : end+1], Data: texts.Data[:texts.Offsets[end]]})
		for i, pick := range picks {
			verdicts[i] = all[int(pick)-first]
		}
	}
	return verdicts
}
