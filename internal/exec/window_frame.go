package exec

import (
	"cmp"
	"sort"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/sql"
)

// each visits the place of every row, with the first row of its partition.
func (p *partitions) each(w *worker, frame sql.Frame, visit func(first int64, place *function.Place) error) error {
	start, err := p.bound(w, frame.Unit, frame.Start, 0)
	if err != nil {
		return err
	}
	end, err := p.bound(w, frame.Unit, frame.End, 1)
	if err != nil {
		return err
	}
	var place function.Place
	keep := func(from, to int64) {
		if from < to {
			place.Frame = append(place.Frame, function.Stretch{From: from, To: to})
		}
	}
	for i, next := range p.starts[1:] {
		groups := p.groups[p.starts[i] : next+1]
		first := groups[0]
		place.Rows = groups[len(groups)-1] - first
		for g := range len(groups) - 1 {
			place.PeerGroup, place.FirstPeer, place.LastPeer = int64(g), groups[g]-first, groups[g+1]-1-first
			for place.Row = place.FirstPeer; place.Row <= place.LastPeer; place.Row++ {
				from, to := start(groups, &place), end(groups, &place)
				gap := function.Stretch{From: to, To: to}
				if frame.ExcludePeers {
					gap = function.Stretch{From: place.FirstPeer, To: place.LastPeer + 1}
				} else if frame.ExcludeRow {
					gap = function.Stretch{From: place.Row, To: place.Row + 1}
				}
				place.Frame = place.Frame[:0]
				if keep(from, min(to, gap.From)); frame.ExcludePeers && !frame.ExcludeRow {
					keep(max(from, place.Row), min(to, place.Row+1))
				}
				keep(max(from, gap.To), to)
				if err := visit(first, &place); err != nil {
					return err
				}
			}
		}
	}
	return w.ctx.Err()
}

// bound returns the function that finds one end of a frame in a partition with these groups. past is 1 for the later end.
func (p *partitions) bound(w *worker, unit sql.FrameUnit, b sql.FrameBound, past int64) (func(groups []int64, place *function.Place) int64, error) {
	switch {
	case b.Unbounded:
		return func(_ []int64, place *function.Place) int64 { return past * place.Rows }, nil
	case unit == sql.ByRows:
		return func(_ []int64, place *function.Place) int64 { return min(max(place.Row+b.Offset+past, 0), place.Rows) }, nil
	case b.Value == nil:
		return func(groups []int64, place *function.Place) int64 {
			return groups[min(max(place.PeerGroup+b.Offset+past, 0), int64(len(groups)-1))] - groups[0]
		}, nil
	}
	keys, err := w.evalAll([]*sql.Expr{b.Key}, p.in)
	if err != nil {
		return nil, err
	}
	values, err := w.evalAll([]*sql.Expr{b.Value}, p.in)
	o := order(p.step.Order[p.step.Partitions:])
	return func(groups []int64, place *function.Place) int64 {
		return int64(sort.Search(int(place.Rows), func(row int) bool {
			return int64(o.compare(keys, int(groups[0])+row, values, int(groups[0]+place.Row))) >= past
		}))
	}, err
}

// frames lists the distinct frames of consecutive rows. Stretch k of frame f is stretches[k][f], and may be empty.
type frames struct {
	stretches [3][]function.Stretch
	of        []uint32 // each row's
	n         int
	rows      int64 // in all of them
}

func (p *partitions) frames(w *worker, frame sql.Frame) (*frames, error) {
	all, width := new(frames), 1+column.Bit(frame.ExcludeRow || frame.ExcludePeers)+column.Bit(frame.ExcludePeers)
	var last [3]function.Stretch
	return all, p.each(w, frame, func(first int64, place *function.Place) error {
		var own [3]function.Stretch
		for k, s := range place.Frame {
			own[k] = function.Stretch{From: first + s.From, To: first + s.To}
		}
		if all.n == 0 || own != last {
			for k, s := range own[:width] {
				all.stretches[k], all.rows = append(all.stretches[k], s), all.rows+s.To-s.From
			}
			all.n, last = all.n+1, own
		}
		all.of = append(all.of, uint32(all.n-1))
		return nil
	})
}

// aggregate adds each frame's rows to a group of its own. Where the frames overlap much, it merges
// a few nodes of a tree of partials for each instead, so that wide frames cost little more than narrow ones.
func (p *partitions) aggregate(w *worker, f *sql.WindowFunc) (*column.Vector, error) {
	all, err := p.frames(w, f.Frame)
	if err != nil {
		return nil, err
	}
	n, a := p.in.len(), f.Aggregate
	state := func(groups int) function.Accumulator {
		made := a.Func.New(a.Call)
		made.Grow(groups)
		return made
	}
	result, held := state(all.n), w.holding+4*n+48*all.n
	add := func(to function.Accumulator, in input, ids []uint32) error {
		mark := w.Arena.Mark()
		defer w.Arena.Rewind(mark)
		groups, values, err := w.argument(a, function.Groups{Rows: len(ids), IDs: ids}, in)
		if err == nil && groups.Rows > 0 {
			err = to.Add(w.context(), groups, values)
		}
		return cmp.Or(err, w.account(held+to.Size()))
	}
	if all.rows <= int64(2*n) {
		var rows, ids []uint32
		for _, stretches := range all.stretches {
			for id, s := range stretches {
				for row := s.From; row < s.To; row++ {
					rows, ids = append(rows, uint32(row)), append(ids, uint32(id))
				}
			}
		}
		if len(rows) > 0 {
			err = add(result, subset{p.in, rows}, ids)
		}
	} else {
		levels := []function.Accumulator{state(n)}
		err = add(levels[0], p.in, column.Sequence(make([]uint32, n), 0))
		for size := n; size > 1 && err == nil; size = (size + 1) / 2 {
			parents, above := make([]uint32, size), state((size+1)/2)
			for i := range parents {
				parents[i] = uint32(i / 2)
			}
			held += levels[len(levels)-1].Size()
			levels, err = append(levels, above), cmp.Or(above.Merge(levels[len(levels)-1], parents), w.account(held))
		}
		for k := 0; k < len(all.stretches) && err == nil; k++ {
			err = mergeStretches(levels, all.stretches[k], func(level function.Accumulator, nodes, ids []uint32) error {
				some := state(0)
				some.Borrow(level, nodes)
				return cmp.Or(result.Merge(some, ids), w.account(held+result.Size()))
			})
		}
	}
	if err != nil {
		return nil, err
	}
	values, err := result.Result(w.context())
	if err != nil {
		return nil, err
	}
	return w.Arena.Coded(w.Arena.Flat(values), all.of), nil
}

// mergeStretches visits the nodes that cover each stretch, in the order of their rows: up its left edge, and down its right.
func mergeStretches(levels []function.Accumulator, stretches []function.Stretch, merge func(level function.Accumulator, nodes, ids []uint32) error) error {
	var nodes, ids []uint32
	for pass := range 2 * len(levels) {
		level, right := min(pass, 2*len(levels)-1-pass), pass >= len(levels)
		nodes, ids = nodes[:0], ids[:0]
		for id, s := range stretches {
			from, to := (s.From+1<<level-1)>>level, s.To>>level
			if right && from+from%2 < to && to%2 == 1 {
				nodes, ids = append(nodes, uint32(to-1)), append(ids, uint32(id))
			} else if !right && from < to && from%2 == 1 {
				nodes, ids = append(nodes, uint32(from)), append(ids, uint32(id))
			}
		}
		if len(nodes) > 0 {
			if err := merge(levels[level], nodes, ids); err != nil {
				return err
			}
		}
	}
	return nil
}
