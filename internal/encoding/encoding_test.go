package encoding

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/varve-db/varve/internal/column"
)

func fill[T any](n int, next func(i int) T) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = next(i)
	}
	return values
}

func size(r *rand.Rand) int {
	return []int{1 + r.IntN(10), 1 + r.IntN(300), 1 + r.IntN(5000)}[r.IntN(3)]
}

func someInts(r *rand.Rand, n int) []int64 {
	base, step, span := int64(r.Uint64())>>r.IntN(64), 1+r.Int64N(1000)*r.Int64N(2), r.IntN(64)
	few := fill(1+r.IntN(300), func(int) int64 { return int64(r.Uint64()) >> span })
	last := base
	return fill(n, []func(int) int64{
		func(int) int64 { return base },
		func(int) int64 { return int64(r.Uint64()) },
		func(int) int64 { return base + r.Int64()>>span*step },
		func(int) int64 { return r.Int64N(16) << (r.IntN(50) / 49 * span) },
		func(int) int64 { last += r.Int64() >> span * step; return last },
		func(int) int64 { last += (r.Int64N(200) - 90) * step; return last },
		func(i int) int64 { return few[i/50%len(few)] },
		func(int) int64 { return few[r.IntN(len(few))] },
		func(int) int64 { return []int64{math.MinInt64, math.MaxInt64, 0, -1}[r.IntN(4)] },
		func(i int) int64 { return base + int64(i)*step },
	}[r.IntN(10)])
}

func someFloats(r *rand.Rand, n int) []int64 {
	odd := []float64{math.NaN(), math.Inf(1), math.Copysign(0, -1), 0, math.SmallestNonzeroFloat64, math.MaxFloat64, 1 << 51, 0.1}
	scale, kind := math.Pow10(r.IntN(8)), r.IntN(4)
	return fill(n, func(int) int64 {
		decimal := float64(r.Int64N(2e6)-1e6) / scale
		return column.FloatValue([]float64{decimal, r.NormFloat64(), odd[r.IntN(len(odd))], []float64{decimal, odd[2]}[r.IntN(100)/99]}[kind]).Word
	})
}

func someStrings(r *rand.Rand, n int) *column.Vector {
	v, kind := column.New(column.Text), r.IntN(7)
	for range n {
		a, b := r.Uint64(), r.Uint32()
		v.AppendBytes([]byte([]string{
			"", fmt.Sprintf("%016x", a), fmt.Sprintf("ID-%08X-%03X", b, a%4096), fmt.Sprintf([]string{"%08x", "%08X"}[a%2], b),
			strings.Repeat("word ", int(b%9)), fmt.Sprintf("line\n%d\x00", b%50), fmt.Sprintf("%07x\x00", b>>4),
		}[kind]))
	}
	return v
}

// Each property is tried with both efforts, and between them they must use every encoding.
func TestRoundTrips(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	used := map[ID]string{}
	d := Decoder{Trace: func(id ID) { used[id] = id.String() }}
	check := func(what string, equal bool) {
		t.Helper()
		if d.Err() != nil || d.Left() != 0 || !equal {
			t.Fatalf("%s did not come back: equal %v, %d bytes left, error %v", what, equal, d.Left(), d.Err())
		}
	}
	var e Encoder
	rare := 0
	for i := range 1200 {
		n := size(r)
		e.Effort = Effort(i % 2)

		ints, got := someInts(r, n), make([]int64, n)
		d.Reset(e.Ints(nil, ints))
		d.Ints(got)
		check(fmt.Sprint("integers ", ints[:min(n, 20)]), slices.Equal(got, ints))

		picks := []uint32{uint32(r.IntN(n))}
		for next := picks[0] + 1 + r.Uint32N(9); int(next) < n; next += 1 + r.Uint32N(40) {
			picks = append(picks, next)
		}
		picked := make([]int64, len(picks))
		arePicked := func(all []int64) bool {
			return slices.EqualFunc(picked, picks, func(word int64, pick uint32) bool { return word == all[pick] })
		}
		d.Reset(e.Ints(nil, ints))
		d.PickInts(picked, n, picks)
		check("picked integers", arePicked(ints))
		least := []int64{ints[picks[0]], slices.Max(ints)}[r.IntN(2)]
		d.Reset(e.Ints(nil, ints))
		if places, ok := d.SelectRare(make([]uint32, n), func(word int64) bool { return word >= least }); ok {
			rare++
			check("rare integers", slices.Equal(places, slices.DeleteFunc(column.Sequence(make([]uint32, n), 0), func(i uint32) bool { return ints[i] < least })))
		} else {
			d.Ints(got)
			check("integers that are not rare", slices.Equal(got, ints))
		}

		codes := make([]uint32, n)
		for i := range ints {
			ints[i] &= math.MaxInt32
		}
		d.Reset(e.Ints(nil, ints))
		d.Codes(codes, math.MaxInt32+1)
		check("codes", slices.EqualFunc(codes, ints, func(code uint32, n int64) bool { return int64(code) == n }))

		floats := someFloats(r, n)
		d.Reset(e.Floats(nil, floats))
		d.Floats(got)
		check("floats", slices.Equal(got, floats))
		d.Reset(e.Floats(nil, floats))
		d.PickFloats(picked, n, picks)
		check("picked floats", arePicked(floats))

		texts, read := someStrings(r, n), column.New(column.Text)
		d.Reset(e.Strings(nil, texts))
		d.Strings(read, n)
		check(fmt.Sprintf("strings such as %q", texts.Bytes(0)), bytes.Equal(read.Data, texts.Data) && slices.Equal(read.Offsets, texts.Offsets))

		if d.Reset(e.Strings(nil, texts)); d.PickStrings(read.Reset(column.Text), n, picks) {
			want := new(column.Arena).Take(texts, picks)
			check("picked strings", bytes.Equal(read.Data, want.Data) && slices.Equal(read.Offsets, want.Offsets))
		}
		literal, visited := []byte([]string{"word w", "d-", "a", "z"}[r.IntN(4)]), make([][]byte, n)
		if d.Reset(e.Strings(nil, texts)); d.Holding(n, literal, func(i int, text []byte) { visited[i] = bytes.Clone(text) }) {
			for i, text := range visited {
				if (text != nil || bytes.Contains(bytes.ToLower(texts.Bytes(i)), literal)) && !bytes.Equal(text, texts.Bytes(i)) {
					t.Fatalf("looking for %q gave %q for %q", literal, text, texts.Bytes(i))
				}
			}
		}

		d.Reset(e.Blob(e.Blob(nil, texts.Data), texts.Data))
		d.SkipBlob()
		check("a blob", bytes.Equal(d.Blob([]byte("x")), append([]byte("x"), texts.Data...)))
	}
	if !maps.Equal(used, names) || rare < 5 {
		t.Errorf("used %v of %v, and found rare integers %d times", used, names, rare)
	}
}

