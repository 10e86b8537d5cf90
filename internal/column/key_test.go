package column_test

import (
	"bytes"
	"math"
	"testing"

	"github.com/varve-db/varve/internal/column"
)

func TestKeysSortAsTheirValues(t *testing.T) {
	var numbers, decimals, texts []column.Value
	for _, n := range []int64{math.MinInt64, math.MinInt64 + 1, -1<<53 - 1, -1, 0, 1, 1 << 53, 1<<53 + 1, math.MaxInt64 - 1, math.MaxInt64} {
		numbers = append(numbers, column.IntValue(n), column.FloatValue(float64(n)), column.FloatValue(float64(n)+0.5))
	}
	for _, digits := range []string{"-100", "-99.9", "-1.05", "-1", "-1.0", "-0.5", "0", "0.00", "0.05", "0.5", "1", "1.10", "1.1", "9", "10"} {
		decimals = append(decimals, column.Value{Type: column.Numeric, Bytes: []byte(digits)})
	}
	for _, text := range []string{"", "\x00", "\x00\x00", "\x00a", "\x01", "a", "a\x00", "ab", "é"} {
		texts = append(texts, column.TextValue(text))
	}
	for _, values := range [][]column.Value{append(numbers, column.FloatValue(math.Inf(-1))), decimals, texts} {
		for _, a := range values {
			for _, b := range values {
				x, y := a.AppendKey(nil), b.AppendKey(nil)
				// What follows in a key must not change the order of unequal values.
				if want := column.Compare(a, b); bytes.Compare(x, y) != want || want < 0 && bytes.Compare(column.KeysAfter(x), y) > 0 {
					t.Errorf("%q and %q have the keys %x and %x", a.Text(nil), b.Text(nil), x, y)
				}
			}
		}
	}
}
