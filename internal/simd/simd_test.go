package simd

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// Each test holds the exported function, and so the kernel, to its portable twin, to a plain definition, or to both.

func randomBytes(r *rand.Rand, n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(r.Uint32())
	}
	return b
}

func TestUnpack(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for width := range 65 {
		for _, n := range []int{0, 1, 7, 8, 9, 64, 301} {
			src := randomBytes(r, (n*width+7)/8+r.IntN(2)*40)
			want := make([]int64, n)
			for bit := range n * width {
				want[bit/width] |= int64(src[bit/8]>>(bit%8)&1) << (bit % width)
			}
			wide, twin, narrow := make([]int64, n), make([]int64, n), make([]uint32, n)
			Unpack64(wide, src, width, -5)
			unpack(twin, src, width, -5)
			Unpack32(narrow, src, width, 7)
			for i := range want {
				if wide[i] != want[i]-5 || twin[i] != wide[i] || narrow[i] != uint32(want[i])+7 {
					t.Fatalf("width %d, value %d of %d: got %d, %d and %d for %d", width, i, n, wide[i], twin[i], narrow[i], want[i])
				}
			}
		}
	}
}

func TestDivide(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	words := []int64{0, 1, -1, 1<<51 - 1, -(1<<51 - 1)}
	for range 100_000 {
		words = append(words, r.Int64()>>(12+r.IntN(50))*int64(1-2*r.IntN(2)))
	}
	for decimals := range 19 {
		got, want := slices.Clone(words), slices.Clone(words)
		Divide(got, math.Pow10(decimals))
		if divide(want, math.Pow10(decimals)); !slices.Equal(got, want) || got[2] != int64(math.Float64bits(-math.Pow10(-decimals))) {
			t.Fatalf("the quotients differ with %d decimals", decimals)
		}
	}
}

func TestTally(t *testing.T) {
	r := rand.New(rand.NewPCG(21, 21))
	for n := range 40 {
		ids, floats, sum := make([]uint32, n), make([]float64, n), 0.0
		for i := range ids {
			if ids[i], floats[i] = r.Uint32N(3), float64(r.IntN(99))/4; ids[i] == 2 {
				sum += floats[i]
			}
		}
		got, twin := make([]float64, 24), make([]float64, 24)
		Tally(got, ids, floats)
		if tally(twin, ids, floats); !slices.Equal(got, twin) || got[16]+got[18]+got[20]+got[22] != sum {
			t.Fatalf("got %v and %v, want a last sum of %v", got, twin, sum)
		}
	}
}

func places(n int, keep func(int) bool) (kept []uint32) {
	for i := range n {
		if keep(i) {
			kept = append(kept, uint32(i))
		}
	}
	return kept
}

func TestSelectRange(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	edges := []int64{math.MinInt64, math.MinInt64 + 1, -3, -1, 0, 1, 4, math.MaxInt64 - 1, math.MaxInt64}
	for range 2000 {
		words := make([]int64, r.IntN(70))
		for i := range words {
			words[i] = edges[r.IntN(len(edges))]
		}
		low, high := edges[r.IntN(len(edges))], edges[r.IntN(len(edges))]
		want := places(len(words), func(i int) bool { return low <= words[i] && words[i] <= high })
		if got := SelectRange(make([]uint32, len(words)), words, low, high); !slices.Equal(got, want) {
			t.Fatalf("%v in [%d, %d]: got %v, want %v", words, low, high, got, want)
		}
	}
}

func TestSelectMarkedAndMax(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	for range 2000 {
		marks, codes := make([]int64, 1+r.IntN(40<<r.IntN(7))), make([]uint32, r.IntN(100<<r.IntN(6)))
		for i := range marks {
			marks[i] = r.Int64N(3) * r.Int64N(2)
		}
		for i := range codes {
			codes[i] = r.Uint32N(uint32(len(marks)+2)) | r.Uint32N(100)/99<<31
		}
		want := places(len(codes), func(i int) bool { return marks[min(int(codes[i]), len(marks)-1)] != 0 })
		if got := SelectMarked(make([]uint32, len(codes)), codes, marks); !slices.Equal(got, want) {
			t.Fatalf("%v marked by %v: got %v, want %v", codes, marks, got, want)
		}
		if got := Max(codes); got != slices.Max(append(codes, 0)) {
			t.Fatalf("the largest of %v is not %d", codes, got)
		}
	}
}

func TestIndexFold(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	text := func(alphabet string, n int) []byte {
		b := make([]byte, n)
		for i := range b {
			b[i] = alphabet[r.IntN(len(alphabet))]
		}
		return b
	}
	for range 20000 {
		haystack, needle := text("aAbB@`[{ \x00", r.IntN(200)), text("ab@`[{ \x00", 1+r.IntN(4))
		if got, want := IndexFold(haystack, needle), bytes.Index(bytes.ToLower(haystack), needle); got != want {
			t.Fatalf("%q in %q: got %d, want %d", needle, haystack, got, want)
		}
	}
}

