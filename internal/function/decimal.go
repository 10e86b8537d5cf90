package function

import (
	"math/big"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/varve-db/varve/internal/column"
)

type decimal = apd.Decimal

// maxDigits is the most digits that a numeric has on either side of its point.
const maxDigits = 1000

// exact has room for any result of operands within maxDigits.
var exact = apd.BaseContext.WithPrecision(5 * maxDigits)

// decimalOf reads a Numeric, whose digits are known to be good.
func decimalOf(v column.Value) *decimal {
	d, _, _ := apd.NewFromString(column.View(v.Bytes))
	return d
}

func decimalValue(d *decimal) column.Value {
	if d.IsZero() {
		d.Negative, d.Exponent = false, min(d.Exponent, 0)
	}
	return column.Value{Type: numeric, Bytes: d.Append(nil, 'f')}
}

// parseDecimal reads a number in any spelling, and reports whether it is one that a numeric holds.
func parseDecimal(digits string) (column.Value, bool) {
	if f, ok := fixedOf([]byte(digits)); ok {
		return column.Value{Type: numeric, Bytes: f.append(nil)}, true
	} else if len(digits) > 2*maxDigits+len("-.") || strings.Contains(digits, ".-") || strings.Contains(digits, ".+") { // apd takes a sign after the point
		return column.Value{}, false
	}
	d, _, err := apd.NewFromString(digits)
	if err != nil || !inRange(d) {
		return column.Value{}, false
	}
	return decimalValue(d), true
}

func inRange(d *decimal) bool {
	return d.Form == apd.Finite && d.Exponent >= -maxDigits && d.NumDigits()+int64(d.Exponent) <= maxDigits
}

// eachDecimalPair tries quick, if there is one, before f.
func eachDecimalPair(quick func(a, b fixed) (fixed, bool), f func(a, b *decimal) (*decimal, error)) Kernel {
	return func(c Context, args []*column.Vector, out *column.Vector) error {
		var b fixed
		var bFits bool
		for i := range args[0].N {
			if i == 0 || !args[1].IsConstant() {
				b, bFits = fixedOf(args[1].Bytes(i))
			}
			if a, ok := fixedOf(args[0].Bytes(i)); ok && bFits && quick != nil {
				if a, ok = quick(a, b); ok {
					out.Data = a.append(out.Data)
					out.EndBytes()
					continue
				}
			}
			d, err := f(decimalOf(args[0].Value(i)), decimalOf(args[1].Value(i)))
			if err != nil {
				return err
			} else if !inRange(d) {
				return outOfRange(numeric)
			}
			out.Append(decimalValue(d))
		}
		return c.Fits(len(out.Data))
	}
}

func apply(op func(d, a, b *decimal) (apd.Condition, error), a, b *decimal) (*decimal, error) {
	d := new(decimal)
	if _, err := op(d, a, b); err != nil {
		return nil, outOfRange(numeric)
	}
	return d, nil
}

func addDecimals(a, b *decimal) (*decimal, error)      { return apply(exact.Add, a, b) }
func subtractDecimals(a, b *decimal) (*decimal, error) { return apply(exact.Sub, a, b) }
func multiplyDecimals(a, b *decimal) (*decimal, error) { return apply(exact.Mul, a, b) }

func modDecimals(a, b *decimal) (*decimal, error) {
	if b.IsZero() {
		return nil, divisionByZero()
	}
	return apply(exact.Rem, a, b)
}

// divideDecimals keeps as many decimals as PostgreSQL does: enough for 16 significant digits, judged
// by the operands' leading groups of four digits, and no fewer than either operand has.
func divideDecimals(a, b *decimal) (*decimal, error) {
	if b.IsZero() {
		return nil, divisionByZero()
	}
	weightA, firstA := leadingGroup(a)
	weightB, firstB := leadingGroup(b)
	weight := weightA - weightB - column.Bit(firstA <= firstB)
	scale := min(max(16-4*weight, int64(-a.Exponent), int64(-b.Exponent), 0), maxDigits)

	// One more digit than is kept, cut off, decides the rounding.
	d := &decimal{Negative: a.Negative != b.Negative, Exponent: int32(-scale - 1)}
	d.Coeff.Quo(shifted(&a.Coeff, scale+1+int64(a.Exponent-b.Exponent)), &b.Coeff)
	return rounded(d, scale, apd.RoundHalfUp), nil
}

// leadingGroup returns the place and value of a number's first digit in base 10,000.
func leadingGroup(d *decimal) (weight, first int64) {
	if d.IsZero() {
		return 0, 0
	}
	weight = column.FloorDiv(d.NumDigits()+int64(d.Exponent)-1, 4)
	return weight, shifted(&d.Coeff, int64(d.Exponent)-4*weight).Int64()
}

// shifted multiplies by a power of ten, cutting off any fraction.
func shifted(n *apd.BigInt, places int64) *apd.BigInt {
	power := new(apd.BigInt).SetMathBigInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(max(places, -places)), nil))
	if places < 0 {
		return power.Quo(n, power)
	}
	return power.Mul(n, power)
}

// rounded returns d with this many decimals.
func rounded(d *decimal, scale int64, rule apd.Rounder) *decimal {
	scale = min(max(scale, -maxDigits), maxDigits)
	dropped := -int64(d.Exponent) - scale
	out := &decimal{Negative: d.Negative, Exponent: int32(-scale)}
	out.Coeff.Set(shifted(&d.Coeff, -dropped))
	if dropped > 0 {
		var rest apd.BigInt
		if rest.Sub(&d.Coeff, shifted(&out.Coeff, dropped)); rest.Sign() != 0 {
			half := rest.Lsh(&rest, 1).Cmp(shifted(apd.NewBigInt(1), dropped))
			if rule.ShouldAddOne(&out.Coeff, d.Negative, half) {
				out.Coeff.Add(&out.Coeff, apd.NewBigInt(1))
			}
		}
	}
	return out
}
