package sketch_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/DataDog/sketches-go/ddsketch"
	"github.com/DataDog/sketches-go/ddsketch/mapping"
	"github.com/DataDog/sketches-go/ddsketch/store"
	"google.golang.org/protobuf/proto"

	"github.com/varve-db/varve/internal/sketch"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// received returns what a sketches-go sender's sketch becomes, having checked that it survives being shown and sent again.
func received(t *testing.T, sent *ddsketch.DDSketch) *sketch.Distribution {
	t.Helper()
	return stored(t, must(sketch.Parse(nil, fmt.Appendf(nil, `{"$ddsketch":%q}`, base64.StdEncoding.EncodeToString(must(proto.Marshal(sent.ToProto())))))))
}

func stored(t *testing.T, data []byte) *sketch.Distribution {
	t.Helper()
	d, shown := new(sketch.Distribution), sketch.AppendJSON(nil, data)
	if again, err := sketch.Parse(nil, shown); err != nil || !bytes.Equal(again, data) || d.Decode(data) != nil || !bytes.Equal(d.Append(nil), data) {
		t.Fatalf("%.300s does not round-trip: %v", shown, err)
	}
	return d
}

func checkPercentiles(t *testing.T, d *sketch.Distribution, values []float64, accuracy float64) {
	t.Helper()
	slices.Sort(values)
	if d.Count() != float64(len(values)) {
		t.Fatalf("count %v, want %d", d.Count(), len(values))
	}
	for rank := 0; rank < len(values); rank += 7 {
		want := values[rank]
		if got, _ := d.Quantile(float64(rank) / float64(len(values)-1)); math.Abs(got-want) > accuracy*math.Abs(want)+1e-9 {
			t.Fatalf("rank %d of %d is %v, want %v within %v", rank, len(values), got, want, accuracy)
		}
	}
}

func TestSendersSketchesKeepTheirAccuracyWhenMerged(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	next := func() float64 {
		return math.Exp(3*random.NormFloat64()) * float64([]int{1, 1, 1, -1, 0}[random.IntN(5)])
	}
	for _, accuracy := range []float64{0.001, 0.01, 0.05} {
		var merged sketch.Distribution
		var all []float64
		for i, m := range []mapping.IndexMapping{
			must(mapping.NewLogarithmicMapping(accuracy)), must(mapping.NewLinearlyInterpolatedMapping(accuracy)), must(mapping.NewCubicallyInterpolatedMapping(accuracy)),
			must(mapping.NewLogarithmicMappingWithGamma(1+accuracy, 1338.5)), must(mapping.NewLogarithmicMapping(accuracy)),
		} {
			sent := ddsketch.NewDDSketchFromStoreProvider(m, []store.Provider{store.DenseStoreConstructor, store.SparseStoreConstructor, store.BufferedPaginatedStoreConstructor}[i%3])
			var values []float64
			for range 500 {
				values = append(values, next())
				if err := sent.Add(values[len(values)-1]); err != nil {
					t.Fatal(err)
				}
			}
			d := received(t, sent)
			checkPercentiles(t, d, values, accuracy)
			if math.Abs(d.Sum-sent.GetSum()) > 1e-6 || d.Min != must(sent.GetMinValue()) || d.Max != must(sent.GetMaxValue()) {
				t.Errorf("sum, min and max are %v, %v and %v, which are not the sender's", d.Sum, d.Min, d.Max)
			}
			merged.Merge(d)
			all = append(all, values...)
		}
		var own sketch.Quantiles
		for range 500 {
			all = append(all, next())
			own.Add(all[len(all)-1])
		}
		merged.Merge(sketch.DistributionOf(&own, 0))
		checkPercentiles(t, stored(t, merged.Append(nil)), all, max(accuracy, 0.01))
	}
}

func TestManyScalesAreBounded(t *testing.T) {
	var merged sketch.Distribution
	var all []float64
	for i := range 40 {
		sent := must(ddsketch.NewDefaultDDSketch(0.01 - float64(i)*1e-5))
		for j := range 50 {
			all = append(all, float64(1+i*50+j))
			_ = sent.Add(all[len(all)-1])
		}
		merged.Merge(received(t, sent))
	}
	checkPercentiles(t, stored(t, merged.Append(nil)), all, 0.0201)
	if scales := bytes.Count(sketch.AppendJSON(nil, merged.Append(nil)), []byte("gamma")); scales != 17 {
		t.Errorf("%d scales, want 16 and its own", scales)
	}
}