func TestCodeKernelsAgreeWithTheirTwins(t *testing.T) {
	r := rand.New(rand.NewPCG(6, 6))
	for range 3000 {
		n := r.IntN(100)
		table, codes, words, text := make([]uint32, 1+r.IntN(50)), make([]uint32, n), make([]int64, n), make([]byte, n)
		for i := range table {
			table[i] = r.Uint32()
		}
		for i := range n {
			wild := int64(r.IntN(60) / 59)
			codes[i], words[i], text[i] = r.Uint32N(55)|uint32(wild)<<31, r.Int64N(50)+wild*int64(r.Uint64())>>r.IntN(34), byte(r.IntN(4))
		}
		got, want := make([]uint32, n), make([]uint32, n)
		gotWords, wantWords := make([]int64, n), make([]int64, n)
		agree := func(kernel string, equal bool) {
			if !equal || !slices.Equal(gotWords, wantWords) {
				t.Fatalf("%s differs from its twin on %v, %v", kernel, codes, words)
			}
		}
		Lookup(got, table, codes, 9)
		lookup(want, table, codes, 9)
		agree("Lookup", slices.Equal(got, want))
		Offsets(got, words, 3)
		offsets(want, words, 3)
		agree("Offsets", slices.Equal(got, want))
		Pair(gotWords, codes, got, 31)
		pair(wantWords, codes, got, 31)
		agree("Pair", true)
		step := r.Int64() >> r.IntN(64)
		Accumulate(append(gotWords[:0], words...), -7, step)
		accumulate(append(wantWords[:0], words...), -7, step)
		agree("Accumulate", true)
		AccumulateCodes(append(got[:0], codes...), 5, uint32(step))
		accumulate(append(want[:0], codes...), 5, uint32(step))
		agree("AccumulateCodes", slices.Equal(got, want))
		ends := append(places(n, func(i int) bool { return i > 0 && codes[i] < 3 }), uint32(n))
		values := append(slices.Clone(codes), 0)
		FillRuns(got, ends, values)
		fillRuns(want, ends, values, 0)
		agree("FillRuns", slices.Equal(got, want))
		agree("SelectCodes", slices.Equal(SelectCodes(got, codes, 5, 30), selectCodes(want, codes, 5, 30, 0, 0)))
		agree("SelectByte", slices.Equal(SelectByte(got, text, 2, 77), selectByte(want, text, 2, 77, 0, 0)))
		agree("Leading", Leading(words, 0, 49) == leading(words, 0, 49, 0))
	}
}

func BenchmarkUnpack(b *testing.B) {
	src, dst := make([]byte, 8192*3), make([]int64, 8192)
	b.Run("kernel", func(b *testing.B) {
		for b.Loop() {
			Unpack64(dst, src, 19, 1)
		}
	})
	b.Run("portable", func(b *testing.B) {
		for b.Loop() {
			unpack(dst, src, 19, 1)
		}
	})
}

func BenchmarkSelect(b *testing.B) {
	words, codes, dst := make([]int64, 8192), make([]uint32, 8192), make([]uint32, 8192)
	for i := range words {
		words[i], codes[i] = int64(i*7919%100), uint32(i*7919%100)
	}
	for name, run := range map[string]func(){
		"lookup/kernel":    func() { Lookup(dst, codes[:20], codes, 0) },
		"lookup/portable":  func() { lookup(dst, codes[:20], codes, 0) },
		"offsets/kernel":   func() { Offsets(dst, words, 1) },
		"offsets/portable": func() { offsets(dst, words, 1) },
		"leading/kernel":   func() { Leading(words, 0, 100) },
		"leading/portable": func() { leading(words, 0, 100, 0) },
		"range/kernel":     func() { SelectRange(dst, words, 10, 40) },
		"range/portable":   func() { selectRange(dst, words, 10, 40, 0, 0) },
		"marked/kernel":    func() { SelectMarked(dst, codes, words[:100]) },
		"marked/portable":  func() { selectMarked(dst, codes, words[:100], 0, 0) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				run()
			}
		})
	}
}

func BenchmarkSkipToPair(b *testing.B) {
	text, needle := bytes.Repeat([]byte("connection from peer accepted "), 2000), []byte("timeout")
	b.Run("kernel", func(b *testing.B) {
		for b.Loop() {
			IndexFold(text, needle)
		}
	})
	b.Run("portable", func(b *testing.B) {
		for at := 0; b.Loop(); at = 0 {
			for at+len(needle) < len(text) {
				at += skipToPair(text[at:], needle) + 1
			}
		}
	})
}

func TestSurvey(t *testing.T) {
	r := rand.New(rand.NewPCG(20, 20))
	edges := []int64{math.MinInt64, -3, -1, 0, 1, 4, math.MaxInt64}
	for range 2000 {
		words := make([]int64, 1+r.IntN(40))
		for i, from := 0, r.IntN(4); i < len(words); i++ {
			words[i] = edges[from+r.IntN(4)]
		}
		want := Survey{
			Low: slices.Min(words), High: slices.Max(words),
			Repeats: int64(len(words) - len(slices.Compact(slices.Clone(words)))),
			Falls:   int64(len(places(len(words), func(i int) bool { return i > 0 && words[i] < words[i-1] }))),
		}
		if got, twin := SurveyOf(words), survey(words, Survey{Low: words[0], High: words[0]}); got != want || twin != want {
			t.Fatalf("%v: got %v and %v, want %v", words, got, twin, want)
		}
	}
}
