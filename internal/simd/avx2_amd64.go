//go:build !purego

package simd

import (
	"math"
	"math/bits"

	"golang.org/x/sys/cpu"
)

// Each fast function does whole groups of elements, and returns how many elements that was.

var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasPOPCNT && cpu.X86.HasFMA

// maxFastWidth is the widest number that fits in four bytes at any of the eight bit offsets.
const maxFastWidth = 25

// An unpackPlan spreads eight numbers over eight lanes: the first four from the 16 bytes
// at the group's start, and the others from the 16 bytes that begin width/2 bytes later.
type unpackPlan struct {
	shuffle [32]byte
	shift   [8]uint32
}

var unpackPlans = func() (plans [maxFastWidth + 1]unpackPlan) {
	for width := range plans {
		for lane := range 8 {
			bit := lane*width - lane/4*(width/2)*8
			plans[width].shift[lane] = uint32(bit % 8)
			for b := range 4 {
				plans[width].shuffle[4*lane+b] = byte(bit/8 + b)
			}
		}
	}
	return plans
}()

// setBits lists, for each byte, the places of its set bits.
var setBits = func() (table [256][8]byte) {
	for mask := range table {
		for i, rest := 0, uint8(mask); rest != 0; i, rest = i+1, rest&(rest-1) {
			table[mask][i] = byte(bits.TrailingZeros8(rest))
		}
	}
	return table
}()

// unpackGroups returns how many groups of eight can be unpacked without reading past src.
func unpackGroups(n int, src []byte, width int) int {
	if !hasAVX2 || width > maxFastWidth || len(src) < 32 {
		return 0
	} else if width == 0 {
		return n / 8
	}
	return min(n/8, (len(src)-32)/width+1)
}

func fastUnpack32(dst []uint32, src []byte, width int, base uint32) int {
	groups := unpackGroups(len(dst), src, width)
	if groups > 0 {
		unpack32AVX2(&dst[0], &src[0], groups, width, &unpackPlans[width], 1<<width-1, uint64(base))
	}
	return 8 * groups
}

func fastUnpack64(dst []int64, src []byte, width int, base int64) int {
	groups := unpackGroups(len(dst), src, width)
	if groups > 0 {
		unpack64AVX2(&dst[0], &src[0], groups, width, &unpackPlans[width], 1<<width-1, uint64(base))
	}
	return 8 * groups
}

func fastDivide(words []int64, divisor float64) int {
	if !hasAVX2 || len(words) < 4 {
		return 0
	}
	divideAVX2(&words[0], len(words)/4, divisor, 1/divisor)
	return len(words) &^ 3
}

func fastSelectRange(dst []uint32, words []int64, low, high int64) (done, n int) {
	if !hasAVX2 || len(words) < 8 {
		return 0, 0
	}
	// AVX2 compares only signed words, so both sides of word-low <= high-low have their sign flipped.
	return len(words) &^ 7, selectRangeAVX2(&dst[0], &words[0], len(words)/8, low^math.MinInt64, (high-low)^math.MinInt64, &setBits)
}

// fastSelectMarked folds the marks into a set of 1,024 bits, which fits in registers; gathering them would be
// no quicker than the portable loop. Where there are more marks than bits, what the set lets through is checked.
func fastSelectMarked(dst, codes []uint32, marks []int64) (done, n int) {
	const setSize = 1024
	if !hasAVX2 || len(codes) < 8 || len(marks) > len(codes) {
		return 0, 0
	}
	var set [setSize / 32]uint32
	for _, code := range SelectRange(dst, marks, 1, math.MaxInt64) {
		set[code%setSize/32] |= 1 << (31 - code%32)
	}
	done, last := len(codes)&^7, len(marks)-1
	if len(marks) <= 32 {
		return done, selectInWordAVX2(&dst[0], &codes[0], len(codes)/8, int(set[0]), last, &setBits)
	}
	passed := selectInSetAVX2(&dst[0], &codes[0], len(codes)/8, &set[0], last, &setBits)
	if len(marks) <= setSize {
		return done, passed
	}
	for _, place := range dst[:passed] {
		if dst[n] = place; marks[min(int(codes[place]), last)] > 0 {
			n++
		}
	}
	return done, n
}

func fastMax(codes []uint32) (done int, most uint32) {
	if !hasAVX2 || len(codes) < 32 {
		return 0, 0
	}
	var lanes [8]uint32
	maxAVX2(&codes[0], len(codes)/32, &lanes)
	return len(codes) &^ 31, largest(lanes[:], 0)
}

func fastSkipToPair(text, needle []byte) int {
	last := len(needle) - 1
	groups := (len(text) - last) / 32
	if !hasAVX2 || groups <= 0 {
		return 0
	}
	return skipToPairAVX2(&text[0], groups, last, uint64(needle[0]|0x20), uint64(needle[last]|0x20))
}

func fastLookup(dst, table, codes []uint32, add uint32) int {
	if !hasAVX2 || len(codes) < 8 {
		return 0
	}
	if len(table) > 32 {
		gatherAVX2(&dst[0], &codes[0], len(codes)/8, &table[0], len(table)-1, uint64(add))
	} else { // a table that fits in four registers is several times faster than gathering
		var padded [32]uint32
		copy(padded[:], table)
		permuteAVX2(&dst[0], &codes[0], len(codes)/8, &padded[0], len(table)-1, uint64(add))
	}
	return len(codes) &^ 7
}

