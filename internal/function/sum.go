package function

import (
	"math"
	"math/big"
	"math/bits"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/simd"
)

var aggregateManual = Topic{"Aggregates", "They skip NULLs, and take `DISTINCT`, `FILTER (WHERE …)` and `OVER`.", []Entry{
	{"count(*), count(x)", "The number of rows, or of values. `count(DISTINCT (x, y))` counts pairs.", "count(DISTINCT n % 2) FROM generate_series(1, 5) n", "2"},
	{"sum(x), avg(x)", "The sum and the mean of numbers or intervals. A sum of integers or numerics is exact; their mean is a double.", "sum(n), avg(n) FROM generate_series(1, 4) n", "10, 2.5"},
	{"min(x), max(x), any_value(x)", "The least value, the greatest, and any one.", "max(n) FROM generate_series(1, 4) n", "4"},
	{"bool_and(b), every(b), bool_or(b)", "Whether all are true, or any.", "bool_or(n > 3) FROM generate_series(1, 4) n", "true"},
	{"bit_and(n), bit_or(n), bit_xor(n)", "Combines the bits.", "bit_or(n) FROM generate_series(1, 4) n", "7"},
}}

// CountName is the name of the aggregate that counts rows.
const CountName = "count"

func sums() []*Aggregate {
	count := func(Call) Accumulator { return new(counter) }
	return []*Aggregate{
		aggregate(CountName, bigint, count),
		aggregate(CountName, bigint, count, Any),
		aggregate("sum", numeric, func(Call) Accumulator { return new(intSum) }, bigint),
		aggregate("sum", double, func(Call) Accumulator { return new(floatSum) }, double),
		aggregate("sum", numeric, func(Call) Accumulator { return new(decimalSum) }, numeric),
		aggregate("sum", column.Mixed, func(Call) Accumulator { return new(numberSum) }, Number),
		aggregate("avg", double, func(Call) Accumulator { return &intSum{mean: true} }, bigint),
		aggregate("avg", double, func(Call) Accumulator { return &floatSum{mean: true} }, double),
		aggregate("sum", interval, func(Call) Accumulator { return new(spanSum) }, interval),
		aggregate("avg", interval, func(Call) Accumulator { return &spanSum{mean: true} }, interval),
	}
}

type counter struct {
	states[int64]
	// With many groups, rows are first counted in bytes, which fit in the processor's cache where the words would not.
	low []uint8
}

const manyGroups = 1 << 17

func (a *counter) Add(c Context, groups Groups, _ *column.Vector) error {
	if groups.IDs == nil {
		a.of[groups.One] += int64(groups.Rows)
	}
	counts, from := a.of, uint32(0)
	for _, end := range groups.Ends {
		counts[groups.IDs[from]] += int64(end - from)
		from = end
	}
	if ids := groups.IDs[from:]; isStriped(len(counts), len(ids)) {
		for g, n := range countStriped(c, len(counts), ids) {
			counts[g] += n
		}
	} else if len(counts) >= manyGroups {
		low := column.Extend(a.low, len(counts))
		for _, g := range ids {
			if low[g]++; low[g] == 0 {
				counts[g] += 1 << 8
			}
		}
		a.low, a.extra = low, cap(low)
	} else {
		for _, g := range ids {
			counts[g]++
		}
	}
	return nil
}

func (a *counter) Merge(other Accumulator, groups []uint32) error {
	from := other.(*counter)
	for i, n := range from.of {
		if i < len(from.low) {
			n += int64(from.low[i])
		}
		a.of[groups[i]] += n
	}
	return nil
}

func (a *counter) Borrow(other Accumulator, groups []uint32) {
	a.states.Borrow(other, groups)
	low := other.(*counter).low
	for i, g := range groups {
		if int(g) < len(low) {
			a.of[i] += int64(low[g])
		}
	}
}

func (a *counter) Result(Context) (*column.Vector, error) {
	for g, n := range a.low {
		a.of[g] += int64(n)
	}
	return &column.Vector{Type: bigint, N: len(a.of), Words: a.of}, nil
}

// wide is a sum of 128 bits, which no number of 64-bit values can overflow, and how many went into it.
type wide struct {
	low         uint64
	high, count int64
}

func (w *wide) add(low uint64, high, count int64) {
	var carry uint64
	w.low, carry = bits.Add64(w.low, low, 0)
	w.high += high + int64(carry)
	w.count += count
}

func (w *wide) fits() bool { return w.high == int64(w.low)>>63 }

func (w *wide) float() float64 {
	if w.fits() {
		return float64(int64(w.low))
	}
	return float64(w.high)*(1<<64) + float64(w.low)
}

func (w *wide) digits() []byte {
	if w.fits() {
		return column.IntValue(int64(w.low)).Text(nil)
	}
	n := big.NewInt(w.high)
	return n.Lsh(n, 64).Add(n, new(big.Int).SetUint64(w.low)).Append(nil, 10)
}

type intSum struct {
	states[wide]
	mean bool
}

