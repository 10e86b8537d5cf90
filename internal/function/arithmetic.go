package function

import (
	"bytes"
	"math"
	"math/bits"

	"github.com/varve-db/varve/internal/column"
)

// An operator is one of + - * / % on each kind of number.
type operator struct {
	name     string
	ints     func(a, b int64) (int64, error)
	floats   func(a, b float64) (float64, error)
	quick    func(a, b fixed) (fixed, bool)
	decimals func(a, b *decimal) (*decimal, error)
}

func arithmetic() (list []*Scalar) {
	for _, op := range []operator{
		{"+", addInts, func(a, b float64) (float64, error) { return finite(a+b, a, b) }, addFixed, addDecimals},
		{"-", subtractInts, func(a, b float64) (float64, error) { return finite(a-b, a, b) }, subtractFixed, subtractDecimals},
		{"*", multiplyInts, func(a, b float64) (float64, error) { return finite(a*b, a, b) }, multiplyFixed, multiplyDecimals},
		{"/", divideInts, divideFloats, divideFixed, divideDecimals},
		{"%", modInts, modFloats, modFixed, modDecimals},
		{"mod", modInts, modFloats, modFixed, modDecimals},
	} {
		list = append(list,
			define(op.name, bigint, eachPair(op.ints), bigint, bigint),
			define(op.name, double, eachFloatPair(op.floats), double, double),
			define(op.name, numeric, eachDecimalPair(op.quick, op.decimals), numeric, numeric),
			define(op.name, column.Mixed, eachValue(op.numbers), Number, Number))
	}
	list = append(list, onNumbers("-", func(n int64) (int64, error) { return subtractInts(0, n) }, func(f float64) float64 { return -f }, negateDigits)...)
	return append(list, onNumbers("+", same, func(f float64) float64 { return f }, func(dst []byte, v column.Value) []byte { return append(dst, v.Bytes...) })...)
}

func signOf(v column.Value) int64 {
	return column.Bit(bytes.ContainsAny(v.Bytes, "123456789")) - 2*column.Bit(v.Bytes[0] == '-')
}

func absDigits(dst []byte, v column.Value) []byte {
	return append(dst, bytes.TrimPrefix(v.Bytes, []byte("-"))...)
}

func negateDigits(dst []byte, v column.Value) []byte {
	if signOf(v) > 0 {
		dst = append(dst, '-')
	}
	return absDigits(dst, v)
}

func same(word int64) (int64, error) { return word, nil }

func (op operator) numbers(args []column.Value) (column.Value, error) {
	if a, b := args[0], args[1]; a.Type == bigint && b.Type == bigint {
		n, err := op.ints(a.Word, b.Word)
		return column.IntValue(n), err
	}
	f, err := op.floats(args[0].Float(), args[1].Float())
	return column.FloatValue(f), err
}

// onNumbers defines a function of one number whose result is of the same kind.
func onNumbers(name string, ints func(int64) (int64, error), floats func(float64) float64, decimals func(dst []byte, v column.Value) []byte) []*Scalar {
	return []*Scalar{
		define(name, double, eachWord(func(word int64) (int64, error) { return wordOf(floats(floatOf(word))), nil }), double),
		define(name, bigint, eachWord(ints), bigint),
		define(name, numeric, building(func(_ Context, dst []byte, args []column.Value) ([]byte, error) { return decimals(dst, args[0]), nil }), numeric),
		define(name, column.Mixed, eachValue(func(args []column.Value) (column.Value, error) {
			if args[0].Type == double {
				return column.FloatValue(floats(args[0].Float())), nil
			}
			n, err := ints(args[0].Word)
			return column.IntValue(n), err
		}), Number),
	}
}

func eachFloatPair(f func(a, b float64) (float64, error)) Kernel {
	return func(c Context, args []*column.Vector, out *column.Vector) (err error) {
		results, b := column.Floats(out.SetWords(args[0].N)), column.Floats(c.words(args[1]))
		for i, a := range column.Floats(c.words(args[0])) {
			if results[i], err = f(a, b[i]); err != nil {
				return err
			}
		}
		return nil
	}
}

func addInts(a, b int64) (int64, error) {
	if sum := a + b; (sum^a)&(sum^b) >= 0 {
		return sum, nil
	}
	return 0, outOfRange(bigint)
}

func subtractInts(a, b int64) (int64, error) {
	if difference := a - b; (a^b)&(a^difference) >= 0 {
		return difference, nil
	}
	return 0, outOfRange(bigint)
}

func multiplyInts(a, b int64) (int64, error) {
	high, low := bits.Mul64(uint64(a), uint64(b))
	if int64(high)-a>>63&b-b>>63&a == int64(low)>>63 {
		return int64(low), nil
	}
	return 0, outOfRange(bigint)
}

func divideInts(a, b int64) (int64, error) {
	switch b {
	case 0:
		return 0, divisionByZero()
	case -1:
		return subtractInts(0, a)
	}
	return a / b, nil
}

func modInts(a, b int64) (int64, error) {
	if b == 0 {
		return 0, divisionByZero()
	}
	return a % b, nil
}

func isNotFinite(f float64) bool { return math.IsInf(f, 0) || math.IsNaN(f) }

// finite refuses an infinite result of finite operands.
func finite(result, a, b float64) (float64, error) {
	if result-result != 0 && a-a == 0 && b-b == 0 {
		return 0, outOfRange(double)
	}
	return result, nil
}

func divideFloats(a, b float64) (float64, error) {
	if b == 0 {
		return 0, divisionByZero()
	}
	return finite(a/b, a, b)
}

func modFloats(a, b float64) (float64, error) {
	if b == 0 {
		return 0, divisionByZero()
	}
	return math.Mod(a, b), nil
}
