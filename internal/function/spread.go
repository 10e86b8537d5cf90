package function

import (
	"math"

	"github.com/varve-db/varve/internal/column"
)

var statisticsManual = Topic{"Statistics", "", []Entry{
	{"stddev(x), stddev_samp(x), stddev_pop(x), variance(x), var_samp(x), var_pop(x)", "The spread of a sample, or of a population.", "stddev(n) FROM generate_series(1, 3) n", "1"},
	{"percentile_cont(fraction) WITHIN GROUP (ORDER BY x), percentile_disc(…)", "An exact percentile of numbers or intervals: interpolated, or one of the values, which may also be times. An array of fractions gives an array.",
		"percentile_cont(ARRAY[0.5, 1]) WITHIN GROUP (ORDER BY n) FROM generate_series(1, 4) n", "{2.5,4}"},
	{"mode() WITHIN GROUP (ORDER BY x)", "The commonest value; of several, the first.", "mode() WITHIN GROUP (ORDER BY n / 2) FROM generate_series(1, 4) n", "1"},
	{"approx_percentile(x, fraction)", "A percentile within 1% of its value, in little memory (DDSketch).", "round(approx_percentile(n, 0.5)) FROM generate_series(1, 9) n", "5"},
	{"approx_count_distinct(x)", "The number of different values, within 2% (HyperLogLog).", "approx_count_distinct(n % 3) FROM generate_series(1, 9) n", "3"},
	{"corr(y, x), covar_pop(y, x), covar_samp(y, x)", "The correlation and the covariance.", "corr(-2 * n, n) FROM generate_series(1, 4) n", "-1"},
	{"regr_slope(y, x), regr_intercept(y, x), regr_r2(y, x)", "The line of least squares, and how well it fits.", "regr_slope(3 * n + 1, n), regr_intercept(3 * n + 1, n) FROM generate_series(1, 4) n", "3, 1"},
	{"regr_count(y, x), regr_avgx(y, x), regr_avgy(y, x), regr_sxx(y, x), regr_syy(y, x), regr_sxy(y, x)", "The count, means and sums of squares behind it.", "regr_sxx(n, n) FROM generate_series(1, 3) n", "2"},
}}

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
