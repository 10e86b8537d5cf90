package function

import (
	"cmp"
	"sync"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/sketch"
)

func sketchManual() Topic {
	const nine = " FROM generate_series(1, 9) x"
	return Topic{"Sketches", "A [sketch](tables.md#sketches) is a DDSketch: a small summary of numbers that can be stored, sent and merged.", []Entry{
		{"sketch(x)", "Aggregate: the sketch of some numbers. NaN and the infinities are left out.", "sketch(0)", `{"$ddsketch":{"count":1,"sum":0,"min":0,"max":0,"zeros":1,"scales":[]}}`},
		{"sketch_merge(s)", "Aggregate: the sketch of all that some sketches hold.", "sketch_count(sketch_merge(s)) FROM (SELECT sketch(x) AS s" + nine + " GROUP BY x % 2) parts", "9"},
		{"sketch_percentile(s, fraction)", "`percentile_cont` of its values, within 1%.", "round(sketch_percentile(sketch(x), 0.5))" + nine, "5"},
		{"sketch_increase(s, earlier)", "What a [cumulative histogram](metrics.md#histograms) has gained since an earlier sample. If any count has fallen, it began again, and this is `s`.",
			"sketch_count(sketch_increase(sketch(x), sketch(x) FILTER (WHERE x < 4)))" + nine, "6"},
		{"sketch_count(s), sketch_sum(s), sketch_min(s), sketch_max(s)", "The totals of its values, as double precision.",
			"sketch_count(sketch(x)), sketch_sum(sketch(x)), sketch_min(sketch(x)), sketch_max(sketch(x))" + nine, "9, 45, 1, 9"},
		{"hll(x), hll_merge(h), hll_count(h)", "`approx_count_distinct` in parts: the HyperLogLog of some values, of the type `hll`; that of all that several hold; and its estimate. A cast to `hll` gives that of one value.",
			"hll_count(hll_merge(h)) FROM (SELECT hll(x % 4) AS h" + nine + " GROUP BY x % 3) parts", "4"},
	}}
}

func sketchScalars() []*Scalar {
	total := func(name string, f func(*sketch.Distribution) float64) *Scalar {
		return define(name, double, eachSketch(func(d *sketch.Distribution, _ []column.Value) (float64, bool, error) {
			return f(d), name == "sketch_count" || !d.IsEmpty(), nil
		}), column.Sketch)
	}
	return []*Scalar{
		define("sketch_percentile", double, eachSketch(func(d *sketch.Distribution, rest []column.Value) (float64, bool, error) {
			if err := checkFraction(rest); err != nil {
				return 0, false, err
			}
			f, ok := d.Quantile(rest[0].Float())
			return f, ok, nil
		}), column.Sketch, double),
		hllCount(),
		define("sketch_increase", column.Sketch, eachValue(sketchIncrease), column.Sketch, column.Sketch),
		total("sketch_count", (*sketch.Distribution).Count),
		total("sketch_sum", func(d *sketch.Distribution) float64 { return d.Sum }),
		total("sketch_min", func(d *sketch.Distribution) float64 { return d.Min }),
		total("sketch_max", func(d *sketch.Distribution) float64 { return d.Max }),
	}
}

// eachSketch makes a kernel from a function of a sketch and further arguments, which reports whether it has a result.
func eachSketch(f func(d *sketch.Distribution, rest []column.Value) (float64, bool, error)) Kernel {
	spares := sync.Pool{New: func() any { return new(sketch.Distribution) }}
	return eachValue(func(args []column.Value) (column.Value, error) {
		d := spares.Get().(*sketch.Distribution)
		defer spares.Put(d)
		if err := d.Decode(args[0].Bytes); err != nil {
			return column.Value{}, fault.Corruption("%v", err)
		}
		result, ok, err := f(d, args[1:])
		if !ok {
			return column.Value{}, err
		}
		return column.FloatValue(result), nil
	})
}

