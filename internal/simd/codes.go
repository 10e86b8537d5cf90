package simd

import "math"

// Lookup sets dst[i] to table[codes[i]] + add. A code past the end of
// the table, which is not empty, takes its last entry. dst may be codes.
func Lookup(dst, table, codes []uint32, add uint32) {
	done := fastLookup(dst[:len(codes)], table, codes, add)
	lookup(dst[done:], table, codes[done:], add)
}

func lookup(dst, table, codes []uint32, add uint32) {
	last := uint32(len(table) - 1)
	for i, code := range codes {
		dst[i] = table[min(code, last)] + add
	}
}

// Offsets sets dst[i] to words[i] - base, or to the largest code if that does not fit.
func Offsets(dst []uint32, words []int64, base int64) {
	done := fastOffsets(dst[:len(words)], words, base)
	offsets(dst[done:], words[done:], base)
}

func offsets(dst []uint32, words []int64, base int64) {
	for i, word := range words {
		dst[i] = uint32(min(uint64(word-base), math.MaxUint32))
	}
}

// Pair sets dst[i] to firsts[i]<<width | seconds[i].
func Pair(dst []int64, firsts, seconds []uint32, width uint) {
	done := fastPair(dst, firsts[:len(dst)], seconds[:len(dst)], width)
	pair(dst[done:], firsts[done:], seconds[done:], width)
}

func pair(dst []int64, firsts, seconds []uint32, width uint) {
	for i := range dst {
		dst[i] = int64(firsts[i])<<width | int64(seconds[i])
	}
}

// SelectCodes returns the places of the codes in [low, high], in dst, which is as long as codes.
func SelectCodes(dst, codes []uint32, low, high uint32) []uint32 {
	done, n := fastSelectCodes(dst[:len(codes)], codes, low, high)
	return selectCodes(dst, codes, low, high, done, n)
}

func selectCodes(dst, codes []uint32, low, high uint32, from, n int) []uint32 {
	for i := from; i < len(codes); i++ {
		if dst[n] = uint32(i); codes[i]-low <= high-low {
			n++
		}
	}
	return dst[:n]
}

// FillRuns sets each run of dst, which ends where ends says, to the value for its number. The last ends at len(dst).
func FillRuns(dst, ends, values []uint32) {
	fillRuns(dst, ends, values, fastFillRuns(dst, ends, values[:len(ends)]))
}

func fillRuns(dst, ends, values []uint32, run int) {
	at := uint32(0)
	if run > 0 {
		at = ends[run-1]
	}
	for ; run < len(ends); run++ {
		for ; at < ends[run]; at++ {
			dst[at] = values[run]
		}
	}
}

// Leading returns how many of the first words are in [low, high], which is not empty.
func Leading(words []int64, low, high int64) int {
	return leading(words, low, high, fastLeading(words, low, high))
}

func leading(words []int64, low, high int64, n int) int {
	for n < len(words) && uint64(words[n]-low) <= uint64(high-low) {
		n++
	}
	return n
}

// Accumulate replaces each word with start plus step times the sum of the words up to and including it.
func Accumulate(words []int64, start, step int64) {
	done := fastAccumulate(words, start, step)
	if done > 0 {
		start = words[done-1]
	}
	accumulate(words[done:], start, step)
}

// AccumulateCodes is Accumulate in 32 bits.
func AccumulateCodes(codes []uint32, start, step uint32) {
	done := fastAccumulateCodes(codes, start, step)
	if done > 0 {
		start = codes[done-1]
	}
	accumulate(codes[done:], start, step)
}

func accumulate[T uint32 | int64](words []T, sum, step T) {
	for i, word := range words {
		sum += word * step
		words[i] = sum
	}
}

// SelectByte returns base plus the place of each c in text, in dst, which is as long as text.
func SelectByte(dst []uint32, text []byte, c byte, base uint32) []uint32 {
	done, n := fastSelectByte(dst[:len(text)], text, c, base)
	return selectByte(dst, text, c, base, done, n)
}

func selectByte(dst []uint32, text []byte, c byte, base uint32, from, n int) []uint32 {
	for i := from; i < len(text); i++ {
		if dst[n] = base + uint32(i); text[i] == c {
			n++
		}
	}
	return dst[:n]
}

// Tally adds up floats by their ids. Each id has four stripes of a sum and a count, which the floats go to in turn.
func Tally(stripes []float64, ids []uint32, floats []float64) {
	done := fastTally(stripes, ids, floats[:len(ids)])
	tally(stripes, ids[done:], floats[done:])
}

func tally(stripes []float64, ids []uint32, floats []float64) {
	for i, id := range ids {
		stripes[8*int(id)+2*(i%4)] += floats[i]
		stripes[8*int(id)+2*(i%4)+1]++
	}
}
