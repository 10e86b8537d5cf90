package sketch

import (
	"math"
	"testing"
)

func binned(t *testing.T, ratio float64, counts map[int32]float64) *Distribution {
	var b Binned
	b.Reset(ratio)
	for index, count := range counts {
		b.AddBin(0, index, count)
	}
	d := new(Distribution)
	stored, err := b.Append(nil, math.NaN(), math.NaN(), math.NaN())
	if err != nil || d.Decode(stored) != nil {
		t.Fatal(err)
	}
	return d
}

func TestSince(t *testing.T) {
	type counts = map[int32]float64
	earlier := binned(t, 2, counts{-1: 1, 2: 3, 3: 1})
	for name, c := range map[string]struct {
		ratio       float64
		later, want counts
	}{
		"grown":            {2, counts{-1: 1, 2: 5, 3: 1, 7: 1}, counts{2: 2, 7: 1}},
		"unchanged":        {2, counts{-1: 1, 2: 3, 3: 1}, nil},
		"with joined bins": {4, counts{-1: 1, 1: 6, 5: 1}, counts{1: 2, 5: 1}},
		"a count fell":     {2, counts{-1: 9, 2: 2, 3: 1}, counts{-1: 9, 2: 2, 3: 1}},
		"a bin went":       {2, counts{2: 30, 3: 1}, counts{2: 30, 3: 1}},
	} {
		got, want := binned(t, c.ratio, c.later).Since(earlier), binned(t, c.ratio, c.want)
		if got.Sum = want.Sum; string(got.Append(nil)) != string(want.Append(nil)) {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}
