package function

import "github.com/varve-db/varve/internal/column"

// A Place is where a row stands in its partition of a window, counted from 0.
type Place struct {
	Row, Rows           int64
	FirstPeer, LastPeer int64 // its peers are the rows that sort equal to it
	PeerGroup           int64
	// Frame is the rows that its frame holds, as stretches in order.
	Frame []Stretch
}

// A Stretch is the rows from one up to, but without, another.
type Stretch struct{ From, To int64 }

// A Window is a function of a row's place. Its arguments are a value, if its result is Any; then a count, which
// is 1 if it is left out; and then the result for when it finds no row.
type Window struct {
	Name             string
	MinArgs, MaxArgs int
	Result           column.Type
	// Of gives the result; or, for Any, the row whose value that is, which may be outside the partition.
	Of func(p *Place, count int64) int64
	// Positive says that the count must be above 0.
	Positive bool
}

var windows = []*Window{
	{Name: "row_number", Result: bigint, Of: func(p *Place, _ int64) int64 { return p.Row + 1 }},
	{Name: "rank", Result: bigint, Of: func(p *Place, _ int64) int64 { return p.FirstPeer + 1 }},
	{Name: "dense_rank", Result: bigint, Of: func(p *Place, _ int64) int64 { return p.PeerGroup + 1 }},
	{Name: "percent_rank", Result: double, Of: func(p *Place, _ int64) int64 { return wordOf(float64(p.FirstPeer) / float64(max(p.Rows-1, 1))) }},
	{Name: "cume_dist", Result: double, Of: func(p *Place, _ int64) int64 { return wordOf(float64(p.LastPeer+1) / float64(p.Rows)) }},
	{Name: "ntile", MinArgs: 1, MaxArgs: 1, Result: bigint, Positive: true, Of: tile},
	{Name: "lag", MinArgs: 1, MaxArgs: 3, Result: Any, Of: func(p *Place, count int64) int64 { return p.Row - count }},
	{Name: "lead", MinArgs: 1, MaxArgs: 3, Result: Any, Of: func(p *Place, count int64) int64 { return p.Row + count }},
	{Name: "first_value", MinArgs: 1, MaxArgs: 1, Result: Any, Of: nthInFrame},
	{Name: "nth_value", MinArgs: 2, MaxArgs: 2, Result: Any, Positive: true, Of: nthInFrame},
	{Name: "last_value", MinArgs: 1, MaxArgs: 1, Result: Any, Of: func(p *Place, _ int64) int64 {
		if len(p.Frame) == 0 {
			return -1
		}
		return p.Frame[len(p.Frame)-1].To - 1
	}},
}

// CheckCount refuses a count that the function cannot take.
func (w *Window) CheckCount(count column.Value) error {
	if w.Positive && !count.IsNull() && count.Word < 1 {
		return badArgument("the count given to %s must be above 0", w.Name)
	}
	return nil
}

func tile(p *Place, tiles int64) int64 {
	size, larger := p.Rows/tiles, p.Rows%tiles
	if p.Row < larger*(size+1) {
		return p.Row/(size+1) + 1
	}
	return (p.Row-larger)/size + 1
}

func nthInFrame(p *Place, n int64) int64 {
	for _, s := range p.Frame {
		if n <= s.To-s.From {
			return s.From + n - 1
		}
		n -= s.To - s.From
	}
	return -1
}

// WindowOf returns the window function with a name, or nil.
func WindowOf(name string) *Window {
	for _, w := range windows {
		if w.Name == name {
			return w
		}
	}
	return nil
}
