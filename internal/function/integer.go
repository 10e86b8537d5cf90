package function

import (
	"bytes"
	"math"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

var integerManual = Topic{"Integers and bits", "", []Entry{
	{"div(x, y)", "The quotient, without its fraction.", "div(7.5, 2)", "3"},
	{"gcd(m, n), lcm(m, n)", "The greatest common divisor, and the least common multiple.", "gcd(12, 18), lcm(4, 6)", "6, 12"},
	{"scale(numeric), trim_scale(numeric)", "The number of decimals, and the number without the zeros that end them.", "scale(1.50), trim_scale(1.50)", "2, 1.5"},
	{"m & n, m | n, m # n, ~ n", "Bitwise and, or, exclusive or, and not.", "6 & 3, 6 | 3, 6 # 3, ~6", "2, 7, 5, -7"},
	{"n << count, n >> count", "Shifts the 64 bits.", "1 << 10", "1024"},
	{"pg_size_pretty(bytes)", "A size in bytes, kB, MB, GB, TB or PB.", "pg_size_pretty(123456789)", "118 MB"},
}}

func integerFunctions() []*Scalar {
	bitwise := func(name string, f func(a, b int64) int64) *Scalar {
		return define(name, bigint, eachPair(func(a, b int64) (int64, error) { return f(a, b), nil }), bigint, bigint)
	}
	return []*Scalar{
		bitwise("&", func(a, b int64) int64 { return a & b }), bitwise("|", func(a, b int64) int64 { return a | b }), bitwise("#", func(a, b int64) int64 { return a ^ b }),
		bitwise("<<", func(a, b int64) int64 { return a << (b & 63) }), bitwise(">>", func(a, b int64) int64 { return a >> (b & 63) }),
		define("~", bigint, eachWord(func(n int64) (int64, error) { return ^n, nil }), bigint),
		define("gcd", bigint, eachPair(gcd), bigint, bigint), define("lcm", bigint, eachPair(lcm), bigint, bigint),
		define("div", numeric, eachDecimalPair(nil, func(a, b *decimal) (*decimal, error) {
			if b.IsZero() {
				return nil, divisionByZero()
			}
			return apply(exact.QuoInteger, a, b)
		}), numeric, numeric),
		define("scale", bigint, toInt(func(args []column.Value) int {
			_, decimals, _ := bytes.Cut(args[0].Bytes, []byte("."))
			return len(decimals)
		}), numeric),
		define("trim_scale", numeric, toText(func(args []column.Value) []byte { return column.TrimDecimal(args[0].Bytes) }), numeric),
		define("pg_size_pretty", text, building(prettySize), double),
	}
}

func abs(n int64) (int64, error) { return multiplyInts(n, n>>63|1) }

func gcd(a, b int64) (int64, error) {
	for b != 0 {
		a, b = b, a%b
	}
	return abs(a)
}

func lcm(a, b int64) (int64, error) {
	if a == 0 || b == 0 {
		return 0, nil
	}
	divisor, err := gcd(a, b)
	if err == nil {
		a, err = multiplyInts(a/divisor, b)
	}
	if err != nil {
		return 0, err
	}
	return abs(a)
}

// prettySize takes the smallest unit that gives a number below 10,240.
func prettySize(_ Context, dst []byte, args []column.Value) ([]byte, error) {
	size, units := args[0].Float(), []string{" bytes", " kB", " MB", " GB", " TB", " PB"}
	for math.Abs(math.Round(size)) >= 10240 && len(units) > 1 {
		size, units = size/1024, units[1:]
	}
	return append(column.FloatValue(math.Round(size)).Whole().Text(dst), units[0]...), nil
}

// RowCount returns the function that vets the number of a LIMIT or an OFFSET, and caps it so that the two can be added.
func RowCount(clause string) *Scalar {
	return define(clause, bigint, eachWord(func(n int64) (int64, error) {
		if n < 0 {
			return 0, fault.Invalid.New("invalid_value", "%s must not be negative", clause)
		}
		return min(n, math.MaxInt64/4), nil
	}), bigint).from("count", nil, column.TextValue(clause))
}
