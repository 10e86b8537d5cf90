package dedupe

import (
	"math/rand/v2"
	"testing"
)

func TestATableAgreesWithAMap(t *testing.T) {
	for seed := range uint64(20) {
		random, model := rand.New(rand.NewPCG(seed, 1)), map[ID]tick{}
		ids, got := make([]ID, 1+random.IntN(300)), idTable{factor: random.Uint64() | 1}
		for i := range ids {
			ids[i] = ID{uint64(random.IntN(len(ids))), uint32(random.IntN(3))} // some differ only in their low parts
		}
		for step := range 1000 {
			if id := ids[random.IntN(len(ids))]; model[id] > 0 && random.IntN(3) == 0 {
				got.remove(id)
				delete(model, id)
			} else {
				number := tick(1 + random.IntN(9))
				got.raise(id, number)
				model[id] = max(model[id], number)
			}
			for _, id := range ids {
				if got.get(id) != model[id] || got.count != len(model) {
					t.Fatalf("seed %d, step %d: %v has %d, want %d; there are %d, want %d", seed, step, id, got.get(id), model[id], got.count, len(model))
				}
			}
		}
	}
}
