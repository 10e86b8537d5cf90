package sketch

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestDistinct(t *testing.T) {
	for _, n := range []int{0, 1, 100, maxExact, maxExact + 1, 20_000, 170_000, 2_000_000} {
		var whole Distinct
		var parts [3]Distinct
		for i := range 2 * n {
			whole.Add(Mix(uint64(i % n)))
			parts[min(i/50, 2)].Add(Mix(uint64(i % n)))
		}
		parts[0].Merge(&parts[2])
		parts[0].Merge(&parts[1])
		got := whole.Count()
		if math.Abs(float64(got)-float64(n)) > 0.015*float64(n) || n <= maxExact && got != int64(n) || parts[0].Count() != got {
			t.Errorf("%d values: estimated %d whole and %d merged", n, got, parts[0].Count())
		}
	}
}

// Users can send registers that no values would make.
func TestExtremeRegisters(t *testing.T) {
	for rank, want := range map[byte]int64{0: 0, 65 - precision: 1 << 62} {
		var d Distinct
		if err := d.MergeStored(append([]byte{registerForm}, slices.Repeat([]byte{rank}, registers)...)); err != nil || d.Count() != want {
			t.Errorf("registers of %d count %d: %v", rank, d.Count(), err)
		}
	}
}

func TestAQuantileOfEqualValuesIsThatValue(t *testing.T) {
	var q Quantiles
	for range 100 {
		q.Add(0.1 * 3)
		for percent := range 100 {
			estimate, _ := q.Quantile(float64(percent) / 100)
			if stored, _ := DistributionOf(&q, 0).Quantile(float64(percent) / 100); estimate != 0.1*3 || stored != estimate {
				t.Fatalf("percentile %d of %d values is %v, and %v once stored", percent, q.count, estimate, stored)
			}
		}
	}
}

func TestQuantiles(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for _, n := range []int{1, 2, 11, 101, 10_001} {
		for _, sign := range []func() float64{func() float64 { return 1 }, func() float64 { return float64(r.IntN(3) - 1) }} {
			values := make([]float64, n)
			var parts [2]Quantiles
			for i := range values {
				values[i] = sign() * math.Exp(8*r.NormFloat64())
				parts[i%2].Add(values[i])
			}
			parts[1].Merge(&parts[0])
			slices.Sort(values)
			for rank := 0; rank < n; rank += n/10 + 1 {
				if got := parts[1].at(uint64(rank)); math.Abs(got-values[rank]) > 0.01*math.Abs(values[rank]) {
					t.Errorf("rank %d of %d: got %v, want %v", rank, n, got, values[rank])
				}
			}
			if got, _ := parts[1].Quantile(1); got != values[n-1] {
				t.Errorf("the greatest of %d: got %v, want %v", n, got, values[n-1])
			}
		}
	}
	if _, ok := new(Quantiles).Quantile(0.5); ok {
		t.Error("an empty sketch has a median")
	}
}
