package fragment

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"math/bits"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/token"
)

const (
	// A run of rows with one sort key gets blocks of its own if it is this long.
	minOwnBlock = 1024
	// A delta's blocks hold about this many bytes of values at most. A look-up reads a whole one, and rows with sketches are long.
	keyedBlockSize = 384 << 10
	// The catalog lists the values of a sort field up to these sizes.
	maxListedValues, maxListedSize = 128, 4096
)

// A placement says where each input row goes.
type placement struct {
	position []uint32 // with the outputs laid end to end
	outputOf []uint8
	inOrder  bool // whether every row keeps its number

	bitmap       []uint64
	ranks        []uint32
	run          run
	dense        []*run // for each output, the run of a column that every row has
	order, spare []uint32
}

// arrange decides the outputs, their blocks and the place of every row. Without a plan rows keep their order.
func (w *Writer) arrange(ctx context.Context, plan *Rewrite) error {
	c, err := w.gather(ctx, columnKey{column.TimeName, column.Time})
	if err != nil {
		return err
	}
	times := c.Values.Words
	w.order = column.Sequence(column.Resize(w.order, w.rows), 0)
	sample := w.cut(times, plan)

	keys := make([]uint32, w.rows) // equal for rows whose sort fields are
	if plan != nil && w.Key == nil {
		w.sortByTime(times)
		for _, name := range slices.Backward(plan.SortBy) {
			ranks, distinct, err := w.rankField(ctx, name)
			if err != nil {
				return err
			}
			w.sortByKey(distinct, func(row uint32) uint32 { return ranks[row] })
			for row, rank := range ranks {
				keys[row] = keys[row]*uint32(distinct) + rank
			}
		}
	}
	if len(w.outputs) > 1 {
		w.sortByKey(len(w.outputs), func(row uint32) uint32 { return uint32(w.outputOf[row]) })
	}
	w.inOrder, w.position = (plan == nil || w.Key != nil) && len(w.outputs) == 1, column.Resize(w.position, w.rows)
	for position, row := range w.order {
		w.position[row] = uint32(position)
	}

	size, first := 0, 0
	for _, parts := range w.parts {
		for _, p := range parts {
			size += p.rawSize
		}
	}
	most := BlockRows
	if w.Key != nil {
		most = min(max(keyedBlockSize*w.rows/max(size, 1), 64), most)
	}
	for i, out := range w.outputs {
		out.first, first = first, first+out.Rows
		out.footer = Footer{tokenizer: token.Version, Blocks: cutBlocks(w.order[out.first:first], keys, most)}
		shrinks := 3 // about how many times smaller it will be than its values
		if plan != nil {
			out.footer.SortBy, out.Effort, shrinks = plan.SortBy, plan.Effort(out.Rows, sample[i]), 7
		}
		out.Data = append(make([]byte, 0, size/w.rows*out.Rows/shrinks), magic...)
	}
	return nil
}

// cut makes an output for each span between cuts that has rows, and returns a time from each.
func (w *Writer) cut(times []int64, plan *Rewrite) (sample []int64) {
	var cuts []int64
	for era := math.MinInt64 / Era; era <= math.MaxInt64/Era; era++ {
		cuts = append(cuts, era*Era)
	}
	if plan != nil {
		cuts = append(cuts, plan.Cuts...)
		slices.Sort(cuts)
	}
	w.outputOf = column.Resize(w.outputOf, w.rows)
	var outputOfSpan [256]uint8 // plus one
	span := 0
	for row, time := range times {
		for span > 0 && time < cuts[span-1] {
			span--
		}
		for span < len(cuts) && time >= cuts[span] {
			span++
		}
		if outputOfSpan[span] == 0 {
			w.outputs, sample = append(w.outputs, new(output)), append(sample, time)
			outputOfSpan[span] = uint8(len(w.outputs))
		}
		w.outputOf[row] = outputOfSpan[span] - 1
		w.outputs[w.outputOf[row]].Rows++
	}
	return sample
}

// sortByKey reorders w.order, stably, by a key below limit.
func (w *Writer) sortByKey(limit int, key func(row uint32) uint32) {
	starts := make([]uint32, limit+1)
	for _, row := range w.order {
		starts[key(row)+1]++
	}
	for i := range limit {
		starts[i+1] += starts[i]
	}
	w.spare = column.Resize(w.spare, len(w.order))
	for _, row := range w.order {
		start := &starts[key(row)]
		w.spare[*start] = row
		*start++
	}
	w.order, w.spare = w.spare, w.order
}

