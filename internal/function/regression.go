package function

import (
	"math"

	"github.com/varve-db/varve/internal/column"
)

func regressions() (list []*Aggregate) {
	// A formula gives NaN where there is no answer.
	for name, formula := range map[string]func(m *pairMoments) float64{
		"regr_count": nil,
		"covar_pop":  func(m *pairMoments) float64 { return m.products / m.x.count },
		"covar_samp": func(m *pairMoments) float64 { return ratio(m.products, m.x.count-1) },
		"corr":       func(m *pairMoments) float64 { return ratio(m.products, rootOfProduct(m.x.squares, m.y.squares)) },
		"regr_avgx":  func(m *pairMoments) float64 { return m.x.mean },
		"regr_avgy":  func(m *pairMoments) float64 { return m.y.mean },
		"regr_sxx":   func(m *pairMoments) float64 { return m.x.squares },
		"regr_syy":   func(m *pairMoments) float64 { return m.y.squares },
		"regr_sxy":   func(m *pairMoments) float64 { return m.products },
		"regr_slope": func(m *pairMoments) float64 { return ratio(m.products, m.x.squares) },
		"regr_intercept": func(m *pairMoments) float64 {
			return m.y.mean - m.x.mean*ratio(m.products, m.x.squares)
		},
		"regr_r2": func(m *pairMoments) float64 {
			if m.y.squares == 0 && m.x.squares != 0 {
				return 1
			}
			return ratio(m.products, m.x.squares) * ratio(m.products, m.y.squares)
		},
	} {
		a := aggregate(name, double, func(Call) Accumulator { return &regression{formula: formula} }, double, double)
		if a.Packed, list = true, append(list, a); formula == nil {
			a.Result = bigint
		}
	}
	return list
}

func ratio(a, b float64) float64 {
	if b == 0 {
		return math.NaN()
	}
	return a / b
}

func rootOfProduct(a, b float64) float64 {
	if product := a * b; product != 0 && !isNotFinite(product) {
		return math.Sqrt(product)
	}
	return math.Sqrt(a) * math.Sqrt(b)
}

type pairMoments struct {
	x, y     moments
	products float64 // of the distances from the means
}

func (m *pairMoments) merge(other pairMoments) {
	if m.products += other.products; m.x.count > 0 && other.x.count > 0 {
		m.products += (other.x.mean - m.x.mean) * (other.y.mean - m.y.mean) * m.x.count * other.x.count / (m.x.count + other.x.count)
	}
	m.x.merge(other.x)
	m.y.merge(other.y)
}

type regression struct {
	states[pairMoments]
	formula func(*pairMoments) float64 // nil for the count
}

func (a *regression) Add(_ Context, groups Groups, values *column.Vector) error {
	for i := range values.N {
		row := values.Value(i)
		if y, x := row.At(0), row.At(1); !x.IsNull() && !y.IsNull() {
			a.of[groups.Of(i)].merge(pairMoments{x: moments{count: 1, mean: x.Float()}, y: moments{count: 1, mean: y.Float()}})
		}
	}
	return nil
}

func (a *regression) Merge(other Accumulator, groups []uint32) error {
	for i, m := range other.(*regression).of {
		a.of[groups[i]].merge(m)
	}
	return nil
}

func (a *regression) Result(Context) (*column.Vector, error) {
	if a.formula == nil {
		return a.results(bigint, func(m *pairMoments) column.Value { return column.IntValue(int64(m.x.count)) })
	}
	return a.floatResults(func(m *pairMoments) column.Value {
		result := a.formula(m)
		if overflowed := isNotFinite(m.x.squares + m.y.squares + m.x.mean + m.y.mean); overflowed {
			result = math.NaN()
		} else if m.x.count == 0 || math.IsNaN(result) {
			return column.Value{}
		}
		return column.FloatValue(result)
	})
}
