package function

import (
	"math/rand/v2"
	"testing"

	"github.com/cockroachdb/apd/v3"

	"github.com/varve-db/varve/internal/column"
)

func randomNumeric(r *rand.Rand) column.Value {
	digits := func(n int) (s string) {
		among := []string{"0123456789", "09", "05"}[r.IntN(3)]
		for range n {
			s += string(among[r.IntN(len(among))])
		}
		return s
	}
	lengths := []int{0, 1, 2, 4, 9, 18, 19, 20, 36}
	d, _, _ := apd.NewFromString([]string{"0", "-0"}[r.IntN(2)] + digits(lengths[r.IntN(9)]) + "." + digits(lengths[r.IntN(9)]))
	return decimalValue(d)
}

func TestFixedAgreesWithDecimal(t *testing.T) {
	r, compared := rand.New(rand.NewPCG(1, 2)), 0
	for range 5000 {
		x, y := randomNumeric(r), randomNumeric(r)
		a, fits := fixedOf(x.Bytes)
		b, bothFit := fixedOf(y.Bytes)
		if !fits || !bothFit {
			continue
		}
		for _, op := range []operator{
			{name: "+", quick: addFixed, decimals: addDecimals}, {name: "-", quick: subtractFixed, decimals: subtractDecimals},
			{name: "*", quick: multiplyFixed, decimals: multiplyDecimals}, {name: "/", quick: divideFixed, decimals: divideDecimals},
			{name: "%", quick: modFixed, decimals: modDecimals},
		} {
			if got, ok := op.quick(a, b); ok {
				want, err := op.decimals(decimalOf(x), decimalOf(y))
				if compared++; err != nil || string(got.append(nil)) != string(decimalValue(want).Bytes) {
					t.Fatalf("%s %s %s = %s; want %v, %v", x.Bytes, op.name, y.Bytes, got.append(nil), want, err)
				}
			}
		}
		for _, rule := range []apd.Rounder{apd.RoundHalfUp, apd.RoundDown, apd.RoundFloor, apd.RoundCeiling} {
			scale := r.Int64N(24) - 2
			if got, want := appendRounded(nil, x, scale, rule), decimalValue(rounded(decimalOf(x), scale, rule)).Bytes; string(got) != string(want) {
				t.Fatalf("%s to %d decimals by %s = %s; want %s", x.Bytes, scale, rule, got, want)
			}
		}
	}
	if compared < 5000 {
		t.Errorf("only %d results took the quick way", compared)
	}
}
