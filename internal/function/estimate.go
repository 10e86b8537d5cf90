package function

import (
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/sketch"
)

func estimates() []*Aggregate {
	percentile := aggregate("approx_percentile", double, func(call Call) Accumulator { return &quantileEstimate{fraction: call.Params[0].Float()} }, double, double)
	percentile.Check = checkFraction
	distinct := aggregate("approx_count_distinct", bigint, func(Call) Accumulator { return new(distinctEstimate) }, Any)
	distinct.IgnoresRepeats = true
	return []*Aggregate{percentile, distinct}
}

type distinctEstimate struct {
	states[sketch.Distinct]
	hashes []uint64
	// stored makes its results HyperLogLogs, and merging its values too.
	stored, merging bool
}

func (a *distinctEstimate) Add(c Context, groups Groups, values *column.Vector) error {
	if a.merging {
		return a.addStored(groups, values)
	}
	a.hashes = column.Resize(a.hashes, values.N)
	if hashes := a.hashes; values.Type.IsWord() && values.Type != double && values.Type != boolean {
		for i, word := range c.words(values)[:len(hashes)] {
			hashes[i] = sketch.Mix(uint64(word))
		}
	} else {
		scratch := make([]byte, 0, 32)
		for i := range hashes {
			hashes[i] = distinctHash(values.Value(i), scratch)
		}
	}
	if groups.IDs == nil {
		a.add(groups.One, a.hashes)
	}
	for i, g := range groups.IDs {
		a.add(g, a.hashes[i:i+1])
	}
	return nil
}

func (a *distinctEstimate) add(group uint32, hashes []uint64) {
	s := &a.of[group]
	a.extra -= s.Size()
	s.Add(hashes...)
	a.extra += s.Size()
}

func (a *distinctEstimate) addStored(groups Groups, values *column.Vector) error {
	for i := range values.N {
		s := &a.of[groups.Of(i)]
		a.extra -= s.Size()
		if err := s.MergeStored(values.Bytes(i)); err != nil {
			return fault.Corruption("%v", err)
		}
		a.extra += s.Size()
	}
	return nil
}

func (a *distinctEstimate) Merge(other Accumulator, groups []uint32) error {
	from := other.(*distinctEstimate).of
	for i := range from {
		s := &a.of[groups[i]]
		a.extra -= s.Size()
		s.Merge(&from[i])
		a.extra += s.Size()
	}
	return nil
}

func (a *distinctEstimate) Result(Context) (*column.Vector, error) {
	if a.stored {
		var scratch []byte
		return a.results(column.HLL, func(s *sketch.Distinct) column.Value {
			if s.Size() == 0 {
				return column.Value{}
			}
			scratch = s.Append(scratch[:0])
			return column.Value{Type: column.HLL, Bytes: scratch}
		})
	}
	return a.results(bigint, func(s *sketch.Distinct) column.Value { return column.IntValue(s.Count()) })
}

type quantileEstimate struct {
	states[sketch.Quantiles]
	fraction float64
}

func (a *quantileEstimate) Add(c Context, groups Groups, values *column.Vector) error {
	for i, f := range column.Floats(c.words(values)) {
		s := &a.of[groups.Of(i)]
		a.extra -= s.Size()
		s.Add(f)
		a.extra += s.Size()
	}
	return nil
}

func (a *quantileEstimate) Merge(other Accumulator, groups []uint32) error {
	from := other.(*quantileEstimate).of
	for i := range from {
		s := &a.of[groups[i]]
		a.extra -= s.Size()
		s.Merge(&from[i])
		a.extra += s.Size()
	}
	return nil
}

func (a *quantileEstimate) Result(Context) (*column.Vector, error) {
	return a.results(double, func(s *sketch.Quantiles) column.Value {
		if f, ok := s.Quantile(a.fraction); ok {
			return column.FloatValue(f)
		}
		return column.Value{}
	})
}
