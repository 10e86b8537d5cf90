// Package parquetfile writes batches of rows as a Parquet file, in memory that does not grow with their number.
package parquetfile

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/parquet-go/parquet-go"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

const (
	// A row group ends at whichever comes first. The size is that of its pages, most of them compressed.
	groupRows, groupSize = 512 << 10, 64 << 20
	// The rows that show a decimal's scale are held back, up to whichever comes first.
	sampleRows, sampleSize = 128 << 10, 32 << 20
	// stepSize is how much is written between looks at the size of the row group.
	stepSize = 4 << 20
	// pagesSize is shared by the open pages of all columns.
	pagesSize = 16 << 20
)

// A Writer belongs to one goroutine. What it has written is a Parquet file only once Close has succeeded.
type Writer struct {
	out      io.Writer
	headings []column.Heading

	sample     *column.Batch // held back, if a type depends on the values
	sampled    int           // bytes
	encoders   []encoder
	file       *parquet.GenericWriter[any]
	rows       int   // in this row group
	groupStart int64 // its offset
	values     []parquet.Value
	scratch    []byte
}

// NewWriter returns a Writer of rows with these columns, of which there must be some.
func NewWriter(out io.Writer, headings []column.Heading) *Writer {
	w := &Writer{out: out, headings: headings}
	for _, h := range headings {
		if t := h.Type.Element(); w.sample == nil && (t == column.Numeric || t == column.Interval) {
			w.sample = new(column.Batch)
			for _, h := range headings {
				w.sample.Vectors = append(w.sample.Vectors, column.New(h.Type))
			}
		}
	}
	return w
}

// Write adds rows, and does not keep the batch.
func (w *Writer) Write(batch *column.Batch) error {
	from := 0
	for ; w.sample != nil && from < batch.N && w.sample.N < sampleRows && w.sampled < sampleSize; from++ {
		for i, v := range batch.Vectors {
			value := v.Value(from)
			w.sample.Vectors[i].Append(value)
			w.sampled += 9 + len(value.Bytes)
		}
		w.sample.N++
	}
	if from == batch.N {
		return nil
	} else if err := w.begin(false); err != nil {
		return err
	}
	return w.write(batch, from)
}

// Close writes the last rows and the footer.
func (w *Writer) Close() error {
	if err := w.begin(true); err != nil {
		return err
	}
	return w.file.Close()
}

// begin settles the types, if that is yet to be done. whole says that there are no rows beyond the sample.
func (w *Writer) begin(whole bool) error {
	if w.file != nil {
		return nil
	}
	root, names := &orderedGroup{Group: parquet.Group{}}, distinct(w.headings)
	for i, h := range w.headings {
		var sample *column.Vector
		if w.sample != nil {
			sample = w.sample.Vectors[i]
		}
		w.encoders = append(w.encoders, encoderFor(h.Type, sample, whole))
		root.add(names[i], w.encoders[i].node)
	}
	pageSize := min(max(pagesSize/len(w.headings), 2<<10), 512<<10)
	w.file = parquet.NewGenericWriter[any](w.out, parquet.NewSchema("schema", root), parquet.Compression(&parquet.Zstd), parquet.DataPageVersion(1),
		parquet.PageBufferSize(pageSize), parquet.DictionaryMaxBytes(int64(2*pageSize)), parquet.DataPageStatistics(false))
	sample := w.sample
	if w.sample = nil; sample == nil {
		return nil
	}
	return w.write(sample, 0)
}

func (w *Writer) write(batch *column.Batch, from int) error {
	size := 1
	for _, v := range batch.Vectors {
		size += v.FlatSize()
	}
	for step := min(max(stepSize*batch.N/size, 1), 4096); from < batch.N; from += step {
		to := min(from+step, batch.N)
		for i, v := range batch.Vectors {
			if err := w.writeColumn(i, v, from, to); err != nil {
				return err
			}
		}
		if w.rows += to - from; w.rows >= groupRows || w.file.Size()-w.groupStart >= groupSize {
			if err := w.file.Flush(); err != nil {
				return err
			}
			w.rows, w.groupStart = 0, w.file.Size()
		}
	}
	return nil
}

// The definition levels of a list that is there, and of an element of it that is not NULL.
const emptyList, listElement = 1, 3

func (w *Writer) writeColumn(i int, v *column.Vector, from, to int) error {
	w.values, w.scratch = w.values[:0], w.scratch[:0]
	e := &w.encoders[i]
	add := func(value column.Value, repetition, definition int) error {
		var encoded parquet.Value
		if value.IsNull() {
			definition--
		} else if encoded = e.encode(value, &w.scratch); encoded.IsNull() {
			return fault.Invalid.New("out_of_range", "column %s: %s does not fit Parquet's %s, which was chosen from the first rows; %s",
				fault.Quote(w.headings[i].Name), fault.Quote(value.Text(nil)), e.name, e.advice)
		}
		w.values = append(w.values, encoded.Level(repetition, definition, i))
		return nil
	}
	for row := from; row < to; row++ {
		var err error
		switch value := v.Value(row); {
		case !e.list || value.IsNull():
			err = add(value, 0, 1)
		case value.Len() == 0:
			w.values = append(w.values, parquet.NullValue().Level(0, emptyList, i))
		default:
			for at := 0; at < value.Len() && err == nil; at++ {
				err = add(value.At(at), min(at, 1), listElement)
			}
		}
		if err != nil {
			return err
		}
	}
	if _, err := w.file.ColumnWriters()[i].WriteRowValues(w.values); err != nil {
		return fmt.Errorf("write column %s: %w", fault.Quote(w.headings[i].Name), err)
	}
	return nil
}

// distinct numbers a name that comes again. Most readers ignore case.
func distinct(headings []column.Heading) []string {
	names, taken, uses := make([]string, len(headings)), map[string]bool{}, map[string]int{}
	for _, h := range headings {
		taken[strings.ToLower(h.Name)] = true
	}
	for i, h := range headings {
		lower := strings.ToLower(h.Name)
		uses[lower]++
		for names[i] = h.Name; uses[lower] > 1 && taken[strings.ToLower(names[i])]; {
			if names[i] = h.Name + "_" + strconv.Itoa(uses[lower]); taken[strings.ToLower(names[i])] {
				uses[lower]++
			}
		}
		taken[strings.ToLower(names[i])] = true
	}
	return names
}

// An orderedGroup keeps its fields in the order in which they were added, where the library's sorts them by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g *orderedGroup) add(name string, node parquet.Node) {
	g.Group[name], g.fields = node, append(g.fields, parquet.Group{name: node}.Fields()...)
}

func (g *orderedGroup) Fields() []parquet.Field { return g.fields }
