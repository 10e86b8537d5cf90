package sketch

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"
)

// A Total must give the bytes that merging decoded sketches does, whatever mix of dense, sparse, far and foreign bins it gets.
func TestATotalEqualsAMerge(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	some := func() *Distribution {
		var q Quantiles
		centre, width := []float64{0, 0, 3, 100, -100}[random.IntN(5)], []float64{0.1, 3, 30}[random.IntN(3)]
		for range []int{0, 1, 30, 3000}[random.IntN(4)] {
			q.Add(math.Exp(centre+width*random.Float64()) * []float64{1, 1, 1, 1, 0, -1}[random.IntN(6)])
		}
		d := DistributionOf(&q, 1)
		switch random.IntN(8) {
		case 0:
			d.Merge(&Distribution{Min: 1, Max: 2, layers: []layer{{scale: scale{gamma: 1.5}, sides: [2][]bin{{{1, 0.5}}}}}})
		case 1:
			d.Merge(&Distribution{Min: 1, Max: 2, layers: []layer{{scale: own, sides: [2][]bin{{{3, 0.25}, {4, 1 << 40}, {5, 8191}, {6, 8192}}}}}})
		}
		return d
	}
	var scratch Distribution
	for round := range 300 {
		var want Distribution
		var totals [2]Total
		for range random.IntN(6) {
			d := some()
			want.Merge(d)
			if err := totals[random.IntN(2)].AddStored(d.Append(nil), &scratch); err != nil {
				t.Fatal(err)
			}
		}
		totals[0].Merge(&totals[1])
		if got := totals[0].Into(&scratch); !bytes.Equal(got.Append(nil), want.Append(nil)) {
			t.Fatalf("round %d: got %v, want %v", round, got, want)
		}
	}
}