// sortByTime deals the rows into many narrow buckets, and then sorts the few in each.
func (w *Writer) sortByTime(times []int64) {
	low, width := slices.Min(times), bits.Len(uint(len(times)))
	shift := max(bits.Len64(uint64(slices.Max(times)-low))-width, 0)
	bucket := func(row uint32) uint32 { return uint32(uint64(times[row]-low) >> (shift & 63)) }
	w.sortByKey(1<<width, bucket)
	for from, i := 0, 1; i <= len(w.order); i++ {
		if i < len(w.order) && bucket(w.order[i]) == bucket(w.order[from]) {
			continue
		} else if i-from > 1 {
			slices.SortFunc(w.order[from:i], func(a, b uint32) int { return cmp.Or(cmp.Compare(times[a], times[b]), cmp.Compare(a, b)) })
		}
		from = i
	}
}

// rankField numbers each row by the order of its text in a field, from 1; a row without
// one gets 0. It also notes in each output which texts it holds, if they are few.
func (w *Writer) rankField(ctx context.Context, name string) (ranks []uint32, distinct int, err error) {
	ranks = make([]uint32, w.rows)
	key := columnKey{name, column.Text}
	if w.parts[key] == nil {
		return ranks, 1, nil
	}
	c, err := w.gather(ctx, key)
	if err != nil {
		return nil, 0, err
	}
	values := c.Values
	if values.Dict == nil {
		coded := &union{entries: column.NewInterner(column.Text), out: &column.Vector{Codes: make([]uint32, values.N)}}
		coded.add(values)
		values, coded.out.Dict = coded.out, coded.entries.Values
	}
	sorted, rankOf := sortEntries(values.Dict)
	for i, row := range c.Rows {
		ranks[row] = rankOf[values.Codes[i]] + 1
	}
	if sorted.N <= maxListedValues && len(sorted.Data) <= maxListedSize {
		w.listValues(name, sorted, ranks)
	}
	return ranks, sorted.N + 1, nil
}

func (w *Writer) listValues(name string, sorted *column.Vector, ranks []uint32) {
	for t := column.Bool; t.Valid(); t++ {
		if t != column.Text && w.parts[columnKey{name, t}] != nil {
			return // the list would not be all that the field holds
		}
	}
	held := make([][maxListedValues + 1]bool, len(w.outputs))
	for row, rank := range ranks {
		held[w.outputOf[row]][rank] = true
	}
	for i, out := range w.outputs {
		if out.Values == nil {
			out.Values = map[string][]string{}
		}
		for j := range sorted.N {
			if held[i][j+1] {
				out.Values[name] = append(out.Values[name], string(sorted.Bytes(j)))
			}
		}
	}
}

// sortEntries returns distinct texts in order, and the new number of each.
func sortEntries(entries *column.Vector) (sorted *column.Vector, rankOf []uint32) {
	type entry struct {
		prefix int64
		id     uint32
	}
	list := make([]entry, entries.N)
	for i := range list {
		list[i] = entry{column.PrefixKey(entries.Bytes(i)), uint32(i)}
	}
	slices.SortFunc(list, func(a, b entry) int {
		if a.prefix != b.prefix {
			return int(2*column.Bit(a.prefix > b.prefix) - 1)
		}
		return bytes.Compare(entries.Bytes(int(a.id)), entries.Bytes(int(b.id)))
	})
	sorted, rankOf = column.New(entries.Type), make([]uint32, entries.N)
	sorted.Reserve(entries.N, len(entries.Data))
	for rank, e := range list {
		sorted.AppendBytes(entries.Bytes(int(e.id)))
		rankOf[e.id] = uint32(rank)
	}
	return sorted, rankOf
}

// cutBlocks returns the sizes of the blocks for some ordered rows. Blocks end where the sort key
// changes, unless they would be small, so that most have one key and need not store or test it.
func cutBlocks(order, keys []uint32, most int) (blocks []int) {
	flush := func(rows int) {
		for n := (rows + most - 1) / most; n > 0; n-- {
			blocks = append(blocks, rows/n)
			rows -= rows / n
		}
	}
	pending := 0
	for len(order) > 0 {
		length := 1
		for length < len(order) && keys[order[length]] == keys[order[0]] {
			length++
		}
		if order = order[length:]; length < minOwnBlock {
			pending += length
			continue
		}
		flush(pending)
		flush(length)
		pending = 0
	}
	flush(pending)
	return blocks
}