func (a *intSum) Add(c Context, groups Groups, values *column.Vector) error {
	words, sums := c.words(values), a.of
	if groups.IDs == nil {
		var high, low int64 // halves, whose sums cannot overflow in one batch
		for _, n := range words {
			high, low = high+n>>32, low+int64(uint32(n))
		}
		sums[groups.One].add(uint64(high)<<32, high>>32, 0)
		sums[groups.One].add(uint64(low), 0, int64(len(words)))
		return nil
	}
	// Small values and their count can be added up in one word, which halves the work for each row.
	const small = 1 << (62 - 2*countBits)
	if isStriped(len(sums), len(words)) && len(words) < 1<<countBits && simd.Leading(words, -small, small) == len(words) {
		for g, word := range sumStriped(c, len(sums), groups.IDs, words) {
			sums[g].add(uint64(word>>countBits), word>>63, word&(1<<countBits-1))
		}
		return nil
	}
	for i, g := range groups.IDs[:len(words)] {
		sums[g].add(uint64(words[i]), words[i]>>63, 1)
	}
	return nil
}

func (a *intSum) Merge(other Accumulator, groups []uint32) error {
	for i, w := range other.(*intSum).of {
		a.of[groups[i]].add(w.low, w.high, w.count)
	}
	return nil
}

func (a *intSum) Result(Context) (*column.Vector, error) {
	t := numeric
	if a.mean {
		t = double
	}
	return a.results(t, func(w *wide) column.Value {
		switch {
		case w.count == 0:
			return column.Value{}
		case a.mean:
			return column.FloatValue(w.float() / float64(w.count))
		}
		return column.Value{Type: numeric, Bytes: w.digits()}
	})
}

type total struct {
	sum   float64
	count int64 // with the bit infinite
}

// infinite says that an infinity was among the values, so that an infinite sum is no overflow.
const infinite = 1 << 62

func (t *total) merge(other total) {
	t.sum, t.count = t.sum+other.sum, (t.count+other.count&^infinite)|other.count&infinite
}

func (t *total) overflowed() bool { return math.IsInf(t.sum, 0) && t.count&infinite == 0 }

type floatSum struct {
	states[total]
	mean bool
}

func (a *floatSum) Add(c Context, groups Groups, values *column.Vector) error {
	floats := column.Floats(c.words(values))
	if all := a.add(c, groups, floats); math.IsInf(all, 0) || math.IsNaN(all) {
		for i, f := range floats {
			if math.IsInf(f, 0) {
				a.of[groups.Of(i)].count |= infinite
			}
		}
	}
	return nil
}

// add returns the sum over all groups, which is finite only if each value is.
func (a *floatSum) add(c Context, groups Groups, floats []float64) (all float64) {
	sums := a.of
	if groups.IDs == nil {
		for _, f := range floats {
			all += f
		}
		sums[groups.One].merge(total{all, int64(len(floats))})
		return all
	}
	if isStriped(len(sums), len(floats)) {
		tallies := column.Floats(newStripes(c, 2*len(sums)))
		simd.Tally(tallies, groups.IDs, floats)
		for g := range sums {
			t := tallies[2*stripes*g:][:2*stripes]
			sum := t[0] + t[2] + t[4] + t[6]
			sums[g].merge(total{sum, int64(t[1] + t[3] + t[5] + t[7])})
			all += sum
		}
		return all
	}
	for i, g := range groups.IDs[:len(floats)] {
		t := &sums[g]
		t.sum += floats[i]
		t.count++
		all += floats[i]
	}
	return all
}

func (a *floatSum) Merge(other Accumulator, groups []uint32) error {
	for i, t := range other.(*floatSum).of {
		a.of[groups[i]].merge(t)
	}
	return nil
}

func (a *floatSum) Result(Context) (*column.Vector, error) {
	// NaN and the infinities are ordinary samples of a metric, so they spoil only their own group.
	if slices.ContainsFunc(a.of, func(t total) bool { return t.overflowed() }) {
		return nil, outOfRange(double)
	}
	return a.results(double, func(t *total) column.Value {
		switch {
		case t.count == 0:
			return column.Value{}
		case a.mean:
			return column.FloatValue(t.sum / float64(t.count&^infinite))
		}
		return column.FloatValue(t.sum)
	})
}

// numberSum adds the integers of a mixed field exactly, and its floats apart.
type numberSum struct {
	states[struct {
		ints   wide
		floats total
	}]
}

func (a *numberSum) Add(_ Context, groups Groups, values *column.Vector) error {
	for i := range values.N {
		if s, v := &a.of[groups.Of(i)], values.Value(i); v.Type == bigint {
			s.ints.add(uint64(v.Word), v.Word>>63, 1)
		} else {
			s.floats.merge(total{v.Float(), 1 | infinite*column.Bit(math.IsInf(v.Float(), 0))})
		}
	}
	return nil
}

func (a *numberSum) Merge(other Accumulator, groups []uint32) error {
	for i, from := range other.(*numberSum).of {
		s := &a.of[groups[i]]
		s.ints.add(from.ints.low, from.ints.high, from.ints.count)
		s.floats.merge(from.floats)
	}
	return nil
}

func (a *numberSum) Result(Context) (*column.Vector, error) {
	out := column.New(column.Mixed)
	for _, s := range a.of {
		switch {
		case s.floats.overflowed():
			return nil, outOfRange(double)
		case s.floats.count > 0:
			out.Append(column.FloatValue(s.ints.float() + s.floats.sum))
		case s.ints.count == 0:
			out.AppendNull()
		case s.ints.fits():
			out.Append(column.IntValue(int64(s.ints.low)))
		default:
			out.Append(column.Value{Type: column.JSON, Bytes: s.ints.digits()})
		}
	}
	return out, nil
}