func TestFractionalCountsAreWeights(t *testing.T) {
	sent := must(ddsketch.NewDefaultDDSketch(0.01))
	if d := received(t, sent); !d.IsEmpty() {
		t.Errorf("an empty sketch holds %v", d.Count())
	}
	for value, weight := range map[float64]float64{-5: 0.125, 0: 0.125, 10: 0.25, 100: 0.25} {
		_ = sent.AddWithCount(value, weight)
	}
	d := received(t, sent)
	for fraction, want := range map[float64]float64{0: -5, 0.1: -5, 0.3: 0, 0.5: 10, 0.7: 100, 1: 100} {
		if got, _ := d.Quantile(fraction); d.Count() != 0.75 || math.Abs(got-want) > 0.01*math.Abs(want) {
			t.Errorf("at %v of %v: %v, want %v", fraction, d.Count(), got, want)
		}
	}
}

func TestEveryFloatHasABin(t *testing.T) {
	var q sketch.Quantiles
	for _, f := range []float64{-math.MaxFloat64, 5e-324, 1, math.MaxFloat64 / 2, math.MaxFloat64} {
		q.Add(f)
	}
	if got, _ := stored(t, sketch.DistributionOf(&q, 0).Append(nil)).Quantile(0.5); math.Abs(got-1) > 0.01 {
		t.Errorf("the median is %v", got)
	}
}

func TestMalformedSketchesAreRefused(t *testing.T) {
	for inner, want := range map[string]string{
		`"!"`: "base64", `"AAAA"`: "protobuf", `""`: "protobuf", `null`: "neither", `[]`: "neither", `{"bins":1}`: `unknown field "bins"`, `{},"other":1`: "only key",
		`{"zeros":-1}`: "negative", `{"count":2,"zeros":1}`: "its bins hold 1", `{"zeros":1,"min":2,"max":1}`: "min no more than max",
		`{"scales":[{"gamma":1}]}`: "gamma", `{"scales":[{"gamma":2,"offset":1e300}]}`: "offset", `{"scales":[{"gamma":2,"interpolation":"quadratic"}]}`: "interpolation",
		`{"scales":[{"gamma":2,"positive":{"1":-1}}]}`: "negative", `{"scales":[{"gamma":2,"positive":{"x":1}}]}`: "cannot hold",
		`{"scales":[{"gamma":2,"interpolation":"cubic","negative":{"5000":1}}]}`: "beyond", `{"scales":[{"gamma":2,"positive":{"1000":1e308}}]}`: "finite",
	} {
		if _, err := sketch.Parse(nil, []byte(`{"$ddsketch":`+inner+`}`)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", inner, err, want)
		}
	}
}

func TestStoredBytes(t *testing.T) {
	data := must(sketch.Parse(nil, []byte(`{"$ddsketch":{"sum":2,"min":-2,"max":4,"zeros":3,"scales":[{"gamma":2,"positive":{"-1":1,"1":0.5},"negative":{"0":2}}]}}`)))
	const want = "01 0000000000000040 00000000000000c0 0000000000001040 06 01 00 0000000000000040 0000000000000000 03 01 02 00 01 000000000000e03f 00 01 00 04 00"
	if got := fmt.Sprintf("%x", data); got != strings.ReplaceAll(want, " ", "") {
		t.Fatalf("got %s, want %s", got, want)
	}
	// Damage is refused, or else gives a sketch that can be used.
	var d sketch.Distribution
	for i := range data {
		if d.Decode(data[:i]) == nil {
			t.Errorf("the first %d bytes were taken for a sketch", i)
		}
		for change := range 255 {
			damaged := slices.Clone(data)
			if damaged[i] ^= byte(change + 1); d.Decode(damaged) == nil {
				if got, _ := d.Quantile(0.5); math.IsNaN(got) {
					t.Errorf("%x has no median", damaged)
				}
			}
		}
	}
}
