package fragment

import (
	"context"
	"fmt"

	"github.com/varve-db/varve/internal/budget/turns"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

// Events reads a whole fragment into memory, with each row's version as a
// column. It fails unless those are the rows that the fragment was committed with.
func (s *Scanner) Events(ctx context.Context, r *Reader) (*column.Events, error) {
	events, err := s.SomeFields(ctx, r, func(string) bool { return true })
	if err != nil {
		return nil, err
	}
	sum, err := checksumOf(ctx, eventSource(events))
	if err == nil && (sum != r.Summary.Checksum || len(events.Times) != r.Summary.Rows) {
		err = r.wrap(nil, fault.Corruption("it does not hold the rows that it was committed with"))
	}
	return events, err
}

// SomeFields is Events for the times and some of the fields, which the checksum of the rows cannot check.
func (s *Scanner) SomeFields(ctx context.Context, r *Reader, wanted func(name string) bool) (*column.Events, error) {
	src, events := fragmentSource{r, s}, new(column.Events)
	defer ReadAhead(ctx, []*Reader{r}, func(_ *Reader, wants *Wants) {
		for i := range r.Columns {
			if c := &r.Columns[i]; c.Layout == Bucket || c.Name == column.TimeName || wanted(c.Name) {
				wants.Column(c)
			}
		}
	})()
	for index, h := range src.heads() {
		if h.name != column.TimeName && !wanted(h.name) {
			continue
		}
		c := column.Sparse{Name: h.name, Rows: make([]uint32, 0, h.count), Values: column.New(h.kind)}
		c.Values.Reserve(h.count, max(h.rawSize-8*h.count, 0))
		err := src.scan(ctx, index, func(first int, places []uint32, values *column.Vector) {
			c.Rows = appendRows(c.Rows, first, places, values.N)
			c.Values.AppendVector(values)
		})
		if err != nil {
			return nil, err
		} else if h.name == column.TimeName {
			events.Times = c.Values.Words
		} else {
			events.Columns = append(events.Columns, c)
		}
	}
	return events, src.loose(ctx, func(row int, name []byte, value column.Value) {
		if wanted(column.View(name)) {
			events.Loose.Add(uint32(row), name, value)
		}
	})
}

// Rewrite is Merge for events that Scanner.Events gave, and that have been edited since. There must be at least one.
func (w *Writer) Rewrite(ctx context.Context, events *column.Events, plan Rewrite) ([]*Written, error) {
	ctx, done := turns.Compute(ctx)
	defer done()
	src := eventSource(events)
	sum, err := checksumOf(ctx, src)
	if err != nil {
		return nil, err
	}
	written, err := w.write(ctx, []source{src}, &plan)
	if err == nil {
		err = readBack(ctx, written, Summary{Rows: src.rows(), Checksum: sum})
	}
	return written, err
}

// readBack gives the outputs of a rewrite their checksums, and fails unless they add up to what was meant.
func readBack(ctx context.Context, written []*Written, meant Summary) error {
	var scanner Scanner
	for _, out := range written {
		r, err := OpenFile("being written", out.Data)
		if err == nil {
			out.Checksum, err = scanner.Checksum(ctx, r)
		}
		if d := DamageIn(err); d != nil { // no stored fragment is to blame
			err = d.Err
		}
		if err != nil {
			return fmt.Errorf("read back a rewrite: %w", err)
		}
		meant.Rows -= r.Summary.Rows
		meant.Checksum -= out.Checksum
	}
	if meant.Rows != 0 || meant.Checksum != 0 {
		return fault.Corruption("a rewrite does not hold the rows that its inputs were committed with")
	}
	return nil
}
