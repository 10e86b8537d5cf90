package column

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAKeyFilterReachesEachKeyThatItPasses(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	decimal := func(text string) Value { return Value{Type: Numeric, Bytes: []byte(text)} }
	parts := [][]Value{
		{TextValue(""), TextValue("\x00"), TextValue("a"), TextValue("a\x00\x00b"), {}},
		{decimal("-10.5"), decimal("-1"), decimal("0"), decimal("2.50"), {}},
		{IntValue(-1), IntValue(0), FloatValue(0.5), IntValue(1 << 62), {}},
		{{Type: Date, Word: -1}, {Type: Date}, {Type: Date, Word: 255}, {Type: Date, Word: 256}, {}},
	}
	ruledOut := 0
	for range 2000 {
		var filter KeyFilter
		keys := make([][]byte, 3)
		for i, values := range parts {
			one := func() []byte { return values[random.IntN(len(values))].AppendKey(nil) }
			own := one()
			filter = append(filter, UnionOf([]KeyRange{Only(own), Only(one())}).Intersect(KeySet{{High: KeysAfter(own)}}))
			if keys[0], keys[1], keys[2] = append(keys[0], own...), append(keys[1], one()...), append(keys[2], one()...); KeyLength(keys[0], i+1) != len(keys[0]) {
				t.Fatalf("%x is not %d values", keys[0], i+1)
			}
		}
		first, last := slices.MinFunc(keys, bytes.Compare), slices.MaxFunc(keys, bytes.Compare)
		if most := 1 + random.IntN(60); !filter.Reaches(first[:min(most, len(first))], last[:min(most, len(last))]) {
			t.Fatalf("%x is from %x to %x, and was ruled out", keys[0], first, last)
		} else if !filter.Reaches(keys[1], keys[1]) {
			ruledOut++
		}
	}
	if ruledOut < 1000 {
		t.Errorf("only %d were ruled out", ruledOut)
	}
}
