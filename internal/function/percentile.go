package function

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/simd"
)

func percentiles() []*Aggregate {
	list := percentileForms("percentile_cont", double, func(call Call) Accumulator { return &percentile{Call: call, between: true} })
	for _, t := range []column.Type{double, bigint, instant, local, date} {
		list = append(list, percentileForms("percentile_disc", t, func(call Call) Accumulator { return &percentile{Call: call} })...)
	}
	return list
}

// percentileForms defines a percentile for one fraction, and for an array of them.
func percentileForms(name string, t column.Type, create func(Call) Accumulator) []*Aggregate {
	return []*Aggregate{
		{Name: name, Args: []column.Type{t, double}, Result: t, Ordered: true, Check: checkFraction, New: create},
		{Name: name, Args: []column.Type{t, double.Array()}, Result: t.Array(), Ordered: true, Check: checkFraction, New: create},
	}
}

// maxFractions bounds the array of a percentile, since each fraction takes a pass over the values.
const maxFractions = 1001

func checkFraction(params []column.Value) error {
	fractions := params[:1]
	if params[0].Type.IsArray() {
		if fractions = params[0].Elements(nil); len(fractions) > maxFractions {
			return badArgument("a percentile may take %d fractions", maxFractions)
		}
	}
	for _, fraction := range fractions {
		if f := fraction.Float(); params[0].IsNull() || !(f >= 0 && f <= 1) {
			return badArgument("a percentile is a fraction between 0 and 1")
		}
	}
	return nil
}

func (c Call) percentileType() column.Type {
	if c.Params[0].Type.IsArray() {
		return c.Type.Array()
	}
	return c.Type
}

// eachFraction returns the percentile for the call's fraction, or the array of those for its fractions.
func (c Call) eachFraction(percentile func(fraction float64) column.Value) column.Value {
	if !c.Params[0].Type.IsArray() {
		return percentile(c.Params[0].Float())
	}
	elements := c.Params[0].Elements(nil)
	for i, fraction := range elements {
		if !fraction.IsNull() {
			elements[i] = percentile(fraction.Float())
		}
	}
	return column.ArrayOf(c.Type, elements...)
}

// A pile holds a group's values as integers that sort as they do. It grows by chunks, so nothing is copied.
type pile struct {
	open   []int64
	n      int // how much of open is used
	closed [][]int64
}

type percentile struct {
	states[pile]
	Call
	between bool // whether to interpolate
}

func (a *percentile) Add(c Context, groups Groups, values *column.Vector) error {
	const maxChunk = 2048
	keys, ids, piles := c.words(values), groups.IDs, a.of
	if a.Type == double && simd.Leading(keys, 0, 0x7ff<<52) < len(keys) { // positive floats are their own keys
		words := keys
		keys = c.New(bigint).SetWords(len(words))
		for i, word := range words {
			keys[i] = column.FloatKey(word)
		}
	}
	if ids == nil {
		piles[groups.One].closed = append(piles[groups.One].closed, slices.Clone(keys))
		a.extra += 8*len(keys) + 24
		return nil
	}
	for i := 0; i < len(keys); {
		if i += fill(piles, ids[i:], keys[i:]); i < len(keys) {
			p := &piles[ids[i]]
			if p.n > 0 {
				p.closed = append(p.closed, p.open)
			}
			p.open, p.n = make([]int64, min(4*p.n+2, maxChunk)), 0
			a.extra += 8*len(p.open) + 24
		}
	}
	return nil
}

// fill adds keys to their piles until one has no room, and returns how many it added.
func fill(piles []pile, ids []uint32, keys []int64) int {
	for i, g := range ids[:len(keys)] {
		p := &piles[g]
		n, open := p.n, p.open
		if uint(n) >= uint(len(open)) {
			return i
		}
		open[n], p.n = keys[i], n+1
	}
	return len(keys)
}

// Merge shares the other's chunks, which no one changes.
func (a *percentile) Merge(other Accumulator, groups []uint32) error {
	from := other.(*percentile)
	for i, p := range from.of {
		into := &a.of[groups[i]]
		into.closed = append(append(into.closed, p.closed...), p.open[:p.n])
	}
	a.extra += from.extra
	return nil
}