func sketchIncrease(args []column.Value) (column.Value, error) {
	var later, earlier sketch.Distribution
	if err := cmp.Or(later.Decode(args[0].Bytes), earlier.Decode(args[1].Bytes)); err != nil {
		return column.Value{}, fault.Corruption("%v", err)
	}
	increase := later.Since(&earlier)
	if increase.Check() != nil {
		return column.Value{}, outOfRange(double)
	}
	return column.Value{Type: column.Sketch, Bytes: increase.Append(nil)}, nil
}

func parseSketch(text []byte) (column.Value, error) {
	stored, err := sketch.Parse(nil, text)
	if err != nil {
		return column.Value{}, fault.Invalid.New("invalid_value", "%s is not a valid sketch: %v", fault.Quote(text), err)
	}
	return column.Value{Type: column.Sketch, Bytes: stored}, nil
}

func sketchAggregates() []*Aggregate {
	return []*Aggregate{
		aggregate("sketch", column.Sketch, func(Call) Accumulator { return new(sketchOfNumbers) }, double),
		aggregate("sketch_merge", column.Sketch, func(Call) Accumulator { return new(sketchOfSketches) }, column.Sketch),
	}
}

// sketchResults stores the sketch of each group, where nil is NULL.
func sketchResults[T any](groups []T, of func(*T) *sketch.Distribution) (*column.Vector, error) {
	out := column.New(column.Sketch)
	for i := range groups {
		d := of(&groups[i])
		if d == nil {
			out.AppendNull()
			continue
		} else if d.Check() != nil {
			return nil, outOfRange(double)
		}
		out.Data = d.Append(out.Data)
		out.EndBytes()
	}
	return out, nil
}

type summed struct {
	sketch.Quantiles
	sum float64
}

type sketchOfNumbers struct{ states[summed] }

func (a *sketchOfNumbers) Add(c Context, groups Groups, values *column.Vector) error {
	for i, f := range column.Floats(c.words(values)) {
		if s := &a.of[groups.Of(i)]; !isNotFinite(f) {
			a.extra -= s.Size()
			s.Add(f)
			s.sum, a.extra = s.sum+f, a.extra+s.Size()
		}
	}
	return nil
}

func (a *sketchOfNumbers) Merge(other Accumulator, groups []uint32) error {
	from := other.(*sketchOfNumbers).of
	for i := range from {
		s := &a.of[groups[i]]
		a.extra -= s.Size()
		s.Merge(&from[i].Quantiles)
		s.sum, a.extra = s.sum+from[i].sum, a.extra+s.Size()
	}
	return nil
}

func (a *sketchOfNumbers) Result(Context) (*column.Vector, error) {
	return sketchResults(a.of, func(s *summed) *sketch.Distribution {
		if d := sketch.DistributionOf(&s.Quantiles, s.sum); !d.IsEmpty() {
			return d
		}
		return nil
	})
}

type sketchOfSketches struct {
	states[*sketch.Total]
	scratch sketch.Distribution
}

// change makes a change to a group's sketch, and accounts for it.
func (a *sketchOfSketches) change(group uint32, apply func(*sketch.Total)) {
	const header = 96
	if a.of[group] == nil {
		a.of[group], a.extra = new(sketch.Total), a.extra+header
	}
	s := a.of[group]
	a.extra -= s.Size()
	apply(s)
	a.extra += s.Size()
}

func (a *sketchOfSketches) Add(_ Context, groups Groups, values *column.Vector) (err error) {
	for i := range values.N {
		if a.change(groups.Of(i), func(s *sketch.Total) { err = s.AddStored(values.Bytes(i), &a.scratch) }); err != nil {
			return fault.Corruption("%v", err)
		}
	}
	return nil
}

func (a *sketchOfSketches) Merge(other Accumulator, groups []uint32) error {
	for i, from := range other.(*sketchOfSketches).of {
		if from != nil {
			a.change(groups[i], func(s *sketch.Total) { s.Merge(from) })
		}
	}
	return nil
}

func (a *sketchOfSketches) Result(Context) (*column.Vector, error) {
	return sketchResults(a.of, func(s **sketch.Total) *sketch.Distribution {
		if *s == nil {
			return nil
		}
		return (*s).Into(&a.scratch)
	})
}
