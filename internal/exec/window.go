package exec

import (
	"maps"
	"slices"
	"sort"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/sql"
)

// windowing is the sink of a Window step. Its rows come in order, so it holds them only until their partition ends.
type windowing struct {
	step *sql.Step
	emit Emit
	// rows has the sort keys, and then the source's columns at the places that columns gives.
	rows    column.Batch
	columns []int
}

func newWindowing(step *sql.Step, emit Emit) *windowing {
	return &windowing{step: step, emit: emit, columns: slices.Sorted(maps.Keys(step.Columns()))}
}

func (s *windowing) add(w *worker, in input) error {
	batch, err := w.evalAll(order(s.step.Order).exprs(), in)
	for i := 0; i < len(s.columns) && err == nil; i++ {
		var v *column.Vector
		v, err = in.column(w, s.columns[i])
		batch.Vectors = append(batch.Vectors, v)
	}
	if err != nil {
		return err
	}
	// The rows before the batch's last partition complete all that is held.
	partition := order(s.step.Order[:s.step.Partitions])
	open := sort.Search(batch.N, func(row int) bool { return partition.compare(batch, row, batch, batch.N-1) == 0 })
	if open == 0 && (s.rows.N == 0 || partition.compare(&s.rows, s.rows.N-1, batch, 0) == 0) {
		return w.hold(&s.rows, batch)
	}
	rows := column.Sequence(w.Arena.Rows(batch.N), 0)
	if open > 0 {
		err = w.hold(&s.rows, batch.Take(&w.Arena, rows[:open]))
	}
	if err == nil {
		err = s.finish(w)
	}
	if err != nil {
		return err
	}
	return w.hold(&s.rows, batch.Take(&w.Arena, rows[open:]))
}

func (*windowing) merge(*worker, sink) error { return nil }

// finish emits the partitions that are held.
func (s *windowing) finish(w *worker) error {
	if s.rows.N == 0 {
		return nil
	}
	source := &column.Batch{N: s.rows.N}
	for i, index := range s.columns {
		source.Vectors = column.Extend(source.Vectors, index+1)
		source.Vectors[index] = s.rows.Vectors[len(s.step.Order)+i]
	}
	own := w.run.worker(w.ctx) // whose memory, which goes by the partitions' size, is given back at once
	defer own.release()
	out, err := own.evalAll(s.step.Exprs, batchInput{source})
	p := newPartitions(s.step, &s.rows, batchInput{source})
	for i := 0; i < len(s.step.Windows) && err == nil; i++ {
		var v *column.Vector
		if v, err = p.compute(own, s.step.Windows[i]); err == nil {
			out.Vectors, err = append(out.Vectors, v), own.account(out.Size()+v.Size())
		}
	}
	if err != nil {
		return err
	}
	s.rows = column.Batch{}
	return emitAll(out, s.emit)
}

func (s *windowing) size() int { return s.rows.Size() }

// partitions are some whole partitions of a window, in order.
type partitions struct {
	step *sql.Step
	in   input
	// groups has the row at which each group of peers starts, and starts the group at which each partition does; and then their ends.
	groups, starts []int64
}

func newPartitions(step *sql.Step, keys *column.Batch, in input) *partitions {
	p := &partitions{step: step, in: in, groups: []int64{0}, starts: []int64{0}}
	for row := 1; row <= keys.N; row++ {
		if row < keys.N && order(step.Order).compare(keys, row-1, keys, row) == 0 {
			continue
		}
		p.groups = append(p.groups, int64(row))
		if row == keys.N || order(step.Order[:step.Partitions]).compare(keys, row-1, keys, row) != 0 {
			p.starts = append(p.starts, int64(len(p.groups)-1))
		}
	}
	return p
}

func (p *partitions) compute(w *worker, f *sql.WindowFunc) (*column.Vector, error) {
	if f.Aggregate != nil {
		return p.aggregate(w, f)
	}
	args, err := w.evalAll(f.Args, p.in)
	if err != nil {
		return nil, err
	}
	out, ofValues := column.New(f.Type), int(column.Bit(f.Func.Result == function.Any))
	return out, p.each(w, f.Frame, func(first int64, place *function.Place) error {
		row, count := int(first+place.Row), column.IntValue(1)
		if ofValues < len(args.Vectors) {
			if count = args.Vectors[ofValues].Value(row); count.IsNull() {
				out.AppendNull()
				return nil
			} else if err := f.Func.CheckCount(count); err != nil {
				return err
			}
		}
		switch result := f.Func.Of(place, count.Word); {
		case ofValues == 0:
			out.AppendWord(result)
		case result >= 0 && result < place.Rows:
			out.Append(args.Vectors[0].Value(int(first + result)))
		case len(args.Vectors) > 2:
			out.Append(args.Vectors[2].Value(row))
		default:
			out.AppendNull()
		}
		return w.context().Fits(len(out.Data))
	})
}