func (a *percentile) Result(Context) (*column.Vector, error) {
	const batch = 4
	values := make([]column.Value, len(a.of))
	var next atomic.Int64
	var workers sync.WaitGroup
	failures := make([]error, min(budget.Cores(), a.extra>>18+1))
	for i := range failures {
		workers.Go(func() {
			defer fault.Recover(&failures[i])
			var s selector
			for from := 0; from < len(values); {
				from = int(next.Add(batch)) - batch
				for g := from; g < min(from+batch, len(values)); g++ {
					values[g] = a.value(&s, append(a.of[g].closed, a.of[g].open[:a.of[g].n]))
				}
			}
		})
	}
	workers.Wait()
	return column.Of(a.percentileType(), values...), cmp.Or(failures...)
}

func (a *percentile) value(s *selector, chunks [][]int64) column.Value {
	n := 0
	for _, chunk := range chunks {
		n += len(chunk)
	}
	if n == 0 {
		return column.Value{}
	}
	return a.eachFraction(func(fraction float64) column.Value { return a.valueAt(s, chunks, n, fraction) })
}

func (a *percentile) valueAt(s *selector, chunks [][]int64, n int, fraction float64) column.Value {
	rank, part := rankOf(fraction, n, a.between)
	var key, next int64
	if first, second := int(rank), min(int(rank)+1, n-1); a.Descending {
		next, key = s.pair(chunks, n, n-1-second, n-1-first)
	} else {
		key, next = s.pair(chunks, n, first, second)
	}
	if a.Type != double {
		return column.Value{Type: a.Type, Word: key}
	}
	f := floatOf(column.FloatFromKey(key))
	if part > 0 {
		f += part * (floatOf(column.FloatFromKey(next)) - f)
	}
	return column.FloatValue(f)
}

// A selector finds values by rank without sorting them all.
type selector struct {
	sample, near []int64
	places       []uint32
}

// pair returns the values of two ranks that are equal or adjacent, among n in chunks. A sample says between
// which bounds they very likely lie, so that one pass can set aside the few values that matter.
func (s *selector) pair(chunks [][]int64, n, first, second int) (int64, int64) {
	low, high := int64(math.MinInt64), int64(math.MaxInt64)
	if size := int(4 * math.Sqrt(float64(n))); n > 1024 {
		s.sample = s.sample[:0]
		at := 0
		for _, chunk := range chunks {
			for ; at < len(chunk); at += n / size {
				s.sample = append(s.sample, chunk[at])
			}
			at -= len(chunk)
		}
		p := float64(first) / float64(n)
		middle, margin := int(p*float64(len(s.sample))), int(3*math.Sqrt(p*(1-p)*float64(size)))+3
		if middle >= margin {
			low = Select(s.sample, middle-margin)
		}
		if middle+margin < len(s.sample) {
			high = Select(s.sample, middle+margin)
		}
	}
	for ; ; low, high = math.MinInt64, math.MaxInt64 {
		below := 0
		s.near = s.near[:0]
		for _, chunk := range chunks {
			s.places = column.Resize(s.places, len(chunk))
			below += len(chunk) - len(simd.SelectRange(s.places, chunk, low, math.MaxInt64))
			for _, place := range simd.SelectRange(s.places, chunk, low, high) {
				s.near = append(s.near, chunk[place])
			}
		}
		if below <= first && second < below+len(s.near) {
			key := Select(s.near, first-below)
			return key, slices.Min(s.near[second-below:])
		}
	}
}

// Select reorders keys so that none before a rank is greater and none after it is less, and returns the one there.
func Select(keys []int64, rank int) int64 {
	for budget := 64; len(keys) > 12 && budget > 0; budget-- {
		a, b, c := keys[len(keys)/4], keys[len(keys)/2], keys[len(keys)*3/4]
		pivot := max(min(a, b), min(max(a, b), c))
		less := partition(keys, pivot)
		if rank < less {
			keys = keys[:less]
			continue
		}
		if less == 0 { // the pivot is the least, so set its equals aside
			if pivot == math.MaxInt64 {
				return pivot
			} else if less = partition(keys, pivot+1); rank < less {
				return pivot
			}
		}
		keys, rank = keys[less:], rank-less
	}
	slices.Sort(keys)
	return keys[rank]
}

// partition moves the keys below bound to the front, without a branch, and counts them.
func partition(keys []int64, bound int64) (n int) {
	for i, key := range keys {
		keys[i], keys[n] = keys[n], key
		n += int(column.Bit(key < bound))
	}
	return n
}
