package sketch

import (
	"bytes"
	"encoding/base64"
	"math"
	"slices"
	"testing"

	"github.com/DataDog/sketches-go/ddsketch/pb/sketchpb"
	"google.golang.org/protobuf/proto"
)

// FuzzSketch reads the same bytes as each form of each sketch. Whatever is accepted must be safe to use, and come back as it was.
func FuzzSketch(f *testing.F) {
	var q Quantiles
	var few Distinct
	for i := range 40 {
		q.Add(math.Pow(1.02, float64(i)) * float64(min(i-2, 1)))
		few.Add(Mix(uint64(i % 3)))
	}
	message, err := proto.Marshal(&sketchpb.DDSketch{
		Mapping: &sketchpb.IndexMapping{Gamma: 1.02, Interpolation: sketchpb.IndexMapping_CUBIC}, ZeroCount: 2,
		PositiveValues: &sketchpb.Store{ContiguousBinCounts: []float64{1, 0, 2.5}, ContiguousBinIndexOffset: -7},
		NegativeValues: &sketchpb.Store{BinCounts: map[int32]float64{300: 1}},
	})
	if err != nil {
		f.Fatal(err)
	}
	spelled := `{"sum":2,"min":-2,"max":4,"zeros":3,"scales":[{"gamma":2,"positive":{"-1":1,"1":0.5},"negative":{"0":2}},{"gamma":1.5,"offset":1,"interpolation":"linear","positive":{"9":70}}]}`
	stored, err := Parse(nil, []byte(`{"`+Marker+`":`+spelled+`}`))
	if err != nil {
		f.Fatal(err)
	}
	for _, seed := range [][]byte{message, []byte(spelled), stored, q.Append(nil), DistributionOf(&q, 7).Append(nil), few.Append(nil), {registerForm, 0}, {registerForm, 3, 49}} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, sent := range []string{string(data), `"` + base64.StdEncoding.EncodeToString(data) + `"`} {
			if stored, err := Parse(nil, []byte(`{"`+Marker+`":`+sent+`}`)); err == nil && !checkDistribution(t, stored) {
				t.Fatalf("%s is stored as %x, which is refused", sent, stored)
			}
		}
		checkDistribution(t, data)
		checkQuantiles(t, data)
		if len(data) > 1 && len(data) < 10 && data[0] == registerForm { // a few stand for all
			data = append(data[:1:1], slices.Repeat(data[1:], registers)[:registers]...)
		}
		checkDistinct(t, data)
	})
}

// checkDistribution reports whether the bytes are those of one.
func checkDistribution(t *testing.T, data []byte) bool {
	var d, again Distribution
	var total Total
	refused := total.AddStored(data, new(Distribution))
	if d.Decode(data) != nil {
		return false
	}
	stored := d.Append(nil)
	if err := again.Decode(stored); err != nil || !bytes.Equal(again.Append(nil), stored) {
		t.Fatalf("%x does not come back: %v", stored, err)
	} else if refused != nil || total.Into(&again).Count() != d.Count() {
		t.Fatalf("as a total it holds %v values, and not %v: %v", again.Count(), d.Count(), refused)
	}
	shown := AppendJSON(nil, stored)
	if sent, err := Parse(nil, shown); err != nil || again.Decode(sent) != nil || !bytes.Equal(AppendJSON(nil, sent), shown) {
		t.Fatalf("%s cannot be sent again as it is shown: %v", shown, err)
	}
	for _, fraction := range []float64{0, 0.3, 0.99, 1} {
		if got, ok := d.Quantile(fraction); ok == d.IsEmpty() || ok && !(d.Min <= got && got <= d.Max) {
			t.Fatalf("%s has %v at %v", shown, got, fraction)
		}
	}
	if rest := d.Since(&again); !rest.IsEmpty() {
		t.Fatalf("%s has %v values since itself", shown, rest.Count())
	}
	return true
}

func checkQuantiles(t *testing.T, data []byte) {
	var q, merged Quantiles
	if q.Decode(data) != nil {
		return
	}
	merged.Merge(&q)
	for _, fraction := range []float64{0, 0.3, 0.99, 1} {
		got, _ := merged.Quantile(fraction)
		if want, _ := q.Quantile(fraction); got != want && !math.IsNaN(want) || merged.Size() > 4<<20 {
			t.Fatalf("merged into %d bytes, it has %v at %v, and not %v", merged.Size(), got, fraction, want)
		}
	}
}

func checkDistinct(t *testing.T, data []byte) {
	var d, twice Distinct
	if d.MergeStored(data) != nil {
		return
	}
	twice.Merge(&d)
	if err := twice.MergeStored(d.Append(nil)); err != nil || d.Count() < 0 || twice.Count() != d.Count() {
		t.Fatalf("it counts %d, and %d when merged with itself: %v", d.Count(), twice.Count(), err)
	}
}
