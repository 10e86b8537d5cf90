package function

import (
	"cmp"
	"math"
	"slices"

	"github.com/cockroachdb/apd/v3"

	"github.com/varve-db/varve/internal/column"
)

func maths() []*Scalar {
	whole := func(name string, floats func(float64) float64, rule apd.Rounder) []*Scalar {
		list := onNumbers(name, same, floats, func(_, d *decimal) *decimal { return rounded(d, 0, rule) })
		return slices.DeleteFunc(list, func(s *Scalar) bool { return s.Result == bigint }) // PostgreSQL makes it a double
	}
	list := slices.Concat(
		onNumbers("abs", func(n int64) (int64, error) { return multiplyInts(n, n>>63|1) }, math.Abs, (*decimal).Abs),
		onNumbers("sign", func(n int64) (int64, error) { return int64(cmp.Compare(n, 0)), nil },
			func(f float64) float64 { return float64(cmp.Compare(f, 0)) },
			func(dst, d *decimal) *decimal { return dst.SetInt64(int64(d.Sign())) }),
		whole("floor", math.Floor, apd.RoundFloor), whole("ceil", math.Ceil, apd.RoundCeiling), whole("ceiling", math.Ceil, apd.RoundCeiling),
		whole("round", math.RoundToEven, apd.RoundHalfUp), whole("trunc", math.Trunc, apd.RoundDown),
		toDecimals("round", apd.RoundHalfUp), toDecimals("trunc", apd.RoundDown))
	for name, f := range map[string]func(float64) float64{
		"sqrt": math.Sqrt, "cbrt": math.Cbrt, "exp": math.Exp, "ln": math.Log, "log": log10, "log10": log10,
	} {
		list = append(list, define(name, double, eachWord(func(word int64) (int64, error) {
			result, err := defined(name, f(floatOf(word)), floatOf(word), 0)
			return wordOf(result), err
		}), double))
	}
	for _, name := range []string{"power", "pow", "^"} {
		list = append(list, define(name, double, eachFloatPair(func(a, b float64) (float64, error) { return defined("power", math.Pow(a, b), a, b) }), double, double))
	}
	return append(list,
		define("log", double, eachFloatPair(logarithm), double, double),
		define("width_bucket", bigint, eachValue(widthBucket), double, double, double, bigint))
}

// log10 is exact for powers of ten, which math.Log10 is not; floor(log(x)) depends on that.
func log10(f float64) float64 {
	result := math.Log10(f)
	if whole := math.Round(result); math.Abs(whole) < 300 && math.Pow10(int(whole)) == f {
		return whole
	}
	return result
}

func logarithm(base, x float64) (float64, error) {
	divisor, err := defined("log", math.Log2(base), base, 0)
	if err != nil {
		return 0, err
	}
	return defined("log", math.Log2(x)/divisor, x, base)
}

func defined(name string, result, a, b float64) (float64, error) {
	if _, err := finite(result, a, b); err != nil {
		return 0, badArgument("%s has no finite result for %v", name, a)
	}
	return result, nil
}

// toDecimals defines rounding to some decimals. PostgreSQL has it only for numeric,
// but there avg gives a numeric; here it gives a double, so that must work too.
func toDecimals(name string, rule apd.Rounder) []*Scalar {
	return []*Scalar{
		define(name, numeric, eachValue(func(args []column.Value) (column.Value, error) {
			return decimalValue(rounded(decimalOf(args[0]), args[1].Word, rule)), nil
		}), numeric, bigint),
		define(name, double, eachValue(func(args []column.Value) (column.Value, error) {
			d, err := new(decimal).SetFloat64(args[0].Float())
			if err != nil || d.Form != apd.Finite {
				return args[0], nil //nolint:nilerr // NaN and the infinities round to themselves
			}
			f, err := rounded(d, args[1].Word, rule).Float64()
			if err != nil {
				return column.Value{}, outOfRange(double)
			}
			return column.FloatValue(f), nil
		}), double, bigint),
	}
}

func widthBucket(args []column.Value) (column.Value, error) {
	x, low, high, count := args[0].Float(), args[1].Float(), args[2].Float(), args[3].Word
	place := (x - low) / (high - low)
	switch {
	case count <= 0 || count > math.MaxInt32 || low == high || math.IsNaN(place):
		return column.Value{}, badArgument("width_bucket needs a positive count, and two different finite bounds")
	case place < 0:
		return column.IntValue(0), nil
	case place >= 1:
		return column.IntValue(count + 1), nil
	}
	return column.IntValue(min(int64(place*float64(count)), count-1) + 1), nil
}
