package exec

import (
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/sql"
)

// A block is the input that reads some rows of one block of a fragment.
type block struct {
	*task
	sel fragment.Selection
	n   int

	// parent has these rows and perhaps more, and places says which; a column that it has read is not read again.
	parent *block
	places []uint32
	read   [8]struct {
		index  int
		vector *column.Vector
	}
	reads int
}

func (t *task) block(sel fragment.Selection) *block {
	return &block{task: t, sel: sel, n: t.reader.Len(sel)}
}

func (b *block) len() int { return b.n }

func (b *block) take(w *worker, rows []uint32) input {
	sel := fragment.Selection{Block: b.sel.Block, Rows: w.compose(b.sel.Rows, rows)}
	return &block{task: b.task, sel: sel, n: len(rows), parent: b, places: rows}
}

func (b *block) apart() input { return new(*b) }

func (b *block) isCoded(index int) bool {
	c := b.only(index)
	return c != nil && c.Layout == fragment.Coded
}

// known returns a column if it has been read already.
func (b *block) known(w *worker, index int) *column.Vector {
	for _, r := range b.read[:min(b.reads, len(b.read))] {
		if r.index == index {
			return r.vector
		}
	}
	if b.parent != nil {
		if v := b.parent.known(w, index); v != nil {
			return w.Arena.Take(v, b.places)
		}
	}
	return nil
}

func (b *block) column(w *worker, index int) (v *column.Vector, err error) {
	if v = b.known(w, index); v != nil {
		return v, nil
	}
	switch heading := b.scan.columns[index]; heading.Name {
	case column.EventName:
		v, err = b.events(w)
	case sql.FragmentName:
		v = w.Arena.Constant(column.Text, column.TextValue(b.fragment.Name), b.n)
	case sql.RowNumber:
		v = b.numbers(w)
	default:
		v, err = w.ReadField(w.ctx, b.reader, heading.Name, b.stored[index], heading.Type, b.sel)
	}
	b.keep(index, v)
	return v, err
}

func (b *block) keep(index int, v *column.Vector) {
	slot := &b.read[b.reads%len(b.read)]
	slot.index, slot.vector, b.reads = index, v, b.reads+1
}

// remember keeps the values of a stored column that a test has read, if the query reads it as it is.
func (b *block) remember(c *fragment.Column, v *column.Vector) {
	if index, ok := b.scan.indexOf[c.Name]; ok && b.only(index) == c {
		b.keep(index, v)
	}
}

// numbers returns the number of each row in its fragment.
func (b *block) numbers(w *worker) *column.Vector {
	first, v := 0, w.Arena.New(column.Int)
	for _, rows := range b.reader.Blocks[:b.sel.Block] {
		first += rows
	}
	for i := range v.SetWords(b.n) {
		if v.Words[i] = int64(first + i); b.sel.Rows != nil {
			v.Words[i] = int64(first) + int64(b.sel.Rows[i])
		}
	}
	return v
}

func (b *block) events(w *worker) (*column.Vector, error) {
	return w.wholeEvents(func(visit func(int, []byte, column.Value)) error {
		return w.EachValue(w.ctx, b.reader, b.reader.Columns, b.sel, visit)
	})
}

// shortcut answers IS NULL from which rows have values, and a pattern through indexes and templates.
func (b *block) shortcut(w *worker, e *sql.Expr) (*column.Vector, error) {
	if !b.hasShortcut(e) {
		return nil, nil
	}
	isNull, anyField := e.Calls(function.IsNullName), b.scan.columns[e.Only].Name == sql.AnyField
	present := b.n
	var places [][]uint32
	if c := b.stored[e.Only]; !anyField && (len(c) != 1 || !b.isFull(&c[0], b.sel.Block)) {
		present = 0
		for i := range c {
			some, err := w.Places(w.ctx, b.reader, &c[i], b.sel)
			if err != nil {
				return nil, err
			}
			places, present = append(places, some), present+len(some)
		}
	}
	switch {
	case isNull && (present == 0 || present == b.n):
		return w.Arena.Constant(column.Bool, column.BoolValue(present == 0), b.n), nil
	case present == 0:
		return w.Arena.Constant(column.Bool, column.Value{}, b.n), nil
	}
	out := w.Arena.New(column.Bool)
	column.Fill(out.SetWords(b.n), column.Bit(isNull))
	if !isNull && present < b.n {
		out.Nulls = column.Resize(out.Nulls, b.n)
		column.Fill(out.Nulls, true)
	}
	for _, place := range slices.Concat(places...) {
		if out.Words[place] = 0; len(out.Nulls) > 0 {
			out.Nulls[place] = false
		}
	}
	if isNull {
		return out, nil
	}
	t, err := b.test(w, e)
	if err != nil {
		return nil, err
	}
	hits, err := t.rows(w, b)
	for _, hit := range hits {
		out.Words[hit] = 1
	}
	return out, err
}

// bound returns a column's least or greatest value in the rows if the footer has it, or else nil.
func (b *block) bound(w *worker, index int, greatest bool) *column.Vector {
	c := b.only(index)
	if b.sel.Rows != nil || c == nil || !c.Type.IsWord() {
		return nil
	}
	page := c.Page(b.sel.Block)
	if page == nil {
		return nil
	}
	word := page.Min
	if greatest {
		word = page.Max
	}
	if c.Type == column.Float {
		word = column.FloatFromKey(word)
	}
	return w.Arena.Constant(c.Type, column.Value{Type: c.Type, Word: word}, 1)
}
