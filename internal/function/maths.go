package function

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"strconv"

	"github.com/cockroachdb/apd/v3"

	"github.com/varve-db/varve/internal/column"
)

var mathsManual = Topic{"Numbers", "", []Entry{
	{"x + y, x - y, x * y, x / y", "Arithmetic. Integers divide without a fraction, and overflow is an error.", "7 / 2, 7 / 2.0", "3, 3.5000000000000000"},
	{"x % y, mod(x, y)", "The remainder, with the sign of x.", "-7 % 3", "-1"},
	{"abs(x), sign(x)", "The size, and -1, 0 or 1.", "abs(-2.5), sign(-2.5)", "2.5, -1"},
	{"floor(x), ceil(x), ceiling(x)", "Rounds down, or up.", "floor(-1.5), ceil(-1.5)", "-2, -1"},
	{"round(x [, digits]), trunc(x [, digits])", "Rounds to the nearest, or towards zero.", "round(2.345, 2), trunc(2.345, 2)", "2.35, 2.34"},
	{"x ^ y, power(x, y), pow(x, y), sqrt(x), cbrt(x)", "Powers and roots.", "2 ^ 10, sqrt(16)", "1024, 4"},
	{"exp(x), ln(x), log(x), log10(x), log(base, x)", "The power of e, and logarithms. `log` is to base 10.", "log(1000)", "3"},
	{"sin(x), cos(x), tan(x), cot(x), asin(x), acos(x), atan(x), atan2(y, x)", "Trigonometry, in radians.", "cos(0)", "1"},
	{"sinh(x), cosh(x), tanh(x), asinh(x), acosh(x), atanh(x), erf(x), erfc(x)", "The hyperbolic and error functions.", "tanh(0)", "0"},
	{"pi(), degrees(radians), radians(degrees)", "π, and angles.", "degrees(pi())", "180"},
	{"width_bucket(x, low, high, count), width_bucket(x, bounds)", "Which of some equal buckets holds x, from 1; or how many of the sorted bounds it has reached.", "width_bucket(35, 0, 100, 10), width_bucket(35, ARRAY[10, 30, 100])", "4, 2"},
}}

func maths() []*Scalar {
	whole := func(name string, floats func(float64) float64, rule apd.Rounder) []*Scalar {
		list := onNumbers(name, same, floats, func(dst []byte, v column.Value) []byte { return appendRounded(dst, v, 0, rule) })
		return slices.DeleteFunc(list, func(s *Scalar) bool { return s.Result == bigint }) // PostgreSQL makes it a double
	}
	list := slices.Concat(
		onNumbers("abs", abs, math.Abs, absDigits),
		onNumbers("sign", func(n int64) (int64, error) { return int64(cmp.Compare(n, 0)), nil },
			func(f float64) float64 { return float64(cmp.Compare(f, 0)) },
			func(dst []byte, v column.Value) []byte { return strconv.AppendInt(dst, signOf(v), 10) }),
		whole("floor", math.Floor, apd.RoundFloor), whole("ceil", math.Ceil, apd.RoundCeiling), whole("ceiling", math.Ceil, apd.RoundCeiling),
		whole("round", math.RoundToEven, apd.RoundHalfUp), whole("trunc", math.Trunc, apd.RoundDown),
		toDecimals("round", apd.RoundHalfUp), toDecimals("trunc", apd.RoundDown))
	for name, f := range map[string]func(float64) float64{
		"sqrt": math.Sqrt, "cbrt": math.Cbrt, "exp": math.Exp, "ln": math.Log, "log": log10, "log10": log10,
		"sin": math.Sin, "cos": math.Cos, "tan": math.Tan, "cot": func(f float64) float64 { return 1 / math.Tan(f) }, "asin": math.Asin, "acos": math.Acos, "atan": math.Atan,
		"sinh": math.Sinh, "cosh": math.Cosh, "tanh": math.Tanh, "asinh": math.Asinh, "acosh": math.Acosh, "atanh": math.Atanh, "erf": math.Erf, "erfc": math.Erfc,
		"degrees": func(f float64) float64 { return f / (math.Pi / 180) }, "radians": func(f float64) float64 { return f * (math.Pi / 180) },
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
		define("atan2", double, eachFloatPair(func(y, x float64) (float64, error) { return math.Atan2(y, x), nil }), double, double),
		Define("pi", double, func([]column.Value) (column.Value, error) { return column.FloatValue(math.Pi), nil }),
		define("width_bucket", bigint, toInt(func(args []column.Value) int {
			return sort.Search(args[1].Len(), func(i int) bool { return column.CompareNullsLast(args[1].At(i), args[0]) > 0 })
		}), double, double.Array()),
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
		define(name, numeric, building(func(_ Context, dst []byte, args []column.Value) ([]byte, error) {
			return appendRounded(dst, args[0], args[1].Word, rule), nil
		}), numeric, bigint),
		define(name, double, eachValue(func(args []column.Value) (column.Value, error) {
			d, err := new(decimal).SetFloat64(args[0].Float())
			if err != nil || d.Form != apd.Finite {
				return args[0], nil //nolint:nilerr // NaN and the infinities round to themselves
			}
			// As through a cast to numeric, noise beyond 15 digits must not move a value off a half.
			if sure := 15 - d.NumDigits() - int64(d.Exponent); args[1].Word < sure {
				d = rounded(d, sure, apd.RoundHalfEven)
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
