package function

import (
	"math"

	"github.com/varve-db/varve/internal/column"
)

func spreads() (list []*Aggregate) {
	for name, form := range map[string]spread{
		"var_pop": {}, "var_samp": {lost: 1}, "variance": {lost: 1},
		"stddev_pop": {root: true}, "stddev_samp": {lost: 1, root: true}, "stddev": {lost: 1, root: true},
	} {
		list = append(list, aggregate(name, double, func(Call) Accumulator { return new(form) }, double))
	}
	return list
}

// moments hold squared distances from the mean, which unlike a sum of squares do not cancel.
type moments struct{ count, mean, squares float64 }

func (m *moments) merge(other moments) {
	if m.count == 0 {
		*m = other
	} else if other.count > 0 {
		count, gap := m.count+other.count, other.mean-m.mean
		*m = moments{count, m.mean + gap*other.count/count, m.squares + other.squares + gap*gap*m.count*other.count/count}
	}
}

type spread struct {
	states[moments]
	lost float64 // degrees of freedom
	root bool
}

func (a *spread) Add(c Context, groups Groups, values *column.Vector) error {
	for i, f := range column.Floats(c.words(values)) {
		a.of[groups.Of(i)].merge(moments{count: 1, mean: f})
	}
	return nil
}

func (a *spread) Merge(other Accumulator, groups []uint32) error {
	for i, m := range other.(*spread).of {
		a.of[groups[i]].merge(m)
	}
	return nil
}

func (a *spread) Result(Context) (*column.Vector, error) {
	return a.floatResults(func(m *moments) column.Value {
		switch variance := m.squares / (m.count - a.lost); {
		case m.count <= a.lost:
			return column.Value{}
		case a.root:
			return column.FloatValue(math.Sqrt(variance))
		default:
			return column.FloatValue(variance)
		}
	})
}