func TestSuitsTheData(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	const n = 8000
	time := int64(1.7e18)
	for name, c := range map[string]struct {
		values []int64
		bits   float64
	}{
		"a constant":            {fill(n, func(int) int64 { return 12345 }), 0.01},
		"runs":                  {fill(n, func(i int) int64 { return int64(i / 500 * 7919 % 1000) }), 0.1},
		"times in milliseconds": {fill(n, func(int) int64 { time += r.Int64N(256) * 1e6; return time }), 8.1},
		"a few wide values":     {fill(n, func(int) int64 { return []int64{200, 204, 404, 50000}[r.IntN(4)] }), 2.1},
		"rare outliers":         {fill(n, func(int) int64 { return r.Int64N(1024) << (r.IntN(200) / 199 * 30) }), 10.5},
	} {
		if got := 8 * float64(len((&Encoder{Effort: Best}).Ints(nil, c.values))) / n; got > c.bits {
			t.Errorf("%s: %.2f bits a value, want at most %v", name, got, c.bits)
		}
	}
}

// decodeAll must not panic, whatever the bytes, and what it accepts must be safe to use.
func decodeAll(t *testing.T, data []byte, n int) {
	var d Decoder
	d.Reset(data)
	d.Ints(make([]int64, n))
	d.Reset(data)
	d.Floats(make([]int64, n))
	last := []uint32{uint32(n - 1)}
	d.Reset(data)
	d.PickInts(make([]int64, 1), n, last)
	d.Reset(data)
	d.PickFloats(make([]int64, 1), n, last)
	d.Reset(data)
	d.SelectRare(make([]uint32, n), func(word int64) bool { return word > 99 })
	d.Reset(data)
	d.PickStrings(column.New(column.Text), n, last)
	d.Reset(data)
	d.Holding(n, []byte("o"), func(i int, _ []byte) { _ = make([]bool, n)[i] })
	codes, texts := make([]uint32, n), column.New(column.Text)
	d.Reset(data)
	if d.Codes(codes, 10); d.Err() == nil && slices.Max(codes) >= 10 {
		t.Fatalf("%x gave a code out of range", data)
	}
	d.Reset(data)
	if d.Strings(texts, n); d.Err() == nil && (!slices.IsSorted(texts.Offsets) || texts.Offsets[n] != len(texts.Data)) {
		t.Fatalf("%x gave strings outside their data", data)
	}
}

func TestDamageIsContained(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for i := range 3000 {
		n, e := 1+r.IntN(200), Encoder{Effort: Effort(i % 2)}
		data := [][]byte{e.Ints(nil, someInts(r, n)), e.Floats(nil, someFloats(r, n)), e.Strings(nil, someStrings(r, n))}[i%3]
		data[r.IntN(min(len(data), 24))] ^= 1 << r.IntN(8)
		decodeAll(t, data[:len(data)-r.IntN(2)], n)
	}
}

func TestADamagedSizeClaimsNoMemory(t *testing.T) {
	for _, effort := range []Effort{Fast, Best} {
		blob := (&Encoder{Effort: effort}).Blob(nil, make([]byte, 100))
		var d Decoder
		d.Reset(append(AppendCount([]byte{blob[0]}, maxBlob), blob[2:]...))
		if out := d.Blob(nil); d.Err() == nil || cap(out) > 0 {
			t.Errorf("%v: took %d bytes, and gave %v", ID(blob[0]), cap(out), d.Err())
		}
	}
}

func FuzzDecoder(f *testing.F) {
	r, e := rand.New(rand.NewPCG(7, 8)), Encoder{Effort: Best}
	for range 20 {
		f.Add(e.Ints(nil, someInts(r, 40)))
		f.Add(e.Floats(nil, someFloats(r, 40)))
		f.Add(e.Strings(nil, someStrings(r, 40)))
	}
	f.Fuzz(func(t *testing.T, data []byte) { decodeAll(t, data, 40) })
}
