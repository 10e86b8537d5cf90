package function

import (
	"math/rand/v2"
	"testing"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/schema"
)

func TestPlainNumericsFitAsAnyOther(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var a Assigner
	quick := 0
	for range 20_000 {
		var digits []byte
		for range 1 + random.IntN(6) {
			digits = append(digits, "-..00001599"[random.IntN(11)])
		}
		to := schema.SQLType{Type: numeric, TypeName: "numeric"}
		if random.IntN(4) > 0 {
			to.Modifiers = []int{1 + random.IntN(5), random.IntN(7) - 2}
		}
		got := fitPlainly(nil, digits, to.Modifiers)
		if got == nil {
			continue
		}
		quick++
		padded := column.TextValue(" " + string(digits)) // which is not plain
		if want, err := a.Assign(padded, &to); err != nil || string(want.Bytes) != string(got) {
			t.Fatalf("%s as %s is %s, want %s (%v)", digits, to.Declaration(), got, want.Bytes, err)
		}
	}
	if quick < 1000 {
		t.Errorf("only %d were plain", quick)
	}
}
