package fragment

import (
	"context"
	"fmt"
	"slices"

	"github.com/varve-db/varve/internal/budget/turns"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/encoding"
)

// Written is a fragment in memory, ready to be stored.
type Written struct {
	Summary
	Data   []byte
	Effort encoding.Effort
	// Key is the Writer's, and these are the fragment's least and greatest, perhaps cut short. FirstKey is nil if it is no delta.
	Key               []string
	FirstKey, LastKey []byte
}

// A Writer makes fragments. It keeps scratch memory from one call to the next, and belongs to one goroutine.
type Writer struct {
	// Key, unless it is nil, says that Encode and Rewrite are given one batch that is sorted by these fields, and are to index it.
	Key []string

	rows    int
	parts   map[columnKey][]part
	outputs []*output
	pass    func() // lets other tenants have their turn
	placement

	gathered column.Sparse
	text     textWriter
	encoder  encoding.Encoder
	page     column.Vector
	places   []int64
}

// An input is a source, and the number of its first row among all the writer's.
type input struct {
	source
	first int
}

// A part is one input's share of a column.
type part struct {
	input
	index int
	head
}

// An output is a fragment that is being written.
type output struct {
	Written
	footer Footer
	first  int // the position of its first row, with the outputs laid end to end
}

// Encode writes events as they came, with cheap encodings.
func (w *Writer) Encode(ctx context.Context, batches ...*column.Events) ([]*Written, error) {
	ctx, done := turns.Compute(ctx)
	defer done()
	var sources []source
	for _, events := range batches {
		sources = append(sources, eventSource(events))
	}
	written, err := w.write(ctx, sources, nil)
	if err != nil {
		return nil, err
	}
	first := 0
	for _, src := range sources {
		hashes, err := hashRows(ctx, src)
		if err != nil {
			return nil, err
		}
		for i, hash := range hashes {
			written[w.outputOf[first+i]].Checksum += hash
		}
		first += len(hashes)
	}
	return written, nil
}

// A Rewrite says how Merge lays out rows.
type Rewrite struct {
	// Cuts are ascending times, each of which starts another fragment. There are at most MaxCuts.
	Cuts []int64
	// SortBy names the text fields that order a fragment's rows, before time.
	SortBy []string
	// Effort chooses the effort for a fragment of this many rows, one of which has this time.
	Effort func(rows int, time int64) encoding.Effort
}

// MaxCuts is the most cuts in a Rewrite.
const MaxCuts = 128

// Merge rewrites fragments. It reads back all that it wrote, and fails unless that is what the inputs held.
func (w *Writer) Merge(ctx context.Context, readers []*Reader, plan Rewrite) ([]*Written, error) {
	ctx, done := turns.Compute(ctx)
	defer done()
	var scanner Scanner
	var sources []source
	var balance Summary
	for _, r := range readers {
		sources = append(sources, fragmentSource{r, &scanner})
		balance.Rows += r.Summary.Rows
		balance.Checksum += r.Summary.Checksum
	}
	written, err := w.write(ctx, sources, &plan)
	if err != nil {
		return nil, err
	}
	if err := readBack(ctx, written, balance); err != nil {
		return nil, fmt.Errorf("merge %d fragments, from %s on: %w", len(readers), readers[0].Name, err)
	}
	return written, nil
}

func (w *Writer) write(ctx context.Context, sources []source, plan *Rewrite) ([]*Written, error) {
	defer func() { w.parts, w.outputs, w.pass = nil, nil, nil }()
	work := turns.Of(ctx)
	w.pass = func() { work.Pass(ctx) }
	w.rows, w.parts, w.dense = 0, map[columnKey][]part{}, nil
	var loose column.Loose
	var heads []head
	for _, src := range sources {
		in := input{src, w.rows}
		heads = append(heads, w.addInput(in)...)
		w.rows += src.rows()
		if err := src.loose(ctx, func(row int, name []byte, value column.Value) { loose.Add(uint32(in.first+row), name, value) }); err != nil {
			return nil, err
		}
	}
	sortFields := w.Key
	if plan != nil && w.Key == nil {
		sortFields = plan.SortBy
	}
	common := commonNames(heads, &loose, sortFields)
	w.addInput(input{source: &columnSource{columns: promote(&loose, common)}})
	if err := w.arrange(ctx, plan); err != nil {
		return nil, err
	}
	if w.Key != nil {
		w.indexKeys()
	}
	var ints *column.Sparse // that wait for the floats of their name, which come next
	for _, key := range sortedKeys(w.parts) {
		c, err := w.gather(ctx, key)
		switch {
		case err != nil:
			return nil, err
		case !common[key.name]:
			name := []byte(key.name)
			for i, row := range c.Rows {
				loose.Add(row, name, c.Values.Value(i))
			}
		case key.kind == column.Int && w.parts[columnKey{key.name, column.Float}] != nil && areExactFloats(c.Values.Words):
			ints = asFloats(c)
		case ints != nil:
			ints.Rows = append(ints.Rows, c.Rows...)
			ints.Values.AppendVector(c.Values)
			c, ints = ints, nil
			fallthrough
		default:
			w.writeColumn(c, Plain)
		}
	}
	eachBucket(&loose, common, func(c *column.Sparse) { w.writeColumn(c, Bucket) })
	return w.finish(), nil
}

// Most JSON writers spell a whole float as an integer. Such integers join the floats of their name,
// which no query can tell, so that the field is one column and is read at full speed.

func areExactFloats(ints []int64) bool { return slices.Min(ints) > -1<<53 && slices.Max(ints) < 1<<53 }

func asFloats(ints *column.Sparse) *column.Sparse {
	floats := &column.Sparse{Name: ints.Name, Rows: slices.Clone(ints.Rows), Values: column.New(column.Float)}
	column.ToFloats(floats.Values.SetWords(ints.Values.N), ints.Values.Words)
	return floats
}

func (w *Writer) addInput(in input) []head {
	heads := in.heads()
	for index, h := range heads {
		w.parts[h.columnKey] = append(w.parts[h.columnKey], part{in, index, h})
	}
	return heads
}

func sortedKeys(parts map[columnKey][]part) []columnKey {
	keys := make([]columnKey, 0, len(parts))
	for key := range parts {
		keys = append(keys, key)
	}
	slices.SortFunc(keys, func(a, b columnKey) int {
		return compareColumns(Column{Name: a.name, Type: a.kind}, Column{Name: b.name, Type: b.kind})
	})
	return keys
}

func (w *Writer) finish() []*Written {
	var written []*Written
	for _, out := range w.outputs {
		slices.SortFunc(out.footer.Columns, compareColumns)
		body, values := len(out.Data), out.Values
		w.encoder.Effort = out.Effort
		out.Data = out.footer.appendTo(out.Data, &w.encoder)
		out.Summary = *out.footer.summarize(len(out.Data), len(out.Data)-body)
		out.Values = values
		written = append(written, &out.Written)
	}
	return written
}