func fastOffsets(dst []uint32, words []int64, base int64) int {
	if !hasAVX2 || len(words) < 8 {
		return 0
	}
	offsetsAVX2(&dst[0], &words[0], len(words)/8, base)
	return len(words) &^ 7
}

func fastPair(dst []int64, firsts, seconds []uint32, width uint) int {
	if !hasAVX2 || len(dst) < 4 {
		return 0
	}
	pairAVX2(&dst[0], &firsts[0], &seconds[0], len(dst)/4, uint64(width))
	return len(dst) &^ 3
}

func fastSelectCodes(dst, codes []uint32, low, high uint32) (done, n int) {
	if !hasAVX2 || len(codes) < 8 {
		return 0, 0
	}
	return len(codes) &^ 7, selectCodesAVX2(&dst[0], &codes[0], len(codes)/8, uint64(low), uint64(high-low), &setBits)
}

func fastLeading(words []int64, low, high int64) int {
	if !hasAVX2 || len(words) < 8 {
		return 0
	}
	return leadingAVX2(&words[0], len(words)/8, low^math.MinInt64, (high-low)^math.MinInt64)
}

// fastAccumulate stops at a word that does not fit in 32 bits, which is all that AVX2 multiplies.
func fastAccumulate(words []int64, start, step int64) int {
	if !hasAVX2 || len(words) < 4 || uint64(step) > math.MaxUint32 {
		return 0
	}
	return accumulateAVX2(&words[0], len(words)/4, start, step)
}

func fastAccumulateCodes(codes []uint32, start, step uint32) int {
	if !hasAVX2 || len(codes) < 8 {
		return 0
	}
	accumulateCodesAVX2(&codes[0], len(codes)/8, uint64(start), uint64(step))
	return len(codes) &^ 7
}

// fastFillRuns returns how many runs it filled: those that end far enough from the end of dst.
func fastFillRuns(dst, ends, values []uint32) int {
	runs := 0
	for hasAVX2 && runs < len(ends) && int(ends[runs])+32 <= len(dst) {
		runs++
	}
	if runs > 0 {
		fillRunsAVX2(&dst[0], &ends[0], &values[0], runs)
	}
	return runs
}

func fastSelectByte(dst []uint32, text []byte, c byte, base uint32) (done, n int) {
	if !hasAVX2 || len(text) < 32 {
		return 0, 0
	}
	return len(text) &^ 31, selectByteAVX2(&dst[0], &text[0], len(text)/32, uint64(c), uint64(base), &setBits)
}

func fastSurvey(words []int64) (done int, s Survey) {
	s = Survey{Low: words[0], High: words[0]}
	if !hasAVX2 || len(words) <= 8 {
		return 0, s
	}
	var lanes [4][4]int64
	surveyAVX2(&words[0], (len(words)-1)/4, &lanes)
	for i := range 4 {
		s = Survey{min(s.Low, lanes[0][i]), max(s.High, lanes[1][i]), s.Repeats + lanes[2][i], s.Falls + lanes[3][i]}
	}
	return (len(words) - 1) &^ 3, s
}

func fastTally(stripes []float64, ids []uint32, floats []float64) int {
	if !hasAVX2 || len(ids) < 4 || int(Max(ids)) >= len(stripes)/8 {
		return 0
	}
	tallyAVX2(&stripes[0], &ids[0], &floats[0], len(ids)/4)
	return len(ids) &^ 3
}

//go:noescape
func tallyAVX2(stripes *float64, ids *uint32, floats *float64, groups int)

//go:noescape
func surveyAVX2(words *int64, groups int, lanes *[4][4]int64)

//go:noescape
func gatherAVX2(dst, codes *uint32, groups int, table *uint32, last int, add uint64)

//go:noescape
func permuteAVX2(dst, codes *uint32, groups int, table *uint32, last int, add uint64)

//go:noescape
func offsetsAVX2(dst *uint32, words *int64, groups int, base int64)

//go:noescape
func pairAVX2(dst *int64, firsts, seconds *uint32, groups int, width uint64)

//go:noescape
func selectCodesAVX2(dst, codes *uint32, groups int, low, span uint64, places *[256][8]byte) int

//go:noescape
func leadingAVX2(words *int64, groups int, low, span int64) int

//go:noescape
func accumulateAVX2(words *int64, groups int, start, step int64) int

//go:noescape
func selectByteAVX2(dst *uint32, text *byte, groups int, c, base uint64, places *[256][8]byte) int

//go:noescape
func unpack32AVX2(dst *uint32, src *byte, groups, width int, plan *unpackPlan, mask, base uint64)

//go:noescape
func unpack64AVX2(dst *int64, src *byte, groups, width int, plan *unpackPlan, mask, base uint64)

//go:noescape
func divideAVX2(words *int64, groups int, divisor, reciprocal float64)

//go:noescape
func selectRangeAVX2(dst *uint32, words *int64, groups int, low, span int64, places *[256][8]byte) int

//go:noescape
func selectInSetAVX2(dst, codes *uint32, groups int, set *uint32, last int, places *[256][8]byte) int

//go:noescape
func selectInWordAVX2(dst, codes *uint32, groups, set, last int, places *[256][8]byte) int

//go:noescape
func maxAVX2(codes *uint32, groups int, lanes *[8]uint32)

//go:noescape
func skipToPairAVX2(text *byte, groups, last int, first, final uint64) int

//go:noescape
func accumulateCodesAVX2(codes *uint32, groups int, start, step uint64)

//go:noescape
func fillRunsAVX2(dst, ends, values *uint32, runs int)
